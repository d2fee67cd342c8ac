import numpy as np
import pandas as pd
import pytest

from fetchfe._search.embedded import worth
from fetchfe._search.shortlist import Shortlist

ROWS = 1_500


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 6)), columns=[*"abcdef"])
    return X, X.a + 3 * X.b * X.c + 2 * X.d * X.e + 0.2 * rng.normal(size=ROWS)


def worths(scene, *formulas):
    shortlist = Shortlist(dict.fromkeys(scene.exprs(*formulas), (0, 0)), {})
    found = worth(scene.proxy, scene.generator, shortlist, scene.price)
    return [found.get(expr, 0.0) for expr in scene.exprs(*formulas)]


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
def test_planted_formulas_are_worth_far_more_than_useless_ones(searching, table, model):
    found = worths(searching(*table, model), "a * f", "d * e", "abs(f)", "b * c", "c * f")
    assert min(found[1::2]) > max(5 * max(found[::2]), 0.05)


def test_to_a_linear_model_a_copy_or_a_sum_of_its_columns_is_worth_nothing(searching, table):
    found = worths(searching(*table, "linear"), "b * c * 2 + a", "b * c", "a + b", "d * e")
    assert found[0] == found[2] == 0
    # The variances of the two terms and the noise are 1, 4 / 9 and 0.04.
    assert found[1::2] == pytest.approx(np.log([1.484 / 0.484, 0.484 / 0.04]) / 2, rel=0.15)
