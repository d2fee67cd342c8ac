"""How soon each policy finds a planted formula of order 3 or 4, of a form left out of training.

    python -m benchmarks.learning

A formula is found when a formula of the best set that does not read the target has its ranks.
A run ends there, or once it has used up the epochs, the candidates and the seconds, so that the
policies can be compared at each of the three. Seconds are CPU time, without compilation.
"""

import time
from argparse import Namespace
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import command, plots
from benchmarks.ledger import Ledger, Row
from benchmarks.searches import epochs, open_search
from fetchfe._pretrain.planting import rank_correlations
from fetchfe._pretrain.synthetic import Task, numbers, planted_task
from fetchfe._scoring.sample import as_numbers, formulas_of

POLICIES = ["pretrained", "scratch", "blind", "heuristic", "random"]
COSTS = ["epochs", "candidates", "seconds"]
RUN = ["rows", "columns", *(f"most_{cost}" for cost in COSTS)]
FOUND = 0.98  # rank correlation


def make_task(number: int, args: Namespace) -> Task:
    rng = np.random.default_rng([2027, number])
    while True:
        features = numbers(args.rows, args.columns, rng)
        task = planted_task(features, [3 + number % 2], rng, held_out=True)
        if task.planted:
            return task


def curve(policy: str, number: int, args: Namespace) -> Iterator[Row]:
    """A row per epoch, with the costs so far."""
    task = make_task(number, args)
    with open_search(task, policy, number, args.jobs) as (search, scorers):
        (planted,), values = task.planted, scorers.fitter.values
        seconds, resumed = 0.0, time.process_time()
        for state in epochs(search):
            seconds += time.process_time() - resumed
            features = [f for f in formulas_of(state.features) if not f.reads_target]
            alike = rank_correlations(values(planted), [as_numbers(values(f)) for f in features])
            latest, best = state.history[-1], max(alike, default=0.0)
            spent = dict(zip(COSTS, (state.epoch, latest.candidates, seconds), strict=True))
            yield spent | {"order": planted.size, "correlation": best}
            if best > FOUND or all(spent[cost] >= vars(args)[f"most_{cost}"] for cost in COSTS):
                return
            resumed = time.process_time()


def measure(args: Namespace, ledger: Ledger) -> None:
    with open_search(make_task(0, args), "scratch", 0, args.jobs) as (search, _):
        list(islice(epochs(search), 2))  # loads the kernels
    run = {name: vars(args)[name] for name in RUN}
    for number in args.only or range(args.tasks):
        for policy in args.policies:
            ledger.fill(run | {"task": number, "policy": policy}, curve, policy, number, args)


def plot(found: pd.DataFrame, limits: dict[str, int]) -> Figure:
    figure = Figure((9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(COSTS), sharey=True)
    colours = cycle([plots.OURS, *plots.OTHERS])
    for (policy, runs), colour in zip(found.groupby("policy", sort=False), colours, strict=False):
        for axes, (cost, limit) in zip(panels, limits.items(), strict=True):
            marks = np.unique([0, *runs[cost][runs[cost] <= limit], limit])
            shares = [100 * (runs[cost] <= mark).mean() for mark in marks]
            axes.step(marks, shares, where="post", color=colour, label=policy)
            axes.set(xlabel=cost.capitalize().replace("Seconds", "CPU seconds"), ylim=(0, 100))
    panels[0].set_ylabel("Planted formulas found, %")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=len(POLICIES), frameon=False)
    return figure


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    rows = rows[(rows[RUN] == [vars(args)[name] for name in RUN]).all(axis=1)]
    if rows.empty:
        raise SystemExit("There are no results for these sizes and limits.")
    ends = rows.groupby(["task", "policy"]).tail(1)
    ends = ends[ends.groupby("task")["policy"].transform("size") == ends["policy"].nunique()]
    found = ends.assign(**{c: ends[c].where(ends["correlation"] > FOUND, np.inf) for c in COSTS})
    limits = {cost: vars(args)[f"most_{cost}"] for cost in COSTS}
    within = pd.DataFrame({f"{n:,} {cost}": 100 * (found[cost] <= n) for cost, n in limits.items()})
    shares = within.groupby(found["policy"], sort=False).mean()
    for order, part in within.iloc[:, 0].groupby(found["order"]):
        shares[f"{part.name}, order {order}"] = part.groupby(found["policy"]).mean()
    command.show(f"Share of {found['task'].nunique()} formulas found within, %", shares, 0)
    steps = rows.groupby(["task", "policy"])[COSTS[1:]].diff()
    command.show("Mean cost of an epoch", steps.groupby(rows["policy"], sort=False).mean())
    plots.save(plot(found, limits), args.plot)


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("--policies", nargs="+", default=POLICIES, help="names or files")
    parser.add_argument("--tasks", type=int, default=40)
    parser.add_argument("--rows", type=int, default=3_000)
    parser.add_argument("--columns", type=int, default=40)
    parser.add_argument("--most-epochs", type=int, default=5)
    parser.add_argument("--most-candidates", type=int, default=100_000)
    parser.add_argument("--most-seconds", type=int, default=8)
    parser.add_argument("--plot", type=Path, default=command.IMAGES / "learning.svg")
    args = parser.parse_args()
    keys, values = [*RUN, "task", "policy"], ["order", *COSTS, "correlation"]
    command.run(args, Ledger(args.results / "learning.csv", keys, values), measure, summarise)


if __name__ == "__main__":
    main()
