"""Answering a query for many main rows at once, by sweeping over their events."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._history.clock import DAY, window_start, window_stop
from fetchfe._history.index import Events, Index, ranges
from fetchfe._history.query import Filter, Limits, Query
from fetchfe._history.schema import Attribute, Table
from fetchfe._history.spans import Span
from fetchfe._kernels import windows as kernels
from fetchfe._table.values import Floats, Indices, Keys, Values, finite, missing_mask


class Asking(NamedTuple):
    """The main rows in order of key and time."""

    turn: Indices
    keys: Indices
    moments: Floats


class Past:
    """What some of the main rows may read. Taking fewer rows leaves each row's past whole."""

    def __init__(self, index: Index, rows: Indices | None = None) -> None:
        self.index, self.schema = index, index.schema
        self.rows = np.arange(len(index.main)) if rows is None else rows
        self._mark = object()  # of these rows' entries in the index's cache

    def __getitem__(self, rows: Any) -> "Past":
        return Past(self.index, self.rows[rows])

    def values(self, query: Query) -> Any:
        if query.statistic is None:
            assert query.column is not None
            return self.index.values(None, query.column, self.rows)
        sweep, result = Sweep(self, query), np.full(len(self.rows), query.statistic.empty, float)
        if query.gives_category:
            return sweep.greatest()[np.argsort(sweep.asking.turn)]
        if sweep.counts.any():
            with np.errstate(all="ignore"):
                computed = query.statistic.compute(sweep)
            result[sweep.asking.turn] = np.where(sweep.counts > 0, computed, query.statistic.empty)
        return finite(result)

    def found(self, query: Query) -> Indices:
        """Each row's row in the lookup that the query reads, or -1."""
        if query.gives_category:  # many rows may read one event, so equal texts count as one row
            return self.values(query).codes
        return self.index.found(None, query.table)[self.rows]

    def remembered(self, make: Callable[[], Any], *key: Hashable) -> Any:
        return self.index.remembered((self._mark, *key), make)

    def timeline(self, table: Table) -> tuple[Asking, Events]:
        """These rows, and the events of their keys."""
        return self.remembered(lambda: self._timeline(table), table.link)

    def column(self, table: Table, attribute: Attribute) -> Any:
        """Its values on the timeline's events."""
        rows = self.timeline(table)[1].rows
        return self.remembered(
            lambda: self.index.values(table.name, attribute, rows), table.link, attribute
        )

    def _timeline(self, table: Table) -> tuple[Asking, Events]:
        all_keys, events = self.index.linked(table)
        used, keys = np.unique(all_keys[self.rows], return_inverse=True)
        turn, moments, _ = kernels.grouped(keys, self.index.moments()[self.rows], len(used))
        sizes = np.diff(events.offsets)[used]
        own = ranges(events.offsets[used], sizes) if sizes.sum() < len(events.rows) else slice(None)
        events = Events(events.rows[own], events.times[own], np.append(0, np.cumsum(sizes)))
        return Asking(turn, keys[turn], moments), events


