"""The rows of a plan that keeps its question, and those of them that its fit never saw."""

from typing import Any

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.computing import Split
from fetchfe._labels.cutoffs import after, in_words
from fetchfe._labels.labels import Labels
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._rows.sample import Sample
from fetchfe._table.values import Floats
from fetchfe._upkeep.rows import Given, Rows, read_rows

Period = tuple[float, float] | None  # a first and a last cutoff


def rows_of(contents: Contents, given: Given) -> Rows:
    """Those that were given, or else those of the plan's question."""
    if given.X is None and given.y is None:
        labels = Labels.of(Plan(contents), given.tables)
        given = given._replace(X=labels.X, y=labels.y)
    elif given.X is None:
        raise FetchError("y was given without X. Pass both, or for a plan from Labels neither.")
    return read_rows(contents, given)


def overlapping(contents: Contents, sample: Sample, period: Period) -> np.ndarray:
    """Whether each row's label window overlaps one of that period's."""
    if period is None or sample.past is None:
        return np.zeros(len(sample), bool)
    moments = sample.past.index.moments()
    return (_end(contents, moments) > period[0]) & (moments < _end(contents, np.array(period[1:])))


def unseen(contents: Contents, sample: Sample, period: Period) -> np.ndarray:
    """Whether each row's label window begins after all of that period's have ended."""
    assert sample.past is not None
    if period is None:
        return np.ones(len(sample), bool)
    first = _end(contents, np.array(period[1:]))
    if not (later := sample.past.index.moments() >= first).any():
        fitted, needed = in_words(np.append(first, _end(contents, first)), contents.schema)
        raise FetchError(
            f"The plan's labels reach {fitted}, and this log covers no whole window after that, so "
            f"the figures would flatter. Pass a log that reaches {needed}."
        )
    return later


def later_folds(sample: Sample, tested: np.ndarray, most: int, barred: Any = False) -> list[Split]:
    """Folds that test only those rows, each learning from the labels that were known by then."""
    splitter = sample.splitter
    assert splitter.times is not None
    times = np.unique(splitter.times[tested])
    parts = np.array_split(times, min(most, len(times)))
    tests = [np.flatnonzero(np.isin(splitter.times, part)) for part in parts]
    usable = np.flatnonzero(~np.broadcast_to(barred, len(sample)))
    folds = [(splitter.known_before(usable, test), test) for test in tests]
    if not (folds := [fold for fold in folds if len(fold[0])]):
        raise FetchError(
            "No label that a model may learn from is known before the cutoffs to test. Pass a "
            "longer log, or leave frozen off."
        )
    return folds


def _end(contents: Contents, cutoffs: Floats) -> Floats:
    return after(cutoffs, contents.schema.horizon, contents.schema.zone)
