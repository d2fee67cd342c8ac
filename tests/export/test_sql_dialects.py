"""Dialects that no test can run: they warn, refuse what would be wrong, and share portable SQL."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot.tokens import TokenType

from fetchfe import FetchError, FetchWarning
from fetchfe._export import dialects, sql

TESTED = {"duckdb", "postgres", "sqlite", "spark", "mysql", "clickhouse"}
NOT_SQL = {"dax", "prql", "tableau"}
OTHERS = sorted({each.value for each in sqlglot.Dialects} - TESTED - NOT_SQL - {""})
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


REFUSED = {
    "texts": {"teradata"},
    "dates": {"dremio", "drill", "druid", "solr", "teradata"},
    "patterns": {
        *("doris", "dremio", "drill", "druid", "exasol", "fabric", "hive", "materialize"),
        *("risingwave", "solr", "spark2", "starrocks", "teradata", "tsql"),
    },
}


@pytest.mark.parametrize("other", OTHERS)
def test_an_untested_dialect_warns_or_refuses(other, plans):
    for name, plan in plans.items():
        if other in REFUSED.get(name, ()):
            with pytest.raises(FetchError, match=f"no correct SQL in {other} .*Drop the features"):
                plan.to_sql(dialect=other)
            continue
        with pytest.warns(FetchWarning, match=f"The {other} dialect is untested") as caught:
            query = plan.to_sql(dialect=other)
        assert caught[0].filename == __file__
        assert query.startswith(f"-- The {other} dialect is untested")
        assert not INTERNAL.search(query)
        assert sqlglot.parse_one(query, dialect=other).named_selects == plan.columns
        if name == "texts":
            tokens = sqlglot.tokenize(query, other)
            strings = (TokenType.STRING, TokenType.NATIONAL_STRING)
            assert LEVEL in [token.text for token in tokens if token.token_type in strings]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tested", [*sorted(TESTED), "mariadb"])
def test_a_tested_dialect_does_not_warn(tested, plans):
    assert plans["numbers"].to_sql(dialect=tested).startswith("WITH")


@pytest.mark.parametrize("language", sorted(NOT_SQL))
def test_other_languages_are_refused(language, plans):
    with pytest.raises(FetchError, match="not a dialect of SQL"):
        plans["numbers"].to_sql(dialect=language)


def test_the_portable_calendar_is_right_on_any_day(make_plan, check_export, monkeypatch):
    portable = dialects.Dialect("", "").operators
    duckdb = replace(dialects.dialect_named("duckdb"), operators=portable)
    monkeypatch.setattr(sql, "dialect_named", lambda name: duckdb)
    years = np.arange("1580", "2420", dtype="M8[Y]").astype("M8[D]")
    days = [*(years[:, None] + [-1, 0, 58, 59, 60]).ravel(), *(years[420] + np.arange(731))]
    frame = pd.DataFrame({"at": np.array(days, "M8[us]")}).reset_index(names="id")
    texts = [f"{part}(at)" for part in portable]
    check_export("duckdb", make_plan(frame, texts), frame)


def test_a_gap_is_skipped_where_greatest_would_pass_it_on(make_plan):
    frame = pd.DataFrame({"a": [1.0, np.nan], "b": [2.0, 3.0]})
    with pytest.warns(FetchWarning):
        query = make_plan(frame, ["row_range(a, b)"]).to_sql(dialect="bigquery")
    extremes = sqlglot.parse_one(query, "bigquery").find_all(
        sqlglot.exp.Greatest, sqlglot.exp.Least
    )
    operands = [each for extreme in extremes for each in extreme.iter_expressions()]
    assert {each.key for each in operands} == {"coalesce"}
