"""A log's entities, the time that it covers, and formulas over each entity's past and future."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, warn
from fetchfe._expr.computing import Applier
from fetchfe._expr.nodes import Expr, column_names
from fetchfe._history.clock import LAST_MOMENT, on_the_wall, start_of_day, window_edges
from fetchfe._history.events import key_codes
from fetchfe._history.index import Index
from fetchfe._history.query import Limits
from fetchfe._history.schema import Table
from fetchfe._history.sweeps import Past
from fetchfe._labels.cutoffs import after
from fetchfe._labels.question import CUTOFF, Posed
from fetchfe._table.values import Floats, Indices, as_keys

COVERED = 0.9  # of a window. A log that ends on its last evening, or before a weekend, covers it.
MOST_ROWS = 30_000_000
_MOST_CANDIDATES = 1_000_000_000  # of which `where` chooses
_BLOCK = 4_000_000  # rows that are computed at once
_STRAY = 0.01  # the share of a table's times, at either end, that may be mistakes


class Rows(NamedTuple):
    entities: Indices  # positions in the table of entities
    moments: Floats

    def kept(self, mask: np.ndarray) -> "Rows":
        return Rows(self.entities[mask], self.moments[mask])


class Extent(NamedTuple):
    """The time that a table covers, from its first event up to but not including `end`."""

    start: float
    end: float
    strays: int  # left out, as they lie far from the other times


def extent(index: Index, table: Table) -> Extent:
    """A few events after the real end, such as mistyped dates, would make windows in which all
    entities seem gone. So a log ends where its events fall to a trickle for part of a window."""
    times = index.linked(table).times
    if not len(times):
        raise FetchError(f"The table {table.name!r} has no row with both a key and a time.")
    spare = int(_STRAY * len(times))
    times = np.partition(times, [spare, len(times) - 1 - spare])
    tail = np.sort(times[-1 - spare :])
    usual = (tail[0] - times[spare]) or np.inf  # the time that all but the spare events span
    last = tail[np.argmax(np.arange(len(tail)) - spare * (tail - tail[0]) / usual)]
    last = last if tail[-1] - last > (1 - COVERED) * index.schema.horizon.length else tail[-1]
    kept = times[(times >= times[spare] - usual) & (times <= last)]
    zone, by_day = index.calendar(table)
    end = start_of_day(np.array([last]), zone, 1)[0] if by_day else last + LAST_MOMENT
    return Extent(float(kept.min()), float(end), len(times) - len(kept))


class _Future(Past):
    """Each window runs from where the row's past ends to where that will end after the horizon.

    So whatever the calendar does, each event is in a row's past, in its label or after it.
    """

    def edges(self, table: Table, limits: Limits) -> tuple[Floats, Floats]:
        place, cutoffs = pd.factorize(self.timeline(table).moments)
        ends = after(cutoffs, self.schema.horizon, self.schema.zone)
        since, until = (_end_of_past(self.index, table, each)[place] for each in (cutoffs, ends))
        return since, until


class Log:
    """The `index` has a main row for each entity, and sorts each table once for all cutoffs."""

    def __init__(self, posed: Posed, index: Index) -> None:
        self.posed, self.index = posed, index

    @cached_property
    def extents(self) -> dict[Table, Extent]:
        tables = dict.fromkeys([*self.posed.own, *self.posed.asked])
        extents = {table: extent(self.index, table) for table in tables}
        for table, each in extents.items():
            if each.strays:
                warn(
                    f"In {table.name!r}, {each.strays:,} time(s) lie far from all the others, so "
                    "no cutoffs are made for them. Check those rows."
                )
        return extents

    def rows(self, cutoffs: Floats) -> Iterable[Rows]:
        """Those that have a past and meet `where`, by cutoff and key, a block at a time."""
        entities, begins = self._entities, np.full(len(self._entities), len(cutoffs))
        for table in self.posed.own:
            _, times, offsets, keys = self.index.linked(table)
            start, stop = offsets[keys[entities]], offsets[keys[entities] + 1]
            first = np.where(start < stop, times.take(start, mode="clip"), np.inf)
            known = _end_of_past(self.index, table, cutoffs)
            begins = np.minimum(begins, known.searchsorted(first, "right"))
        sizes = np.bincount(begins, minlength=len(cutoffs) + 1)[:-1].cumsum()
        _check_size(sizes.sum(), _MOST_CANDIDATES if self.posed.where else MOST_ROWS)
        blocks, total = sizes.cumsum() // _BLOCK, 0
        for block in np.unique(blocks):
            places = np.flatnonzero(blocks == block)
            chosen = np.concatenate([entities[begins <= place] for place in places])
            rows = Rows(chosen, cutoffs[places].repeat(sizes[places]))
            if self.posed.where and len(chosen):
                rows = rows.kept(np.nan_to_num(self._computed(self.posed.where, rows, Past)) != 0)
            _check_size(total := total + len(rows.entities), MOST_ROWS)
            yield rows

    def labels(self, rows: Rows) -> Floats:
        return self._computed(self.posed.label, rows, _Future)

    @cached_property
    def _entities(self) -> Indices:
        """In order of key, and only one of those that are read alike, as 7 and "7" are."""
        keys = [self.index.read(None, key) for key in self.posed.keys]
        codes, firsts = np.unique(key_codes(keys, [k[:0] for k in keys])[0], return_index=True)
        firsts = firsts[codes >= 0]
        return firsts[np.lexsort([as_keys(key[firsts]).codes for key in keys[::-1]])]

    def _computed(self, expr: Expr, rows: Rows, side: type[Past]) -> Floats:
        read = column_names([expr])
        keys = (key for key in self.posed.keys if key.label in read)
        columns = {key.label: self.index.read(None, key)[rows.entities] for key in keys}
        if CUTOFF in read:
            columns[CUTOFF] = on_the_wall(rows.moments, self.posed.schema.zone)
        values = Applier(columns, len(rows.moments), {}, side(self.index, *rows)).values(expr)
        self.index.forget()
        return values


def _end_of_past(index: Index, table: Table, moments: Floats) -> Floats:
    return window_edges(moments, index.calendar(table))[1]


def _check_size(rows: int, most: int) -> None:
    if rows > most:
        raise FetchError(
            f"The entities and cutoffs make at least {rows:,} rows; the limit is {most:,}. Set a "
            "longer every= (--every), choose rows with where=, or pass part of the log."
        )
