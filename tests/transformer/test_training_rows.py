"""The training table, given again, never gets its own targets back."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan

FORMULAS = {"mean": "target_mean(shop)", "rows": "count(shop)"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    shops = [f"shop {i}" for i in rng.integers(50, size=300)]
    X = pd.DataFrame({"shop": shops, "x": rng.normal(size=300), "noise": rng.normal(size=300)})
    return X, X["x"] + rng.normal(size=300)


@pytest.fixture(scope="module")
def fit(judge, table):
    search = judge(required=[FORMULAS, "x"], max_columns=3)
    return search, search.fit_transform(*table)


def test_the_transformer_returns_the_cross_fitted_values(fit, table):
    (search, train), (X, y) = fit, table
    through_a_file = pd.read_csv(io.StringIO(X.assign(y=y).to_csv(index=False)))
    for rows in (X, X.drop(columns="noise"), through_a_file.iloc[:, ::-1]):
        pd.testing.assert_frame_equal(search.transform(rows), train)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(search)).transform(X), train)
    own = search.plan_.transform(X, frozen=True)["mean"]
    assert own.corr(y) > 0.3 > train["mean"].corr(y)


def test_a_saved_plan_refuses_it_unless_asked_for_the_frozen_statistics(fit, table, tmp_path):
    fit[0].plan_.save(tmp_path / "plan.json")
    plan, X = Plan.load(tmp_path / "plan.json"), table[0]
    with pytest.raises(FetchError, match=r"learned from, so 'mean' would.*frozen=True"):
        plan.transform(X)
    pd.testing.assert_frame_equal(plan.transform(X, frozen=True)[:299], plan.transform(X[:299]))
    assert list(plan.drop("mean").transform(X)) == ["x", "rows"]


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(x=X["x"].shift()),
        lambda X: X.assign(noise=X["noise"] + 1),  # which the plan does not read
        lambda X: X.assign(noise="unreadable"),
        lambda X: X[::-1],
    ],
)
def test_no_other_table_is_taken_for_it(fit, table, change):
    search, other = fit[0], change(table[0])
    frozen = search.plan_.transform(other, frozen=True)
    pd.testing.assert_frame_equal(search.plan_.transform(other), frozen)
    pd.testing.assert_frame_equal(search.transform(other), frozen)


def test_a_refitted_plan_refuses_its_new_rows_and_takes_the_old(fit, table):
    X, y = table
    plan = fit[0].plan_.refit(X[::-1], y[::-1])
    assert len(plan.transform(X)) == 300
    with pytest.raises(FetchError, match="learned from"):
        plan.transform(X[::-1])
