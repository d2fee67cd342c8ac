"""The SQL export at the limits of the databases, and its errors."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from fetchfe import FetchError, FetchWarning

from .engines import CHOSEN

STOP_AT_OVERFLOW = ("postgres", "mysql", "mariadb")


def numbers(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    keys = rng.choice(["a", "b", "c"], rows)
    return pd.DataFrame({"id": np.arange(rows), "x": rng.normal(size=rows), "key": keys})


def test_deep_formula_stays_small(dialect, make_plan, check_export):
    formula = "square(" * 30 + "x / 1e12 + 1" + ")" * 30
    plan = make_plan(numbers(), [formula])
    assert len(plan.to_sql(dialect=dialect)) < 20_000
    check_export(dialect, plan, numbers())


def test_shared_parts_are_computed_once(make_plan):
    texts = ["log(x) + 1", "log(x) * x", "group_mean(x, key)", "group_diff(x, key)"]
    query = sqlglot.parse_one(make_plan(numbers(), texts).to_sql(), dialect="duckdb")
    assert len(list(query.find_all(sqlglot.exp.Values))) == 1
    assert len(list(query.find_all(sqlglot.exp.Ln))) == 1


def test_many_keys_of_any_size_match_exactly(dialect, make_plan, check_export):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000) * 10.0 ** rng.integers(-20, 20, 20_000)
    x[::2] = rng.integers(10**9, size=10_000) / 10**6
    frame = pd.DataFrame({"id": np.arange(len(x)), "x": x})
    lookups = "join" if dialect in ("clickhouse", "mysql") else "inline"
    plan = make_plan(frame, ["count(x)"])
    check_export(dialect, plan, frame, lookups=lookups)
    if lookups == "join":
        with pytest.warns(FetchWarning, match='may be too many.*lookups="join"'):
            plan.to_sql(dialect=dialect)


def test_more_joins_than_sqlite_takes_at_once(dialect, make_plan, check_export):
    rng = np.random.default_rng(0)
    names = [f"key{i}" for i in range(70)]
    frame = pd.DataFrame({"id": range(20)} | {name: rng.choice(["a", "b"], 20) for name in names})
    texts = [f"count({name})" for name in names]
    texts.insert(19, f"linear({', '.join(names[:40])})")
    check_export(dialect, make_plan(frame, texts), frame)


def test_rank_of_a_tie_survives_another_rounding(dialect, make_plan, check_export):
    frame = numbers(300).assign(x=lambda table: table["id"] % 7 + 2.0)
    plan = make_plan(frame, ["group_rank(log(x), key)"])
    nudged = check_export(dialect, plan, frame.assign(x=frame["x"] * (1 + 1e-15)))
    assert list(nudged.iloc[:, -1]) == list(plan.transform(frame).iloc[:, -1])


def test_most_bins(dialect, make_plan, check_export):
    check_export(dialect, make_plan(numbers(3_000), ["bin(x, bins=1000)"]), numbers(seed=1))


@pytest.mark.parametrize("dialect", [each for each in CHOSEN if each not in STOP_AT_OVERFLOW])
def test_overflow_is_null(dialect, make_plan, check_export):
    frame = pd.DataFrame({"id": range(4), "x": [1e308, -1e200, 1e-320, 2.0]})
    frame["text"] = ["a " + "9" * 400, "b", "c", "d 1"]
    texts = ["square(x)", "1 / power3(x)", "x + x", "inverse(x)", "cycle_sin(x, period=0.5)"]
    check_export(dialect, make_plan(frame, [*texts, "number_in(text)"]), frame)


def test_sqlite_reads_text_as_its_csv_import_leaves_it(make_plan):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0], "flag": [True, False, True]})
    query = make_plan(frame, ["x + 1", "flag + 1"], layout="new").to_sql(dialect="sqlite")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t AS SELECT '' x, 'True' flag UNION ALL SELECT '2.5', ''")
        assert database.execute(query).fetchall() == [(None, 2.0), (3.5, None)]


def test_absent_column_is_an_error_in_sqlite(make_plan):
    query = make_plan(numbers(), ["length(key)"], layout="new").to_sql(dialect="sqlite")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (other)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(query)


def test_table_in_a_schema_with_nan(make_plan):
    query = make_plan(numbers(), ["is_missing(x)"], layout="new").to_sql("my shop.orders")
    with duckdb.connect() as database:
        database.execute('CREATE SCHEMA "my shop"')
        database.execute("""CREATE TABLE "my shop".orders AS SELECT CAST('nan' AS DOUBLE) x""")
        assert database.execute(query).fetchall() == [(1.0,)]


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        ("t", "postgresql", "Unknown dialect 'postgresql'. Did you mean 'postgres'"),
        ("t", "", "Unknown dialect ''. Choose from 'duckdb', 'postgres', 'sqlite'"),
        ("", "duckdb", "Expected a table's name"),
        ("a\0b", "duckdb", "NUL character"),
    ],
)
def test_bad_arguments(table, name, message, make_plan):
    with pytest.raises(FetchError, match=message):
        make_plan(numbers(), ["log(x)"]).to_sql(table, name)


def test_columns_pass_through_ahead_of_the_result(make_plan):
    plan = make_plan(numbers()[["x"]], ["square(x + 1)"])
    # The second is also the name that the query would give to an intermediate result.
    query = plan.to_sql(passthrough=["row id", "shifted_x", "x"])
    with duckdb.connect() as database:
        database.execute("""CREATE TABLE t AS SELECT 2 x, 'a' "row id", 7 shifted_x""")
        assert database.execute(query).fetchall() == [("a", 7, 2, 9.0)]
    with pytest.raises(FetchError, match="Cannot pass 'square_x' through"):
        plan.to_sql(passthrough="square_x")
