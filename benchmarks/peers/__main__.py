"""Measure peer tools on a folder of tables, on one core. Needs `uv` on the PATH.

    python -m benchmarks.peers FOLDER --environments DIR

Each tool, table and split adds a row to the results, and rows already there are skipped. The raw
columns' scores are kept beside the results, so that all tools share them.
"""

import argparse
from dataclasses import asdict, fields
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import holdout
from benchmarks.ledger import Ledger
from benchmarks.peers.environment import OVER_CAP, TOOLS, PeerError, engineer, install
from benchmarks.tables import Table, read_tables

MODEL = "lightgbm"
RESULTS = Path(__file__).parents[1] / "results" / "peers.csv"


def measure(
    tool: str, python: Path, table: Table, cap: float, results: Ledger, raw_scores: Path
) -> None:
    """Record the splits of one table that the results still lack for one tool."""
    splits = holdout.splits(table)
    for split in splits:
        key = {"tool": tool, "table": table.name, "seed": split.seed}
        if results.find(key):
            continue
        first = results.find(key | {"seed": splits[0].seed})
        if first and first["failure"].startswith(OVER_CAP):
            # The other splits are as large, so they would only spend the cap again.
            results.append(key | {"failure": first["failure"]})
            continue
        try:
            engineered = engineer(tool, python, split, cap)
        except PeerError as failure:
            results.append(key | {"failure": failure})
            print(*key.values(), failure, flush=True)
            continue
        raw = holdout.raw_score(table, split, MODEL, raw_scores)
        outcome = holdout.compare(engineered, raw, split, MODEL)
        results.append(key | {name: f"{value:.6g}" for name, value in asdict(outcome).items()})
        print(*key.values(), f"gain {outcome.gain_percent:.2f}%", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="tables and their index.json")
    parser.add_argument("--environments", type=Path, required=True, help="where to install peers")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--cap", type=float, default=120, help="CPU seconds that a fit may take")
    parser.add_argument("--out", type=Path, default=RESULTS, help="the CSV to extend")
    args = parser.parse_args()

    figures = [field.name for field in fields(holdout.Outcome)]
    results = Ledger(args.out, ["tool", "table", "seed"], [*figures, "failure"])
    raw_scores = args.out.with_stem(f"{args.out.stem}_raw")
    with threadpool_limits(1):
        for tool in args.tools:
            python = install(tool, args.environments)
            for table in read_tables(args.folder, args.only):
                measure(tool, python, table, args.cap, results, raw_scores)


if __name__ == "__main__":
    main()
