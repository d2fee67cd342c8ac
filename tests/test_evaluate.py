import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from fetchfe import FetchError, evaluate

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
Y = X[:, 0] * X[:, 1] + 2 * X[:, 2] + 0.3 * RNG.normal(size=600)
TARGETS = {
    "regression": Y,
    "binary": Y > 0,
    "multiclass": np.array(["low", "middle", "high"])[np.digitize(Y, [-1, 1])],
}
GROUPS = RNG.permutation(np.repeat(list("abcdefghijkl"), 50))
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)
MAE = "neg_mean_absolute_error"


def papers_protocol(y):
    def one_minus_rae(y, predicted):
        return 1 - np.abs(predicted - y).sum() / np.abs(y.mean() - y).sum()

    regression = y.dtype.kind == "f"
    kind = RandomForestRegressor if regression else RandomForestClassifier
    forest = kind(n_estimators=10, random_state=0)
    scoring = make_scorer(one_minus_rae) if regression else "f1_micro"
    return forest, cross_val_score(forest, X, y, scoring=scoring)


@pytest.mark.parametrize("task", TARGETS)
def test_an_estimator_scores_exactly_as_under_the_papers_protocol(task):
    forest, expected = papers_protocol(TARGETS[task])
    np.testing.assert_allclose(evaluate(X, TARGETS[task], forest), expected)


@pytest.mark.parametrize("task", TARGETS)
def test_the_compiled_forest_scores_about_as_scikit_learns(task):
    _, expected = papers_protocol(TARGETS[task])
    scores = [evaluate(X, TARGETS[task], random_state=seed) for seed in range(0, 25, 5)]
    assert np.shape(scores) == (5, 5)
    assert np.mean(scores) == pytest.approx(expected.mean(), abs=0.025)


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (3, None),
        (ShuffleSplit(3, random_state=0), None),
        (TimeSeriesSplit(3, gap=10), None),
        (PredefinedSplit(np.arange(600) % 3 - 1), None),
        (GroupKFold(3), GROUPS),
        ([(X[:, 3] < 0, X[:, 3] >= 0)], None),
    ],
)
def test_any_splitter_gives_scikit_learns_folds(cv, groups):
    expected = cross_val_score(TREE, X, Y, cv=cv, groups=groups, scoring=MAE)
    np.testing.assert_allclose(evaluate(X, Y, TREE, cv=cv, groups=groups, metric=MAE), expected)


def test_a_splitter_sees_the_users_table_and_labels():
    class ByCell(KFold):
        def split(self, X, y, groups):
            tested = (X["d"] > 0).to_numpy() & (y == "low")
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    frame, y = pd.DataFrame(X, columns=list("abcd")), TARGETS["multiclass"]
    folds = list(ByCell().split(frame, y, None))
    assert evaluate(frame, y, cv=ByCell()) == evaluate(frame, y, cv=folds)


def test_a_linear_estimator_gets_standardised_columns():
    scaled = X * [1, 10, 100, 1000]
    expected = cross_val_score(make_pipeline(StandardScaler(), Ridge(50)), scaled, Y, scoring="r2")
    np.testing.assert_allclose(evaluate(scaled, Y, Ridge(50), metric="r2"), expected)


def test_weights_govern_both_the_fit_and_the_score():
    weight = np.random.default_rng(1).exponential(size=600)
    expected = []
    for train, test in KFold(5).split(X):
        errors = TREE.fit(X[train], Y[train], weight[train]).predict(X[test]) - Y[test]
        expected.append(-np.average(np.abs(errors), weights=weight[test]))
    np.testing.assert_allclose(evaluate(X, Y, TREE, metric=MAE, sample_weight=weight), expected)


def test_the_default_preset_shuffles_and_gives_negative_rmse():
    order = np.argsort(X[:, 2])
    scores = evaluate(X[order], 2 * X[order, 2] + X[order, 3], TREE, preset="default")
    assert len(scores) == 5
    assert ((scores > -1.1) & (scores < -0.5)).all()  # unshuffled, the outer folds are near -2


def test_groups_are_never_split():
    code = pd.factorize(GROUPS)[0]
    y = np.random.default_rng(2).normal(size=12)[code]
    assert evaluate(code[:, None], y, preset="default").mean() > -0.05
    assert evaluate(code[:, None], y, preset="default", groups=GROUPS).mean() < -0.5


def test_the_kind_of_table_and_the_threads_do_not_matter(as_table):
    table = as_table(dict(zip("abcd", X.T, strict=True)))
    np.testing.assert_array_equal(evaluate(table, Y, n_jobs=2), evaluate(X, Y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"model": Ridge}, r"such as Ridge\(\)"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
        ({"cv": 1}, "cv must be from 2"),
        ({"cv": "five"}, "cv cannot split"),
        ({"cv": []}, "both training and test rows"),
        ({"cv": [([0, 1], [600])]}, "cv cannot split"),
        ({"cv": [([0, 1], [1, 2])]}, "one row on both sides"),
        ({"cv": GroupKFold()}, "groups"),
        ({"sample_weight": np.arange(600) > 200}, "weight is above zero"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(FetchError, match=message):
        evaluate(X, Y, **options)


def test_columns_are_read_as_the_options_say():
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(600) % 12, "D")
    shops = np.digitize(X[:, 2], [-1, 0, 1])
    typed = pd.DataFrame({"day": days, "shop": pd.Categorical(shops)})
    raw = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "shop": shops, "copy": Y})
    options = {"categorical": ["shop"], "date_format": "%d/%m/%Y", "exclude": ["copy"]}
    assert evaluate(raw, Y, "linear", **options).tolist() == evaluate(typed, Y, "linear").tolist()


def test_in_time_order_a_trend_is_not_known_in_advance():
    days = pd.date_range("2021-01-01", periods=600).strftime("%d/%m/%Y")
    trend = pd.DataFrame({"step": np.arange(600.0), "day": days}).sample(frac=1, random_state=0)
    options = {"date_format": "%d/%m/%Y", "exclude": ["day"], "metric": MAE}
    assert evaluate(trend, trend.step, TREE, **options).min() > -25
    for order in ("day", "step"):
        assert evaluate(trend, trend.step, TREE, time_order=order, **options).max() < -30
