"""The databases that run the exported SQL. Tables get into them without SQLGlot's help.

`ALWAYS` need little. `.ci/dialects` sets up the others, and names them in FETCHFE_TEST_ENGINES.
Sessions keep a clock other than UTC where they can, to show that no query depends on it.
"""

import os
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from functools import cached_property

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ALWAYS = "duckdb sqlite postgres"
CHOSEN = os.environ.get("FETCHFE_TEST_ENGINES", ALWAYS).split()
SESSION_ZONE = "America/Sao_Paulo"


def kind_of(column):
    """As NumPy's letter, with Z for dates in a zone and S for bytes."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return "Z"
    return "S" if any(isinstance(cell, bytes) for cell in column) else column.dtype.kind


def as_arrow(table):
    types = {"O": pa.string(), "S": pa.binary(), "M": pa.timestamp("us")}
    types["Z"] = pa.timestamp("us", "UTC")
    return pa.table({c: pa.array(table[c], types.get(kind_of(table[c]))) for c in table})


def server(variable):
    if variable not in os.environ:
        pytest.skip(f"no server: set {variable} to a connection string")
    return os.environ[variable]


class Database:
    """One with a driver of the usual kind. `loose` makes text columns ignore case."""

    quote, mark = '"', "?"
    loose_text = "TEXT COLLATE NOCASE"
    types = {"i": "BIGINT", "f": "DOUBLE PRECISION", "b": "BOOLEAN", "O": "TEXT", "S": "BLOB"}  # noqa: RUF012
    types |= {"M": "TIMESTAMP", "Z": "TIMESTAMPTZ"}

    def run(self, query, tables, loose=False):
        with self.cursor() as cursor:
            for name, table in tables.items():
                types = self.types | ({"O": self.loose_text} if loose else {})
                columns = ", ".join(f"{self.quoted(c)} {types[kind_of(table[c])]}" for c in table)
                self.create(cursor, self.quoted(name), columns)
                if len(table):
                    self.insert(cursor, self.quoted(name), table)
            cursor.execute(query)
            return [column[0] for column in cursor.description], list(cursor.fetchall())

    def quoted(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def create(self, cursor, name, columns):
        cursor.execute(f"CREATE TEMPORARY TABLE {name} ({columns})")

    def insert(self, cursor, name, table):
        marks = ", ".join([self.mark] * table.shape[1])
        cursor.executemany(f"INSERT INTO {name} VALUES ({marks})", self.rows(table))

    def rows(self, table):
        cells = table.astype(object).to_numpy()
        return [[None if pd.isna(cell) else self.stored(cell) for cell in row] for row in cells]

    def stored(self, cell):
        return cell.to_pydatetime() if isinstance(cell, pd.Timestamp) else cell


class DuckDB(Database):
    def cursor(self):
        return closing(
            duckdb.connect(config={"threads": 1}).execute(f"SET TimeZone = '{SESSION_ZONE}'")
        )

    def insert(self, cursor, name, table):
        cursor.register("given", as_arrow(table.set_axis(map(str, range(table.shape[1])), axis=1)))
        cursor.execute(f"INSERT INTO {name} FROM given")


class SQLite(Database):
    @contextmanager
    def cursor(self):
        with closing(sqlite3.connect(":memory:")) as connection:
            yield connection.cursor()

    def stored(self, cell):
        return cell.isoformat(" ") if isinstance(cell, pd.Timestamp) else cell


class Postgres(Database):
    loose_text = "TEXT COLLATE loose"
    types = Database.types | {"S": "BYTEA"}

    @contextmanager
    def cursor(self):
        """Nothing is committed."""
        with closing(psycopg.connect(server("FETCHFE_TEST_POSTGRES"))) as connection:
            yield connection.execute(f"SET TIME ZONE '{SESSION_ZONE}'")

    def create(self, cursor, name, columns):
        if self.loose_text in columns:
            cursor.execute(
                "CREATE COLLATION IF NOT EXISTS pg_temp.loose "
                "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
            )
        super().create(cursor, name, columns.replace("COLLATE loose", "COLLATE pg_temp.loose"))

    def insert(self, cursor, name, table):
        with cursor.copy(f"COPY {name} FROM STDIN") as copy:
            for row in self.rows(table):
                copy.write_row(row)


class MySQL(Database):
    """Its text ignores case and accents unless told not to. Tables cannot be temporary, as a query
    may read such a table only once, so the database `fetchfe_test` is made afresh each time."""

    quote, mark, loose_text, zone = "`", "%s", "TEXT", "+00:00"
    types = Database.types | {"M": "DATETIME(6)", "Z": "TIMESTAMP(6) NULL"}

    def __init__(self, variable):
        self.variable = variable

    @contextmanager
    def cursor(self):
        import pymysql

        settings = dict(part.split("=") for part in server(self.variable).split())
        with closing(pymysql.connect(**settings | {"port": int(settings["port"])})) as connection:
            cursor = connection.cursor()
            cursor.execute("DROP DATABASE IF EXISTS fetchfe_test")
            cursor.execute("CREATE DATABASE fetchfe_test CHARACTER SET utf8mb4")
            cursor.execute("USE fetchfe_test")
            cursor.execute("SET time_zone = %s", [self.zone])
            yield cursor

    def create(self, cursor, name, columns):
        cursor.execute(f"CREATE TABLE {name} ({columns}) ENGINE = MyISAM")

    def stored(self, cell):
        if isinstance(cell, pd.Timestamp) and cell.tz:
            cell = cell.tz_convert(None)
        return None if cell in (float("inf"), float("-inf")) else super().stored(cell)


class Spark:
    @cached_property
    def session(self):
        from pyspark.sql import SparkSession

        settings = {
            "spark.buffer.pageSize": "1m",  # each join on a text takes a page, by default of 64 MB
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "3g",
            "spark.sql.adaptive.enabled": "false",  # on so few rows, replanning is all of the work
            "spark.sql.session.timeZone": SESSION_ZONE,
            "spark.sql.shuffle.partitions": "1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()

    def run(self, query, tables, loose=False):
        with tempfile.TemporaryDirectory() as folder:
            for i, (name, table) in enumerate(tables.items()):
                pq.write_table(as_arrow(table), f"{folder}/{i}")
                frame = self.session.read.parquet(f"{folder}/{i}")
                for column in (c for c in table if loose and kind_of(table[c]) == "O"):
                    frame = frame.withColumn(
                        column, frame[column].cast("STRING COLLATE UTF8_LCASE")
                    )
                frame.createOrReplaceTempView("`" + name.replace("`", "``") + "`")
            result = self.session.sql(query)
            return result.columns, [tuple(row) for row in result.collect()]


class ClickHouse:
    """Only a column that has gaps is Nullable, as is the habit there. Text has no collation."""

    @cached_property
    def session(self):
        from chdb.session import Session

        session = Session()
        session.query(f"SET max_threads = 1, session_timezone = '{SESSION_ZONE}'")
        return session

    def run(self, query, tables, loose=False):
        with tempfile.TemporaryDirectory() as folder:
            for i, (name, table) in enumerate(tables.items()):
                stored = as_arrow(table)
                fields = [f.with_nullable(bool(stored[f.name].null_count)) for f in stored.schema]
                pq.write_table(stored.cast(pa.schema(fields)), f"{folder}/{i}")
                self.session.query(
                    f"CREATE OR REPLACE TABLE {Database().quoted(name)} ENGINE = Memory AS "
                    f"SELECT * FROM file('{folder}/{i}', Parquet) SETTINGS "
                    "schema_inference_make_columns_nullable = 'auto'"
                )
            result = pa.ipc.open_file(self.session.query(query, "Arrow").bytes()).read_all()
        return result.column_names, list(zip(*(c.to_pylist() for c in result.columns), strict=True))


ENGINES = {
    "duckdb": DuckDB(),
    "sqlite": SQLite(),
    "postgres": Postgres(),
    "spark": Spark(),
    "mysql": MySQL("FETCHFE_TEST_MYSQL"),
    "mariadb": MySQL("FETCHFE_TEST_MARIADB"),
    "clickhouse": ClickHouse(),
}


def run_sql(engine, query, tables, loose=False):
    """The query's result, ordered by the column `id`."""
    names, rows = ENGINES[engine].run(query, tables, loose)
    return pd.DataFrame(rows, columns=names, dtype=object).sort_values("id")
