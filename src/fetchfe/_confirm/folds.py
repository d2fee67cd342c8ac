"""Dividing the rows: train rows to search, validation rows to choose, test rows for the gain."""

from typing import NamedTuple

import numpy as np

from fetchfe._models.problem import FEWEST_ROWS, Problem
from fetchfe._models.scorers import Scorers
from fetchfe._table.values import Indices

_FEWEST_CHOOSING_ROWS = 40
_MOST_HELD_OUT_ROWS = 40_000


class Rows(NamedTuple):
    scorers: Scorers  # which hold all but the test rows
    test: Indices  # in random order


def divide(problem: Problem, seed: int, searched_rows: int) -> Rows | None:
    """None if the rows, groups or periods are too few."""
    sample, rng = problem.sample, np.random.default_rng(seed)
    train = np.flatnonzero(sample.target.weight > 0)
    held_out: list[Indices] = []
    for one_in in problem.evaluation.held_out:
        if held_out and len(train) < _FEWEST_CHOOSING_ROWS:
            return None
        train, aside = (train[side] for side in sample.splitter[train].set_aside(one_in, seed))
        held_out.append(aside)
    test, validation = held_out or (train[:0], train[:0])
    train = rng.permutation(train)
    validation, test = (rng.permutation(rows)[:_MOST_HELD_OUT_ROWS] for rows in (validation, test))
    searched = train[:searched_rows]
    learnable = sample.splitter.known_before(searched, validation)
    if len(learnable) < FEWEST_ROWS or not sample.splitter[searched].search_folds(2, seed):
        return None
    pool = np.sort(np.r_[train, validation])
    scorers = Scorers(
        sample[pool],
        problem.inputs,
        pool.searchsorted(train),
        pool.searchsorted(validation),
        len(searched),
        problem.given,
        problem.model,
        problem.metric,
        seed,
    )
    return Rows(scorers, test)
