"""How often each policy finds a planted formula of order 3 or 4, of a form left out of training.

    python -m benchmarks.planted [--policies pretrained random] [--budget 10]

A formula is found when the fit returns a feature that has its ranks and does not read the target.
"""

from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks import command, fits, paired
from benchmarks.ledger import Ledger, Row
from benchmarks.warming import warm_up
from fetchfe import FetchTransformer
from fetchfe._expr.computing import Applier
from fetchfe._pretrain.planting import rank_correlations
from fetchfe._pretrain.synthetic import Task, numbers, planted_task

RUN = ["rows", "columns", "budget"]
FOUND = 0.98  # rank correlation


def make_task(number: int, args: Namespace) -> Task:
    rng = np.random.default_rng([2027, number])
    while True:
        features = numbers(args.rows, args.columns, rng)
        task = planted_task(features, [3 + number % 2], rng, held_out=True)
        if task.planted:
            return task


def trial(policy: str, number: int, args: Namespace) -> Row:
    warm_up()
    task = make_task(number, args)
    (planted,) = task.planted
    columns = {str(name): column.to_numpy() for name, column in task.features.items()}
    truth = Applier(dict(columns), args.rows, {}).values(planted)
    search = FetchTransformer(
        policy=policy, time_budget=args.budget, n_jobs=args.jobs, random_state=number
    )
    table = search.fit_transform(task.features, task.target)
    outputs = search._findings.contents.outputs
    names = [output.name for output in outputs if output.found and not output.expr.reads_target]
    alike = rank_correlations(truth, [table[name].to_numpy(float) for name in names])
    correlation, nearest = max(zip(alike, names, strict=True), default=(0.0, ""))
    return fits.facts(search) | {
        "order": planted.size,
        "correlation": correlation,
        "planted": repr(planted),
        "nearest": search.formulas_.get(nearest, ""),
    }


def measure(args: Namespace, ledger: Ledger) -> None:
    run = {name: vars(args)[name] for name in RUN}
    for number in args.only or range(args.tasks):
        for policy in args.policies:
            ledger.fill(run | {"task": number, "policy": policy}, trial, policy, number, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows = rows[(rows[RUN] == [vars(args)[name] for name in RUN]).all(axis=1)]
    rows = rows[rows["task"].isin(args.only or range(args.tasks))]
    correlations = rows.pivot(index=["order", "task"], columns="policy", values="correlation")
    found = 100 * (correlations.reindex(columns=args.policies).dropna() > FOUND)
    if found.empty:
        raise SystemExit("No task has results for all of these policies at this size and budget.")
    shares = found.groupby("order").mean().T.add_prefix("order ")
    shares.insert(0, "all", found.mean())
    command.show(f"Share of {len(found)} formulas found in {args.budget} s, %", shares, 0)
    command.show("Paired difference and its 95% interval, points", paired.leads(found), 0)


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("--policies", nargs="+", default=command.POLICIES, help="names or files")
    parser.add_argument("--tasks", type=int, default=30)
    parser.add_argument("--rows", type=int, default=3_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--budget", type=int, default=10, help="seconds for each fit")
    args = parser.parse_args()
    values = ["order", "correlation", *fits.FACTS, *fits.ESTIMATE, "planted", "nearest"]
    ledger = Ledger(args.results / "planted.csv", [*RUN, "task", "policy"], values)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
