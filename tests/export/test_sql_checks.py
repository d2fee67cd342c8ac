"""A query stops, and says why, at a table of which it would make other values than `transform`."""

import unicodedata
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan, Related
from fetchfe._expr.parsing import parse

from .engines import run_sql

pytestmark = pytest.mark.filterwarnings("error::fetchfe.FetchWarning")

NO_ZONED_TYPE = ("mysql", "mariadb")
DAYS = pd.date_range("2024-01-01 10:00", periods=12)
LONG = 123_456_789_012_345_678


def table(**columns):
    return pd.DataFrame(columns).reset_index(names="id")


def last_column(dialect, plan, rows, **tables):
    return run_sql(dialect, plan.to_sql(dialect=dialect), tables | {"t": rows}).iloc[:, -1]


def assert_stops(message, dialect, plan, rows, **tables):
    """Even if nothing but the ids is asked for, so that a planner may skip every formula."""
    query = f"SELECT id FROM ({plan.to_sql(dialect=dialect)}) AS features"
    with pytest.raises(Exception, match=message):
        run_sql(dialect, query, tables | {"t": rows})


def with_rules(plan, **rules):
    """The plan, with these reading rules for its column `c`."""
    contents = plan._contents
    fields = [msgspec.structs.replace(f, **rules) if f.name == "c" else f for f in contents.fields]
    return Plan(replace(contents, fields=tuple(fields)))


@pytest.fixture(scope="module")
def shop(linked_plan):
    """Each of 12 customers has a town, and has bought products 0 and 1 on the eve."""

    def make(formula, zone=None):
        codes, days = [f"{i:03}" for i in range(12)], DAYS.tz_localize(zone)
        rows = table(customer=codes, day=days)
        orders = pd.DataFrame({"customer": codes, "at": days - pd.Timedelta("20h")})
        tables = {
            "orders": pd.concat([orders.assign(product=0), orders.assign(product=1)]),
            "products": pd.DataFrame({"product": [0, 1], "price": [2.0, 5.0]}),
            "people": pd.DataFrame({"customer": codes, "age": np.arange(12) + 20.0}),
        }
        related = {
            "orders": Related(tables["orders"], "customer", "at"),
            "products": Related(tables["products"], "product", parent="orders"),
            "people": Related(tables["people"], "customer"),
        }
        options = {"related": related, "time_order": "day"}
        return linked_plan(rows, np.arange(12) / 7, [formula], **options)[0], rows, tables

    return make


@pytest.mark.parametrize(
    ("formula", "lookup", "first"),
    [("people.age", "people", 20), ("sum(orders.products.price)", "products", 7)],
)
def test_a_repeated_key_in_a_lookup(formula, lookup, first, dialect, shop):
    plan, rows, tables = shop(formula)
    clean = tables[lookup]
    keyless = clean.assign(**{clean.columns[0]: clean.iloc[:, 0].where([False] * len(clean))})
    tables[lookup] = pd.concat([clean, keyless], ignore_index=True)
    assert last_column(dialect, plan, rows[:1], **tables).tolist() == [first]
    tables[lookup] = pd.concat([clean, clean[:1]])
    assert_stops(f"{lookup} is a lookup, but a key repeats", dialect, plan, rows, **tables)


def test_a_row_without_a_time(dialect, shop):
    plan, rows, tables = shop("count(orders)")
    rows.loc[3, "day"] = pd.NaT
    assert_stops("Give every row a time in the column day", dialect, plan, rows, **tables)


def counting_orders(linked_plan, rows, orders):
    related = {"orders": Related(orders, "shop", "at")}
    y = np.arange(len(rows)) / 7
    return linked_plan(rows, y, ["count(orders)"], related=related, time_order="day")[0]


def test_keys_that_outgrow_a_float_after_the_fit(dialect, linked_plan):
    rows = table(shop=np.arange(12), day=DAYS)
    orders = pd.DataFrame({"shop": rows.shop, "at": DAYS - pd.Timedelta("1D")})
    plan = counting_orders(linked_plan, rows, orders)
    rows = rows.assign(shop=rows.shop + LONG)
    assert not plan.transform(rows, tables={"orders": orders}).iloc[:, -1].any()
    orders = orders.assign(shop=orders.shop + LONG)
    with pytest.raises(FetchError, match="16 digits"):
        plan.transform(rows, tables={"orders": orders})
    assert_stops("16 digits", dialect, plan, rows, orders=orders)


def as_in_version_2(plan):
    """Which did not store whether a table's times are days."""
    schema = plan._contents.schema
    tables = tuple(msgspec.structs.replace(t, by_day=None, zone=None) for t in schema.tables)
    contents = replace(plan._contents, schema=msgspec.structs.replace(schema, tables=tables))
    outputs = (
        replace(each, expr=parse(each.expr.text, {}, contents.schema)) for each in contents.outputs
    )
    return Plan(replace(contents, outputs=tuple(outputs)))


