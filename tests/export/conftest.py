"""Plans made from formulas, and the runtimes that exports are run in."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from fetchfe import Plan
from fetchfe._expr.computing import CrossFit, Fitter
from fetchfe._expr.parsing import parse
from fetchfe._plan.building import build
from fetchfe._plan.contents import About
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.target import read_target

POSTGRES = "FETCHFE_TEST_POSTGRES"
DIALECTS = ["duckdb", "sqlite", "postgres"]
TYPES = {"i": "BIGINT", "f": "DOUBLE PRECISION", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


@pytest.fixture(scope="session")
def make_plan():
    def make(table, formulas, layout="all", categorical=(), y=None, date_format=None):
        frame, rows = Frame(table), np.arange(len(table))
        fields = infer_fields(frame, categorical, date_format)
        y = np.random.default_rng(0).normal(size=len(table)) if y is None else y
        splits = [(rows[rows % 2 != half], rows[rows % 2 == half]) for half in (0, 1)]
        fitter = Fitter(frame.read(fields), read_target(y, len(table)), CrossFit(splits))
        kinds = {field.label: field.kind for field in fields}
        exprs = [parse(formula, kinds) for formula in formulas]
        return Plan(build(fitter, frame.names, fields, exprs, (), layout, About()))

    return make


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def connect(dialect):
    if dialect == "duckdb":
        return duckdb.connect(config={"threads": 1})
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if POSTGRES not in os.environ:
        pytest.skip(f"no PostgreSQL server: set {POSTGRES} to a connection string")
    return psycopg.connect(os.environ[POSTGRES])


def stored(cell, dialect):
    if pd.isna(cell):
        return None
    if isinstance(cell, pd.Timestamp):
        return cell.isoformat(" ") if dialect == "sqlite" else cell.to_pydatetime()
    return cell


def run_sql(dialect, plan, table, name="t"):
    """The query's result, ordered by the column `id`, without SQLGlot's help in loading."""
    types = [
        "TIMESTAMPTZ" if isinstance(dtype, pd.DatetimeTZDtype) else TYPES[dtype.kind]
        for dtype in table.dtypes
    ]
    columns = ", ".join(f"{quoted(c)} {kind}" for c, kind in zip(table, types, strict=True))
    rows = [[stored(cell, dialect) for cell in row] for row in table.astype(object).to_numpy()]
    with closing(connect(dialect)) as connection:
        cursor = connection if dialect == "duckdb" else connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(name)} ({columns})")
        if dialect == "postgres":
            with cursor.copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            marks = ", ".join("?" * len(types))
            cursor.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)
        cursor.execute(plan.to_sql(name, dialect))
        names = [column[0] for column in cursor.description]
        result = pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)
    return result.sort_values("id")


def run_python(plan, table):
    module = {"__name__": __name__}
    exec(plan.to_python(), module)
    return module["transform"](table)


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(params=[*DIALECTS, "python"])
def runtime(request):
    return request.param


@pytest.fixture(scope="session")
def check_export():
    def check(runtime, plan, table, name="t"):
        """Assert that the export gives what `Plan.transform` does, and return its result."""
        expected = plan.transform(table)
        if runtime == "python":
            actual = run_python(plan, table)
            pd.testing.assert_frame_equal(actual, expected, rtol=1e-10, atol=1e-12)
            return actual
        actual = run_sql(runtime, plan, table, name)
        assert list(actual) == plan.columns
        for feature in expected.select_dtypes("float64").columns.difference(table.columns):
            formula = plan.formulas.get(feature, feature)
            assert all(v is None or (type(v) is float and np.isfinite(v)) for v in actual[feature])
            values = actual[feature].to_numpy(float)
            np.testing.assert_allclose(values, expected[feature], 1e-10, 1e-12, err_msg=formula)
        return actual

    return check
