"""Where a database would read a table its own way, SQL gives what `transform` does, or refuses."""

import sqlite3
import unicodedata
from datetime import time

import duckdb
import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, FetchWarning, Related
from fetchfe._expr import printing

from .engines import ENGINES, run_sql

pytestmark = pytest.mark.filterwarnings("error::fetchfe.FetchWarning")

CLOCK = ["day_number(at)", "hour(at)", 'days_between("2000-01-01", at)']


def table(**columns):
    return pd.DataFrame(columns).reset_index(names="id")


@pytest.mark.parametrize(
    ("spelling", "cells"),
    [
        ("%d/%m/%Y", ["03/04/2021", "3/4/2021", "13/4/1969", "1/12/2021 8:26", "2021-03-04"]),
        ("%m/%d/%Y", ["3/4/2021 12:05 AM", "3/4/2021 12:05:09 pm", "03/04/2021 1:00 PM", "n/a"]),
        ("%d.%m.%y", ["03.04.21", "3.4.68", "3.4.69 23:59:59", " 31.12.00 ", "", None]),
        ("%y-%m-%d", ["21-03-04", "99-1-2"]),
        ("%Y%m%d", [20210304, 19691231]),
        ("%Y-%m", ["2021-03", "1969-7"]),
        ("%H:%M:%S", ["13:00", "1:30:00 PM", "12:10 AM", "9:05", "23:59:59.25"]),
        ("ISO8601", ["2021-03-04", "2021-03-04T05:06:07", "1969-12-31 23:59:59.5", None]),
    ],
)
def test_dates_stored_as_text(spelling, cells, dialect, make_plan, check_export):
    frame = table(at=cells)
    check_export(dialect, make_plan(frame, CLOCK, date_format={"at": spelling}), frame)


def test_dates_that_were_text_at_fit_may_be_dates_later(dialect, make_plan, check_export):
    plan = make_plan(table(at=["13/04/2021", "03/04/2021"]), CLOCK)
    later = pd.to_datetime(["2021-03-04 13:30:01.5", "1969-01-02 00:10:00.0", None])
    check_export(dialect, plan, table(at=later))


def test_a_date_that_the_query_cannot_read_stops_it(dialect, make_plan, check_export):
    frame = table(at=["13 March 2021", "4 April 2021"])
    plan = make_plan(frame, CLOCK, date_format={"at": "%d %B %Y"})
    with pytest.warns(FetchWarning, match="'at' held dates as text.*Store it as dates"):
        query = plan.to_sql(dialect=dialect)
    with pytest.raises(Exception, match="Store the column at as dates"):
        run_sql(dialect, query, {"t": frame})
    for readable in (["2021-03-13", "2021-04-04"], pd.to_datetime(["2021-03-13", "2021-04-04"])):
        result = run_sql(dialect, query, {"t": table(at=readable)})
        np.testing.assert_array_equal(result.iloc[:, 2:], plan.transform(frame).iloc[:, 2:])


def test_no_date_goes_missing_in_silence(dialect, make_plan):
    frame = table(at=["13 March 2021", "4 April 2021"])
    plan = make_plan(frame, ["month(at)"])
    with pytest.raises(Exception, match=r"Store the column at as dates|13 March 2021"):
        run_sql(dialect, plan.to_sql(dialect=dialect), {"t": frame})


def test_a_format_that_looks_like_iso_is_refused(make_plan):
    plan = make_plan(table(at=["2021-13-04", "2021-14-04"]), CLOCK, date_format={"at": "%Y-%d-%m"})
    with pytest.raises(FetchError, match=r"'at' has the format '%Y-%d-%m'.*Fit on a column"):
        plan.to_sql()