def test_events_that_lost_their_hours(dialect, linked_plan):
    rows = table(shop=1, day=DAYS)
    orders = pd.DataFrame({"shop": 1, "at": pd.date_range("2023-12-20 15:00", periods=20)})
    plan, days = (
        counting_orders(linked_plan, rows, orders),
        orders.assign(at=orders["at"].dt.floor("D")),
    )
    assert last_column(dialect, plan, rows[:1], orders=orders).tolist() == [12]
    assert_stops("Store the times of day in the column at", dialect, plan, rows, orders=days)


@pytest.mark.parametrize(("hour", "known"), [("00:00", 0), ("09:00", 1)])
def test_an_old_plan_learns_from_the_events_whether_they_are_days(
    hour, known, dialect, linked_plan
):
    rows = table(shop=1, day=DAYS)
    orders = pd.DataFrame({"shop": 1, "at": pd.date_range(f"2024-01-01 {hour}", periods=12)})
    plan = as_in_version_2(counting_orders(linked_plan, rows, orders))
    assert last_column(dialect, plan, rows, orders=orders).tolist() == [*range(known, known + 12)]


def test_an_old_plan_does_not_guess_the_zone_of_days(linked_plan):
    rows = table(shop=1, day=DAYS.tz_localize("Europe/Rome"))
    orders = pd.DataFrame({"shop": 1, "at": DAYS.floor("D").tz_localize("UTC")})
    plan = as_in_version_2(counting_orders(linked_plan, rows, orders))
    assert_stops("does not know the zone of the days", "duckdb", plan, rows, orders=orders)


def test_a_code_that_lost_its_zeros(dialect, shop):
    plan, rows, tables = shop("count(orders)")
    message = "Store the column customer as text"
    assert_stops(message, dialect, plan, rows.astype({"customer": int}), **tables)
    tables["orders"] = tables["orders"].astype({"customer": int})
    with pytest.raises(Exception, match=message):
        last_column(dialect, plan, rows, **tables)


def test_long_ids(dialect, make_plan):
    ids = table(c=[LONG, LONG, LONG + 1])
    plan = make_plan(ids, ["count(c)"], categorical=["c"])
    assert last_column(dialect, plan, ids).tolist() == [2, 2, 1]
    assert_stops("Store the column c as text", dialect, plan, ids.astype({"c": float}))


@pytest.mark.parametrize("cell", ["n/a", "1,234.5", "12 kg"])
@pytest.mark.parametrize("fitted", [[1.5, 2.5], [True, False]])
def test_a_text_that_is_no_number(cell, fitted, dialect, make_plan):
    plan = make_plan(table(c=fitted), ["c + 1"])
    assert last_column(dialect, plan, table(c=["1", "-2.5e1", None])).tolist() == [2, -24, None]
    with pytest.raises(Exception, match=f"Store the column c as numbers|{cell}"):
        last_column(dialect, plan, table(c=["1", cell]))


def test_a_point_among_decimal_commas(dialect, make_plan):
    plan = with_rules(make_plan(table(c=[1.5, 2.5]), ["c + 1"]), decimal=",")
    assert last_column(dialect, plan, table(c=[1.25])).tolist() == [2.25]
    assert_stops("Store the column c as numbers", dialect, plan, table(c=["1.234"]))


@pytest.mark.parametrize(
    ("fitted", "known", "marked"),
    [
        ([1.5, 2.5], [3.0], [-999.0]),
        ([1.5, 2.5], ["3"], ["-999.0", " unknown "]),
        (["a", "b"], ["Unknown", "-0999", "-999x"], ["unknown", "-999", "-999.00 "]),
        (DAYS, ["2024-01-01"], ["unknown", "-999", "2099-12-31", "2099-12-31 00:00:00"]),
        (DAYS, [DAYS[0]], [pd.Timestamp("2099-12-31")]),
    ],
)
def test_the_users_marks_are_missing(fitted, known, marked, dialect, make_plan):
    plan = make_plan(table(c=fitted), ["is_missing(c)"])
    plan = with_rules(plan, missing=("-999", "unknown", "2099-12-31"))
    rows, expected = table(c=known + marked), [0] * len(known) + [1] * len(marked)
    assert plan.transform(rows).iloc[:, -1].tolist() == expected
    assert last_column(dialect, plan, rows).tolist() == expected


def test_a_short_year_has_the_fitted_century(dialect, make_plan):
    rows = table(c=["13/04/29", "13/04/30", "13/04/65"])
    plan = make_plan(rows, ["year(c)"], date_format="%d/%m/%y from 1930")
    assert last_column(dialect, plan, rows).tolist() == [2029, 1930, 1965]


