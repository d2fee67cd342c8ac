"""Links that are wrong, or only look it, at fit and at transform."""

import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fetchfe import FetchError, FetchWarning, Related

FORMULAS = ['mean(orders.products.price, last="90D")', 'count(orders, where status = "paid")']


@pytest.fixture
def fit(shop, linked_plan):
    return lambda formulas=FORMULAS, **changes: linked_plan(
        shop.X, shop.y, formulas, **shop.options(**changes)
    )


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_any_kind_of_table_in_any_order_gives_the_same_without_a_warning(shop, fit, convert):
    paid = shop.earlier()["status"].agg(lambda s: (s == "paid").sum())
    expected = fit()[1]
    assert expected[:, 1].tolist() == paid.reindex(shop.X.index, fill_value=0).tolist()
    shop.orders = convert(shop.orders.sample(frac=1, random_state=0).reset_index(drop=True))
    shop.X, shop.products = convert(shop.X), convert(shop.products)
    with warnings.catch_warnings(action="error"):
        plan, values = fit()
        later = plan.transform(shop.X, shop.tables)
    np.testing.assert_allclose(values, expected)
    np.testing.assert_allclose(np.array([later[name] for name in plan.formulas], float).T, expected)


def test_a_key_to_a_further_table_is_no_number(fit):
    assert fit(["distinct(orders.product)"])[1].max() > 1
    with pytest.raises(FetchError, match="sum cannot take product"):
        fit(["sum(orders.product)"])


def test_times_in_two_zones_are_compared_as_moments(shop, fit):
    expected = fit()[1]
    shop.X["date"] = shop.X["date"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    shop.orders["at"] = shop.orders["at"].dt.tz_localize("UTC").dt.tz_convert("America/Lima")
    np.testing.assert_array_equal(fit()[1], expected)


def test_digits_stored_as_text_match_other_codes(shop, fit):
    expected = fit()[1]
    shop.X["customer"], shop.orders["buyer"] = (
        shop.X["customer"].astype(str),
        shop.orders["buyer"].astype(str),
    )
    shop.orders.loc[len(shop.orders)] = shop.orders.iloc[0].to_dict() | {"buyer": "guest"}
    np.testing.assert_array_equal(fit()[1], expected)


ORDER_FAULTS = {
    "'orders'.*'buyer' holds text.*'customer' holds numbers": lambda o: o.assign(
        buyer="c" + o.buyer.astype(str)
    ),
    "'orders'.*No values of 'customer'|No values of 'customer'.*'buyer' in 'orders'": lambda o: (
        o.assign(buyer=o.buyer + 999)
    ),
    "'orders'.*'at' has a time zone and 'date' has none": lambda o: o.assign(
        at=o["at"].dt.tz_localize("UTC")
    ),
    "'orders'.*'at'.*one counts steps": lambda o: o.assign(at=1.5),
    "'orders'.*no column 'buyer'|'orders'.*'buyer'": lambda o: o.drop(columns="buyer"),
    "'orders'.*either way round.*related table, convert": lambda o: o.assign(at="03/04/2024"),
    "'orders'.*no rows": lambda o: o[:0],
    "'orders'.*named columns": lambda o: o.to_numpy(),
}


@pytest.mark.parametrize("message", ORDER_FAULTS)
def test_a_faulty_table_is_refused_by_name(shop, fit, message):
    shop.orders = ORDER_FAULTS[message](shop.orders)
    with pytest.raises(FetchError, match=message):
        fit()


ORDER_DOUBTS = {
    "Only 2 of the .* 'customer' .* 'buyer' in 'orders'": lambda o: o[o.buyer < 2],
    "'buyer' of 'orders' is empty in 3 ": lambda o: o.assign(buyer=o.buyer.mask(o.index < 3)),
    "'at' of 'orders' is empty in 3 ": lambda o: o.assign(at=o["at"].mask(o.index < 3)),
}


@pytest.mark.parametrize("message", ORDER_DOUBTS)
def test_a_doubtful_table_gets_a_warning_by_name(shop, fit, message):
    shop.orders = ORDER_DOUBTS[message](shop.orders)
    with pytest.warns(FetchWarning, match=message):
        fit()


def test_a_missing_main_key_gets_a_warning_and_no_past(shop, fit):
    shop.X["customer"] = shop.X["customer"].mask(shop.X.index == 0)
    with pytest.warns(FetchWarning, match="'customer' of the main table is empty in 1 "):
        assert fit()[1][0, 1] == 0


@pytest.mark.parametrize("copies", [1, 20])
def test_a_lookup_with_a_repeated_key_gets_a_warning(shop, fit, copies):
    products = pd.concat([shop.products, shop.products[:copies]])
    products = Related(products, {"product": "id"}, parent="orders", unchanging=True)
    with pytest.warns(FetchWarning, match=f"'products' looks like a lookup, but {copies} .* 'id'"):
        fit(FORMULAS[1:], more={"products": products})


@pytest.mark.parametrize("spell", [lambda k: f"1.1{'0' * k}", lambda k: k - 10**18])
def test_keys_that_are_equal_only_as_floats_stay_apart(shop, fit, spell):
    expected = fit()[1]
    shop.X["customer"], shop.orders["buyer"] = (
        shop.X.customer.map(spell),
        shop.orders.buyer.map(spell),
    )
    np.testing.assert_array_equal(fit()[1], expected)


def test_times_may_be_a_category_of_texts(shop, fit):
    expected = fit()[1]
    shop.orders["at"] = shop.orders["at"].astype(str).astype("category")
    np.testing.assert_array_equal(fit()[1], expected)


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("'orders' needs time_order to name", {"time_order": True}),
        ("'at' .* 'age', since one counts steps", {"time_order": "age"}),
        ("history needs time_order", {"time_order": True, "history": ["customer"]}),
        ("horizon needs time_order", {"time_order": True, "horizon": "3D"}),
        ("horizon must be a span", {"horizon": 30}),
        ("horizon must be a span", {"horizon": "30"}),
        ("horizon must be a span", {"horizon": "-3D"}),
        ("custmer", {"history": ["custmer"]}),
        ("related must map", {"related": [pd.DataFrame()]}),
        ("'history' names the main table", {"related": {"history": Related(None, "a")}}),
        ("'a'.*parent.*'nowhere'", {"related": {"a": Related(None, "x", parent="nowhere")}}),
        (
            "'[ab]'.*'[ab]' form a cycle",
            {"related": {n: Related(None, "x", parent=p) for n, p in ("ab", "ba")}},
        ),
    ],
)
def test_wrong_options_are_refused(fit, message, changes):
    with pytest.raises(FetchError, match=message):
        fit(**changes)


