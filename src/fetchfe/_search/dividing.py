"""Dividing the rows: some to search, fresh ones to confirm on, and others to estimate the gain."""

from typing import NamedTuple

import numpy as np

from fetchfe._scoring import metrics
from fetchfe._scoring.bench import Bench
from fetchfe._search.problem import FEWEST_ROWS, Problem
from fetchfe._table.values import Indices

_ESTIMATE_ONE_IN = 7
_FRESH_ONE_IN = 4
_FEWEST_CHOOSING_ROWS = 40
_MOST_FRESH_ROWS = 100_000
_MOST_ESTIMATE_ROWS = 40_000

_MOST_SEARCHED_ROWS = {"boosting": 32_000, "forest": 32_000, "linear": 12_000}
_MOST_SEARCHED_CELLS = 4_000_000
_ROWS_PER_SECOND = 700  # of the budget, so that a short one still has time for some epochs


class Division(NamedTuple):
    bench: Bench
    aside: Indices  # in random order


def searchable_rows(problem: Problem, seconds: float = np.inf) -> int:
    by_width = max(2_000, _MOST_SEARCHED_CELLS // len(problem.fields))
    by_time = max(4_000, _ROWS_PER_SECOND * seconds)
    return int(min(_MOST_SEARCHED_ROWS[problem.model.family], by_width, by_time))


def divide(problem: Problem, seed: int, most_searched: int | None = None) -> Division | None:
    """None if the rows, groups or periods are too few."""
    sample, rng = problem.sample, np.random.default_rng(seed)
    most = most_searched or searchable_rows(problem)
    usable = np.flatnonzero(sample.target.weight > 0)
    searched, fresh, aside = usable, usable[:0], usable[:0]
    if not problem.paper:
        pool, aside = (usable[p] for p in sample.splitter[usable].set_aside(_ESTIMATE_ONE_IN, seed))
        if len(pool) < _FEWEST_CHOOSING_ROWS:
            return None
        searched, fresh = (pool[p] for p in sample.splitter[pool].set_aside(_FRESH_ONE_IN, seed))
    searched = rng.permutation(searched)
    if not problem.paper and sample.splitter.independent:
        fresh = np.r_[fresh, searched[most:]]
    searched, fresh = searched[:most], rng.permutation(fresh)[:_MOST_FRESH_ROWS]
    if len(searched) < FEWEST_ROWS or len(sample.splitter[searched].folds(2, seed)) < 2:
        return None
    pool = usable if problem.paper else np.sort(np.r_[searched, fresh])
    # Ten trees give probabilities too coarse for log loss.
    smooth = metrics.BRIER if sample.target.classes else metrics.RMSE
    bench = Bench(
        sample[pool],
        pool.searchsorted(searched),
        pool.searchsorted(fresh),
        problem.given,
        problem.model,
        problem.metric,
        problem.metric if problem.paper else smooth,
        seed,
    )
    return Division(bench, rng.permutation(aside)[:_MOST_ESTIMATE_ROWS])
