"""The search's access to the proxy: scores of tables, and a closer study of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.bench import Bench
from fetchfe._scoring.sample import Table
from fetchfe._scoring.screen import BinnedScreen, LinearScreen
from fetchfe._scoring.workers import Workers
from fetchfe._search.crediting import Creditor
from fetchfe._table.values import Floats


class Study(NamedTuple):
    fitted: Floats  # out-of-fold predictions of the target's channels
    importance: dict[Expr, float]  # the relative error that each column removes


class Ladder:
    def __init__(self, bench: Bench, workers: Workers) -> None:
        self.bench, self._workers = bench, workers
        self.linear = bench.model.family == "linear"
        self._forest = bench.model.family == "forest"
        self._scores: dict[tuple[Table, int], Floats] = {}

    def forget(self) -> None:
        self._scores.clear()

    def scores(self, tables: Sequence[Table], seed: int) -> Floats:
        """[table, fold]. Tables scored with one seed share their random draws where they can."""
        seed = 0 if self.linear else seed
        new = [table for table in dict.fromkeys(tables) if (table, seed) not in self._scores]
        if self._forest:
            results = self._workers.map(Bench.forest_scores, [(table, seed) for table in new])
        else:
            folds = range(len(self.bench.guide.folds))
            tasks = [(table, fold, seed) for table in new for fold in folds]
            results = list(
                np.reshape(self._workers.map(Bench.guide_score, tasks), (-1, len(folds)))
            )
        self._scores.update(zip([(table, seed) for table in new], results, strict=True))
        return np.array([self._scores[table, seed] for table in tables])

    def relative(self, scores: Floats, reference: float) -> Floats:
        """The share of the reference's error that each score removes."""
        best = self.bench.forest_metric.best if self._forest else 0.0
        return (scores - reference) / max(abs(best - reference), 1e-300)

    def study(self, table: Table, seed: int) -> Study:
        folds, target = self.bench.guide.folds, self.bench.sample.target
        seed = 0 if self.linear else seed
        trials = self._workers.map(Bench.guide_trial, [(table, i, seed) for i in range(len(folds))])
        if not self._forest:
            self._scores[table, seed] = np.array([trial.score for trial in trials])
        fitted = target.channels.copy()  # rows that no fold tests have no residual
        for fold, trial in zip(folds, trials, strict=True):
            fitted[fold.test] = trial.fitted
        importance = np.mean([trial.importance for trial in trials], axis=0)
        return Study(fitted, dict(zip(table, importance.tolist(), strict=True)))

    def creditor(self, table: Table, study: Study) -> Creditor:
        screens = [
            LinearScreen(rung, study.fitted, table)
            if self.linear
            else BinnedScreen(rung, study.fitted)
            for rung in self.bench.rungs
        ]
        return Creditor(screens, self._workers.local)
