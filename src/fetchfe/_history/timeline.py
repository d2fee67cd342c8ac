"""Windows over events for many rows at once, on plain arrays. The Python export copies this."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._history.clock import DAY
from fetchfe._history.events import Events, ranges
from fetchfe._kernels.windows import (
    comoments,
    decayed,
    distinct,
    earlier,
    extremes,
    grouped,
    sums,
    totals,
)
from fetchfe._table.values import Floats, Indices, Keys, Values, finite


class Timeline(NamedTuple):
    """The rows that ask and the events of their keys, both in order of key and time."""

    turn: Indices  # the rows' positions as they were given
    events: Events
    moments: Floats

    @classmethod
    def of(cls, events: Events, moments: Floats) -> "Timeline":
        used, keys = np.unique(events.keys, return_inverse=True)
        turn, moments, _ = grouped(keys, moments, len(used))
        sizes = np.diff(events.offsets)[used]
        own = ranges(events.offsets[used], sizes) if sizes.sum() < len(events.rows) else slice(None)
        offsets = np.append(0, np.cumsum(sizes))
        return cls(turn, Events(events.rows[own], events.times[own], offsets, keys[turn]), moments)

    def only(self, kept: Indices) -> "Timeline":
        """With the events at those positions."""
        rows, times, offsets, keys = self.events
        events = Events(rows[kept], times[kept], kept.searchsorted(offsets), keys)
        return self._replace(events=events)


class Sweep:
    """Each row's window in a timeline's events, from `start` up to `stop`.

    `x` has a known value for each event, and `edges` are each row's earliest time in the window and
    after it. Of the times before the latter, `ranks` picks a range, from 1 for the latest.
    `half_life` is in seconds or else in ranks. `shared(make, *key)` may cache what `make` returns,
    for which a key's "x" stands for the values and its "window" for the edges and ranks.
    """

    def __init__(
        self,
        timeline: Timeline,
        x: Any,
        edges: Callable[[], tuple[Floats, Floats]],
        ranks: tuple[int, int] | None = None,
        half_life: tuple[float, int] = (0, 0),
        shared: Callable[..., Any] = lambda make, *key: make(),
    ) -> None:
        self.turn, self.events, self.moments = timeline
        self.x, self.half_life, self.shared = x, half_life, shared
        self.first = shared(lambda: self.events.offsets[self.events.keys], "first")
        self.start, self.stop, self.counts = shared(lambda: self._bounds(*edges(), ranks), "window")

    def answers(self, compute: Callable[["Sweep"], Any], empty: float) -> Floats:
        """A statistic for each row, in the order in which the rows were given."""
        result = np.full(len(self.turn), empty, float)
        if self.counts.any():
            with np.errstate(all="ignore"):
                result[self.turn] = np.where(self.counts > 0, compute(self), empty)
        return finite(result)

    def sums(self) -> Floats:
        return sums(self._totals("x"), self.first, self.start, self.stop)

    def comoments(self, a: str, b: str) -> Floats:
        """Σ(a − ā)(b − b̄), where each is "x" or "time"."""
        running = self._totals(a), self._totals(b), self._totals(a, b)
        return comoments(*running, self.first, self.start, self.stop)

    def extremes(self, sign: int) -> Floats:
        return extremes(self.x, self.start, self.stop, sign)

    def distinct(self) -> Floats:
        codes, levels = self.shared(lambda: pd.factorize(self.x), "x", "codes")
        return distinct(codes, len(levels), self.start, self.stop)

    def times(self) -> Indices:
        """The number of distinct times."""
        run = self._runs()[0]
        return run.take(self.stop - 1, mode="clip") - run.take(self.start, mode="clip") + 1

    def ages(self, events: Indices) -> Floats:
        """The days from one event of each row to that row."""
        return (self.moments - self.events.times.take(events, mode="clip")) / DAY

    def decayed(self) -> Floats:
        seconds, ranks = self.half_life
        clock = self._runs()[0].astype(float) if ranks else self.events.times
        return decayed(self.x, clock, float(ranks or seconds), self.first, self.stop)

    def _bounds(self, since: Floats, until: Floats, ranks: Any) -> tuple[Indices, Indices, Indices]:
        _, times, offsets, keys = self.events
        start, stop = (earlier(offsets, times, keys, edge) for edge in (since, until))
        if ranks:
            run, begins = self._runs()
            reached = (np.maximum(run[stop] - back, 0) for back in (ranks[1], ranks[0] - 1))
            start, stop = (np.maximum(begins[each], self.first) for each in reached)
        start = np.minimum(start, stop)
        return start, stop, stop - start

    def _totals(self, a: str, b: str = "") -> Floats:
        terms: dict[str, Any] = {"x": self.x, "time": self.events.times, "": None}
        return self.shared(lambda: totals(self.events.offsets, terms[a], terms[b]), a, b)

    def _runs(self) -> tuple[Indices, Indices]:
        """Events of one key and time form a run: each event's run, and where each run begins."""

        def make() -> tuple[Indices, Indices]:
            times = self.events.times
            begins = np.ones(len(times) + 1, bool)
            begins[1:-1] = times[1:] != times[:-1]
            begins[self.events.offsets] = True
            return np.cumsum(begins) - 1, np.flatnonzero(begins)

        return self.shared(make, "runs")


def meets(values: Values, level: float | str) -> Floats:
    """1 where a value is the level, 0 where it is another, and NaN where it is missing."""
    if isinstance(values, Keys):
        return values.spread(values.levels == level)
    return np.where(np.isnan(values), np.nan, values == level)
