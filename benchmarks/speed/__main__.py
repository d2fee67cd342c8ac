"""Every figure of speed. `candidates` needs two idle cores, so run nothing beside it.

    python -m benchmarks.speed FOLDER [--parts forest booster ...] [--against SOURCE]

FOLDER holds the paper's tables. Each part's module says what it measures.
"""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks import command
from benchmarks.ledger import Ledger, Row
from benchmarks.speed import booster, candidates, forest, runtime, screen, startup
from benchmarks.tables import read_tables

PARTS: dict[str, Callable[[Namespace], dict[str, float]]] = {
    "forest": lambda args: forest.measure(read_tables(args.folder, args.only)),
    "booster": lambda args: booster.measure(read_tables(args.folder, args.only)),
    "screen": lambda args: screen.measure(),
    "candidates": lambda args: candidates.measure(args.size),
    "runtime": lambda args: runtime.measure(),
    "record": lambda args: runtime.measure_records(),
    "startup": lambda args: startup.measure(args.against),
}


def figures(part: str, args: Namespace) -> list[Row]:
    return [{"figure": name, "value": float(value)} for name, value in PARTS[part](args).items()]


def measure(args: Namespace, ledger: Ledger) -> None:
    run = {"size": args.size, "tables": " ".join(args.only or ["default"])}
    for part in args.parts:
        ledger.fill(run | {"part": part}, figures, part, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for (size, names), run in rows.groupby(["size", "tables"]):
        title = f"Size {size:g}, {names} tables"
        command.show(title, run.set_index("part")[["figure", "value"]], 3)


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--size", type=float, default=1.0, help="scales made-up tables and budgets")
    parser.add_argument("--against", type=Path, help="another version's src folder, for startup")
    args = parser.parse_args()
    keys = ["size", "tables", "part"]
    ledger = Ledger(args.results / "speed.csv", keys, ["figure", "value"])
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
