"""Whether a plan with history and related tables gives the same features on Spark.

    pip install pyspark
    python -m benchmarks.past.spark FOLDER [--only TABLE ...] [--budget 30]

Each task is fitted as in `gain`, with exportable=True. The rows of its later period then go through
`transform` and through the exported SQL, with its lookups inline and joined. The command fails if
any value differs by more than 1e-9, relative or absolute, or is missing on one side only.
"""

import json
import tempfile
import warnings
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import command
from benchmarks.past.gain import Task
from fetchfe import FetchTransformer, FetchWarning, Plan

TOLERANCE = 1e-9
ROW = "row number"


def session() -> Any:
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.sql.shuffle.partitions": "4",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def on_spark(spark: Any, plan: Plan, tables: dict[str, pd.DataFrame], lookups: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (tables | plan.lookup_tables()).items():
            table.to_parquet(f"{folder}/{name}", index=False, coerce_timestamps="us")
            spark.read.parquet(f"{folder}/{name}").createOrReplaceTempView(name)
        query = plan.to_sql("later", "spark", passthrough=ROW, lookups=lookups)
        rows = spark.sql(query).select(ROW, *plan.formulas).collect()
    return np.array(sorted(map(tuple, rows)), float)[:, 1:]


def compare(args: Namespace, spark: Any, entry: dict[str, Any]) -> dict[str, Any]:
    task = Task.read(args.folder, entry)
    train, later = task.train.copy(), task.rows[task.rows[entry["time"]] >= task.start].copy()
    y, _ = train.pop(entry["target"]), later.pop(entry["target"])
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
    )
    with warnings.catch_warnings(action="ignore", category=FetchWarning):
        plan = search.fit(train, y).plan_
        tables = {name: (task.related | {"history": task.rows})[name] for name in plan.tables}
        expected = plan.transform(later, tables)[list(plan.formulas)].to_numpy(float)
    print(entry["name"], *plan.formulas.values(), sep="\n  ", flush=True)
    tables["later"] = later.assign(**{ROW: np.arange(len(later))})
    actual = np.array([on_spark(spark, plan, tables, lookups) for lookups in ("inline", "join")])
    same = np.isclose(actual, expected, TOLERANCE, TOLERANCE, equal_nan=True)
    error = abs(actual - expected) / np.maximum(abs(expected), 1)
    return {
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
    args, spark = parser.parse_args(), session()
    entries = json.loads((args.folder / "index.json").read_text())
    chosen = {e["name"]: e for e in entries if not args.only or e["name"] in args.only}
    if not chosen:
        parser.error(f"{args.folder} has none of those tables")
    results = pd.DataFrame({name: compare(args, spark, e) for name, e in chosen.items()}).T
    command.show(f"Spark {spark.version} against transform", results.rename_axis("table"))
    raise SystemExit(int(results["values that differ"].any()))


if __name__ == "__main__":
    main()
