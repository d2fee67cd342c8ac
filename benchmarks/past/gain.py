"""Gain on a later period, from history and related tables.

    python -m benchmarks.past.gain FOLDER [--earlier 1] [--policy random]

The fit sees only what was known at a task's `test_from`. LightGBM then learns from those rows, with
and without the features, and is scored on the rows from then on. With --earlier, that period is
never read, and one before it stands in. Each policy has a ledger of its own.
"""

import json
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks import command, fits
from benchmarks.holdout import encode
from benchmarks.ledger import Ledger, Row
from fetchfe import FetchTransformer, Related

BOOSTING = {
    "learning_rate": 0.05,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
}
MOST_TREES, PATIENCE, FITS = 600, 40, 3


@dataclass(frozen=True)
class Task:
    entry: dict[str, Any]
    rows: pd.DataFrame  # in time order
    related: dict[str, pd.DataFrame]
    start: pd.Timestamp  # of the tested period

    @classmethod
    def read(cls, folder: Path, entry: dict[str, Any]) -> Self:
        rows = pd.read_parquet(folder / entry["file"]).sort_values(entry["time"], kind="stable")
        related = {n: pd.read_parquet(folder / t["file"]) for n, t in entry["tables"].items()}
        return cls(entry, rows, related, pd.Timestamp(entry["test_from"]))

    @property
    def train(self) -> pd.DataFrame:
        times = self.rows[self.entry["time"]]
        return self.rows[
            (times < self.start) & (times + pd.Timedelta(self.entry["horizon"]) <= self.start)
        ]

    def earlier(self) -> Self:
        """The last fifth of the training rows is tested instead."""
        times = self.train[self.entry["time"]]
        return replace(self, rows=self.train, start=times.iloc[len(times) * 4 // 5])

    def links(self) -> dict[str, Related]:
        """As the tables stood at the start."""
        links = {}
        for name, link in self.entry["tables"].items():
            table, time = self.related[name], link["time"]
            known = table[table[time] < self.start] if time else table
            links[name] = Related(known, link["on"], time, link["parent"], link["categorical"])
        return links


def error(
    task: Task, train: pd.DataFrame, test: pd.DataFrame, y: pd.Series, truth: pd.Series
) -> float:
    """The latest fifth of the training rows sets the number of trees."""
    keys = dict.fromkeys(set(task.entry["categorical"]) & set(train), "category")
    train, test = (encode(part.astype(keys), train.astype(keys)) for part in (train, test))
    classify, cut = task.entry["task"] == "classification", len(train) * 4 // 5
    settings = BOOSTING | {"objective": "binary" if classify else "l2", "verbosity": -1}
    early, late = (
        lightgbm.Dataset(train[part], y.to_numpy(float)[part])
        for part in (slice(cut), slice(cut, None))
    )
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    trees = lightgbm.train(settings, early, MOST_TREES, [late], callbacks=[stop]).best_iteration
    whole = lightgbm.Dataset(train, y.to_numpy(float))
    models = (
        lightgbm.train(settings | {"seed": seed}, whole, max(trees, 10)) for seed in range(FITS)
    )
    predicted = np.mean([model.predict(test) for model in models], axis=0)
    return float((log_loss if classify else root_mean_squared_error)(truth, predicted))


def trial(args: Namespace, entry: dict[str, Any]) -> Row:
    task = Task.read(args.folder, entry)
    for _ in range(args.earlier):
        task = task.earlier()
    train, test = task.train.copy(), task.rows[task.rows[entry["time"]] >= task.start].copy()
    y, truth = train.pop(entry["target"]), test.pop(entry["target"])
    search = FetchTransformer(
        output="all",
        task=entry["task"],
        policy=args.policy,
        categorical=entry["categorical"],
        time_order=entry["time"],
        horizon=entry["horizon"],
        history=entry["entities"],
        related=task.links(),
        time_budget=args.budget,
        n_jobs=args.jobs,
        random_state=args.seed,
    )
    features = search.fit_transform(train, y)
    later = search.transform(test, tables=task.related | {"history": task.rows})
    after = error(task, features, later, y, truth)
    # The raw table's error is the same for every policy, budget and seed.
    cache = Ledger(args.results / "past_raw.csv", ["table", "earlier"], ["error"])
    key = {"table": entry["name"], "earlier": args.earlier}
    if row := cache.find(key):
        before = float(row["error"])
    else:
        before = error(task, train, test, y, truth)
        cache.append(key | {"error": before})
    formulas = json.dumps(list(search.formulas_.values()))
    return {"gain_percent": 100 * (1 - after / before), "formulas": formulas} | fits.facts(search)


def measure(args: Namespace, ledger: Ledger) -> None:
    for entry in json.loads((args.folder / "index.json").read_text()):
        if not args.only or entry["name"] in args.only:
            key = {"budget": args.budget, "earlier": args.earlier, "seed": args.seed}
            ledger.fill(key | {"table": entry["name"]}, trial, args, entry)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for (budget, earlier, seed), run in rows.groupby(["budget", "earlier", "seed"]):
        table = run.set_index("table")[["gain_percent", "features", *fits.ESTIMATE]].astype(float)
        table.loc["Mean"], table.loc["Median"] = table.mean(), table.median()
        command.show(f"{budget} s, {earlier} period(s) earlier, seed {seed}", table, 1)


def main() -> None:
    parser = command.options(__doc__)
    parser.add_argument("--policy", default="pretrained", help="a name or a file")
    parser.add_argument("--budget", type=int, default=60, help="seconds for each fit")
    parser.add_argument("--earlier", type=int, default=0, help="periods to step back")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    values = ["gain_percent", *fits.FACTS, *fits.ESTIMATE, "formulas"]
    name = "past_gain" if args.policy == "pretrained" else f"past_gain_{Path(args.policy).stem}"
    ledger = Ledger(args.results / f"{name}.csv", ["budget", "earlier", "seed", "table"], values)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
