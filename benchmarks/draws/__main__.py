"""The share of the best available gain that a policy's proposals reach in so many draws.

    python -m benchmarks.draws PRETRAIN CORPUS --states FOLDER [--also FIELD]

Give the folders as `fetchfe pretrain` was given them, and their tables that it left out are used.
Recording their states takes about ten minutes, once. Scoring a policy then takes seconds.
"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import command, paired
from benchmarks.draws import scoring, states
from benchmarks.ledger import Ledger, Row
from benchmarks.tables import read_index, read_tables
from fetchfe import FetchError
from fetchfe._policy.policies import make_policy
from fetchfe._pretrain import library
from fetchfe._pretrain.retargeting import retargeted
from fetchfe._pretrain.rounds import LEFT_OUT
from fetchfe._pretrain.synthetic import Task
from fetchfe._pretrain.tasks import scorers_for
from fetchfe._search.config import Config

SEARCHED_ROWS, FEWEST_ROWS, MOST_ROWS = 2_500, 1_000, 7_500
SMALL_GAIN = 0.01  # a task whose labels are all smaller counts for less
RIVALS = {"random": 20_000, "heuristic": 4_000}


def tasks(args: Namespace) -> Iterator[tuple[str, Task]]:
    names = [name for folder in args.folders for name in read_index(folder)]
    tables = map(library.as_task, library.read_tables(args.folders))
    for name, table in list(zip(names, tables, strict=True))[LEFT_OUT]:
        with suppress(FetchError):  # none of its columns can be a target
            rng = np.random.default_rng(0)
            yield name, table if table.has_target else retargeted(table, rng, (MOST_ROWS,) * 2)
    for table in (table for folder in args.also for table in read_tables(folder)):
        yield table.name, Task(table.features, table.target, table.classify)


def recorded(name: str, task: Task, args: Namespace) -> Iterator[Row]:
    rows = np.random.default_rng(0).permutation(len(task.target))[:MOST_ROWS]
    task = Task(task.features.iloc[rows], task.target[rows], task.classify)
    scorers, unseen = scorers_for(task, Config(), 0, SEARCHED_ROWS)
    for epoch, state in zip(states.EPOCHS, states.record(scorers, unseen), strict=True):
        state.save(args.states / f"{name}-{epoch}.npz")
        yield {"epoch": epoch, "candidates": len(state.pool), "labels": len(state.labels)}


def measure(args: Namespace, ledger: Ledger) -> None:
    for name, task in tasks(args):
        if len(task.target) >= FEWEST_ROWS:
            ledger.fill({"task": name}, recorded, name, task, args)


def scores(name: str, epoch: int, args: Namespace) -> Iterator[Row]:
    state = states.State.load(args.states / f"{name}-{epoch}.npz")
    facts = {"task": name, "epoch": epoch, "best": scoring.gain(state.labels)}
    facts["scale"] = max(np.abs(state.labels).max(initial=0), SMALL_GAIN)
    for choice in args.policies:
        policy = make_policy(choice, 0)
        yield facts | {"policy": choice} | scoring.reached(policy, state)
        if args.learn and policy.arrays():
            policy.learn(state.earlier)
            yield facts | {"policy": f"{choice}, learning"} | scoring.reached(policy, state)
    yield facts | scoring.agreement(state)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    found = pd.DataFrame(
        row for key in zip(rows["task"], rows["epoch"], strict=True) for row in scores(*key, args)
    )
    draws = list(scoring.DRAWS)
    gains = found.groupby(["task", "policy"], sort=False)[["best", "scale", *draws]].mean()
    gains = gains.div(gains["scale"], axis=0)  # so that no one task, or its noise, decides
    shares = 100 * gains[draws] / gains["best"].mean()
    sizes = f"{rows['task'].nunique()} tasks, {rows['labels'].sum():,} labels"
    means = shares.groupby("policy", sort=False).mean()
    command.show(f"Share of the best gain by draws, %: {sizes}", means, 1)
    by_policy = shares.unstack("policy")
    command.show("At 1,000 draws each", paired.leads(by_policy[1_000]), 1)
    longer = {f"{p} at {n:,}": by_policy[n][p] for p, n in RIVALS.items() if p in args.policies}
    ours = by_policy[1_000][args.policies[:1]]
    command.show("Against more draws", paired.leads(ours.assign(**longer)), 1)
    ranking = found.drop(columns=["task", "epoch", "best", "scale", "policy", *draws]).mean()
    command.show("Mean rank correlation with the labels", ranking.to_frame("correlation"))
    if args.out:
        shares.to_csv(args.out, float_format="%.4g")


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("folders", type=Path, nargs="+", help="of pre-training tables")
    parser.add_argument("--also", type=Path, nargs="+", default=[], help="folders never trained on")
    parser.add_argument("--states", type=Path, required=True, help="a folder to keep them in")
    parser.add_argument("--policies", nargs="+", default=["pretrained", "heuristic", "random"])
    parser.add_argument("--learn", action="store_true", help="also after PPO on the earlier steps")
    parser.add_argument("--out", type=Path, help="a CSV for each task's shares")
    args = parser.parse_args()
    ledger = Ledger(args.states / "states.csv", ["task"], ["epoch", "candidates", "labels"])
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
