"""Linked tables in pandas and NumPy alone, for the Python export to copy from."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._export.standalone import Floats, Keys, Table, Values, missing_mask
from fetchfe._history.clock import (
    DAY,
    Parts,
    end_of_day,
    lost_its_hours,
    window_start,
    window_stop,
    zone_of_days,
)
from fetchfe._kernels.windows import comoments, decayed, distinct, earlier, extremes, sums, totals
from fetchfe._table.dates import has_zone
from fetchfe._table.values import finite


class Events(NamedTuple):
    """For each distinct key its rows in another table with their times, and each row's key."""

    by_key: list[tuple[np.ndarray, Floats]]
    keys: np.ndarray


def table_named(name: str, tables: dict[str, Any] | None, known: list[str | int]) -> Table:
    if tables is None or tables.get(name) is None:
        raise ValueError(f"The features read the table {name!r}. Pass tables={{{name!r}: ...}}.")
    return Table(tables[name], known, name)


def cells(values: Values) -> np.ndarray:
    if isinstance(values, Keys):
        return np.array([*values.levels, None], object)[values.codes]
    return values


def on_one_clock(times: Floats, column: pd.Series, zoned: bool) -> Floats:
    known = np.flatnonzero(~np.isnan(times))
    if len(known) and has_zone(column.iloc[int(known[0])]) != zoned:
        raise ValueError(f"Column {column.name!r} must have {'a' if zoned else 'no'} time zone.")
    return times


def calendar_of(
    times: Floats, column: pd.Series, zone: str | None, by_day: bool | None
) -> tuple[Any, bool]:
    """The zone of a table's days, and whether its rows count only once their day is over."""
    if by_day is None:
        found = zone_of_days(times, column, zone)
        return found or zone, found is not None
    if not by_day and lost_its_hours(times, zone):
        raise ValueError(f"Column {column.name!r} must have times of day, as it had at fit.")
    return zone, by_day


def known_from(times: Floats, own: tuple[Any, bool], child: tuple[Any, bool]) -> Floats:
    """A parent's day must be over for its children, even if those have times of day."""
    return end_of_day(times, own[0]) if own[1] and not child[1] else times


def linked(
    count: int, parent_keys: list[Values], size: int, keys: list[Values], times: Floats | None
) -> Events:
    """Of `count` rows, in a table of that `size`. An empty key matches nothing."""
    times = np.full(size, -np.inf) if times is None else times
    known = ~np.any([np.isnan(times), *map(missing_mask, keys)], axis=0)
    members = defaultdict(list)
    for row, *key in zip(range(size), *map(cells, keys), strict=True):
        if known[row]:
            members[tuple(key)].append(row)
    asked: dict[Any, int] = {}
    wanted = (key[1:] for key in zip(range(count), *map(cells, parent_keys), strict=True))
    codes = [asked.setdefault(key if key in members else None, len(asked)) for key in wanted]
    found = (np.array(members.get(key, []), np.int64) for key in asked)
    return Events([(rows, times[rows]) for rows in found], np.array(codes, int))


def through(parents: Events, children: Events) -> Events:
    """The children of each row's events. A child is known once both it and its parent are."""
    by_key = []
    for rows, times in parents.by_key:
        found = [children.by_key[key] for key in children.keys[rows]]
        known = map(np.maximum, times, (own for _, own in found))
        rows = np.concatenate([rows[:0], *(own for own, _ in found)])
        by_key.append((rows, np.concatenate([times[:0], *known])))
    return Events(by_key, parents.keys)


def looked_up(values: Values, matches: Events) -> Values:
    if any(len(rows) > 1 for rows, _ in matches.by_key):
        raise ValueError("A key repeats in a lookup, which must have one row a key.")
    found = np.array([rows[0] if len(rows) else -1 for rows, _ in matches.by_key], int)
    if isinstance(values, Keys):
        return Keys(np.array([*cells(values), None], object)[found[matches.keys]])
    return np.append(values, np.nan)[found[matches.keys]]


def in_order(keys: Keys) -> Keys:
    """With its levels sorted, so that the greatest text has the greatest code."""
    ordered = Keys(keys.levels)
    ordered.codes, ordered.levels = pd.factorize(cells(keys), sort=True)
    return ordered


def as_codes(values: Values) -> Floats:
    return values.spread(np.arange(len(values.levels))) if isinstance(values, Keys) else values


def meets(values: Values, level: Any) -> Floats:
    return np.where(missing_mask(values), np.nan, cells(values) == level)


