"""How often the interval of `gain_` holds the gain on very many fresh rows of a synthetic task.

    python -m benchmarks.coverage

The later gain is that of `benchmarks.holdout`, whose model is not the one that made the estimate.
"""

from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks import command, fits, holdout
from benchmarks.ledger import Ledger, Row
from fetchfe import FetchTransformer
from fetchfe._pretrain.synthetic import numbers, planted_task

ROWS = (500, 1_500, 5_000)


def judged(number: int, args: Namespace) -> Row:
    rng, rows = np.random.default_rng([2028, number]), ROWS[number % len(ROWS)]
    features = numbers(rows + args.fresh_rows, int(rng.choice([6, 12, 24])), rng)
    X, y, classify, *_ = planted_task(features, [int(rng.integers(1, 5))], rng)
    split = holdout.Split(number, classify, X[:rows], X[rows:], y[:rows], y[rows:])
    search = FetchTransformer(
        args.model, output="all", time_budget=args.budget, n_jobs=args.jobs, random_state=number
    )
    gain = holdout.judge(search, split, args.model).gain_percent
    return {"rows": rows, "gain_percent": gain} | fits.facts(search)


def measure(args: Namespace, ledger: Ledger) -> None:
    run = {"model": args.model, "budget": args.budget, "fresh_rows": args.fresh_rows}
    for number in args.only or range(args.tasks):
        ledger.fill(run | {"task": number}, judged, number, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for (model, budget, fresh), run in rows.groupby(["model", "budget", "fresh_rows"]):
        command.show(f"{model}, {budget} s, {fresh:,} fresh rows", fits.honesty(run))
        command.show("By training rows", run.groupby("rows").apply(fits.honesty))


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("--model", choices=holdout.MODELS, default="lightgbm")
    parser.add_argument("--budget", type=int, default=10, help="seconds for each fit")
    parser.add_argument("--tasks", type=int, default=60)
    parser.add_argument("--fresh-rows", type=int, default=30_000)
    args = parser.parse_args()
    keys = ["model", "budget", "fresh_rows", "task"]
    values = ["rows", "gain_percent", *fits.FACTS, *fits.ESTIMATE]
    command.run(args, Ledger(args.results / "coverage.csv", keys, values), measure, summarise)


if __name__ == "__main__":
    main()
