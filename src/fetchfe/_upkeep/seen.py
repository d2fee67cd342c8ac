"""Which rows a plan has seen: they would flatter it, or be handed their own target."""

from numbers import Integral
from typing import Any

import numpy as np

from fetchfe._errors import FetchError, warn
from fetchfe._expr.computing import Split
from fetchfe._labels.cutoffs import after, in_words
from fetchfe._labels.question import question_of
from fetchfe._plan.contents import Contents, Record, Sketch
from fetchfe._rows import fingerprints
from fetchfe._rows.overlap import shared_share
from fetchfe._rows.sample import Sample
from fetchfe._table.values import Floats

Period = tuple[float, float] | None  # a first and a last cutoff


def were_searched(contents: Contents, sample: Sample, frozen: bool) -> bool:
    """Whether the formulas were chosen on these rows, or on many of them.

    Rows behind the stored statistics are refused, if those are to stay `frozen`.
    """
    record, fingerprint = contents.record or Record(), fingerprints.of_rows(sample)
    question = contents.question

    def among(digest: str | None, sketch: Sketch | None, period: Period) -> str | None:
        if digest == fingerprint:
            return "these rows"
        if period:  # cutoffs shift with the log's end, so rows are told by their time
            count = _overlapping(contents, sample, period).sum()
            return f"the period of {count:,} of these rows" if count else ""
        share = shared_share(sketch, sample)
        return None if share is None else f"about {share:.0%} of these rows" if share else ""

    period = question.learned if question else None
    if frozen and (seen := among(record.fingerprint, record.sketch, period)):
        raise FetchError(
            f"The stored statistics were learned from {seen}, so each of those would see its own "
            "target. Give other rows, or leave frozen off."
        )
    if frozen and seen is None and contents.leaking:
        raise FetchError(
            "This plan cannot tell whether it learned from these rows, in which case each would "
            "see its own target. Leave frozen off, or refit the plan on its training rows first."
        )
    period = question.searched if question else None
    if seen := among(record.searched_fingerprint, record.searched_sketch, period):
        warn(f"The formulas were chosen on {seen}, so the figures flatter. Give other rows.")
    return bool(seen)


def unseen_folds(contents: Contents, sample: Sample, count: Any, frozen: bool) -> list[Split]:
    """For rows from the plan's question. Only cutoffs after the fit's are tested, and each fold
    learns from the labels that were known by then."""
    if not isinstance(count, Integral) or count < 1:
        raise FetchError("Without X, cv is a number of folds. For others pass Labels.of's X and y.")
    question, splitter = question_of(contents), sample.splitter
    assert splitter.times is not None
    tested = _later(contents, sample, question.searched)
    tested &= _later(contents, sample, question.learned if frozen else None)
    # With stored statistics, the rows behind them would show a model their own targets.
    barred = question.learned if frozen and contents.leaking else None
    usable = np.flatnonzero(~_overlapping(contents, sample, barred))
    times = np.unique(splitter.times[tested])
    parts = np.array_split(times, min(int(count), len(times)))
    tests = (np.flatnonzero(np.isin(splitter.times, part)) for part in parts)
    folds = [(train, test) for test in tests if len(train := splitter.known_before(usable, test))]
    if not folds:
        raise FetchError(
            "No label that a model may learn from is known before the cutoffs to test. Pass a "
            "longer log, or leave frozen off."
        )
    return folds


def _overlapping(contents: Contents, sample: Sample, period: Period) -> np.ndarray:
    """Whether each row's label window overlaps one of that period's."""
    if period is None or sample.past is None:
        return np.zeros(len(sample), bool)
    moments = sample.past.index.moments()
    return (_end(contents, moments) > period[0]) & (moments < _end(contents, np.array(period[1:])))


def _later(contents: Contents, sample: Sample, period: Period) -> np.ndarray:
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


def _end(contents: Contents, cutoffs: Floats) -> Floats:
    return after(cutoffs, contents.schema.horizon, contents.schema.zone)
