"""What `plan.check` finds on held-out rows, as they are and with a fault planted in one column.

    python -m benchmarks.check FOLDER [--epochs 1]
    python -m benchmarks.check FOLDER --later

Each plan comes from a short fit on three quarters of a table. With --later the folder holds tasks
with related tables, and the held-out rows are each task's later period, which may truly differ.
"""

import json
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from benchmarks import command, holdout
from benchmarks.ledger import Ledger, Row
from benchmarks.past.gain import Task
from benchmarks.tables import Table, read_tables
from fetchfe import FetchTransformer, FetchWarning, Plan

FACTORS = (1000, 100, 10, 2.2, 0.001)
SMALL_BATCHES = (1, 5, 20, 100)
DRAWS = 5  # of each small batch
MOST_COLUMNS = 40  # of a table, in which faults are planted


def faults(column: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """Those that change a cell of this column."""
    if column.notna().any():
        yield "emptied", column.where([False] * len(column))
    if column.dtype.kind in "iuf":
        if column.fillna(0).any():
            yield from ((f"× {factor:g}", column.astype(float) * factor) for factor in FACTORS)
    elif column.dtype.kind == "O":
        texts = column.astype(object)
        for recase in (str.upper, str.lower):
            recased = texts.map(lambda c, recase=recase: recase(c) if isinstance(c, str) else c)
            if (recased.dropna() != texts.dropna()).any():
                yield "letter case", recased


def warns(transform: Callable[..., Any], *arguments: Any) -> bool:
    with warnings.catch_warnings(record=True, action="always", category=FetchWarning) as caught:
        transform(*arguments)
    return any("plan.check" in str(warning.message) for warning in caught)


def outcomes(plan: Plan, rows: pd.DataFrame, tables: Any = None) -> Iterator[Row]:
    """For each kind of batch, how many were tried and how many had a finding."""
    findings = plan.check(rows, tables)
    listed = "; ".join(f"{row.column}: {row.finding}" for row in findings.itertuples())
    yield {"batch": "held out", "tried": 1, "found": int(not findings.empty), "which": listed}
    yield {
        "batch": "transform warns",
        "tried": 1,
        "found": int(warns(plan.transform, rows, tables)),
    }
    if tables is None:
        small = [
            rows.sample(min(size, len(rows)), random_state=draw)
            for size in SMALL_BATCHES
            for draw in range(DRAWS)
        ]
        alarms = sum(not plan.check(batch).empty for batch in small)
        yield {"batch": "small batches", "tried": len(small), "found": alarms}
    # A column that had a finding already would count as found for nothing.
    names = [n for n in rows if n in plan.columns and n not in set(findings["column"])]
    planted: dict[str, list[tuple[str, bool]]] = {}
    for name in names[:MOST_COLUMNS]:
        for fault, column in faults(rows[name]):
            found = plan.check(rows.assign(**{name: column}), tables)["column"]
            planted.setdefault(fault, []).append((name, name in set(found)))
    for fault, tries in planted.items():
        missed = [name for name, found in tries if not found]
        counts = {"tried": len(tries), "found": len(tries) - len(missed)}
        yield {"batch": fault, **counts, "which": "; ".join(missed)}


def search(args: Namespace, **options: Any) -> FetchTransformer:
    return FetchTransformer(
        time_budget=None, max_epochs=args.epochs, n_jobs=args.jobs, random_state=0, **options
    )


def random_rows(table: Table, args: Namespace) -> Iterator[Row]:
    split = holdout.splits(table)[0]
    task = "classification" if table.classify else "regression"
    plan = search(args, task=task).fit(split.train, split.y_train).plan_
    return ({"features": len(plan.formulas), **row} for row in outcomes(plan, split.test))


def later_rows(task: Task, args: Namespace) -> Iterator[Row]:
    entry, target = task.entry, task.entry["target"]
    options = {name: entry[name] for name in ("task", "categorical", "horizon")}
    links = {"time_order": entry["time"], "history": entry["entities"], "related": task.links()}
    fitted = search(args, **options, **links).fit(
        task.train.drop(columns=target), task.train[target]
    )
    rows = task.rows[task.rows[entry["time"]] >= task.start].drop(columns=target)
    found = outcomes(fitted.plan_, rows, task.related | {"history": task.rows})
    return ({"features": len(fitted.plan_.formulas), **row} for row in found)


def measure(args: Namespace, ledger: Ledger) -> None:
    key = {"folder": args.folder.name, "epochs": args.epochs}
    if not args.later:
        for table in read_tables(args.folder, args.only):
            ledger.fill(key | {"table": table.name}, random_rows, table, args)
        return
    for entry in json.loads((args.folder / "index.json").read_text("utf-8")):
        if not args.only or entry["name"] in args.only:
            task = Task.read(args.folder, entry)
            ledger.fill(key | {"table": entry["name"]}, later_rows, task, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows = rows[(rows["folder"] == args.folder.name) & (rows["epochs"] == args.epochs)]
    totals = rows.groupby("batch", sort=False)[["tried", "found"]].sum()
    command.show("Batches with a finding", totals)
    named = rows.dropna(subset="which").set_index("table")[["batch", "which"]]
    command.show("Findings on held-out rows, and columns in which a fault was missed", named)


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--epochs", type=int, default=1, help="of each fit, which has no clock")
    parser.add_argument("--later", action="store_true", help="tasks with related tables")
    args = parser.parse_args()
    values = ["features", "batch", "tried", "found", "which"]
    ledger = Ledger(args.results / "check.csv", ["folder", "epochs", "table"], values)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
