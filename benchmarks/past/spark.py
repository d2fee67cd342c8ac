"""Whether a plan with history and related tables gives the same features on Spark and DuckDB.

    pip install pyspark
    python -m benchmarks.past.spark FOLDER [--only TABLE ...] [--budget 30] [--engines duckdb]

Each task is fitted as in `gain`, with exportable=True. The rows of its later period, or a sample of
--rows, then go through `transform` and through the exported SQL, with its lookups inline and
joined. The command fails if any value differs by more than 1e-9, relative or absolute, or is
missing on one side only.
"""

import json
import tempfile
import warnings
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.past.gain import Task
from fetchfe import FetchTransformer, FetchWarning

TOLERANCE = 1e-9
ROW = "row number"


@cache
def session() -> Any:
    from pyspark.sql import SparkSession

    settings: dict[str, Any] = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",  # compiling takes longer than these tables do
        "spark.sql.shuffle.partitions": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def on_spark(query: str, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_parquet(f"{folder}/{name}", index=False, coerce_timestamps="us")
            session().read.parquet(f"{folder}/{name}").createOrReplaceTempView(name)
        result = session().sql(query)
        return pd.DataFrame(result.collect(), columns=result.columns)


def on_duckdb(query: str, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    database = duckdb.connect(config={"threads": 1})
    for name, table in tables.items():
        database.register(name, table)
    return database.sql(query).df()


ENGINES = {"duckdb": on_duckdb, "spark": on_spark}


def compare(args: Namespace, entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    task = Task.read(args.folder, entry)
    train, later = task.train.copy(), task.rows[task.rows[entry["time"]] >= task.start].copy()
    y, _ = train.pop(entry["target"]), later.pop(entry["target"])
    later = later.sample(min(args.rows or len(later), len(later)), random_state=0)
    search = FetchTransformer(
        output="all",
        task=entry["task"],
        categorical=entry["categorical"],
        time_order=entry["time"],
        horizon=entry["horizon"],
        history=entry["entities"],
        related=task.links(),
        exportable=True,
        time_budget=args.budget,
        n_jobs=1,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=FetchWarning):
        plan = search.fit(train, y).plan_
        tables = {name: (task.related | {"history": task.rows})[name] for name in plan.tables}
        expected = plan.transform(later, tables)[list(plan.formulas)].to_numpy(float)
    print(entry["name"], *plan.formulas.values(), sep="\n  ", flush=True)
    tables["later"] = later.assign(**{ROW: np.arange(len(later))})
    tables |= plan.lookup_tables()
    for engine in args.engines:
        ways = ["inline", "join"] if plan.lookup_tables() else ["inline"]
        queries = (plan.to_sql("later", engine, passthrough=ROW, lookups=way) for way in ways)
        results = (ENGINES[engine](query, tables).sort_values(ROW) for query in queries)
        actual = np.array([result[list(plan.formulas)].to_numpy(float) for result in results])
        same = np.isclose(actual, expected, TOLERANCE, TOLERANCE, equal_nan=True)
        error = abs(actual - expected) / np.maximum(abs(expected), 1)
        yield {
            "table": entry["name"],
            "engine": engine,
            "rows": len(later),
            "features": len(plan.formulas),
            "tables": ", ".join(plan.tables),
            "lookups": len(plan.lookup_tables()),
            "values that differ": int((~same.all(axis=0)).sum()),
            "largest difference": f"{np.nanmax(error, initial=0):.0e}",
        }


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="tables and their index.json")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--budget", type=int, default=30, help="seconds for each fit")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--rows", type=int, help="compare only a sample of so many")
    args = parser.parse_args()
    entries = json.loads((args.folder / "index.json").read_text())
    chosen = {e["name"]: e for e in entries if not args.only or e["name"] in args.only}
    if not chosen:
        parser.error(f"{args.folder} has none of those tables")
    results = pd.DataFrame(row for entry in chosen.values() for row in compare(args, entry))
    command.show("The SQL against transform", results.set_index("table"))
    raise SystemExit(int(results["values that differ"].any()))


if __name__ == "__main__":
    main()
