"""The paper's transfer study: the epochs that each policy needs to reach scratch's final score.

    python -m benchmarks.transfer FOLDER [--policy pretrained uci --training-tables FOLDER]

A policy is a name, a file, or one of `uci`, `openml` and `both`. Those three are briefly trained
on the training tables of that origin (and synthetic tasks, as always), and kept with the results.
The search's own score changes seed with each epoch, so each epoch's best feature set is scored
again with seeds that are the same for all. These are still searched scores.
"""

import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import command, paired
from benchmarks.ledger import Ledger, Row
from benchmarks.searches import epochs, open_search
from benchmarks.tables import Table, read_tables
from fetchfe import pretrain

TABLES = ["housing_boston", "openml_616", "openml_637", "ionosphere", "wine_quality_red"]
ORIGINS = {"uci": {"uci"}, "openml": {"openml"}, "both": {"uci", "openml"}}
SCORING_SEEDS = range(0, 50, 10)  # apart, since each fold adds its number to the seed


def trained(variant: str, args: Namespace) -> Path:
    path = args.results / f"{variant}-{args.training_seconds}s.safetensors"
    if not path.exists():
        if args.training_tables is None:
            raise SystemExit(f"{path} is missing: give --training-tables to train it.")
        tables = read_tables(args.training_tables)
        pairs = [(t.features, t.target) for t in tables if t.entry["origin"] in ORIGINS[variant]]
        with tempfile.TemporaryDirectory() as folder:  # or a killed run would look finished
            partial = Path(folder, path.name)
            pretrain(pairs, partial, time_budget=args.training_seconds, n_jobs=args.jobs)
            shutil.move(partial, path)
    return path


def curve(name: str, table: Table, seed: int, args: Namespace) -> Iterator[Row]:
    policy = trained(name, args) if name in ORIGINS else name
    with open_search(table, policy, seed, args.jobs, "paper") as (search, scorers):
        for state in islice(epochs(search), args.epochs + 1):
            scores = [scorers.forest_scores(state.features, fixed) for fixed in SCORING_SEEDS]
            yield {"epoch": state.history[-1].epoch, "score": float(np.mean(scores))}


def measure(args: Namespace, ledger: Ledger) -> None:
    for seed in range(args.seeds):
        for table in read_tables(args.folder, args.only or TABLES):
            for policy in dict.fromkeys(["scratch", *args.policy]):
                label = f"{policy}, {args.training_seconds} s" if policy in ORIGINS else policy
                key = {"epochs": args.epochs, "table": table.name, "seed": seed, "policy": label}
                ledger.fill(key, curve, policy, table, seed, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for length, study in rows.groupby("epochs"):
        final = study[study["epoch"] == length]
        goals = final[final["policy"] == "scratch"].set_index(["table", "seed"])["score"]
        study = study.join(goals.rename("goal"), on=["table", "seed"], how="inner")
        study["reached"] = (study["epoch"] + 1).where(study["score"] >= study["goal"], np.inf)
        needed = study.groupby(["table", "policy", "seed"])["reached"].min()
        medians = needed.groupby(["table", "policy"]).median().unstack()
        medians.loc["median of all runs"] = needed.groupby("policy").median()
        medians.loc[f"as a share of {length + 1}, %"] = 100 * medians.iloc[-1] / (length + 1)
        title = f"Epochs to reach scratch's score after {length + 1} (inf: never)"
        command.show(f"{title}, median over {study['seed'].nunique()} seed(s)", medians, 1)
        runs = final.pivot(index=["table", "seed"], columns="policy", values="score")
        scores = runs.groupby("table").mean()
        scores.loc["mean"] = scores.mean(skipna=False)
        command.show(f"Searched score at epoch {length}", scores, 4)
        leads = {}
        for policy in runs.columns.drop("scratch"):
            # A table's seeds are not independent tasks, so they are averaged first.
            both = runs[[policy, "scratch"]].dropna().groupby("table").mean()
            leads[policy] = paired.interval(both[policy], both["scratch"])
        table = pd.DataFrame.from_dict(leads, orient="index").rename_axis("policy")
        command.show("Final score less scratch's, and its 95% interval over tables", table, 4)


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--policy", nargs="+", default=["pretrained"], help="besides scratch")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--training-tables", type=Path, help="an index.json gives their origins")
    parser.add_argument("--training-seconds", type=int, default=240)
    args = parser.parse_args()
    keys = ["epochs", "table", "seed", "policy"]
    ledger = Ledger(args.results / "transfer.csv", keys, ["epoch", "score"])
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