class Sweep:
    """One query's events, and each row's window in them, from `start` up to `stop`.

    Queries that keep the same events share the windows, and those on one column its totals.
    """

    def __init__(self, past: Past, query: Query) -> None:
        assert query.statistic is not None
        self._past, self._query, self._table = past, query, query.table
        self.asking, self._events = past.timeline(query.table)
        is_condition = query.statistic.reads == "condition"
        self._condition = query.where if is_condition else None
        where = None if is_condition else query.where
        self._column = self._condition.attribute if self._condition else query.column
        incomplete = self._column if self._column and self._has_missing(self._column) else None
        self._key: tuple[Hashable, ...] = (query.table.link, where, incomplete)
        self._kept: Any = slice(None)
        if where or incomplete:
            self._kept, self._events = self._shared(lambda: self._keeping(where, incomplete))
        self._first = self._shared(lambda: self._events.offsets[self.asking.keys], "first")
        limits = query.limits(past.schema.horizon)
        self.start, self.stop, self.counts = self._shared(lambda: self._bounds(limits), limits)

    def sums(self) -> Floats:
        return kernels.sums(self._totals("x"), self._first, self.start, self.stop)

    def means(self) -> Floats:
        return self.sums() / self.counts

    def deviations(self) -> Floats:
        return np.sqrt(self._comoments("x", "x") / (self.counts - 1))

    def slopes(self) -> Floats:
        spread = self._comoments("time", "time")
        return np.where(self.times() > 1, self._comoments("x", "time") / spread * DAY, np.nan)

    def extremes(self, sign: int) -> Floats:
        return kernels.extremes(self._values, self.start, self.stop, sign)

    def greatest(self) -> Values:
        """Of a category. Texts are sorted, so the greatest has the greatest code."""
        values = self._values
        numbers = values.codes.astype(float) if isinstance(values, Keys) else values
        found = kernels.extremes(numbers, self.start, self.stop, 1)
        if isinstance(values, Keys):
            return Keys(np.nan_to_num(found, nan=-1).astype(np.int64), values.levels)
        return found

    def distinct(self) -> Floats:
        values = self._values
        codes, levels = (
            (values.codes, values.levels)
            if isinstance(values, Keys)
            else self._shared(lambda: pd.factorize(values), self._column, "codes")
        )
        return kernels.distinct(codes, len(levels), self.start, self.stop)

    def times(self) -> Indices:
        run = self._runs[0]
        return run.take(self.stop - 1, mode="clip") - run.take(self.start, mode="clip") + 1

    def ages(self, events: Indices) -> Floats:
        return (self.asking.moments - self._events.times.take(events, mode="clip")) / DAY

    def decayed(self) -> Floats:
        window = self._query.window
        assert window is not None
        clock = self._runs[0].astype(float) if window.rows else self._events.times
        half_life = float(window.rows or window.length)
        return kernels.decayed(self._values, clock, half_life, self._first, self.stop)

    def _shared(self, make: Callable[[], Any], *key: Hashable) -> Any:
        return self._past.remembered(make, *self._key, *key)

    def _has_missing(self, attribute: Attribute) -> bool:
        past, table = self._past, self._table
        return past.remembered(
            lambda: missing_mask(past.column(table, attribute)).any(), table.link, attribute, "gaps"
        )

    def _keeping(self, where: Filter | None, known: Attribute | None) -> tuple[Indices, Events]:
        events, past = self._events, self._past
        keep = np.ones(len(events.rows), bool)
        if where:
            keep &= _equals(past.column(self._table, where.attribute), where.level)
        if known:
            keep &= ~missing_mask(past.column(self._table, known))
        kept = np.flatnonzero(keep)
        return kept, Events(kept, events.times[kept], kept.searchsorted(events.offsets))

    @cached_property
    def _values(self) -> Any:
        def make() -> Any:
            assert self._column is not None
            values = self._past.column(self._table, self._column)[self._kept]
            if self._condition:
                return _equals(values, self._condition.level).astype(float)
            return values

        is_view = isinstance(self._kept, slice) and not self._condition
        return make() if is_view else self._shared(make, self._column, self._condition, "values")

    def _totals(self, a: str, b: str | None = None) -> Floats:
        def make() -> Floats:
            terms: dict[str | None, Any] = {
                "x": self._values,
                "time": self._events.times,
                None: None,
            }
            return kernels.totals(self._events.offsets, terms[a], terms[b])

        return self._shared(make, a == "x" and (self._column, self._condition), a, b)

    def _comoments(self, a: str, b: str) -> Floats:
        running = self._totals(a), self._totals(b), self._totals(a, b)
        return kernels.comoments(*running, self._first, self.start, self.stop)

    @cached_property
    def _runs(self) -> tuple[Indices, Indices]:
        """Events of one key and time form a run: each event's run, and where each run begins."""

        def make() -> tuple[Indices, Indices]:
            times = self._events.times
            begins = np.ones(len(times) + 1, bool)
            begins[1:-1] = times[1:] != times[:-1]
            begins[self._events.offsets] = True
            return np.cumsum(begins) - 1, np.flatnonzero(begins)

        return self._shared(make, "runs")

    def _before(self, bound: Callable[..., Floats], horizon: Span, span: Span) -> Indices:
        """For each row, the end of its key's events that lie before that bound of its window."""
        past, events, asking, key = self._past, self._events, self.asking, (bound, horizon, span)

        def bounds() -> Floats:
            calendar = past.index.calendar(self._table)
            return bound(asking.moments, *calendar, horizon.parts, span.parts)

        def make() -> Indices:
            times = past.remembered(bounds, self._table.link, *key)
            return kernels.earlier(events.offsets, events.times, asking.keys, times)

        return self._shared(make, *key)

    def _run_back(self, stop: Indices, count: int) -> Indices:
        """Where the run begins that lies so many before `stop`, or else the key's first."""
        run, begins = self._runs
        return np.maximum(begins[np.maximum(run[stop] - count, 0)], self._first)

    def _bounds(self, limits: Limits) -> tuple[Indices, Indices, Indices]:
        horizon, back, last, ranks = limits
        start, stop = self._first, self._before(window_stop, horizon, back)
        if ranks:
            start, stop = (self._run_back(stop, n) for n in (ranks[1], ranks[0] - 1))
        elif last:
            start = np.minimum(self._before(window_start, horizon, last), stop)
        return start, stop, stop - start


def _equals(values: Values, level: float | str) -> np.ndarray:
    if isinstance(values, Keys):
        return np.append(values.levels == level, False)[values.codes]
    return values == level
