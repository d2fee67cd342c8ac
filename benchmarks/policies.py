"""Each policy's gain on unseen rows at each budget.

    python -m benchmarks.policies FIELD PAPER [--related RELATED] [--budgets 3 10] [--seeds 3]

A fit gets 2,500 rows of a table, and LightGBM is scored on 3,500 to 10,000 others, as in
`benchmarks.holdout`. Smaller tables are left out. Related tasks follow `benchmarks.past.gain`.
Several processes may share the work. --model tuned is as in `benchmarks.field`.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks import command, field, fits, holdout, paired
from benchmarks.ledger import Ledger, Row
from benchmarks.past import gain
from benchmarks.tables import read_index, read_table
from benchmarks.warming import warm_up

KEYS = ["suite", "table", "seed", "budget", "policy"]
VALUES = ["gain_percent", "tuned_gain_percent", *fits.FACTS, *fits.ESTIMATE, "formulas"]
RELATED = "related"

Trial = Callable[[Namespace], Row]


def trials(args: Namespace) -> Iterator[tuple[Row, Trial]]:
    """Each seed of each task, and what measures it under given settings."""
    tables = {name: (f, entry) for f in args.folders for name, entry in read_index(f).items()}
    tasks = read_index(args.related) if args.related else {}
    if unknown := set(args.only or ()) - {*tables, *tasks}:
        raise SystemExit(f"There is no table {sorted(unknown)} among {[*tables, *tasks]}.")
    for seed, name in product(range(args.seeds), args.only or [*tables, *tasks]):
        key = {"table": name, "seed": seed}
        if name in tasks:
            yield {"suite": RELATED} | key, partial(gain.trial, entry=tasks[name])
        elif split := holdout.quiet_split(table := read_table(*tables[name]), args.rows, seed):
            trial = partial(field.judged, table, split, protocol=f"quiet_{args.rows}")
            yield {"suite": suite(args)} | key, trial


def suite(args: Namespace) -> str:
    return f"{args.rows} rows"


def timed(trial: Trial, key: Row, args: Namespace) -> Row:
    warm_up(linked=key["suite"] == RELATED)
    settings = Namespace(**vars(args) | {"folder": args.related}, **key, earlier=0)
    return {name: value for name, value in trial(settings).items() if name in VALUES}


def measure(args: Namespace, ledger: Ledger) -> None:
    for budget in args.budgets:
        for split, trial in trials(args):
            # Rivals run back to back, so that they meet the same load on the machine.
            for policy in args.policies:
                key = {**split, "budget": budget, "policy": policy}
                ledger.fill(key, timed, trial, key, args)


def by_task(splits: pd.DataFrame) -> pd.DataFrame:
    """Each task's mean over the seeds that no column lacks."""
    return splits.dropna().groupby(["suite", "table"]).mean()


def show_budget(budget: int, tasks: pd.DataFrame, runs: pd.DataFrame) -> None:
    """Related tasks gain ten times as much, so they stand apart."""
    for name, part in tasks.groupby("suite"):
        own = runs[runs["suite"] == name].groupby("policy")
        figures = part.agg(["mean", "median", "min"]).T
        figures["mean, tuned"] = own["tuned_gain_percent"].mean()
        figures["median features"] = own["features"].median()
        figures["longest fit, s"] = own["wall_seconds"].max()
        title = f"{name}, {len(part)} tasks, {budget} s"
        command.show(f"Gain, %: {title}", figures)
        command.show(f"Paired difference and its 95% interval, points: {title}", paired.leads(part))
        command.show(f"The estimate against the measured gain: {title}", own.apply(fits.honesty))


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows = rows[(rows["seed"] < args.seeds) & rows["table"].isin(args.only or rows["table"])]
    rows = rows[rows["suite"].isin([suite(args), RELATED])]
    wanted = pd.MultiIndex.from_product([args.budgets, args.policies], names=KEYS[3:])
    gains = rows.pivot(index=KEYS[:3], columns=KEYS[3:], values="gain_percent")
    gains = gains.reindex(columns=wanted)
    for budget in args.budgets:
        if len(tasks := by_task(gains[budget])):
            show_budget(budget, tasks, rows[rows["budget"] == budget])
        else:
            print(f"No task has results for all of these policies at {budget} s.\n")


def main() -> None:
    parser = command.options(__doc__, several=True)
    parser.add_argument("--related", type=Path, help="tasks with related tables, and their index")
    parser.add_argument("--rows", type=int, default=2_500, help="of a table, that a fit gets")
    parser.add_argument("--policies", nargs="+", default=command.POLICIES, help="names or files")
    parser.add_argument("--budgets", nargs="+", type=int, default=[3], help="seconds")
    parser.add_argument("--seeds", type=int, default=3, help="splits of each table")
    parser.add_argument("--model", choices=["lightgbm", "tuned"], default="lightgbm")
    args = parser.parse_args()
    command.run(args, Ledger(args.results / "policies.csv", KEYS, VALUES), measure, summarise)


if __name__ == "__main__":
    main()
