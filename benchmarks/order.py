"""The effect of formula order: the paper preset with episodes of 1 to 5 steps.

    python -m benchmarks.order FOLDER [--held-out]

Each epoch builds on the best feature set so far, so steps alone would not bound the order. The
number of operations in a formula is therefore limited to the same.
"""

from argparse import Namespace
from dataclasses import replace
from unittest.mock import patch

import pandas as pd

from benchmarks import command, protocol
from benchmarks.ledger import Ledger
from benchmarks.tables import read_tables
from fetchfe._search.config import PRESETS

TABLES = ["airfoil", "housing_boston", "openml_586", "german_credit", "messidor_features"]


def measure(args: Namespace, ledger: Ledger) -> None:
    paper = PRESETS["paper"]
    for table in read_tables(args.folder, args.only or TABLES):
        for steps in args.steps:
            batches = steps * paper.batches // paper.steps
            preset = replace(paper, steps=steps, most_operations=steps, batches=batches)
            with patch.dict(PRESETS, paper=preset):
                protocol.record(args, ledger, {"steps": steps}, table, protocol.forest(table))


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for budget, run in rows.sort_values("steps").groupby("budget"):
        each = protocol.scores(run, ["table", "steps"])["searched"].unstack()
        command.show(f"Searched score by steps, {budget} s", each, 4)
        means = protocol.scores(run, ["steps"])
        means["deepest formula"] = run.groupby("steps")["depth"].max()
        command.show(f"Means, {budget} s", means, 4)


def main() -> None:
    parser = protocol.options(__doc__, budget=30)
    parser.add_argument("--steps", nargs="+", type=int, default=range(1, 6))
    args = parser.parse_args()
    command.run(args, protocol.open_ledger(args.results / "order.csv", "steps"), measure, summarise)


if __name__ == "__main__":
    main()
