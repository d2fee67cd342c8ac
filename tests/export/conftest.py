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


def load(cursor, dialect, name, table):
    """Without SQLGlot's help."""
    types = [
        "TIMESTAMPTZ" if isinstance(dtype, pd.DatetimeTZDtype) else TYPES[dtype.kind]
        for dtype in table.dtypes
    ]
    columns = ", ".join(f"{quoted(c)} {kind}" for c, kind in zip(table, types, strict=True))
    rows = [[stored(cell, dialect) for cell in row] for row in table.astype(object).to_numpy()]
    cursor.execute(f"CREATE TEMPORARY TABLE {quoted(name)} ({columns})")
    if dialect == "postgres":
        with cursor.copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    elif rows:
        marks = ", ".join("?" * len(types))
        cursor.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)


def run_sql(dialect, query, tables):
    """The query's result, ordered by the column `id`."""
    with closing(connect(dialect)) as connection:
        cursor = connection if dialect == "duckdb" else connection.cursor()
        for name, table in tables.items():
            load(cursor, dialect, name, table)
        cursor.execute(query)
        names = [column[0] for column in cursor.description]
        result = pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)
    return result.sort_values("id")


def run_python(plan, *given):
    module = {"__name__": __name__}
    exec(plan.to_python(), module)
    return module["transform"](*given)


@pytest.fixture(scope="session")
def run_linked():
    def run(runtime, plan, rows, tables, names=None):
        """The new columns, as any runtime gives them. `names` renames tables in a database."""
        if runtime == "transform":
            result = plan.transform(rows, tables)
        elif runtime == "record":
            result = pd.DataFrame(plan.transform_record(r, tables) for r in rows.to_dict("records"))
        elif runtime == "python":
            result = run_python(plan, rows, tables)
        else:
            stored_as = {(names or {}).get(name, name): table for name, table in tables.items()}
            query = plan.to_sql("t", runtime, tables=names)
            result = run_sql(runtime, query, stored_as | {"t": rows})
        return result[list(plan.formulas)].to_numpy(float)

    return run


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
        actual = run_sql(runtime, plan.to_sql(name, runtime), {name: table})
        assert list(actual) == plan.columns
        for feature in expected.select_dtypes("float64").columns.difference(table.columns):
            formula = plan.formulas.get(feature, feature)
            assert all(v is None or (type(v) is float and np.isfinite(v)) for v in actual[feature])
            values = actual[feature].to_numpy(float)
            np.testing.assert_allclose(values, expected[feature], 1e-10, 1e-12, err_msg=formula)
        return actual

    return check
