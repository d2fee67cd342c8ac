"""An epoch of the search: against scikit-learn, on more threads, and what a cluster cannot share.

Times are wall time, after an epoch that compiles everything.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean, geometric_mean, median
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import protocol, searches
from benchmarks.speed.stopwatch import seconds, timing
from benchmarks.tables import Table
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import open_workers
from fetchfe._rows.sample import FeatureSet, as_numbers
from fetchfe._search.budget import Budget
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._search.state import State

EPOCHS = 3


@contextmanager
def _warm(table: Table, jobs: int, preset: str) -> Iterator[tuple[Scorers, Iterator[State]]]:
    with searches.open_search(table, "pretrained", 0, jobs, preset) as (search, scorers):
        epochs = searches.epochs(search)
        next(epochs), next(epochs)
        yield scorers, epochs


def _timed_epoch(epochs: Iterator[State]) -> tuple[float, list[FeatureSet]]:
    """Its seconds, and the feature sets that the proxy scored, each once."""
    with patch.object(ProxyScorer, "trial", autospec=True, side_effect=ProxyScorer.trial) as trial:
        took = seconds(next, epochs)
    return took, list(dict.fromkeys(s for call in trial.call_args_list for s in call.args[2]))


def against_scikit_learn(tables: list[Table], jobs: int) -> dict[str, float]:
    """The paper preset, PPO included. scikit-learn only cross-validates, in `jobs` processes."""
    ratios, figures = {}, {}
    for table in tables:
        with _warm(table, jobs, "paper") as (scorers, epochs):
            ours, reached = _timed_epoch(epochs)
            order = np.argsort(
                scorers.sample.splitter.rows
            )  # the table's own, on which the folds depend
            inputs = [
                np.column_stack([as_numbers(scorers.fitter.values(e))[order] for e in columns])
                for columns in reached
            ]
        calls = [delayed(_cross_validate)(X, table) for X in inputs]
        with Parallel(jobs) as parallel:
            parallel(calls[: 2 * jobs])  # starts the processes
            ratios[f"{table.name}: times as fast"] = seconds(parallel, calls) / ours
        figures[f"{table.name}: seconds for an epoch of {len(reached)} feature sets"] = ours
    return {"times as fast, geometric mean": geometric_mean(ratios.values())} | ratios | figures


def _cross_validate(X: np.ndarray, table: Table) -> None:
    """With as little as possible around scikit-learn, since any overhead would flatter us."""
    folds = StratifiedKFold(5) if table.classify else KFold(5)
    for train, test in folds.split(X, table.target):
        protocol.forest(table).fit(X[train], table.target[train]).predict(X[test])


def threads(tables: list[Table], jobs: int) -> dict[str, float]:
    """Scoring an epoch's feature sets with each compiled proxy, on `jobs` threads against one."""
    figures = {}
    for proxy, preset in {"forest": "paper", "boosting": "default"}.items():
        ratios = []
        for table in tables:
            with _warm(table, 1, preset) as (scorers, epochs):
                _, reached = _timed_epoch(epochs)
            rounds = [[_scoring(scorers, reached, n) for n in (1, jobs)] for _ in range(3)]
            ratios.append(operator.truediv(*np.min(rounds, axis=0)))
        figures[f"{proxy}: {jobs} threads, times as fast as one"] = geometric_mean(ratios)
    return figures


def _scoring(scorers: Scorers, sets: list[FeatureSet], jobs: int) -> float:
    with open_workers(scorers, jobs, None) as workers:
        proxy = ProxyScorer(scorers, workers, Budget(None, None))
        return seconds(proxy.trial, scorers.inputs, sets, 0)


def driver_share(tables: list[Table]) -> dict[str, float]:
    """The part of an epoch on one thread that a cluster's workers could not take over."""
    figures = {}
    for preset in ("paper", "default"):
        shares = []
        for table in tables:
            sent = timing({"fetchfe._models.workers.Workers.map": "sent"})
            with _warm(table, 1, preset) as (_, epochs), sent as spent:
                whole = sum(seconds(next, epochs) for _ in range(EPOCHS))
            shares.append(100 * (1 - spent["sent"] / whole))
        figures[f"{preset} preset: the driver's share of an epoch, %"] = fmean(shares)
    return figures


def dask_cost() -> dict[str, float]:
    """Tasks that do nothing, on two worker processes over loopback."""
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        open_workers(None, 1, cluster.scheduler_address) as workers,
    ):
        return {
            f"Dask: milliseconds to send and gather {count} task(s)": 1e3
            * median(seconds(workers.map, operator.is_, [(0,)] * count) for _ in range(30))
            for count in (1, 72)
        }
