from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import sem

from fetchfe._rows.sample import formulas_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.path import Path, shortest, standard_error
from fetchfe._search.price import Price, complexity

FREE = Price(unit=1e-9, expected=(), dropping=1.0)
GAINS = {"a * c": 0.1, "a * d": -0.02, "a * b": 0.3, "b * c": 0.01}


def texts(features):
    return [expr.text for expr in formulas_of(features)]


def path_of(proxy, budget=None, price=FREE, **config):
    config = replace(Config(), **{"tolerance": 1.0, "max_features": 9, "runners_up": 0} | config)
    features = (*proxy.inputs, *proxy.gains)
    return Path(proxy, price, config, budget or Budget(None, 1), features, proxy.inputs)


def test_the_standard_error_matches_scipys():
    parts = np.random.default_rng(0).normal(size=12)
    assert standard_error(parts) == pytest.approx(sem(parts))
    assert standard_error(parts[:1]) == 0


@pytest.mark.parametrize(("tolerance", "size"), [(0, 3), (0.9, 3), (1.1, 2), (2.9, 2), (3.1, 1)])
def test_the_shortest_set_worked_by_hand(scripted, tolerance, size):
    features = scripted.exprs(*"abcd", "a * b", "a * c", "a * d")
    best = np.array([0.2, 0.8])
    # Two formulas trail by 0.01 and one by 0.06, with standard errors of 0.01 and 0.02. That the
    # blocks differ widely from each other does not count, as it is the same for every set.
    behind = {3: [0, 0], 2: [0, 0.02], 1: [0.04, 0.08], 0: [0.3, 0.3]}
    errors = {features[: 4 + count]: best + lag for count, lag in behind.items()}
    assert shortest(errors, FREE, tolerance) == features[: 4 + size]


@pytest.mark.parametrize(("cost", "stays"), [(0.09, True), (0.11, False)])
def test_a_formula_stays_only_if_it_pays_its_price(scripted, cost, stays):
    features = scripted.exprs(*"abcd", "a * b")
    errors = {features[:4]: np.ones(5), features: np.full(5, np.exp(-0.1))}
    price = Price(cost / complexity(features[-1]), (), 1.0)
    assert (shortest(errors, price, 0.0) == features) == stays


def test_the_path_worked_by_hand(scripted):
    path = path_of(scripted(GAINS))
    assert path.gains() == pytest.approx({0: 0, 1: 30, 2: 40, 3: 41, 4: 39})
    order = ["a * b", "a * c", "b * c", "a * d"]
    assert [*map(texts, path.errors)] == [order[:size] for size in range(5)]


def test_of_two_equal_gains_the_longer_formula_goes_first(scripted):
    path = path_of(scripted({"a * b / square(c)": 0.2, "c * d": 0.2}))
    assert texts(list(path.errors)[1]) == ["c * d"]


def test_the_first_finalist_leaves_out_what_cannot_be_told_from_luck(scripted):
    finalists = list(path_of(scripted(GAINS, wobbles={"b * c": 0.06})).finalists({}))
    assert texts(finalists[0]) == ["a * b", "a * c"]
    assert ["a * b", "a * c", "b * c"] in map(texts, finalists)
    assert ["a * b"] in map(texts, finalists)


@pytest.mark.parametrize("most", [0, 1, 2])
def test_no_finalist_exceeds_max_features(scripted, most):
    finalists = path_of(scripted(GAINS), max_features=most).finalists({})
    assert max(map(texts, finalists), key=len) == ["a * b", "a * c"][:most]


def test_without_formulas_the_path_is_the_raw_table(scripted):
    path = path_of(proxy := scripted({}))
    assert path.gains() == {0: 0}
    assert set(path.finalists({})) == {proxy.inputs}


def test_short_of_time_the_path_skips_sizes_and_keeps_its_order(scripted):
    class Slow(Budget):
        def cost(self, **counts):
            return 30.0

        def spent(self):
            return 0.0

    gains = {f"a * b + {i}": i / 400 for i in range(1, 21)}
    path = path_of(scripted(gains), Slow(70, None), max_features=20, path_share=0.1)
    sizes = list(path.gains())
    assert (sizes[0], sizes[-1]) == (0, 20)
    assert 2 < len(sizes) < 10
    assert path.gains() == pytest.approx({n: sum(range(21 - n, 21)) / 4 for n in sizes})
