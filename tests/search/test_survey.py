"""The feature set that a search with a past starts from."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fetchfe import Related
from fetchfe._fit.options import search_config
from fetchfe._fit.reading import read_problem
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._rows.sample import formulas_of
from fetchfe._search.budget import Budget
from fetchfe._search.loop import Search
from fetchfe._search.moves import Moves

START, ROWS, ORDERS = pd.Timestamp("2024-01-01"), 2_000, 5_000
PLANTED = {'count(orders, last="30D")', "mean(orders.price)"}


def search_for(target, seed=0, **config):
    """`target` gets each row's orders in the last 30 days, and the mean price of all of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"customer": rng.integers(400, size=ROWS)})
    X["date"] = START + pd.to_timedelta(rng.integers(200, 500, ROWS), "D")
    orders = pd.DataFrame({"customer": rng.integers(400, size=ORDERS)}).assign(
        at=START + pd.to_timedelta(rng.integers(500 * 24, size=ORDERS), "h"),
        price=rng.normal(10, 2, ORDERS),
        quantity=rng.integers(1, 5, ORDERS),
        channel=rng.choice(["shop", "web"], ORDERS),
    )
    pairs = X.reset_index().merge(orders, on="customer").query("at < date")
    pairs["recent"] = pairs["date"] - pairs["at"] <= pd.Timedelta("30D")
    past = pairs.groupby("index").agg({"recent": "sum", "price": "mean"}).reindex(X.index)
    y = target(past["recent"].fillna(0), past["price"].fillna(10)) + rng.normal(size=ROWS)
    related = {"orders": Related(orders, "customer", "at")}
    problem = read_problem(X, y, model="lightgbm", time_order="date", related=related)
    return search_of(problem, **config)


def search_of(problem, **config):
    scorers = Scorers(problem.sample, problem.inputs, problem.model, problem.metric, 0)
    settings = replace(search_config(problem), **config)
    workers = Workers(scorers, None, 1, None)
    return Search(scorers, workers, settings, HeuristicPolicy(), Budget(None, None))


def planted(recent, price):
    return 2 * np.sqrt(recent) + price / 2


def started(search):
    return {expr.text for expr in formulas_of(search.start().features)}


@pytest.mark.parametrize("seed", range(3))
def test_planted_questions_are_found_without_their_stand_ins(seed):
    """Of some hundred useless questions, chance may let one in."""
    first, second, *others = formulas_of(search_for(planted, seed).start().features)
    assert {first.text, second.text} == PLANTED
    assert len(others) <= 1


def test_many_noisy_measures_of_one_thing_are_kept():
    rng = np.random.default_rng(0)
    trait, X = rng.normal(size=ROWS), pd.DataFrame({"person": range(ROWS)})
    marks = X.assign(**{f"mark_{i}": trait + rng.normal(0, 0.6, ROWS) for i in range(12)})
    y, related = trait + rng.normal(size=ROWS), {"marks": Related(marks, "person")}
    problem = read_problem(X, y, model="lightgbm", exclude=["person"], related=related)
    assert len(started(search_of(problem))) >= 7


def test_noise_starts_with_nothing():
    assert started(search_for(lambda recent, _: 0 * recent)) == set()


def test_the_survey_keeps_to_the_users_limits():
    assert started(search_for(planted, max_features=1)) == {'count(orders, last="30D")'}
    only = started(search_for(planted, operators=frozenset({"past_mean"})))
    assert only
    assert all(text.startswith("mean(") for text in only)


def test_a_plain_question_that_helps_is_not_open_to_deletion():
    search = search_for(planted)
    environment = search.environment(search.start())
    seen = environment.observe(sees_data=True)
    environment.step(environment.draw(seen, search.policy.act(seen), costly=False))
    moves = Moves(environment, (), search.price)
    closed = np.flatnonzero(np.isinf(moves.offer.prices))
    assert {moves.columns[move].text for move in closed} == PLANTED
