"""The FETCH paper's protocol, computed with scikit-learn alone, and a held-out form of it.

The score is micro F1, or 1 − relative absolute error. A "searched" score is the mean over the five
unshuffled folds that the search saw, so it flatters. For a "held out" score, the search and the
model both learn from 75% of the rows, and the rest are scored.
"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import command, fits, holdout
from benchmarks.ledger import Ledger, Row
from benchmarks.tables import Table
from fetchfe import FetchTransformer

SEARCHED, HELD_OUT = "searched", "held out"


def as_numbers(table: Table) -> Table:
    """The paper's tables hold categories as numbers, and its forest reads them so."""
    return replace(table, features=table.features.astype(float))


def forest(table: Table) -> Any:
    kind = RandomForestClassifier if table.classify else RandomForestRegressor
    return kind(n_estimators=10, random_state=0)


def score(model: Any, split: holdout.Split) -> float:
    train, test = (holdout.encode(part, split.train) for part in (split.train, split.test))
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(model).fit(train.to_numpy(float), split.y_train)
        predicted, truth = np.ravel(fitted.predict(test.to_numpy(float))), split.y_test
    if split.classify:
        return float(np.mean(predicted == truth))  # micro F1, as each row has one class
    return float(1 - np.abs(predicted - truth).sum() / np.abs(truth.mean() - truth).sum())


def cross_validate(model: Any, features: pd.DataFrame, table: Table) -> float:
    y, rows = table.target, features.iloc
    folds = (StratifiedKFold if table.classify else KFold)(5).split(features, y)
    return fmean(
        score(model, holdout.Split(0, table.classify, rows[train], rows[test], y[train], y[test]))
        for train, test in folds
    )


def searched(search: FetchTransformer, model: Any, table: Table) -> Row:
    engineered = search.fit_transform(table.features, table.target)
    raw, new = (cross_validate(model, part, table) for part in (table.features, engineered))
    return {"raw": raw, "score": new, "own_score": search.searched_score_} | fits.facts(search)


def held_out(search: FetchTransformer, model: Any, split: holdout.Split) -> Row:
    train = search.fit_transform(split.train, split.y_train)
    engineered = replace(split, train=train, test=search.transform(split.test))
    return {"raw": score(model, split), "score": score(model, engineered)} | fits.facts(search)


def options(description: str | None, budget: int) -> ArgumentParser:
    parser = command.options(description)
    parser.add_argument("--budget", type=int, default=budget, help="seconds for each fit")
    parser.add_argument("--held-out", action="store_true", help="also search 75%% and test on 25%%")
    parser.add_argument("--splits", type=int, default=1, help="held-out splits of a small table")
    return parser


def open_ledger(path: Path, varied: str) -> Ledger:
    keys = [varied, "budget", "table", "protocol", "seed"]
    return Ledger(path, keys, ["raw", "score", "own_score", *fits.FACTS])


def record(
    args: Namespace, ledger: Ledger, variant: Row, table: Table, judge: Any, **settings: Any
) -> None:
    """Search a table with these `settings` of the transformer, and score the result by `judge`."""
    table = as_numbers(table)
    work: list[tuple[str, int, Callable[..., Row], Any]] = [(SEARCHED, 0, searched, table)]
    if args.held_out:
        work += [(HELD_OUT, s.seed, held_out, s) for s in holdout.splits(table)[: args.splits]]
    for protocol, seed, measure, data in work:
        search = FetchTransformer(
            preset="paper",
            task="classification" if table.classify else "regression",
            time_budget=args.budget,
            n_jobs=args.jobs,
            random_state=seed,
            **settings,
        )
        key = {"budget": args.budget, "table": table.name, "protocol": protocol, "seed": seed}
        ledger.fill({**variant, **key}, measure, search, judge, data)


def scores(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The searched score beside the held-out gain, averaged within `by`."""
    inside, outside = (rows[rows["protocol"] == name] for name in (SEARCHED, HELD_OUT))
    means = inside.groupby(by, sort=False)[["raw", "score"]].mean()
    unseen = outside.groupby([*dict.fromkeys([*by, "table"])])[["raw", "score"]].mean()
    unseen = unseen.groupby(by).mean()
    means["held-out raw"] = unseen["raw"]
    means["held-out gain"] = unseen["score"] - unseen["raw"]
    return means.rename(columns={"score": SEARCHED}).dropna(axis=1, how="all")
