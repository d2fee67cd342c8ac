import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from fetchfe import FetchError, FetchWarning, Plan

FOLDS = KFold(4)


@pytest.fixture(scope="module")
def plan(keeping, make_table):
    return (
        keeping({"a": "a", "b": "b", "shop": "shop", "ab": "a * b", "junk": "abs(a)"})
        .fit(*make_table())
        .plan_
    )


def test_the_figures_are_those_of_scikit_learns_cross_validation(plan, make_table):
    X, y = make_table(seed=1)
    result = plan.evaluate(X, y, model=LinearRegression(), cv=FOLDS)

    def error(table):
        predicted = cross_val_predict(LinearRegression(), pd.get_dummies(table), y, cv=FOLDS)
        return root_mean_squared_error(y, predicted)

    new = X.assign(ab=X.a * X.b, junk=X.a.abs())
    assert (result.metric, result.rows, result.searched) == ("RMSE", len(X), False)
    assert (result.before, result.after) == pytest.approx((error(X), error(new)))
    assert result.gain.estimate == pytest.approx(100 * (1 - error(new) / error(X)))
    features = result.features.set_index("feature")
    for name in features.index:
        without = error(new.drop(columns=name))
        assert features["adds"][name] == pytest.approx(100 * (1 - error(new) / without))
    assert features["low"]["junk"] < 0 < features["low"]["ab"]
    assert f"RMSE: {error(X):.4g} to {error(new):.4g}" in repr(result)


def test_a_classifier_is_also_scored_by_its_auc(keeping, make_table):
    X, y = make_table()
    plan = keeping(["a", "b", "a * b"], exclude=["shop"]).fit(X, y > 0).plan_
    X, y = make_table(seed=1)
    model, new = LogisticRegression(C=1e9), X[["a", "b"]].assign(ab=X.a * X.b)
    shares = cross_val_predict(model, new, y > 0, cv=FOLDS, method="predict_proba")[:, 1]
    scores = plan.evaluate(X, y > 0, model=model, cv=FOLDS).scores.set_index("metric")
    assert list(scores.index) == ["log loss", "AUC", "accuracy"]
    assert scores["after"]["AUC"] == pytest.approx(roc_auc_score(y > 0, shares), abs=1e-3)
    chosen = plan.evaluate(X, y > 0, model=model, cv=FOLDS, metric="roc_auc")
    assert chosen.after == pytest.approx(scores["after"]["AUC"])


def test_an_edited_plan_is_measured_as_it_stands(plan, make_table):
    X, y = make_table(seed=1)
    assert plan.evaluate(X, y).gain.low > 30
    assert plan.drop("ab").evaluate(X, y).gain.high < 5
    nothing = plan.keep([]).evaluate(X, y)
    assert (nothing.gain.estimate, len(nothing.features)) == (0, 0)


def test_a_mean_of_the_target_cannot_flatter_on_its_own_rows(keeping):
    rng = np.random.default_rng(0)
    X, y = (
        pd.DataFrame({"id": np.arange(900) // 3, "x": rng.normal(size=900)}),
        rng.normal(size=900),
    )
    plan = keeping(["target_mean(id)"]).fit(X, y).plan_
    assert np.corrcoef(plan.transform(X, frozen=True).iloc[:, -1], y)[0, 1] > 0.5
    with pytest.warns(FetchWarning, match="chosen on these rows"):
        result = plan.evaluate(X, y)
    assert result.gain.estimate < 2
    assert result.searched
    assert "Searched" in repr(result)
    assert "Gain" not in repr(result)
    with pytest.raises(FetchError, match="would see its own target"):
        plan.evaluate(X, y, frozen=True)


@pytest.mark.filterwarnings("ignore:The rows lack")
def test_frozen_statistics_know_their_rows_without_a_dropped_input(keeping, make_table):
    X, y = make_table()
    plan = keeping(["a", "target_mean(shop)"], max_columns=2).fit(X, y).plan_
    with pytest.raises(FetchError, match="would see its own target"):
        plan.evaluate(X.drop(columns="b"), y, frozen=True)
    older = Plan(replace(plan._contents, record=None))
    with pytest.raises(FetchError, match="cannot tell whether it learned from these rows"):
        older.evaluate(X, y, frozen=True)


@pytest.mark.parametrize(
    ("old", "new", "share"), [(1_500, 0, 100), (600, 0, 100), (1_500, 1_500, 50), (0, 1_500, 0)]
)
def test_searched_rows_are_recognised_in_any_order_and_company(
    keeping, make_table, old, new, share
):
    X, y = make_table(3_000)
    plan = keeping(["a * b"]).fit(X[:1_500], y[:1_500]).plan_
    rows = np.random.default_rng(0).permutation(np.r_[:old, 1_500 : 1_500 + new])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert plan.evaluate(X.iloc[rows], y.iloc[rows]).searched == bool(share)
    said = [int(n) for each in caught for n in re.findall(r"about (\d+)%", str(each.message))]
    assert said == ([pytest.approx(share, abs=20)] if share else [])


def test_rows_that_equal_searched_ones_by_chance_are_not_called_searched(keeping):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(6, size=(6_000, 4))), rng.integers(2, size=6_000)
    plan = keeping([]).fit(X[:3_000], y[:3_000]).plan_
    assert not plan.evaluate(X[3_000:], y[3_000:]).searched


@pytest.mark.parametrize("output", ["all", "numeric"])
def test_frozen_statistics_show_that_a_plan_has_aged(keeping, output):
    def month(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"shop": rng.integers(40, size=800), "x": rng.normal(size=800)})
        return X, rng.normal(size=40)[X.shop] + 0.3 * rng.normal(size=800)

    plan = keeping(["target_mean(shop)"], output=output).fit(*month(0)).plan_
    assert plan.evaluate(*month(1)).gain.low > 40
    assert plan.evaluate(*month(1), frozen=True).gain.estimate < 10


def test_the_fits_time_order_keeps_later_rows_from_teaching_earlier_ones(keeping):
    def days(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"day": np.arange(600) // 10, "x": rng.normal(size=600)})
        return X, rng.normal(size=60)[X.day] + 0.1 * rng.normal(size=600)

    plan = keeping(["target_mean(day)"], time_order="day").fit(*days(0)).plan_
    assert plan.evaluate(*days(1)).gain.estimate < 10
    assert plan.evaluate(*days(1), time_order=False).gain.low > 50


def test_what_stands_in_for_the_users_model_or_columns_is_named(keeping, make_table):
    X, y = make_table()
    X["noise"] = np.arange(len(X)) % 7
    plan = keeping(["a * b"], model=LinearRegression(), max_columns=3).fit(X, y).plan_
    with pytest.warns(FetchWarning) as caught:
        assert plan.evaluate(*make_table(seed=1)).model == "linear"
    said = " ".join(str(each.message) for each in caught)
    assert "made for LinearRegression" in said
    assert "The rows lack 'noise'" in said
