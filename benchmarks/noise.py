"""Targets of pure noise on real tables' columns, where the only right plan is an empty one.

python -m benchmarks.noise FOLDER
"""

from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks import command, fits
from benchmarks.ledger import Ledger, Row
from benchmarks.tables import Table, read_index, read_table
from fetchfe import FetchTransformer

MOST_ROWS = (300, 1_000, 3_000, 10_000, 30_000)
CLASSES = (0, 2, 4)  # 0 is regression


def fit_noise(table: Table, run: int, args: Namespace) -> Row:
    rng = np.random.default_rng([2026, run])
    rows = min(MOST_ROWS[run % len(MOST_ROWS)], len(table.target))
    classes = CLASSES[run % len(CLASSES)]
    target = rng.integers(classes, size=rows) if classes else rng.normal(size=rows)
    search = FetchTransformer(
        args.model, time_budget=args.budget, n_jobs=args.jobs, random_state=run
    ).fit(table.features.sample(rows, random_state=rng), target)
    return {"rows": rows, "task": search.task_} | fits.facts(search)


def measure(args: Namespace, ledger: Ledger) -> None:
    entries = list(read_index(args.folder).values())
    for run in range(args.runs):
        entry = entries[run % len(entries)]
        if not args.only or entry["name"] in args.only:
            key = {"model": args.model, "budget": args.budget, "run": run, "table": entry["name"]}
            ledger.fill(key, fit_noise, read_table(args.folder, entry), run, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    shown = ["table", "rows", "task", "features", "dropped", "wall_seconds", *fits.ESTIMATE]
    for (model, budget), runs in rows.groupby(["model", "budget"]):
        command.show(f"{model}, {budget} s", runs.set_index("run").sort_index()[shown])
        print(f"Empty plans: {fits.is_empty(runs).sum()} of {len(runs)}.\n")


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--model", default="lightgbm")
    parser.add_argument("--budget", type=int, default=30, help="seconds for each fit")
    parser.add_argument("--runs", type=int, default=20)
    args = parser.parse_args()
    values = ["rows", "task", *fits.FACTS, *fits.ESTIMATE]
    ledger = Ledger(args.results / "noise.csv", ["model", "budget", "run", "table"], values)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
