"""The search's access to the proxy: a feature set's error, residuals and importances."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from fetchfe._expr.nodes import Expr
from fetchfe._models.metrics import jackknife
from fetchfe._models.proxies import BoostingProxy, LinearProxy, Outcome
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._rows.sample import FeatureSet, Fold
from fetchfe._search.budget import Budget
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_ASSIGNMENTS = 3  # of the rows to folds. Each has its own prepared columns, which take memory.


class FitResult(NamedTuple):
    features: FeatureSet
    error: float  # RMSE or log loss
    fitted: Floats  # out-of-fold predictions of the target's channels
    importance: dict[Expr, float]  # the share of the error that each column removes
    tested: Indices  # not the earliest rows in time order, which are fitted exactly
    losses: Floats  # of those rows


class ProxyScorer:
    """Under one split and seed for good, the search would fit their luck. So each epoch and each
    batch of trials has its own."""

    def __init__(self, scorers: Scorers, workers: Workers, budget: Budget) -> None:
        self._scorers, self._workers, self._budget = scorers, workers, budget
        self.inputs, self.linear, self.epoch = scorers.inputs, scorers.linear, 0
        self._results: Any = LRUCache(16)
        self._forests: Any = LRUCache(128)

    def fit(self, features: FeatureSet) -> FitResult:
        """One cross-validation."""
        if (key := (features, self.epoch)) not in self._results:
            assignment, target = self.epoch % _ASSIGNMENTS, self._scorers.sample.target
            folds = self._scorers.proxy(assignment).folds
            tasks = [(features, assignment, i, self._seed(0)) for i in range(len(folds))]
            with self._budget.measure("cv"):
                outcomes = self._workers.map(Scorers.proxy_outcome, tasks)
            losses, predicted, importance = zip(*outcomes, strict=True)
            tested, fitted = np.concatenate([fold.test for fold in folds]), target.channels.copy()
            fitted[tested] = np.concatenate(predicted)  # untested rows have no residual
            shares = dict(zip(features, np.mean(importance, axis=0).tolist(), strict=True))
            lost = np.concatenate(losses)
            error = error_of(lost, target[tested])
            self._results[key] = FitResult(features, error, fitted, shares, tested, lost)
        return self._results[key]

    def is_surely_better(self, features: FeatureSet, than: FeatureSet) -> bool:
        """By over a standard error, with the rows of a period or group taken together."""
        ours, theirs, sample = self.fit(features), self.fit(than), self._scorers.sample
        saved = (theirs.losses - ours.losses) * sample.target.weight[ours.tested]
        blocks = sample.splitter[ours.tested].blocks(0)
        mean, error, _ = jackknife(lambda rows: saved[rows].mean(), blocks)
        return mean > error

    def interpolated(self, features: FeatureSet) -> Floats:
        """Predictions for all rows, from folds that ignore the time order. They show what the
        features leave unexplained, but their error would flatter."""
        fitted = self._scorers.sample.target.channels.copy()
        for index, fold in enumerate(self._shuffled.folds):
            fitted[fold.test] = self._shuffled.outcome(features, index, self._seed(0)).fitted
        return fitted

    @cached_property
    def _shuffled(self) -> BoostingProxy | LinearProxy:
        sample, seed, fitter = self._scorers.sample, self._scorers.seed, self._scorers.fitter
        splits = replace(sample.splitter, times=None).folds(2, seed)
        return self._scorers.proxy_over([Fold(sample, split, seed, fitter) for split in splits])

    def importance(self, features: FeatureSet) -> dict[Expr, float]:
        return self.fit(features).importance

    def score(self, features: FeatureSet) -> float:
        """Higher is better, as users expect of a score."""
        if self._scorers.forest is None:
            return -self.fit(features).error
        return float(self._scorers.forest_scores(features, self._scorers.seed).mean())

    def error(self, features: FeatureSet) -> float:
        best = 0.0 if self._scorers.forest is None else self._scorers.metric.best
        return best - self.score(features)

    def trial(
        self, base: FeatureSet, sets: Sequence[FeatureSet], number: int
    ) -> tuple[Floats, list[dict[Expr, float]]]:
        """Each set's gains over the base, as [set, fold], and its columns' importances.

        All share one split. Only the paper's forest takes all of its folds every time.
        """
        distinct, seed = list(dict.fromkeys([base, *sets])), self._seed(1 + number)
        if self._scorers.forest is not None:
            scores = dict(zip(distinct, self._forest_scores(distinct, seed), strict=True))
            return np.array([scores[each] for each in sets]) - scores[base].mean(), [{}] * len(sets)
        rounds, index = divmod(number, len(self._scorers.proxy(0).folds))
        assignment = (self.epoch + rounds) % _ASSIGNMENTS
        folds = self._scorers.proxy(assignment).folds
        index = -(index + 1) % len(folds)  # under time order the last fold has learned most
        tasks = [(features, assignment, index, seed) for features in distinct]
        outcomes: dict[FeatureSet, Outcome] = dict(
            zip(distinct, self._workers.map(Scorers.proxy_outcome, tasks), strict=True)
        )
        errors = {f: error_of(o.losses, folds[index].test_target) for f, o in outcomes.items()}
        gains = np.log(errors[base] / np.array([[errors[each]] for each in sets]))
        return gains, [dict(zip(f, outcomes[f].importance.tolist(), strict=True)) for f in sets]

    def _forest_scores(self, sets: Sequence[FeatureSet], seed: int) -> list[Floats]:
        """Remembered, since each step of a climb asks for the base again."""
        known = {each: self._forests.get((each, seed)) for each in sets}
        tasks = [(each, seed) for each, scores in known.items() if scores is None]
        computed = self._workers.map(Scorers.forest_scores, tasks)
        for (features, _), scores in zip(tasks, computed, strict=True):
            known[features] = self._forests[features, seed] = scores
        return list(known.values())

    def _seed(self, number: int) -> int:
        return self._scorers.seed + 10_000 * self.epoch + 10 * number


def error_of(losses: Floats, target: Target) -> float:
    loss = np.average(losses, weights=target.weight)
    return max(float(loss if target.classes else np.sqrt(loss)), 1e-300)