def test_a_time_of_day_keeps_its_seconds(make_plan):
    plan = make_plan(
        table(at=[time(3, 5, 30), time(4)]), ["hour(at)", 'days_between("1900-01-01", at)']
    )
    query = plan.to_sql("typed")
    query = f'WITH typed AS (SELECT id, CAST("at" AS TIME) AS "at" FROM t) FROM ({query})'
    result = run_sql("duckdb", query, {"t": table(at=["03:05:30"])})
    assert result.iloc[0, 2:].tolist() == [3, pytest.approx(11_130 / 86_400)]


@pytest.mark.parametrize("zone", [None, "UTC", "-03:30", "Europe/Rome"])
def test_dates_are_read_on_the_clock_of_their_zone(dialect, zone, make_plan, check_export):
    # Clocks went forward in Rome, and in the zone of the tests' sessions, within these hours.
    starts = ("2024-03-30 20:00", "2017-10-14 20:00")
    at = pd.to_datetime(
        [t for s in starts for t in pd.date_range(s, periods=12, freq="h")], utc=True
    )
    frame = table(at=at.tz_convert(zone))
    plan = make_plan(frame, CLOCK)
    lacking = {"Europe/Rome": ("sqlite", "mysql", "mariadb"), "-03:30": ("mysql", "mariadb")}
    if dialect in lacking.get(zone, ()):
        with pytest.raises(FetchError, match=r"'at'.* has no time zones"):
            plan.to_sql(dialect=dialect)
        return
    check_export(dialect, plan, frame)
    if dialect in ("duckdb", "postgres", "spark", "sqlite"):  # which have dates without a zone
        check_export(dialect, plan, table(at=at.tz_localize(None)))


def test_no_offset_is_misread(dialect, make_plan, check_export, monkeypatch):
    frame = table(at=["2021-03-04 23:30:00+02:00", "2021-03-04 23:30:00-03:30"])
    plan = make_plan(frame, CLOCK)
    if dialect not in ("mysql", "mariadb"):
        check_export(dialect, plan, frame)
        return
    with pytest.raises(Exception, match="Store at in UTC"):
        check_export(dialect, plan, frame)
    monkeypatch.setattr(ENGINES[dialect], "zone", "+02:00")
    with pytest.raises(Exception, match="set the session"):
        check_export(dialect, plan, table(at=pd.to_datetime(frame["at"], utc=True)))


def test_bytes_are_the_text_that_they_spell(dialect, make_plan, check_export):
    frame = table(word=[word and word.encode() for word in ["é", "é", "a\\x41'", " b", "", None]])
    check_export(dialect, make_plan(frame, ["count(word)", "length(word)"]), frame)


@pytest.mark.parametrize("lookups", ["inline", "join"])
def test_no_collation_merges_texts(lookups, dialect, make_plan, check_export):
    words = ["a", "A", "A", "á", "a\t", "ss", "ß", "ß", "🙂", "🙃", "🙃", "a\\", "${env:HOME}"]
    texts = ["count(word)", 'word == "a"', 'if(id > 1, "a", "A") == "a"', "count(first_word(word))"]
    texts += [f"equals(word, level={printing.literal(level)})" for level in ["a ", *words[-3:]]]
    frame = table(word=words)
    check_export(dialect, make_plan(frame, texts), frame, lookups=lookups, loose=True)


def test_no_collation_merges_linked_keys(dialect, linked_plan):
    rows = table(shop=["a", "A", "á"] * 4)
    orders = pd.DataFrame({"shop": ["a", "A", "A", "a "], "item": ["x", "x", "X", "x"]})
    texts = ["count(orders)", "distinct(orders.item)", 'count(orders, where item = "x")']
    related = {"orders": Related(orders, on="shop")}
    plan, _ = linked_plan(rows, np.arange(12) / 7, texts, related=related)
    tables = {"t": rows[:3], "orders": orders}
    result = run_sql(dialect, plan.to_sql(dialect=dialect), tables, loose=True)
    assert result.iloc[:, 2:].to_numpy().tolist() == [[2, 1, 2], [2, 2, 1], [0, 0, 0]]


