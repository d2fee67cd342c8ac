"""What the benchmarks' commands share: options, the order of work, and Markdown."""

import warnings
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.ledger import Ledger
from fetchfe import FetchWarning

RESULTS = Path(__file__).parent / "results"
IMAGES = Path(__file__).parents[1] / "docs" / "images"
POLICIES = ["pretrained", "scratch", "heuristic", "random"]


def options(description: str | None, tables: bool = True, several: bool = False) -> ArgumentParser:
    """Without `tables` the tasks are made up, and go by number. `several` takes `folders`."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    if tables:
        name, count = ("folders", "+") if several else ("folder", None)
        parser.add_argument(name, type=Path, nargs=count, help="tables and their index.json")
        parser.add_argument("--only", nargs="+", metavar="TABLE")
    else:
        parser.add_argument("--only", nargs="+", type=int, metavar="TASK")
    parser.add_argument("--jobs", type=int, default=1, help="threads of each fit")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of ledgers")
    parser.add_argument("--summary", action="store_true", help="measure nothing new")
    return parser


def run(
    args: Namespace,
    ledger: Ledger,
    measure: Callable[[Namespace, Ledger], None],
    summarise: Callable[[Namespace, pd.DataFrame], None],
) -> None:
    """Measure what the ledger lacks, then print its summary."""
    if not args.summary:
        # OpenMP's idle threads spin, which starves any other process on the same cores.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=FetchWarning):
            measure(args, ledger)
    rows = ledger.frame()
    if rows.empty:
        raise SystemExit(f"{ledger.path} has no results yet.")
    summarise(args, rows)


def show(title: str, frame: pd.DataFrame, digits: int = 2) -> None:
    """Print a Markdown table, index included."""

    def cell(value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if pd.isna(value) else f"{value:,.{0 if value.is_integer() else digits}f}"

    frame = frame.reset_index()
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    print(f"### {title}\n")
    print(*(f"| {' | '.join(map(cell, line))} |" for line in lines), "", sep="\n")
