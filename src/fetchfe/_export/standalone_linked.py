"""Linked tables in pandas and NumPy alone, for the Python export to copy from."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._export.standalone import Floats, Keys, Table, Values, is_gap
from fetchfe._history.clock import (
    DAY,
    Parts,
    end_of_day,
    lost_its_hours,
    window_start,
    window_stop,
    zone_of_days,
)
from fetchfe._table.dates import has_zone
from fetchfe._table.values import finite

Events = list[tuple[np.ndarray, Floats]]  # for each row: its rows in another table, and their times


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


def linked(parent_keys: list[Values], keys: list[Values], times: Floats | None) -> Events:
    """A row with an empty key matches nothing, and one with an empty time is never known."""
    known = ~np.any([is_gap(part) for part in keys], axis=0)
    times = np.full(len(known), -np.inf) if times is None else times
    members = defaultdict(list)
    for row, key in enumerate(zip(*map(cells, keys), strict=True)):
        if known[row]:
            members[key].append(row)
    found = {key: (np.array(rows), times[rows]) for key, rows in members.items()}
    nothing = np.zeros(0, int), np.zeros(0)
    return [found.get(key, nothing) for key in zip(*map(cells, parent_keys), strict=True)]


def through(parents: Events, children: Events) -> Events:
    """The children of each row's events. A child is known once both it and its parent are."""
    return [
        (
            np.concatenate([rows[:0], *(children[row][0] for row in rows)]),
            np.concatenate(
                [times[:0], *map(np.maximum, times, (children[row][1] for row in rows))]
            ),
        )
        for rows, times in parents
    ]


def looked_up(values: Values, matches: Events) -> Values:
    if any(len(rows) > 1 for rows, _ in matches):
        raise ValueError("A key repeats in a lookup, which must have one row a key.")
    found = np.array([rows[0] if len(rows) else -1 for rows, _ in matches], int)
    if isinstance(values, Keys):
        return Keys(np.array([*cells(values), None], object)[found])
    return np.append(values, np.nan)[found]


def as_codes(values: Values) -> Floats:
    return values.spread(np.arange(len(values.levels))) if isinstance(values, Keys) else values


def meets(values: Values, level: Any) -> Floats:
    return np.where(is_gap(values), np.nan, cells(values) == level)


def aggregate(
    statistic: Callable[[Floats, Floats], float],
    events: Events,
    moments: Floats | None = None,
    x: Floats | None = None,
    where: Floats | None = None,
    calendar: tuple[Any, bool] = (None, False),
    horizon: Parts = (0, 0, 0),
    back: Parts = (0, 0, 0),
    last: Parts = (0, 0, 0),
    ranks: tuple[int, int] | None = None,
    half_life: tuple[float, int] | None = None,
    empty: float = np.nan,
) -> Floats:
    """For each row, of the events in its window whose time is among the `ranks`, counted from the
    latest. Spans are (months, days, seconds), and `half_life` is (seconds, ranks)."""
    if moments is not None and np.isnan(moments).any():
        raise ValueError("A row has no time, so its past is unknown.")
    result, start, stop = (np.full(len(events), fill) for fill in (empty, -np.inf, np.inf))
    if moments is not None:
        stop = window_stop(moments, *calendar, horizon, back)
        start = window_start(moments, *calendar, horizon, last) if any(last) else start
    for i, (rows, times) in enumerate(events):
        age = np.ones(len(rows)) if moments is None else moments[i] - times
        values = np.ones(len(rows)) if x is None else x[rows]
        inside = (start[i] <= times) & (times < stop[i])
        inside &= ~np.isnan(values) & (True if where is None else where[rows] == 1)
        values, age = values[inside], age[inside]
        rank = np.unique(age, return_inverse=True)[1] + 1
        if ranks:
            inside = (ranks[0] <= rank) & (rank <= ranks[1])
            values, age = values[inside], age[inside]
        if len(values) and half_life:
            seconds, count = half_life
            lives = (age - age.min()) / seconds if seconds else (rank - 1) / count
            result[i] = statistic(values, lives)
        elif len(values):
            result[i] = statistic(values, age / DAY)
    return finite(result)