def test_a_zero_is_one_key_whatever_its_sign(dialect, make_plan, check_export):
    frame = table(x=[0.0, -0.0, 0.0, 1.0], y=[1.0, 1.0, -1.0, 1.0])
    check_export(dialect, make_plan(frame, ["count(x)", "count(x * y)", "cross(x, y)"]), frame)


def test_names_that_differ_only_in_case(dialect, make_plan, check_export):
    frame = table(size=[1.0, 2.0], SIZE=[3.0, 5.0])
    plans = [make_plan(frame, ["size / SIZE"]), make_plan(frame, ["SIZE + 1"], layout="new")]
    if dialect in ("postgres", "clickhouse"):
        check_export(dialect, plans[0], frame)
        return
    for plan in plans:
        with pytest.raises(FetchError, match=r"'size' and 'SIZE' differ only in case.*Rename"):
            plan.to_sql(dialect=dialect)
    with pytest.raises(FetchError, match="'SQUARE_SIZE' and 'square_size' differ only in case"):
        make_plan(frame[["size"]], ["square(size)"]).to_sql("t", dialect, passthrough="SQUARE_SIZE")


def test_linked_names_that_differ_only_in_case(linked_plan):
    shops = pd.DataFrame({"shop": ["a", "b"], "size": [1.0, 2], "SIZE": [3.0, 4]})
    related = {"shops": Related(shops, on="shop")}
    rows = table(shop=["a", "b"] * 6)
    plan, _ = linked_plan(rows, np.arange(12) / 7, ["shops.SIZE"], related=related)
    with pytest.raises(FetchError, match="columns of shops 'size' and 'SIZE' differ only in case"):
        plan.to_sql()


@pytest.mark.parametrize(
    ("other", "name"), [("spark", "${a}"), ("mysql", " a"), ("mysql", "🙂"), ("bigquery", "a\\")]
)
def test_a_name_that_quotes_cannot_hold_is_refused(other, name, make_plan):
    with pytest.raises(FetchError, match=r"A name in \w+ cannot have.*Rename"):
        make_plan(table(**{name: [1.0, 2.0]}), []).to_sql(dialect=other)


def test_sqlite_composes_any_number_of_letters(make_plan):
    syllables = [chr(0xAC00 + i) for i in range(60)]
    plan = make_plan(table(word=syllables), ["length(word)"])
    later = table(word=[unicodedata.normalize("NFD", each) for each in syllables])
    assert set(run_sql("sqlite", plan.to_sql(dialect="sqlite"), {"t": later}).length_word) == {1}


@pytest.mark.parametrize(
    ("dialect", "cell"),
    [
        ("duckdb", "2021-03-04 02:07 PM"),
        ("duckdb", "infinity"),
        *(("sqlite", cell) for cell in ("2021", "2021-02-30", "10:30", "now")),
    ],
)
def test_a_date_that_the_engine_would_misread_stops_the_query(dialect, cell, make_plan):
    plan = make_plan(pd.DataFrame({"d": ["2021-03-04 14:07", "2021-03-05 09:00"]}), ["hour(d)"])
    database = duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (d TEXT)")
    database.execute("INSERT INTO t VALUES ('2021-03-04 14:07')")
    assert database.execute(plan.to_sql("t", dialect)).fetchone()[-1] == 14
    database.execute("INSERT INTO t VALUES (?)", [cell])
    with pytest.raises((duckdb.Error, sqlite3.Error), match="Store the column d as dates"):
        database.execute(plan.to_sql("t", dialect)).fetchall()


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_a_long_id_matches_also_as_a_double(dialect, make_plan):
    plan = make_plan(pd.DataFrame({"k": [10**15 + 13] * 3 + [10**15 + 14]}), ["count(k)"])
    database = duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (k DOUBLE)")
    database.execute("INSERT INTO t VALUES (?)", [1e15 + 13])
    assert database.execute(plan.to_sql("t", dialect)).fetchone()[-1] == 3
