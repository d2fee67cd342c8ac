import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fetchfe import FetchError, FetchWarning, Labels, Related


def churn(tables, question="count(orders) == 0", **options):
    return Labels(question, **{"per": "customer", "within": "30D", "tables": tables} | options)


def counted(log, labels, key="customer", time="placed_at", span=pd.Timedelta("30D")):  # noqa: B008
    pairs = labels.X.reset_index().merge(log, on=key, how="left")
    inside = (pairs["cutoff"] <= pairs[time]) & (pairs[time] < pairs["cutoff"] + span)
    return inside.groupby(pairs["index"]).sum().to_numpy()


def assert_same(a, b):
    np.testing.assert_array_equal(a.X.to_numpy(), b.X.to_numpy())
    np.testing.assert_array_equal(a.y, b.y)


def test_it_prints_what_it_inferred(shop):
    labels = churn(shop)
    text, last = str(labels), labels.y[labels.X["cutoff"] == "2024-05-29"]
    assert "orders belongs to the customer by customer, with the time placed_at" in text
    assert "products is looked up from orders by product" in text
    assert text.split()[-3:] == ["2024-05-29", str(len(last)), f"{last.mean():.3f}"]


def test_rows_without_a_label_are_counted(shop):
    undefined = churn(shop).y.sum()
    assert f"{undefined} more rows are left out" in str(churn(shop, "mean(orders.products.price)"))


def test_an_unfinished_window_is_left_out(shop):
    orders = shop["orders"][shop["orders"]["placed_at"] < "2024-06-10"]
    cutoffs = churn({"orders": orders}, every="1 month").X["cutoff"].unique()
    assert list(cutoffs) == list(pd.date_range("2024-02-01", "2024-05-01", freq="MS"))


def test_a_question_over_two_tables_ends_with_the_one_that_ends_first(shop):
    orders = shop["orders"]
    visits = orders[["customer", "placed_at"]][::3].query("placed_at < '2024-05-20'")
    visits = visits.assign(customer=visits["customer"] + 20)
    labels = churn({"orders": orders, "visits": visits}, "count(orders) + count(visits)")
    np.testing.assert_array_equal(labels.y, counted(pd.concat([orders, visits]), labels))
    assert labels.X["cutoff"].max() == pd.Timestamp("2024-04-19")
    assert labels.X["customer"].max() > orders["customer"].max()


@pytest.mark.parametrize("date", ["2099-01-01", "2024-09-01"])
def test_a_stray_time_makes_no_cutoffs(shop, date):
    stray = shop["orders"][:1].assign(placed_at=pd.Timestamp(date))
    with pytest.warns(FetchWarning, match=r"1 time.* far from all the others"):
        labels = churn({"orders": pd.concat([shop["orders"], stray])})
    assert_same(labels, churn(shop))


def test_a_log_that_resumes_after_a_holiday_is_read_to_its_end(shop):
    orders = shop["orders"]
    later = orders[:10].assign(placed_at=pd.Timestamp("2024-07-12 09:00"))
    rows = churn({"orders": pd.concat([orders, later])}).rows_at()
    assert (rows["cutoff"] == "2024-07-13").all()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.table,
        lambda t: t.astype({"customer": "category"}),
        lambda t: t.astype({"customer": float, "placed_at": str}),
        lambda t: t.set_index(["customer", "placed_at"]),
        lambda t: t.sample(frac=1, random_state=0),
    ],
)
def test_any_form_of_the_log_gives_the_same_rows(shop, convert):
    assert_same(churn({"orders": convert(shop["orders"])}), churn(shop))


def test_a_composite_key(shop):
    labels = churn({"orders": shop["orders"]}, "count(orders)", per=["customer", "product"])
    assert list(labels.X) == ["customer", "product", "cutoff"]
    np.testing.assert_array_equal(
        labels.y, counted(shop["orders"], labels, ["customer", "product"])
    )


def test_per_may_name_the_table_of_the_entities(shop):
    customers = pd.DataFrame({"id": np.arange(100, 260), "tier": ["gold", "plain"] * 80})
    orders = shop["orders"].rename(columns={"customer": "customer_id"})
    tables = {"orders": orders, "customers": customers}
    labels = churn(tables, per="customers", where='customers.tier == "gold"')
    everyone = churn(shop)
    gold = everyone.X["customer"] % 2 == 0
    np.testing.assert_array_equal(labels.X.to_numpy(), everyone.X[gold].to_numpy())
    np.testing.assert_array_equal(labels.y, everyone.y[gold])


