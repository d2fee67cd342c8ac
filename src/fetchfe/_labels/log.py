"""A log's entities, the time that it covers, and formulas over each entity's past and future."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, warn
from fetchfe._expr.computing import Applier
from fetchfe._expr.nodes import Expr, column_names
from fetchfe._history.clock import LAST_MOMENT, on_the_wall, start_of_day
from fetchfe._history.index import Events, Index, key_codes
from fetchfe._history.query import Query
from fetchfe._history.schema import Attribute, Table
from fetchfe._history.sweeps import Past
from fetchfe._history.windows import Window
from fetchfe._labels.cutoffs import after
from fetchfe._labels.question import CUTOFF, Posed
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Name
from fetchfe._table.values import Floats, Indices, as_keys

MOST_ROWS = 30_000_000
_MOST_CANDIDATES = 1_000_000_000  # of which `where` chooses
_BLOCK = 4_000_000  # rows that are computed at once
_STRAY = 0.01  # the share of a table's times, at either end, that may be mistakes


class Rows(NamedTuple):
    entities: Indices  # positions in the table of entities
    moments: Floats

    def kept(self, mask: Any) -> "Rows":
        return Rows(self.entities[mask], self.moments[mask])


class Extent(NamedTuple):
    """The time that a table covers, from its first event up to but not including `end`."""

    start: float
    end: float
    strays: int  # left out, as they lie further from the other times than those span


def entities_of(sources: Iterable[Sequence[pd.Series]], names: Sequence[Name]) -> pd.DataFrame:
    """The distinct keys of all the sources, each of which has a column for each name."""
    parts = [pd.concat(each, axis=1, keys=names).drop_duplicates().dropna() for each in sources]
    parts = [part.apply(_plain) for part in parts if len(part)]
    if not parts:
        raise FetchError("The log has no row with a key. Check per, and that the tables have rows.")
    if any(not part.dtypes.equals(parts[0].dtypes) for part in parts):
        parts = [part.astype(object) for part in parts]  # a common type could round long ids
    return pd.concat(parts).drop_duplicates(ignore_index=True).infer_objects()


def _plain(keys: pd.Series) -> pd.Series:
    """Without categories, and as whole numbers if only missing values had made them floats."""
    if isinstance(keys.dtype, pd.CategoricalDtype):
        keys = keys.astype(keys.dtype.categories.dtype)
    is_whole = keys.dtype.kind == "f" and ((keys % 1 == 0) & (keys.abs() < 2**53)).all()
    return keys.astype(np.int64) if is_whole else keys


def extent(index: Index, table: Table) -> Extent:
    times = index.linked(table)[1].times
    if not len(times):
        raise FetchError(f"The table {table.name!r} has no row with both a key and a time.")
    places = [spare := int(_STRAY * len(times)), len(times) - 1 - spare]
    low, high = np.partition(times, places)[places]
    reach = (high - low) or np.inf
    usual = times[(low - reach <= times) & (times <= high + reach)]
    last, (zone, by_day) = usual.max(keepdims=True), index.calendar(table)
    end = start_of_day(last, zone, 1) if by_day else last + LAST_MOMENT
    return Extent(float(usual.min()), float(end[0]), len(times) - len(usual))


class Log:
    """The `index` has a main row for each entity, and sorts each table once for all cutoffs."""

    def __init__(self, posed: Posed, index: Index) -> None:
        self.posed, self.index = posed, index

    @classmethod
    def of(cls, posed: Posed, frames: Mapping[str, Frame]) -> "Log":
        """With the links and types that the schema has."""
        reader, sources = Index(posed.schema, Frame(pd.DataFrame()), frames), posed.sources
        for table, keys in sources:
            for key in keys:
                reader.read(table.name, key)  # names the table if it lacks that column
        cells = ([frames[table.name].column(key.name) for key in keys] for table, keys in sources)
        entities = entities_of(cells, [key.name for key in posed.keys])
        return cls(posed, Index(posed.schema, Frame(entities), frames))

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
            keys, events = self.index.linked(table)
            start, stop = events.offsets[keys[entities]], events.offsets[keys[entities] + 1]
            first = np.where(start < stop, events.times.take(start, mode="clip"), np.inf)
            begins = np.minimum(begins, self._known(table, cutoffs).searchsorted(first, "right"))
        sizes = np.bincount(begins, minlength=len(cutoffs) + 1)[:-1].cumsum()
        _check_size(sizes.sum(), _MOST_CANDIDATES if self.posed.where else MOST_ROWS)
        blocks, total = sizes.cumsum() // _BLOCK, 0
        for block in np.unique(blocks):
            places = np.flatnonzero(blocks == block)
            chosen = np.concatenate([entities[begins <= place] for place in places])
            rows = Rows(chosen, cutoffs[places].repeat(sizes[places]))
            if self.posed.where and len(chosen):
                met = self._computed(self.posed.where, rows, self._past(rows, rows.moments).values)
                rows = rows.kept(np.nan_to_num(met) != 0)
            _check_size(total := total + len(rows.entities), MOST_ROWS)
            yield rows

    def labels(self, rows: Rows) -> Floats:
        """A window that looks forward from a cutoff is one that looks back from its end.

        Both bounds are where the past ends, at the cutoff and at that end. So whatever the
        calendar does, each event is in a row's past, in its label or after it.
        """
        schema = self.posed.schema
        cutoffs, place = np.unique(rows.moments, return_inverse=True)
        ends = after(cutoffs, schema.horizon, schema.zone)
        past = self._past(rows, ends[place])

        def answer(query: Query) -> Any:
            if query.statistic is None:
                return past.values(query)
            lengths = self._known(query.table, ends) - self._known(query.table, cutoffs)
            result = np.full(len(place), query.statistic.empty, float)
            for length in np.unique(lengths[lengths > 0]):
                alike = (lengths == length)[place]
                part = past if alike.all() else past[alike]
                result[alike] = part.values(query._replace(window=Window(seconds=float(length))))
            return result

        return self._computed(self.posed.label, rows, answer)

    @cached_property
    def _entities(self) -> Indices:
        """In order of key, and only one of those that are read alike, as 7 and "7" are."""
        keys = [self.index.read(None, key) for key in self.posed.keys]
        codes, firsts = np.unique(key_codes(keys, [k[:0] for k in keys])[0], return_index=True)
        firsts = firsts[codes >= 0]
        return firsts[np.lexsort([as_keys(key[firsts]).codes for key in keys[::-1]])]

    def _known(self, table: Table, moments: Floats) -> Floats:
        """Where the table's past ends at each moment."""
        zone, by_day = self.index.calendar(table)
        return start_of_day(moments, zone) if by_day else moments

    def _past(self, rows: Rows, moments: Floats) -> Past:
        return Past(_Repeated(self.index, rows.entities, moments), np.arange(len(moments)))

    def _computed(self, expr: Expr, rows: Rows, answer: Callable[[Query], Any]) -> Floats:
        read = column_names([expr])
        keys = (key for key in self.posed.keys if key.label in read)
        columns = {key.label: self.index.read(None, key)[rows.entities] for key in keys}
        if CUTOFF in read:
            columns[CUTOFF] = on_the_wall(rows.moments, self.posed.schema.zone)
        return Applier(columns, len(rows.moments), {}, _Answers(answer)).values(expr)


class _Answers(NamedTuple):
    values: Any


class _Repeated(Index):
    """An index whose main rows are those of another, each at any number of moments."""

    def __init__(self, base: Index, entities: Indices, moments: Floats) -> None:
        super().__init__(base.schema, base.main, base.tables)
        self._base, self._entities, self._moments = base, entities, moments

    def moments(self) -> Floats:
        return self._moments

    def calendar(self, table: Table) -> tuple[Any, bool]:
        return self._base.calendar(table)

    def values(self, base: str | None, attribute: Attribute, rows: Any) -> Any:
        return self._base.values(base, attribute, self._entities[rows] if base is None else rows)

    def linked(self, table: Table) -> tuple[Indices, Events]:
        keys, events = self._base.linked(table)
        return keys[self._entities], events


def _check_size(rows: int, most: int) -> None:
    if rows > most:
        raise FetchError(
            f"The entities and cutoffs make at least {rows:,} rows; the limit is {most:,}. Set a "
            "longer every= (--every), choose rows with where=, or pass part of the log."
        )