class Sweep:
    """The events in order of key and time, and the windows in them of rows in the same order.

    Its methods stand in for those of the package's own `Sweep`, by which statistics are declared.
    """

    def __init__(
        self, events: Events, x: Floats | None, where: Floats | None, keys: Any, moments: Floats
    ) -> None:
        rows, times = (np.concatenate(part) for part in zip(*events.by_key, strict=True))
        owners = np.repeat(np.arange(len(events.by_key)), [len(own) for own, _ in events.by_key])
        values = np.ones(len(rows)) if x is None else x[rows]
        kept = np.flatnonzero(~np.isnan(values) & (True if where is None else where[rows] == 1))
        kept = kept[np.lexsort((times[kept], owners[kept]))]
        self.x, self.time, self.keys, self.moments = values[kept], times[kept], keys, moments
        self.offsets = owners[kept].searchsorted(np.arange(len(events.by_key) + 1))
        self.first = self.start = self.stop = self.offsets[keys]
        begins = np.ones(len(kept) + 1, bool)  # a run of events that share a key and a time
        begins[1:-1] = self.time[1:] != self.time[:-1]
        begins[self.offsets] = True
        self.run, self.begins = np.cumsum(begins) - 1, np.flatnonzero(begins)
        self.half_life = 0.0, 0

    def limit(self, start: Floats, stop: Floats, ranks: tuple[int, int] | None) -> None:
        low, high = (earlier(self.offsets, self.time, self.keys, each) for each in (start, stop))
        if ranks:
            runs = (np.maximum(self.run[high] - n, 0) for n in (ranks[1], ranks[0] - 1))
            low, high = (np.maximum(self.begins[run], self.first) for run in runs)
        self.start, self.stop = np.minimum(low, high), high
        self.counts = self.stop - self.start

    def sums(self) -> Floats:
        return sums(totals(self.offsets, self.x, None), self.first, self.start, self.stop)

    def means(self) -> Floats:
        return self.sums() / self.counts

    def deviations(self) -> Floats:
        return np.sqrt(self.comoments(self.x, self.x) / (self.counts - 1))

    def slopes(self) -> Floats:
        slope = self.comoments(self.x, self.time) / self.comoments(self.time, self.time)
        return np.where(self.times() > 1, slope * DAY, np.nan)

    def extremes(self, sign: int) -> Floats:
        return extremes(self.x, self.start, self.stop, sign)

    def distinct(self) -> Floats:
        codes, levels = pd.factorize(self.x)
        return distinct(codes, len(levels), self.start, self.stop)

    def times(self) -> np.ndarray:
        return self.run[self.stop - 1] - self.run[self.start] + 1

    def ages(self, events: np.ndarray) -> Floats:
        return (self.moments - self.time.take(events, mode="clip")) / DAY

    def decayed(self) -> Floats:
        seconds, ranks = self.half_life
        clock = self.time if seconds else self.run
        return decayed(self.x, clock, seconds or ranks, self.first, self.stop)

    def comoments(self, a: Floats, b: Floats) -> Floats:
        running = (totals(self.offsets, *terms) for terms in ((a, None), (b, None), (a, b)))
        return comoments(*running, self.first, self.start, self.stop)


def aggregate(
    statistic: Callable[[Sweep], Floats],
    events: Events,
    moments: Floats | None = None,
    x: Floats | None = None,
    where: Floats | None = None,
    calendar: tuple[Any, bool] = (None, False),
    horizon: Parts = (0, 0, 0),
    back: Parts = (0, 0, 0),
    last: Parts = (0, 0, 0),
    ranks: tuple[int, int] | None = None,
    half_life: tuple[float, int] = (0, 0),
    empty: float = np.nan,
) -> Floats:
    """For each row, of the events in its window whose time is among the `ranks`, counted from the
    latest. Spans are (months, days, seconds), and `half_life` is (seconds, ranks)."""
    if moments is not None and np.isnan(moments).any():
        raise ValueError("A row has no time, so its past is unknown.")
    result, start, stop = (np.full(len(events.keys), fill) for fill in (empty, -np.inf, np.inf))
    if not len(result):
        return result
    if moments is not None:
        stop = window_stop(moments, *calendar, horizon, back)
        start = window_start(moments, *calendar, horizon, last) if any(last) else start
    turn = np.lexsort((start, stop, events.keys))
    sweep = Sweep(events, x, where, events.keys[turn], (stop if moments is None else moments)[turn])
    sweep.limit(start[turn], stop[turn], ranks)
    sweep.half_life = half_life
    if sweep.counts.any():
        with np.errstate(all="ignore"):
            result[turn] = np.where(sweep.counts > 0, statistic(sweep), empty)
    return finite(result)