def test_times_that_are_numbers(shop):
    orders, dated = shop["orders"], churn(shop)
    seconds = (orders["placed_at"] - pd.Timestamp(0)) // pd.Timedelta("1s")
    unix = churn({"orders": Related(orders.assign(placed_at=seconds), time="placed_at")})
    np.testing.assert_array_equal(unix.y, dated.y)
    assert (pd.to_datetime(unix.X["cutoff"], unit="s") == dated.X["cutoff"]).all()

    cycles = orders.assign(placed_at=orders["placed_at"].dt.day_of_year)
    steps = churn({"orders": Related(cycles, time="placed_at")}, "count(orders)", within=30)
    assert steps.X["cutoff"].unique().tolist() == [31, 61, 91, 121, 151]
    np.testing.assert_array_equal(steps.y, counted(cycles, steps, span=30))
    assert steps.rows_at(40)["cutoff"].unique().tolist() == [40]


def test_rows_at_reads_only_the_past(shop):
    orders, labels = shop["orders"], churn(shop, where='count(orders, last="14D") > 0')
    for moment, given in [("2024-06-29", None), ("2024-03-01", "2024-03-01")]:
        rows = labels.rows_at(given)
        age = pd.Timestamp(moment) - orders["placed_at"]
        recent = orders["customer"][age.between(pd.Timedelta("1s"), pd.Timedelta("14D"))]
        assert rows["customer"].tolist() == sorted(set(recent))
        assert (rows["cutoff"] == moment).all()
    with pytest.raises(FetchError, match="no entity has a past"):
        labels.rows_at("2020-01-01")
    for moment in ("01/02/2024", "2024-03-01T00:00Z", 5):
        with pytest.raises(FetchError, match="must be a date such as"):
            labels.rows_at(moment)
    with pytest.warns(FetchWarning, match="long after the log ends"):
        churn(shop).rows_at("2025-01-01")


def test_a_table_that_shares_only_time_gives_nobody_a_past(shop):
    weather = pd.DataFrame({"day": pd.date_range("2023-01-01", "2024-12-31"), "rain": 1.0})
    labels = churn(shop | {"weather": Related(weather, on=[], time="day")})
    assert_same(labels, churn(shop))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"question": "count(order) == 0"}, "Did you mean 'orders'"),
        ({"question": "1 > 0"}, "reads no future rows"),
        ({"question": "days_since(orders) > 3"}, "can look forward"),
        ({"question": 'count(orders, last="7D")'}, "its window is set by within"),
        ({"question": "count(orders) > count(customer)"}, "learns from other rows"),
        ({"question": 'count(orders, where product = "z") > 0'}, "is 0 in every row"),
        ({"question": len}, "are formulas"),
        ({"where": "cutoff"}, "where must give a number or a yes or no"),
        ({"where": "count(orders) < 0"}, "no entity has a past that meets"),
        ({"per": "custmer"}, "Did you mean 'customer'"),
        ({"per": []}, "per must name a key"),
        ({"within": "1M"}, "within must be a span"),
        ({"every": "0D"}, "every must be longer than zero"),
        ({"within": "100D"}, "too short. It covers 2024-01-01"),
        ({"every": "1s"}, "the limit is 100,000"),
        ({"tables": []}, "tables must map names"),
    ],
)
def test_errors_name_their_cause(shop, options, message):
    with pytest.raises(FetchError, match=message):
        churn(**{"tables": shop} | options)


def test_a_log_needs_times_as_fine_as_the_windows(shop):
    orders = shop["orders"]
    with pytest.raises(FetchError, match="are only days"):
        churn({"orders": orders.assign(placed_at=orders["placed_at"].dt.floor("D"))}, within="12h")
    with pytest.raises(FetchError, match="No table has a time"):
        churn({"orders": orders.drop(columns="placed_at")})


def test_too_many_rows_are_refused_before_they_are_made():
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(3_000) * 61, "min")
    with pytest.raises(FetchError, match="the limit is 30,000,000"):
        churn({"orders": pd.DataFrame({"customer": np.arange(3_000) // 2, "at": at})}, every="2min")
