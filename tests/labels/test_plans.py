"""A fit on labels, and what its plan can do with a newer log alone."""

import warnings

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchTransformer, FetchWarning, Labels, Plan, Related
from fetchfe._fit.reading import read_problem
from fetchfe._labels.unfinished import warn_of_unfinished_labels

REQUIRED = {"orders_30": 'count(orders, last="30D")', "price": "mean(orders.products.price)"}
QUICK = {"model": "linear", "operators": ["add"], "policy": "random", "cv": 2, "max_features": 0}
QUICK |= {"max_epochs": 1, "n_jobs": 1, "random_state": 0}


def until(tables, day):
    return tables | {"orders": tables["orders"][tables["orders"]["placed_at"] < day]}


def churn(tables):
    return Labels("count(orders) == 0", per="customer", within="20D", tables=tables)


@pytest.fixture(scope="module")
def search(shop):
    labels = churn(until(shop, "2024-05-10"))
    search = FetchTransformer(**labels.options, **QUICK, required=REQUIRED, output="all")
    return search.fit(labels.X, labels.y)


def test_todays_features_come_from_the_kept_tables_and_hold_no_key(shop, search):
    tables = until(shop, "2024-05-10")
    rows, orders = churn(tables).rows_at(), tables["orders"]
    today = search.transform(rows)
    recent = orders["customer"][orders["placed_at"] >= "2024-04-10"].value_counts()
    assert list(today) == list(REQUIRED)
    np.testing.assert_array_equal(
        today["orders_30"], recent.reindex(rows["customer"], fill_value=0)
    )


def test_a_saved_plan_makes_its_labels_from_a_newer_log(shop, search, tmp_path):
    search.plan_.save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    again, fresh = Labels.of(plan, shop), churn(shop)
    assert plan.question["question"] == "count(orders) == 0"
    pd.testing.assert_frame_equal(again.X, fresh.X)
    pd.testing.assert_series_equal(again.y, fresh.y)
    assert str(again) == str(fresh)
    assert again.options["question"] == fresh.options["question"]
    with pytest.raises(FetchError, match=r"question needs the table.* 'orders'"):
        Labels.of(plan, {"products": shop["products"]})


def test_todays_rows_need_no_whole_window(shop, search):
    orders = shop["orders"][shop["orders"]["placed_at"] >= "2024-06-20"]
    rows = Labels.of(search.plan_, {"orders": orders}).rows_at()
    assert rows["customer"].tolist() == sorted(set(orders["customer"]))


@pytest.mark.parametrize("frozen", [False, True])
def test_evaluate_tests_only_cutoffs_that_the_fit_never_saw(shop, search, frozen):
    with warnings.catch_warnings(action="error", category=FetchWarning):
        result = search.plan_.evaluate(tables=shop, frozen=frozen, n_jobs=1)
    assert result.rows == (churn(shop).X["cutoff"] >= "2024-05-09").sum()
    assert result.gain.estimate > 0
    assert not result.searched


def test_evaluate_refuses_a_log_with_nothing_new(shop, search):
    with pytest.raises(FetchError, match="Pass a log that reaches 2024-05-29"):
        search.plan_.evaluate(tables=until(shop, "2024-05-20"))


def test_shifted_cutoffs_of_the_searched_period_are_called_searched(shop, search):
    tables = until(shop, "2024-05-13")
    labels = churn(tables)
    with pytest.warns(FetchWarning, match="chosen on the period of"):
        assert search.plan_.evaluate(labels.X, labels.y, tables, n_jobs=1).searched


def test_refit_needs_only_the_log(shop, search):
    labels, plan = churn(shop), search.plan_
    assert plan.refit(tables=until(shop, "2024-05-10")) == plan
    renewed, rows = plan.refit_transform(tables=shop)
    assert renewed == plan.refit(labels.X, labels.y, shop) != plan
    assert len(rows) == len(labels.X)
    with pytest.raises(FetchError, match="no whole window after that"):
        renewed.evaluate(tables=shop, frozen=True)


def test_a_plan_without_a_question_needs_its_rows(fitted):
    plan = fitted({"x": np.arange(20.0)}).plan("square(x)")
    assert plan.question is None
    with pytest.raises(FetchError, match="not fitted on Labels"):
        plan.evaluate()


def own_problem(shop, log_ends, labels_end):
    """Churn on the first of each month, as a user would make it from the orders they have."""
    orders = until(shop, labels_end)["orders"]
    cutoffs = pd.DataFrame({"cutoff": pd.date_range("2024-02-01", log_ends, freq="MS")})
    X = orders[["customer"]].drop_duplicates().merge(cutoffs, how="cross")
    pairs = X.reset_index().merge(orders)
    buys = (pairs["placed_at"] - pairs["cutoff"]).between(pd.Timedelta(0), pd.Timedelta("30D"))
    related = {"orders": until(shop, log_ends)["orders"]}
    options = {"time_order": "cutoff", "horizon": "30D", "related": related}
    return X, ~buys.groupby(pairs["index"]).any().to_numpy(), options


def test_own_labels_that_are_unfinished_get_a_warning_that_names_the_cutoffs(shop):
    X, y, options = own_problem(shop, "2024-06-10", "2024-06-10")
    with pytest.warns(FetchWarning, match=r"unfinished.* Their cutoffs are '2024-06-01'\.$"):
        search = FetchTransformer(**options, **QUICK).fit(X, y)
    assert any("unfinished" in warning for warning in search.plan_.warnings)


@pytest.mark.parametrize("log_ends", ["2024-06-29", "2024-05-10"])
def test_whole_labels_get_none_though_the_log_may_end_before_them(shop, log_ends):
    X, y, options = own_problem(shop, log_ends, "2024-06-29")
    sample = read_problem(X, y, model="linear", **options).sample
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_of_unfinished_labels(sample.past.index, sample.target)
    assert not caught


def test_rows_are_not_chosen_by_a_date_that_is_still_to_come(shop):
    def labels(where, **said):
        tables = shop | {"people": Related(people, "customer", **said)}
        return Labels("count(orders)", per="customer", within="20D", tables=tables, where=where)

    people = pd.DataFrame({"customer": range(100, 250)})
    people["left"] = pd.date_range("2024-02-01", periods=150)
    with pytest.raises(FetchError, match=r"people\.left has dates after the cutoffs"):
        labels("people.left > cutoff")
    staying, gone = labels("people.left > cutoff", unchanging=True), labels("people.left <= cutoff")
    assert len(staying.X) + len(gone.X) == len(labels(None).X)