def test_without_a_horizon_no_formula_reads_earlier_targets(fit):
    formula = ["mean(history.spend, by=customer)"]
    assert np.isfinite(fit(formula, history=["customer"], horizon="1D")[1]).any()
    with pytest.raises(FetchError, match="spend"):
        fit(formula, history=["customer"])


LATER_FAULTS = {
    "reads the table 'products', but it was not given": lambda s: {"orders": s.orders},
    "'order'.*'orders'": lambda s: {"order": s.orders},
    "tables must map": lambda s: [s.orders],
    "'orders'.*lacks the column 'status'": lambda s: (
        s.tables | {"orders": s.orders.drop(columns="status")}
    ),
    "'products' is a lookup, but its key repeats, first in row 21": lambda s: (
        s.tables | {"products": pd.concat([s.products] * 2)}
    ),
    "'products'.*'price' has the value 'free'": lambda s: (
        s.tables | {"products": s.products.assign(price="free")}
    ),
    "'orders'.*'at' had no time zone": lambda s: (
        s.tables | {"orders": s.orders.assign(at=s.orders["at"].dt.tz_localize("UTC"))}
    ),
}


@pytest.mark.parametrize("message", LATER_FAULTS)
def test_faulty_tables_are_refused_at_transform(shop, fit, message):
    with pytest.raises(FetchError, match=message):
        fit()[0].transform(shop.X, LATER_FAULTS[message](shop))


def test_a_row_without_a_time_is_refused_at_transform(shop, fit):
    rows = shop.X.assign(date=shop.X.date.mask(shop.X.index == 4))
    with pytest.raises(FetchError, match="'date' is empty in row 5"):
        fit()[0].transform(rows, shop.tables)


@pytest.mark.parametrize("buyers", [0, 1])
def test_few_matches_get_a_warning_at_transform(shop, fit, buyers):
    tables = shop.tables | {"orders": shop.orders[shop.orders.buyer < buyers]}
    with pytest.warns(FetchWarning, match=f"Only {buyers} of the .* 'buyer' in 'orders'"):
        fit()[0].transform(shop.X, tables)


@pytest.mark.filterwarnings("ignore:Only 0")
def test_no_rows_and_no_events_just_work(shop, fit):
    plan = fit()[0]
    assert len(plan.transform(shop.X[:0], shop.tables)) == 0
    nothing = plan.transform(shop.X, {name: table[:0] for name, table in shop.tables.items()})
    mean, count = (nothing[name] for name in plan.formulas)
    assert mean.isna().all()
    assert (count == 0).all()


def test_a_plan_holds_no_related_rows_and_needs_only_what_it_reads(shop, fit, tmp_path):
    plan = fit()[0]
    plan.save(tmp_path / "small.json")
    shop.orders = pd.concat([shop.orders] * 5)
    fit()[0].save(tmp_path / "large.json")
    small, large = (
        json.loads((tmp_path / f).read_text())["plan"] for f in ("small.json", "large.json")
    )
    # The profile counts the rows, so it differs, but it does not grow with them.
    assert len(str(large.pop("profile"))) < 1.2 * len(str(small.pop("profile")))
    assert small == large
    assert plan.tables == ["orders", "products"]
    assert plan.keep(list(plan.formulas)[1]).tables == ["orders"]


def test_a_history_without_targets_says_how_to_get_them(linked_plan):
    X = pd.DataFrame({"id": 1, "day": pd.date_range("2024-01-01", periods=30)})
    y, options = np.arange(30) % 7 + 0.5, {"time_order": "day", "history": ["id"]}
    with pytest.raises(FetchError, match="To read earlier targets, set horizon"):
        linked_plan(X, y, ["mean(history.target, by=id)"], **options)
    with pytest.raises(FetchError, match=r"'history' lacks 'target'\. .* under y's name"):
        linked_plan(X, y, [], horizon="1D", tables={"history": X.assign(sales=y)}, **options)
