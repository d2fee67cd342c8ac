import numpy as np
import pandas as pd
import pytest

from fetchfe._search.forward import forward_selection

ROWS = 1_500


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 6)), columns=[*"abcdef"])
    return X, X.a + 3 * X.b * X.c + 2 * X.d * X.e + 0.2 * rng.normal(size=ROWS)


def gains(scene, *formulas):
    """Of each formula, in all of its forms."""
    candidates = scene.exprs(*formulas)
    forms = forward_selection(scene.generator, candidates, [], scene.price).values()
    return [sum(gain for source, gain in forms if source == expr) for expr in candidates]


def test_planted_formulas_gain_far_more_than_useless_ones(searching, table):
    found = gains(searching(*table, "linear"), "a * f", "d * e", "abs(f)", "b * c", "c * f")
    assert min(found[1::2]) > max(5 * max(found[::2]), 0.05)


def test_a_copy_or_a_sum_of_the_models_columns_gains_nothing(searching, table):
    found = gains(searching(*table, "linear"), "b * c * 2 + a", "b * c", "a + b", "d * e")
    assert found[0] == found[2] == 0
    # The variances of the two terms and the noise are 1, 4 / 9 and 0.04.
    assert found[1::2] == pytest.approx(np.log([1.484 / 0.484, 0.484 / 0.04]) / 2, rel=0.15)


def test_without_room_for_both_the_stronger_is_taken(searching, table):
    weaker, stronger = gains(searching(*table, "linear", max_features=1), "d * e", "b * c")
    assert stronger > weaker == 0


def test_no_candidates_give_no_forms(searching, table):
    scene = searching(*table, "linear")
    assert forward_selection(scene.generator, [], [], scene.price) == {}
