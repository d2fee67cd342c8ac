"""The paper's protocol: the model scores the best sets on the very folds that were searched."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from itertools import islice

import numpy as np

from fetchfe._confirm.schedule import WIDER, model_rows
from fetchfe._models.problem import Problem
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._rows.sample import FeatureSet, Fold
from fetchfe._search.budget import Budget

_UNTIMED_SETS = 16
_WANTED_SETS, _MOST_SHARE = 100, 0.2  # time is held back for so many, within a share of the budget
_MOST_CACHED_FOLDS = 12
_FEWEST_TESTED_ROWS = 2_000


class SearchedScores:
    """`scores` holds the mean over the folds for each feature set, beginning with the baseline."""

    def __init__(self, problem: Problem, scorers: Scorers, workers: Workers, budget: Budget):
        self._problem, self._scorers = problem, scorers
        self._workers, self._budget = workers, budget
        self.scores: dict[FeatureSet, float] = {}
        self.skipped = 0

    @property
    def best(self) -> FeatureSet:
        return max(self.scores, key=self.scores.__getitem__)

    def score_baseline(self, baseline: FeatureSet) -> None:
        """An error here is the model's or the metric's, so it rises."""
        whole, seed = self._problem.sample, self._scorers.seed
        sample = whole[np.flatnonzero(whole.target.weight > 0)]
        splits = sample.splitter.restrict(self._problem.given_folds or ())
        rng = np.random.default_rng(seed)
        splits = [
            (rng.permutation(train), rng.permutation(test))
            for train, test in splits or sample.splitter.search_folds(2, seed)
        ]
        shared = sample.fitter(seed)  # the paper computes features once, then cross-validates
        scored_rows = 0

        def score(rows: int) -> None:
            nonlocal scored_rows
            tested = max(rows, _FEWEST_TESTED_ROWS)
            sides = ((np.sort(train[:rows]), np.sort(test[:tested])) for train, test in splits)
            self._folds = [Fold(sample, split, seed, shared) for split in sides]
            self.scores[baseline], scored_rows = self._score(baseline), rows

        most = max(len(train) for train, _ in splits)
        if (rows := model_rows(self._problem, most, self._budget, score)) != scored_rows:
            with self._budget.measure("model"):
                score(rows)

    def reserve(self) -> float:
        """Seconds for the sets that the search will end with."""
        least, wanted = (self._budget.cost(model=WIDER * sets) for sets in (1, _WANTED_SETS))
        return max(least, min(wanted, _MOST_SHARE * self._budget.seconds))

    def compare(self, sets: Iterable[FeatureSet], most: int | None = None) -> None:
        """The first of the `sets`, and further ones while there is time."""
        budget = self._budget
        new = (features for features in sets if features not in self.scores)
        for features in islice(new, most or (None if budget.timed else _UNTIMED_SETS)):
            score = np.nan
            with suppress(Exception), budget.measure("model"):  # a model may raise anything
                score = self._score(features)
            if np.isfinite(score):
                self.scores[features] = score
            else:
                self.skipped += 1
            if not budget.allows(model=1):
                return

    def _score(self, features: FeatureSet) -> float:
        """Over the folds on which the metric is defined, or else of all their rows at once."""
        scorers, late = self._scorers, self._budget.deadline(grace=self._budget.grace)

        def predict(fold: Fold) -> np.ndarray:
            # A fold keeps its columns for the next set, which many folds have no room for.
            own = fold if len(self._folds) <= _MOST_CACHED_FOLDS else copy(fold)
            return scorers.model.predict(own, features, scorers.seed, late)

        predictions = self._workers.local(predict, self._folds)
        scored = [
            (fold.test_target, predicted)
            for fold, predicted in zip(self._folds, predictions, strict=True)
            if scorers.can_score(fold.test_target)
        ]
        if not scored:
            weighted = self._problem.sample.target.weight > 0
            rows = np.flatnonzero(weighted)[np.concatenate([fold.test for fold in self._folds])]
            scored = [(self._problem.sample.target[rows], np.concatenate(predictions))]
        return float(np.mean([scorers.metric.score(*pair) for pair in scored]))
