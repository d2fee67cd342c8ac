"""Roles and twins among the columns of linked tables."""

import numpy as np
import pandas as pd
import pytest

from fetchfe._expr.parsing import parse
from fetchfe._fit.options import search_config
from fetchfe._fit.reading import read_problem
from fetchfe._history.related import Related
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.spaces import POSITION
from fetchfe._search.budget import Budget
from fetchfe._search.loop import Search
from fetchfe._search.screen import Screened, View
from fetchfe._search.shortlist import shortlist

ROWS, INVOICES = 300, 4_000


@pytest.fixture(scope="module")
def scene():
    rng, start = np.random.default_rng(0), pd.Timestamp("2020-01-01")
    invoices = {
        "customer": (ROWS * rng.random(INVOICES) ** 2).astype(int),
        "at": start + pd.to_timedelta(rng.integers(300 * 24, size=INVOICES), "h"),
        "invoice": [f"no. {i}" for i in range(INVOICES)],
    }
    lines = pd.DataFrame(invoices).iloc[rng.integers(INVOICES, size=3 * INVOICES)]
    lines = lines.assign(product_id=rng.integers(50, size=len(lines)), price=rng.random(len(lines)))
    stores = pd.DataFrame({"store": range(30), "longitude": rng.uniform(130, 140, 30)})
    X = {"customer": range(ROWS), "store": rng.integers(30, size=ROWS), "spend": rng.random(ROWS)}
    X["visit_date"] = start + pd.to_timedelta(300 + np.arange(ROWS), "D")
    related = {"lines": Related(lines, "customer", "at"), "stores": Related(stores, "store")}
    problem = read_problem(
        pd.DataFrame(X),
        rng.normal(size=ROWS),
        model="lightgbm",
        time_order="visit_date",
        related=related,
    )
    scorers = Scorers(problem.sample, problem.inputs, problem.model, problem.metric, 0, ())
    workers, config = Workers(scorers, None, 1, None), search_config(problem)
    search = Search(scorers, workers, config, HeuristicPolicy(), Budget(None, None))
    environment = search.environment(search.start())
    return search, environment, lambda text: parse(text, problem.kinds, problem.schema)


@pytest.mark.parametrize(
    ("action", "operands", "allowed"),
    [
        ("divide", ["weekday(visit_date)", "stores.longitude"], False),
        ("divide", ["spend", "stores.longitude"], False),
        ("divide", ["spend", "mean(lines.price)"], True),
        ("past_sum", ["mean(lines.price)"], True),
        ("past_distinct", ["mean(lines.price)"], False),
        ("past_sum", ["distinct(lines.product_id)"], False),
        ("past_distinct", ["distinct(lines.product_id)"], True),
    ],
)
def test_linked_columns_have_roles(scene, action, operands, allowed):
    _, environment, expr = scene
    mask = environment.generator.allowed(list(map(expr, operands)))
    assert mask[0, POSITION[action], -1] == allowed


def test_two_ways_to_count_invoices_are_not_both_listed(scene):
    search, environment, expr = scene
    operands = expr("count(lines)"), expr("distinct(lines.invoice)")
    batch = np.array([(0, POSITION["past_count_times"], 0), (1, POSITION["past_distinct"], 1)])
    step = Screened(operands, batch, None, np.ones((2, len(View))), np.ones(2), {})
    found = shortlist([step], (), 16, environment.screen, environment.generator, search.price)
    assert [e.text for e in found.origins] in (["count_times(lines)"], ["distinct(lines.invoice)"])
