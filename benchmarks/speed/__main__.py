"""Every figure of speed and memory. Several need two idle cores, so run nothing beside it.

    python -m benchmarks.speed FOLDER [--parts forest epoch ...]

FOLDER holds the paper's tables. Each part's module says what it measures.
"""

from argparse import Namespace
from collections.abc import Callable

import pandas as pd

from benchmarks import command
from benchmarks.ledger import Ledger, Row
from benchmarks.speed import (
    breakdown,
    candidates,
    epoch,
    forest,
    runtime,
    scale,
    screen,
    startup,
    streaming,
)
from benchmarks.tables import Table, read_tables

TABLES = ["airfoil", "openml_586", "german_credit", "ionosphere", "wine_quality_red"]


def tables(args: Namespace) -> list[Table]:
    return list(read_tables(args.folder, args.only or TABLES))


PARTS: dict[str, Callable[[Namespace], dict[str, float]]] = {
    "forest": lambda args: forest.measure(args.folder, args.only),
    "screen": lambda args: screen.measure(),
    "candidates": lambda args: candidates.measure(args.size),
    "runtime": lambda args: runtime.measure(),
    "record": lambda args: runtime.measure_records(),
    "streaming": lambda args: streaming.measure(),
    "epoch": lambda args: epoch.against_scikit_learn(tables(args), args.jobs),
    "threads": lambda args: epoch.threads(tables(args), args.jobs),
    "driver": lambda args: epoch.driver_share(tables(args)) | epoch.dask_cost(),
    "startup": lambda args: startup.measure(),
    "breakdown": lambda args: breakdown.measure(args.size),
    "scale": lambda args: scale.within_budget(args.size, args.jobs),
    "growth": lambda args: scale.growth(args.size, args.jobs),
}


def figures(part: str, args: Namespace) -> list[Row]:
    return [{"figure": name, "value": float(value)} for name, value in PARTS[part](args).items()]


def measure(args: Namespace, ledger: Ledger) -> None:
    run = {"jobs": args.jobs, "size": args.size, "tables": " ".join(args.only or ["default"])}
    for part in args.parts:
        ledger.fill(run | {"part": part}, figures, part, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for (jobs, size, names), run in rows.groupby(["jobs", "size", "tables"]):
        title = f"{jobs} threads, size {size:g}, {names} tables"
        command.show(title, run.set_index("part")[["figure", "value"]], 3)


def main() -> None:
    parser = command.options(__doc__)
    parser.set_defaults(jobs=2)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--size", type=float, default=1.0, help="scales made-up tables and budgets")
    args = parser.parse_args()
    keys = ["jobs", "size", "tables", "part"]
    ledger = Ledger(args.results / "speed.csv", keys, ["figure", "value"])
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
