import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from fetchfe._confirm.gain import measure_gains


def gain_of(validator, scene):
    return measure_gains(validator, scene.problem.sample, scene.test, [validator.best])[0].gain


def test_the_gain_is_the_drop_in_error_on_the_test_rows(searching, validated, table):
    X, y = table
    scene = searching(X, y, LinearRegression())
    validator = validated(scene, "b * c")
    gain = gain_of(validator, scene)

    def error(columns):
        model = LinearRegression().fit(columns.drop(scene.test), y.drop(scene.test))
        return root_mean_squared_error(y[scene.test], model.predict(columns.loc[scene.test]))

    expected = 100 * (1 - error(X.assign(e=X.b * X.c)) / error(X))
    assert gain.estimate == pytest.approx(expected, abs=0.5)
    assert gain.rows == len(scene.test)
    assert 40 < gain.low < 100 * (1 - np.sqrt(0.25 / 1.25)) < gain.high < 70


def test_test_rows_do_not_choose_so_the_gain_can_be_a_loss(searching, validated, table):
    X, y = table
    tested = X.index.isin(searching(X, y, "linear").test)
    scene = searching(X, y - 3 * X.b * X.c * tested, "linear")
    validator = validated(scene, "b * c")
    assert scene.expr("b * c") in validator.best
    assert gain_of(validator, scene).high < 0


def test_the_interval_stays_under_100_and_reaches_lower_when_trees_saw_few_rows(
    searching, validated, table
):
    X, y = table
    scene = searching(X, X.b * X.c + 0.02 * y, "lightgbm")
    validator = validated(scene, "b * c")
    validator.rows, scorers = 200, validator.scorers
    few = gain_of(validator, scene)
    scorers.linear = True  # the same fits, read as if more rows could teach nothing
    plain = gain_of(validator, scene)
    assert few.low < plain.low < few.estimate < few.high == plain.high < 100
