"""Running one search to its end, with time held back for what follows it."""

from collections.abc import Callable

import numpy as np

from fetchfe._confirm.state import INTERRUPT, OUT_OF_TIME, FitState
from fetchfe._models.scorers import Scorers
from fetchfe._rows.sample import FeatureSet, formulas_of
from fetchfe._search.budget import Budget
from fetchfe._search.loop import Search
from fetchfe._search.path import path
from fetchfe._search.state import State

_TIMED_ROWS = 2_000
_PATH_SHARE = 0.04  # of the budget
_OVERRUN = 0.16  # of the budget, rather than go without an epoch on all rows


def run_epochs(
    search: Search,
    state: State,
    reserve: Callable[[FeatureSet], float],
    is_interrupted: Callable[[], bool] = bool,
    after_epoch: Callable[[State], None] = lambda _: None,
) -> tuple[State, str]:
    """The last state, and why it is the last. `reserve` gives the seconds that a result needs."""
    budget = search.budget
    try:
        while not is_interrupted():
            if state.epoch >= budget.epochs:
                return state, "epoch limit"
            if search.has_stalled(state):
                return state, "no more progress"
            budget.reserved = reserve(state.features) if budget.timed else 0.0
            if state.epoch and not budget.allows_epoch():
                return state, OUT_OF_TIME
            with budget.measure("epoch"):
                state = search.epoch(state)
            after_epoch(state)
    except KeyboardInterrupt:
        pass
    return state, INTERRUPT


def run_final_search(
    fit: FitState, search: Search, scorers: Scorers, closing: Callable[[FeatureSet], float]
) -> None:
    """`closing` gives the seconds that the user's model will then need for a feature set."""
    budget, row_cost = search.budget, RowCost(scorers, search.budget)

    def reserve(features: FeatureSet) -> float:
        fit.budget.reserved = row_cost(features) * len(fit.problem.sample)  # to freeze them
        sizes = min(budget.cost(cv=len(formulas_of(features))), _PATH_SHARE * fit.budget.seconds)
        return fit.budget.reserved + budget.cost(cv=1) + sizes + closing(features)

    def after_epoch(state: State) -> None:
        fit.state = state
        fit.save(fit)
        fit.tell("Searching")

    # Where even one epoch would overrun, the plan is what the outer folds agree on.
    if fit.folds and budget.timed and not fit.state.epoch:
        least = max(budget.cost(epoch=1), budget.cost(step=1, batch=1, cv=3))
        if least + reserve(fit.state.features) > budget.left() + _OVERRUN * fit.budget.seconds:
            return
    try:
        fit.tell("Searching")
    except KeyboardInterrupt:  # what the folds agree on is still confirmed
        fit.stopped_by = INTERRUPT
        return
    fit.state, fit.stopped_by = run_epochs(search, fit.state, reserve, after_epoch=after_epoch)


def rank_features(fit: FitState, search: Search, baseline: FeatureSet) -> None:
    """The proxy's account of the set that the final search ended with, and of the plan."""
    features, proxy = fit.state.features, search.proxy
    proxy.epoch = fit.state.epoch
    fit.importance = proxy.importance(features)
    if formulas_of(fit.features):
        fit.contributions = proxy.importance(fit.features)
    fit.path = path(proxy, features, baseline, fit.config.limits, search.budget)


class RowCost:
    """Called with a feature set, it gives the seconds that its formulas take for one row."""

    def __init__(self, scorers: Scorers, budget: Budget) -> None:
        self._sample = scorers.sample[np.arange(min(len(scorers.sample), _TIMED_ROWS))]
        self._budget, self._seconds = budget, dict[str, float]()

    def __call__(self, features: FeatureSet) -> float:
        formulas = formulas_of(features)
        if new := [expr for expr in formulas if expr.text not in self._seconds]:
            fitter = self._sample.fitter(0)
            for expr in new:
                with self._budget.measure("row", len(self._sample)):
                    fitter.values(expr)
                self._seconds[expr.text] = self._budget.cost(row=1)
        return sum(self._seconds[expr.text] for expr in formulas)
