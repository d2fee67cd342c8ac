import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score


class Narrow(LinearRegression):
    def fit(self, X, y):
        if X.shape[1] > 4:
            raise ValueError("Too many columns.")
        return super().fit(X, y)


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_a_true_formula_is_kept_without_its_useless_company(searching, validated, table, model):
    scene = searching(*table, model, looks=4)
    validator = validated(scene, "a * d", "b * c", "abs(d)")
    assert validator.best == (*scene.inputs, scene.expr("b * c"))
    assert validator.searched_scores is None


def test_useless_formulas_leave_the_raw_table(searching, validated, table):
    scene = searching(*table, "linear")
    assert validated(scene, "a * d", "abs(d)").best == scene.inputs


def test_a_gain_on_the_searched_rows_alone_is_refused(searching, validated, table):
    X, y = table
    scorers = searching(X, y, "linear").scorers
    unseen = X.index.isin(scorers.pool.splitter.rows[scorers.validation])
    scene = searching(X, y - 3 * X.b * X.c * unseen, "linear")
    assert validated(scene, "b * c").best == scene.inputs


def test_the_users_model_decides_and_not_the_proxy(searching, validated, table):
    scene = searching(*table, DummyRegressor())
    assert validated(scene, "b * c").best == scene.inputs


def test_a_set_on_which_the_model_fails_is_skipped_and_counted(searching, validated, table):
    scene = searching(*table, Narrow())
    validator = validated(scene, "b * c")
    assert (validator.best, validator.skipped) == (scene.inputs, 1)


def test_a_failure_on_the_raw_table_rises(searching, validated, table):
    X, y = table
    with pytest.raises(ValueError, match="Too many columns"):
        validated(searching(X.assign(e=X.a**2), y, Narrow()), "b * c")


def test_the_papers_scores_are_those_of_scikit_learns_folds(searching, validated, table):
    def one_minus_rae(model, X, y):
        return 1 - np.abs(y - model.predict(X)).sum() / np.abs(y - y.mean()).sum()

    X, y = table
    validator = validated(searching(X, y, LinearRegression(), "paper"), "b * c")
    columns = X.assign(**{"b * c": X.b * X.c})
    best = columns[[expr.text for expr in validator.best]]
    assert "b * c" in best
    expected = [
        cross_val_score(LinearRegression(), table, y, cv=KFold(5), scoring=one_minus_rae).mean()
        for table in (X, best)
    ]
    assert validator.searched_scores == pytest.approx(expected)
