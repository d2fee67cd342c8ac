"""Dialects that no test can run: they warn, refuse what would be wrong, and share portable SQL."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify

from fetchfe import FetchError, FetchWarning, Related
from fetchfe._export import dialects, sql

TESTED = {"duckdb", "postgres", "sqlite", "spark", "mysql", "clickhouse"}
WAREHOUSES = ["athena", "bigquery", "databricks", "dune", "redshift", "snowflake", "trino"]
REFUSED = sorted({each.value for each in sqlglot.Dialects} - {*TESTED, *WAREHOUSES, ""})
# Names of SQLGlot's own, which it writes where it has no translation.
INTERNAL = re.compile(r"\b(\w*TIME_TO_\w+|UNIX_TO_\w+|\w*TS_OR_D\w+|STR_POSITION|STR_TO_\w+)\(")
LEVEL = "a\\' --\n%é"


@pytest.fixture(scope="module")
def plans(make_plan):
    frame = pd.DataFrame({"id": range(6), "x": np.arange(6) / 7, "key": [LEVEL, "b 1"] * 3})
    frame["at"] = pd.date_range("2024-01-01", periods=6)
    formulas = {
        "numbers": ["log(x)", "row_max(x, id)", "cycle_sin(x, period=7)"],
        "texts": ["count(key)", "length(first_word(key))"],
        "patterns": ["number_in(key)"],
        "dates": ["month(at)", "hour(at)"],
    }
    return {name: make_plan(frame, texts) for name, texts in formulas.items()}


@pytest.fixture(scope="module")
def linked(linked_plan):
    """A plan with every kind of window function, its rows and its table."""
    days = pd.date_range("2024-01-01 10:00", periods=12, tz="Europe/Rome")
    rows = pd.DataFrame({"id": range(12), "Shop": [1.0, 2.0] * 6, "day": days, "unit price": 0.5})
    orders = pd.DataFrame({"Shop": rows.Shop, "at": days - pd.Timedelta("3h"), "x": rows.id**2})
    formulas = [
        "std(orders.x, last=3)",
        "trend(orders.x)",
        'decayed_mean(orders.x, half_life="9h")',
    ]
    options = {"time_order": "day", "related": {"orders": Related(orders, "Shop", "at")}}
    formulas += ['count(orders, last="2D")', "count(Shop)"]
    return linked_plan(rows, np.arange(12) / 7, formulas, **options)[0], rows, orders


def untested(plan, dialect, table="t", **options):
    """The query, parsed."""
    with pytest.warns(FetchWarning, match=f"The {dialect} dialect is untested"):
        query = plan.to_sql(table, dialect, **options)
    assert f"\n-- The {dialect} dialect is untested" in query
    assert not INTERNAL.search(query)
    parsed = sqlglot.parse_one(query, dialect=dialect)
    assert parsed.named_selects == plan.columns
    return parsed


@pytest.mark.parametrize("other", WAREHOUSES)
def test_an_untested_dialect_warns_and_keeps_texts_whole(other, plans):
    for name, plan in plans.items():
        texts = [each.name for each in untested(plan, other).find_all(exp.Literal)]
        assert (LEVEL in texts) == (name == "texts")


@pytest.mark.parametrize("other", WAREHOUSES)
def test_a_warehouse_checks_each_table_that_it_reads(other, linked):
    checks = " ".join(each.sql() for each in untested(linked[0], other).find_all(exp.Where))
    assert "Store the column at with a time zone" in checks
    assert "Give every row a time" in checks


def test_bigquery_partitions_by_no_float(linked):
    columns = {"id": "INT64", "Shop": "FLOAT64", "day": "TIMESTAMP", "unit price": "FLOAT64"}
    schema = {"t": columns, "orders": {"Shop": "FLOAT64", "at": "TIMESTAMP", "x": "INT64"}}
    query = qualify(untested(linked[0], "bigquery"), dialect="bigquery", schema=schema)
    windows = annotate_types(query, schema, dialect="bigquery").find_all(exp.Window)
    types = {key.type.sql("bigquery") for w in windows for key in w.args.get("partition_by", ())}
    assert types == {"STRING", "INT64"}


def test_redshift_gets_a_frame_wherever_it_needs_one(linked):
    windows = untested(linked[0], "redshift").find_all(exp.Window)
    ordered = {(w.this.key, bool(w.args.get("spec"))) for w in windows if w.args.get("order")}
    framed = ("firstvalue", "count", "sum", "min", "max")
    assert ordered == {("denserank", False), *((name, True) for name in framed)}


@pytest.mark.parametrize("other", ["redshift", "snowflake"])
def test_no_fraction_is_left_to_be_a_short_decimal(other, plans):
    literals = list(untested(plans["numbers"], other).find_all(exp.Literal))
    assert any(each.name == "7e0" and isinstance(each.parent, exp.Cast) for each in literals)
    assert all(each.is_string or each.is_int for each in literals)


@pytest.mark.parametrize(
    ("table", "orders", "stored"),
    [
        ("shop.t", "orders", {"T": "ID SHOP DAY unit price", "ORDERS": "SHOP AT X"}),
        ('shop."t"', "orders", {"t": "id Shop day unit price", "ORDERS": "SHOP AT X"}),
        ("t", '"ORDERS"', {"T": "ID SHOP DAY unit price", "ORDERS": "Shop at x"}),
    ],
)
def test_snowflake_finds_names_in_capitals_or_in_quotes(table, orders, stored, linked):
    query = untested(linked[0], "snowflake", table, tables={"orders": orders})
    assert {each.db for each in query.find_all(exp.Table)} <= {"", "SHOP"}
    query = query.transform(
        lambda node: node.set("db", None) or node if node.key == "table" else node
    )
    schema = {
        f'"{name}"': {f'"{column}"': "DOUBLE" for column in names.split(" ", 3)}
        for name, names in stored.items()
    }
    assert {each.name for each in query.find_all(exp.Table)} >= set(stored)
    qualify(query, dialect="snowflake", schema=schema)  # it raises at a column that is not there


def test_snowflake_needs_quotes_for_names_that_differ_only_in_case(make_plan):
    plan = make_plan(pd.DataFrame({"size": [1.0, 2], "SIZE": [3.0, 5]}), ["size / SIZE"])
    with pytest.raises(FetchError, match=r"differ only in case.*in double quotes"):
        plan.to_sql(dialect="snowflake")
    assert untested(plan, "snowflake", '"t"').named_selects[:2] == ["size", "SIZE"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tested", [*sorted(TESTED), "mariadb"])
def test_a_tested_dialect_does_not_warn(tested, plans):
    header, start = plans["numbers"].to_sql(dialect=tested).splitlines()[:2]
    assert header.startswith("-- For new rows.")
    assert start.startswith("WITH")


@pytest.mark.parametrize("other", REFUSED)
def test_a_dialect_that_may_misread_a_number_is_refused(other, plans):
    with pytest.raises(FetchError, match=f"no query in {other} that would stop"):
        plans["numbers"].to_sql(dialect=other)


def test_the_portable_calendar_is_right_on_any_day(make_plan, check_export, monkeypatch):
    portable = dialects.dialect_named("bigquery").operators
    duckdb = replace(dialects.dialect_named("duckdb"), operators=portable)
    monkeypatch.setattr(sql, "dialect_named", lambda name: duckdb)
    years = np.arange("1580", "2420", dtype="M8[Y]").astype("M8[D]")
    days = [*(years[:, None] + [-1, 0, 58, 59, 60]).ravel(), *(years[420] + np.arange(731))]
    frame = pd.DataFrame({"at": np.array(days, "M8[us]")}).reset_index(names="id")
    texts = [f"{part}(at)" for part in portable]
    check_export("duckdb", make_plan(frame, texts), frame)


def test_a_missing_value_is_skipped_where_greatest_would_pass_it_on(make_plan):
    frame = pd.DataFrame({"a": [1.0, np.nan], "b": [2.0, 3.0]})
    with pytest.warns(FetchWarning):
        query = make_plan(frame, ["row_range(a, b)"]).to_sql(dialect="bigquery")
    extremes = sqlglot.parse_one(query, "bigquery").find_all(
        sqlglot.exp.Greatest, sqlglot.exp.Least
    )
    operands = [each for extreme in extremes for each in extreme.iter_expressions()]
    assert {each.key for each in operands} == {"coalesce"}
