"""The paper's protocol: the model scores the best sets on the very folds that were searched."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import islice

import numpy as np

from fetchfe._confirm import doubts
from fetchfe._confirm.outer import FEWEST_TESTED_ROWS
from fetchfe._confirm.schedule import WIDER, model_rows
from fetchfe._confirm.searching import rank_features, run_final_search
from fetchfe._confirm.state import INTERRUPT, OUT_OF_TIME, FitState
from fetchfe._expr.nodes import Expr
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers, open_workers
from fetchfe._rows.sample import FeatureSet, Fold, formulas_of, inputs_of
from fetchfe._search.loop import Search

_UNTIMED_SETS = 16
_WANTED_SETS, _MOST_SHARE = 300, 0.4  # time is held back for so many, within a share of the budget
_MOST_CACHED_FOLDS = 12


def search_and_confirm(
    fit: FitState, scorers: Scorers, n_jobs: int | None, scheduler: str | None
) -> None:
    """One search. The model then scores its best sets, and the best one stays."""
    fit.stopped_by = OUT_OF_TIME
    with open_workers(scorers, n_jobs, scheduler) as workers:
        search = Search(scorers, workers, fit.config, fit.policy, fit.budget)
        contest = _Contest(fit, search, scorers, workers)
        try:
            contest.run()
        except KeyboardInterrupt:
            fit.stopped_by = INTERRUPT
    if scores := contest.scores:
        fit.features = max(scores, key=scores.__getitem__)
        fit.searched = next(iter(scores.values())), scores[fit.features]
        fit.contributions = contest.importances.get(fit.features, fit.contributions)
    fit.warnings += doubts.all_failed(fit, max(len(scores) - 1, 0) + fit.skipped)
    fit.warnings += doubts.too_little_time(fit, scorers.sample, fit.state.epoch)


class _Contest:
    """`scores` holds the mean over the folds for each feature set, beginning with the baseline."""

    def __init__(self, fit: FitState, search: Search, scorers: Scorers, workers: Workers) -> None:
        self._fit, self._search, self._scorers, self._workers = fit, search, scorers, workers
        whole = fit.problem.sample
        self._sample = whole[np.flatnonzero(whole.target.weight > 0)]
        self.scores: dict[FeatureSet, float] = {}
        self.importances: dict[FeatureSet, dict[Expr, float]] = {}

    def run(self) -> None:
        fit, search, budget = self._fit, self._search, self._fit.budget
        fit.tell("Scoring the raw table")
        baseline = fit.features = search.baseline()
        self._score_baseline(baseline)
        if not budget.allows(model=1):
            return
        least, wanted = (budget.cost(model=WIDER * sets) for sets in (1, _WANTED_SETS))
        reserve = max(least, min(wanted, _MOST_SHARE * budget.seconds))
        fit.state = fit.state if fit.state.epoch else search.start()
        run_final_search(fit, search, self._scorers, lambda _: reserve)

        fit.tell("Scoring the best sets")
        budget.reserved = reserve
        rank_features(fit, search, baseline)
        budget.reserved = budget.cost(cv=2)
        most = 2 if fit.stopped_by == INTERRUPT else None if budget.timed else _UNTIMED_SETS
        for features in islice(self._finalists(), most):
            score = np.nan
            with suppress(Exception), budget.measure("model"):  # a model may raise anything
                score = self._score(features)
            if np.isfinite(score):
                self.scores[features] = score
            else:
                fit.skipped += 1
            if not budget.allows(model=1):
                return

    def _finalists(self) -> Iterator[FeatureSet]:
        """Each in the order that a plan would have, on which a forest's score depends."""
        state, limits, most = (
            self._fit.state,
            self._fit.config.limits,
            self._fit.config.max_features,
        )
        for features in (state.features, *state.runners_up):
            if limits.allow(features) and len(formulas_of(features)) <= most:
                importance = self._search.proxy.importance(features)
                ranked = sorted(formulas_of(features), key=importance.__getitem__, reverse=True)
                ordered = limits.completed((*inputs_of(features), *ranked))
                self.importances[ordered] = importance
                if ordered not in self.scores:
                    yield ordered

    def _score_baseline(self, baseline: FeatureSet) -> None:
        """On as many rows as the model can afford. An error is the model's or the metric's."""
        fit, sample, rng = self._fit, self._sample, np.random.default_rng(self._fit.seed)
        given = sample.splitter.restrict(fit.problem.given_folds or ())
        splits = [
            (rng.permutation(train), rng.permutation(test))
            for train, test in given or sample.splitter.search_folds(2, fit.seed)
        ]
        shared = sample.fitter(fit.seed)  # the paper computes features once, then cross-validates
        scored_rows = 0

        def score(rows: int) -> None:
            nonlocal scored_rows
            tested = max(rows, FEWEST_TESTED_ROWS)
            sides = ((np.sort(train[:rows]), np.sort(test[:tested])) for train, test in splits)
            self._folds = [Fold(sample, split, fit.seed, shared) for split in sides]
            self.scores[baseline], scored_rows = self._score(baseline), rows

        most = max(len(train) for train, _ in splits)
        if (rows := model_rows(fit.problem.model, sample, most, fit.budget, score)) != scored_rows:
            with fit.budget.measure("model"):
                score(rows)

    def _score(self, features: FeatureSet) -> float:
        """Over the folds on which the metric is defined, or else of all their rows at once."""
        scorers, folds, budget = self._scorers, self._folds, self._fit.budget
        late = budget.deadline(grace=budget.grace)

        def predict(fold: Fold) -> np.ndarray:
            # A fold keeps its columns for the next set, which many folds have no room for.
            own = fold if len(folds) <= _MOST_CACHED_FOLDS else copy(fold)
            return scorers.model.predict(own, features, scorers.seed, late)

        predictions = self._workers.local(predict, folds)
        scored = [
            (fold.test_target, predicted)
            for fold, predicted in zip(folds, predictions, strict=True)
            if scorers.can_score(fold.test_target)
        ]
        if not scored:
            rows = np.concatenate([fold.test for fold in folds])
            scored = [(self._sample.target[rows], np.concatenate(predictions))]
        return float(np.mean([scorers.metric.score(*pair) for pair in scored]))
