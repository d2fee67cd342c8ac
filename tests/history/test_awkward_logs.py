"""Logs whose times are numbers, that have no key, or that keep it in the index."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from fetchfe import FetchError, FetchTransformer, Plan, Related

QUICK = {"max_epochs": 1, "time_budget": None, "n_jobs": 1, "random_state": 0, "cv": 2}
EPOCH = pd.Timestamp("1970-01-01")


@pytest.fixture
def engines():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"engine": np.repeat([1, 2, 3], 40), "cycle": np.tile(np.arange(1, 41), 3)})
    return X.assign(heat=rng.normal(size=120)), pd.Series(rng.normal(size=120), name="wear")


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_times_give_what_their_dates_do(shop, linked_plan, unit):
    formulas = ['count(orders, last="30D")', "days_since(orders)", "mean(history.spend)"]

    def fit(horizon, **options):
        related = {"orders": shop.orders.rename(columns={"buyer": "customer"})}
        options |= {"related": related, "history": ["customer"], "horizon": horizon}
        plan, values = linked_plan(shop.X, shop.y, formulas, **options)
        row = shop.X.iloc[7].to_dict() | {"date": shop.X.date[7]}
        record = plan.transform_record(row, related | {"history": shop.X.assign(spend=shop.y)})
        np.testing.assert_allclose(list(record.values())[-3:], values[7])
        return values

    expected, tick = fit("7D"), pd.Timedelta(1, unit)
    shop.X["date"], shop.orders["at"] = (
        (t - EPOCH) // tick for t in (shop.X.date, shop.orders["at"])
    )
    for horizon in "7D", pd.Timedelta("7D") // tick:
        np.testing.assert_allclose(fit(horizon), expected)


def test_cycles_count_horizons_windows_and_ages_in_steps(engines, tmp_path):
    X, y = engines
    required = {
        "known": "latest(history.wear)",
        "recent": 'sum(history.heat, last="4 steps")',
        "since": "days_since(repairs)",
    }
    tables = {"repairs": pd.DataFrame({"engine": [1, 2, 3, 1], "cycle": [10, 10, 10, 40]})}
    options = {"horizon": 3, "history": ["engine"], "related": tables, "required": required}
    options["operators"] = []
    search = FetchTransformer("linear", output="all", **options, **QUICK)
    features = search.fit_transform(X, y)
    recent = X.groupby("engine").heat.transform(lambda h: h.shift().rolling(4, 1).sum().fillna(0))
    np.testing.assert_allclose(features.known, y.groupby(X.engine).shift(3))
    np.testing.assert_allclose(features.recent, recent)
    np.testing.assert_allclose(features.since, (X.cycle - 10).where(X.cycle > 10))
    assert "repairs" in search.report()

    search.plan_.save(tmp_path / "plan.json")
    plan, tables = Plan.load(tmp_path / "plan.json"), tables | {"history": X.assign(wear=y)}
    refitted = plan.refit(X[:110], y[:110], tables=tables)
    for each in plan, refitted:
        np.testing.assert_allclose(each.transform(X[5:], tables).known, features.known[5:])


def test_numbers_that_are_no_steps_of_that_horizon_are_refused(engines, linked_plan):
    X, y = engines
    options = {"time_order": "cycle", "history": ["engine"]}
    with pytest.raises(FetchError, match="'cycle' counts steps, so horizon must be a number"):
        linked_plan(X, y, [], horizon="3D", **options)
    days = pd.Timestamp("2023-12-01") + pd.to_timedelta(X.cycle, "D")
    for written in "%Y%m%d", "%Y%m", "%Y%m%d%H%M%S":
        with pytest.raises(FetchError, match="dates written as digits"):
            linked_plan(X.assign(cycle=days.dt.strftime(written).map(int)), y, [], **options)


def test_a_table_without_a_key_shares_only_time(shop, linked_plan):
    weather = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=500), "rain": range(500)})
    plan, values = linked_plan(
        shop.X, shop.y, ["latest(weather.rain)"], related={"weather": Related(weather, on=[])}
    )
    yesterday = (shop.X.date - weather.day[0]).dt.days - 1
    assert values[:, 0].tolist() == yesterday.tolist()
    assert plan.transform(shop.X[:1], {"weather": weather}).iloc[0, -1] == yesterday[0]
    with pytest.raises(FetchError, match="'weather' has no key but no time"):
        linked_plan(
            shop.X, shop.y, [], **shop.options(more={"weather": Related(weather[["rain"]], [])})
        )


@pytest.mark.parametrize("history", [True, [[]]])
def test_one_series_is_its_own_past(linked_plan, history, tmp_path):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=80)})
    y = pd.Series(np.random.default_rng(0).normal(size=80).cumsum(), name="level")
    options = {"time_order": "day", "horizon": "2D", "history": history}
    plan, values = linked_plan(X, y, ["latest(history.level)"], **options)
    np.testing.assert_allclose(values[:, 0], y.shift(2))
    plan.save(tmp_path / "plan.json")
    plan, tables = Plan.load(tmp_path / "plan.json"), {"history": X.assign(level=y)}
    np.testing.assert_allclose(plan.transform(X[70:], tables).iloc[:, -1], y.shift(2)[70:])
    assert plan.check(X, tables).empty


def test_keys_in_an_index_are_found_or_said_to_be_there(shop, linked_plan):
    formulas, orders = ["count(orders)"], shop.orders.rename(columns={"buyer": "customer"})
    tables = {"orders": orders.set_index(["customer", "at"])}
    plan, values = linked_plan(shop.X, shop.y, formulas, related=tables)
    expected = shop.earlier().size().reindex(shop.X.index, fill_value=0).tolist()
    assert values[:, 0].tolist() == plan.transform(shop.X, tables).iloc[:, -1].tolist() == expected
    for name in "customer", "date":
        X, message = shop.X.set_index(name), rf"'{name}' in its index.*reset_index"
        for options in {"related": tables}, shop.options():
            with pytest.raises(FetchError, match=message):
                linked_plan(X, shop.y, formulas, **options)
        with pytest.raises(FetchError, match=message):
            plan.transform(X, tables)


def test_a_key_and_a_date_are_enough_also_through_a_pipeline(make_shop):
    shop = make_shop(rows=400)
    X = shop.X[["customer", "date"]]
    options = shop.options(exclude=["customer", "date"], output="numeric")
    search = FetchTransformer(operators=["past_count"], **options, **QUICK)
    shop.orders = shop.orders[::2]
    y = shop.earlier().size().reindex(X.index, fill_value=0) + shop.y
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(search.set_transform_request(tables=True), LinearRegression())
        pipeline.fit(X[:350], y[:350], tables=shop.tables)
        assert pipeline.score(X[350:], y[350:], tables=shop.tables) > 0.8
    assert search.gain_.low > 0
    assert "no inputs" not in search.report() + search.tried_.to_string()
