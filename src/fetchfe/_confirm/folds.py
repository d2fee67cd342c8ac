"""The outer folds: which rows each search may see, and which rows then test its plan."""

from collections.abc import Sequence

import numpy as np

from fetchfe._expr.computing import Split
from fetchfe._models.problem import FEWEST_ROWS, Problem
from fetchfe._models.scorers import Scorers
from fetchfe._rows.splits import Splitter
from fetchfe._table.values import Floats, Indices

MOST_FOLDS = 5
_FEWEST_DIVIDED_ROWS = 45
_MOST_TRAINING_ROWS, _MOST_TESTED_ROWS = 100_000, 40_000
_ENOUGH_TESTED_ROWS = 4_000  # further folds would cost as much again and add little
_SMALLEST_SEARCH = 1_000
_LEAST_LEARNED = 1 / 3  # of the largest fold's training rows


def outer_folds(
    splitter: Splitter, weight: Floats, seed: int, given: Sequence[Split] | None = None
) -> list[Split]:
    """Each side is in random order, so that its first rows are a fair sample.

    Under time order the latest fold comes first. There is none if the rows, groups or periods
    are too few.
    """
    rows, rng = np.flatnonzero(weight > 0), np.random.default_rng(seed)
    if len(rows) < _FEWEST_DIVIDED_ROWS:
        return []
    own = splitter[rows]
    splits = (
        own.restrict(_joined(given, len(rows))) if given else own.scoring_folds(MOST_FOLDS, seed)
    )
    if own.times is not None:
        splits = splits[::-1] if given else _without_early(splits[::-1], own.times)
    folds: list[Split] = []
    for split in splits:
        train, test = (rng.permutation(rows[side]) for side in split)
        if _can_be_searched(splitter, train[:_SMALLEST_SEARCH], seed):
            folds.append((train[:_MOST_TRAINING_ROWS], test[:_MOST_TESTED_ROWS]))
        is_enough = not given and sum(len(test) for _, test in folds) >= _ENOUGH_TESTED_ROWS
        if is_enough or len(folds) == MOST_FOLDS:
            break
    return folds


def _without_early(splits: list[Split], times: Indices) -> list[Split]:
    """Without early folds, which mislead: those that learn from far fewer rows than the others,
    or from a single time, on which a search cannot see what lasts."""
    most = max((len(train) for train, _ in splits), default=0)
    splits = [split for split in splits if len(split[0]) >= _LEAST_LEARNED * most]
    return [split for split in splits if np.ptp(times[split[0]])] or splits


def _joined(splits: Sequence[Split], rows: int) -> list[Split]:
    """Many small folds, as of leave-one-out, are tested several at a time."""
    tested = np.mean([len(test) for _, test in splits])
    size = max(1, int(min(len(splits), rows / tested + 0.5) / MOST_FOLDS))
    joined = []
    for start in range(0, len(splits), size):
        trains, tests = zip(*splits[start : start + size], strict=True)
        train, times = np.unique(np.concatenate(list(map(np.unique, trains))), return_counts=True)
        joined.append((train[times == len(trains)], np.unique(np.concatenate(tests))))
    return joined


def _can_be_searched(splitter: Splitter, rows: Indices, seed: int) -> bool:
    return len(rows) >= FEWEST_ROWS and bool(splitter[rows].search_folds(2, seed))


def on_all_rows(problem: Problem, seed: int, most: int) -> Scorers | None:
    """For the final search, which sees up to `most` rows. None if they are too few."""
    sample = problem.sample
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(sample.target.weight > 0))[:most]
    if not _can_be_searched(sample.splitter, rows, seed):
        return None
    searched_folds = () if problem.evaluation.held_out else problem.given_folds or ()
    judges = problem.model, problem.metric
    return Scorers(sample[rows], problem.inputs, *judges, seed, searched_folds)
