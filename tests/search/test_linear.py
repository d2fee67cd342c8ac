import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LinearRegression

from fetchfe import FetchError

ROWS = 3_000
SHAPES = {
    "bowl": lambda x: 2 * x**2,
    "hinge": lambda x: 3 * np.maximum(x, 0),
    "wave": lambda x: np.sin(2.5 * x),
}


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (ROWS, 4)), columns=[*"abcd"])


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(1).normal(size=ROWS)


def miss(scene, curve, shape):
    """The spread of the curve's distance from the shape, as a share of the shape's own."""
    truth = shape(scene.columns.numbers(scene.expr("a")))
    return np.std(scene.columns.numbers(curve) - truth) / truth.std()


def test_a_gain_is_the_share_that_refitting_removes(searching, X, noise):
    scene = searching(X, X.a + 2 * X.b * X.c + X.d**2 + 0.2 * noise, "linear")
    y, numbers = scene.scorers.sample.target.values, scene.columns.numbers

    def error(*more):
        design = np.column_stack([*map(numbers, (*scene.inputs, *more))])
        return np.var(y - LinearRegression().fit(design, y).predict(design))

    formulas = scene.exprs("b * c", "square(d)", "a + b", "power3(a)", "b * c + a")
    expected = [1 - error(formula) / error() for formula in formulas]
    model = scene.generator.linear_model
    assert_allclose(model.gains(model.scores([*map(numbers, formulas)])), expected, atol=0.01)
    assert_allclose(model.explained(model.beyond(formulas), model.residuals), expected, atol=0.01)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_curve_follows_a_planted_shape_in_the_targets_units(searching, X, noise, shape):
    scene = searching(X, shape(X.a) + 5 * X.b + 0.2 * noise, "linear")
    assert miss(scene, scene.generator.curve(scene.expr("a")), shape) < 0.15


def test_a_curve_leaves_to_a_correlated_column_what_is_its_own(searching, X, noise):
    X = X.assign(b=X.a + 0.5 * X.b)
    scene = searching(X, SHAPES["bowl"](X.a) + 5 * X.b + 0.2 * noise, "linear")
    assert miss(scene, scene.generator.curve(scene.expr("a")), SHAPES["bowl"]) < 0.15


def test_a_new_curve_holds_the_whole_effect_and_not_a_patch_on_the_old(searching, X, noise):
    scene = searching(X, SHAPES["bowl"](X.a) + 0.2 * noise, "linear")
    generator = scene.environment('curve(a, through="(-1, 1) (0, 0) (1, 1)")').generator
    assert miss(scene, generator.curve(scene.expr("a")), SHAPES["bowl"]) < 0.15


def test_for_two_classes_a_curve_follows_the_log_odds(searching, X):
    y = np.random.default_rng(2).random(ROWS) < expit(SHAPES["bowl"](X.a) - 0.7)
    scene = searching(X, y, "linear")
    assert miss(scene, scene.generator.curve(scene.expr("a")), SHAPES["bowl"]) < 0.4


def test_gaps_do_not_bend_a_curve_and_have_a_height_of_their_own(searching, X, noise):
    gaps = X.d > 0.4
    y = np.where(gaps, 9, SHAPES["bowl"](X.a)) + 0.2 * noise
    scene = searching({"a": X.a.mask(gaps), "b": X.b}, y, "linear")
    a = scene.expr("a")
    truth = np.nan_to_num(2 * scene.columns.numbers(a) ** 2, nan=9)
    assert np.std(scene.columns.numbers(scene.generator.curve(a)) - truth) < 0.1


def test_a_column_of_two_values_has_no_curve(searching, X, noise):
    scene = searching(X.assign(a=1.5 * (X.a > 0)), X.a + noise, "linear")
    with pytest.raises(FetchError, match="three values"):
        scene.generator.curve(scene.expr("a"))
