"""The search's access to the proxy: scores of tables, and a closer study of one."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.bench import Bench
from fetchfe._scoring.proxies import Trial
from fetchfe._scoring.sample import Table
from fetchfe._scoring.screen import BinnedScreen, LinearScreen
from fetchfe._scoring.workers import Workers
from fetchfe._search.crediting import Creditor
from fetchfe._table.values import Floats

_REMEMBERED_SCORES = 1_024


class Study(NamedTuple):
    fitted: Floats  # out-of-fold predictions of the target's channels
    importance: dict[Expr, float]  # the relative error that each column removes


class Ladder:
    def __init__(self, bench: Bench, workers: Workers) -> None:
        self.bench, self._workers = bench, workers
        self.linear = bench.model.family == "linear"
        self._forest = bench.model.family == "forest"
        self._scores: Any = LRUCache(_REMEMBERED_SCORES)
        self._studied: tuple[Table, Study] | None = None
        self.seconds_per_table = 1e-3  # a running mean

    def seed(self, rng: np.random.Generator) -> int:
        """For an epoch's scores. Ten trees are so noisy that a fixed seed would be fitted."""
        return int(rng.integers(2**30)) if self._forest else self.bench.seed

    def scores(self, tables: Sequence[Table], seed: int) -> Floats:
        """[table, fold]. Tables scored with one seed share their random draws where they can."""
        seed = self.bench.seed if self.linear else seed
        known = {table: self._scores.get((table, seed)) for table in tables}
        new = [table for table, scores in known.items() if scores is None]
        started = time.time()
        if self._forest:
            results = self._workers.map(Bench.forest_scores, [(table, seed) for table in new])
        else:
            folds = range(len(self.bench.guide.folds))
            tasks = [(table, fold, seed) for table in new for fold in folds]
            flat = self._workers.map(Bench.guide_score, tasks)
            results = list(np.reshape(flat, (-1, len(folds))))
        if len(new) > 1:  # one alone may leave threads idle
            each = (time.time() - started) / len(new)
            self.seconds_per_table = 0.3 * self.seconds_per_table + 0.7 * each
        for table, scores in zip(new, results, strict=True):
            known[table] = self._scores[table, seed] = scores
        return np.array([known[table] for table in tables])

    def relative(self, scores: Any, reference: float) -> Any:
        """The share of the reference's error that each score removes."""
        best = self.bench.forest_metric.best if self._forest else 0.0
        return (scores - reference) / max(abs(best - reference), 1e-300)

    def study(self, table: Table) -> Study:
        if self._studied is None or self._studied[0] != table:
            trials = self._trials(table, self.bench.seed, crowded=False)
            if not self._forest:
                self._scores[table, self.bench.seed] = np.array([trial.score for trial in trials])
            fitted = self.bench.sample.target.channels.copy()  # untested rows have no residual
            for fold, trial in zip(self.bench.guide.folds, trials, strict=True):
                fitted[fold.test] = trial.fitted
            self._studied = table, Study(fitted, _importance(table, trials))
        return self._studied[1]

    def crowded_importance(self, table: Table, seed: int) -> dict[Expr, float]:
        """For a table of many rivals, each of which gets trees in which to show its worth."""
        return _importance(table, self._trials(table, self.bench.seed + seed, crowded=True))

    def _trials(self, table: Table, seed: int, crowded: bool) -> list[Trial]:
        tasks = [(table, fold, seed, crowded) for fold in range(len(self.bench.guide.folds))]
        return self._workers.map(Bench.guide_trial, tasks)

    def creditor(self, table: Table, study: Study) -> Creditor:
        screens = [
            LinearScreen(rung, study.fitted, table)
            if self.linear
            else BinnedScreen(rung, study.fitted)
            for rung in self.bench.rungs
        ]
        return Creditor(screens, self._workers.local)


def _importance(table: Table, trials: Sequence[Trial]) -> dict[Expr, float]:
    importance = np.mean([trial.importance for trial in trials], axis=0)
    return dict(zip(table, importance.tolist(), strict=True))