def test_a_zone_that_appears(dialect, make_plan):
    plan = make_plan(table(c=DAYS), ["hour(c)"])
    columns = [["2024-01-01 10:00:00+02:00"], ["2024-01-01T10:00:00Z"]]
    if dialect not in (*NO_ZONED_TYPE, "clickhouse"):  # where a date is read on its own clock
        columns.append(DAYS.tz_localize("UTC"))
    for column in columns:
        assert_stops("Store the column c without a time zone", dialect, plan, table(c=column))


def test_a_zone_that_a_time_loses(dialect, shop):
    plan, rows, tables = shop("count(orders)", "UTC")
    assert set(last_column(dialect, plan, rows, **tables)) == {2}
    columns = [DAYS.astype(str)] + [DAYS] * (dialect not in (*NO_ZONED_TYPE, "clickhouse"))
    for column in columns:
        later = rows.assign(day=column)
        assert_stops("Store the column day with a time zone", dialect, plan, later, **tables)


def test_a_text_without_its_zone_is_on_the_fitted_clock(dialect, make_plan):
    zone = "UTC" if dialect in NO_ZONED_TYPE else "-03:30"
    plan = make_plan(table(c=DAYS.tz_localize(zone)), ["hour(c)"])
    assert last_column(dialect, plan, table(c=["2024-01-01 10:00:00"])).tolist() == [10]


@pytest.mark.parametrize(
    "cell",
    ["03/04/2021", "21-03-04", "2021", "2021-02-30", "2021-03-04 02:07 PM", "2021-03-04 25:00"],
)
def test_a_date_that_an_engine_would_guess(cell, dialect, make_plan):
    plan = make_plan(table(c=DAYS), ["day_number(c)"])
    with pytest.raises(Exception, match=f"Store the column c as dates|{cell}"):
        last_column(dialect, plan, table(c=["2021-03-04", cell]))


def test_times_count_to_the_microsecond(dialect, make_plan):
    rows = table(c=pd.to_datetime(["1970-01-01 23:59:59.999600", "1970-01-01 00:00:00.000001"]))
    days = last_column(dialect, make_plan(rows, ['days_between("1970-01-01", c)']), rows)
    assert days.tolist() == [86_399.9996 / 86_400, 1e-6 / 86_400]


@pytest.mark.parametrize("fitted", [["a", "é"], [chr(0xAC00 + i) for i in range(60)]])
def test_an_accent_that_the_engine_cannot_compose(fitted, dialect, make_plan):
    plan = make_plan(table(c=fitted), ["length(c)"])
    assert set(last_column(dialect, plan, table(c=[*fitted, "ñ"]))) == {1}
    later = table(c=[unicodedata.normalize("NFD", each) for each in (*fitted, "ñ")])
    if dialect in ("duckdb", "postgres", "clickhouse"):
        assert set(last_column(dialect, plan, later)) == {1}
    else:
        assert_stops("Store the column c in Unicode form NFC", dialect, plan, later)


def test_a_character_that_normalization_replaces(dialect, make_plan):
    plan, later = make_plan(table(c=["a", "b"]), ["length(c)"]), table(c=["\u095b"])  # Hindi za
    if dialect in ("duckdb", "postgres", "clickhouse"):
        assert last_column(dialect, plan, later).tolist() == [2]
    else:
        assert_stops("Store the column c in Unicode form NFC", dialect, plan, later)


def test_marks_that_are_part_of_no_letter_pass(dialect, make_plan):
    rows = table(c=["\u1ecd\u0300", "( \u0361\xb0)", "\u0939\u093f"])  # Yoruba, a face, Hindi
    assert last_column(dialect, make_plan(rows, ["length(c)"]), rows).tolist() == [2, 5, 2]


@pytest.mark.parametrize(
    "spoil", [lambda t: pd.concat([t, t]), lambda t: t[:0], lambda t: t.astype({"key_1": int})]
)
def test_a_lookup_table_that_was_loaded_wrongly(spoil, dialect, make_plan):
    rows = table(c=["007", "007", "012"])
    plan = make_plan(rows, ["count(c)"])
    tables = {name: spoil(lookup) for name, lookup in plan.lookup_tables().items()}
    with pytest.raises(Exception, match=r"Load the table fetchfe_lookup_\w+ once"):
        run_sql(dialect, plan.to_sql(dialect=dialect, lookups="join"), tables | {"t": rows})


def test_a_key_whose_last_digit_can_differ_is_refused(make_plan, check_export):
    rows = table(x=[2.0, 2.0, 3.0])
    with pytest.raises(FetchError, match=r"has the key .*log\(x\).* bin or round_down"):
        make_plan(rows, ["count(log(x) + 1)"]).to_sql()
    check_export("duckdb", make_plan(rows, ["count(bin(log(x), bins=2))", "count(x / 7)"]), rows)
