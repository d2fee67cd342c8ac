"""The linked tables, read as the schema prescribes and each sorted once by key and time."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache

from fetchfe._errors import FetchError, listing, warn
from fetchfe._history.clock import end_of_day, lost_its_hours, zone_of_days
from fetchfe._history.schema import Attribute, Schema, Table
from fetchfe._kernels.windows import grouped
from fetchfe._table.dates import has_zone
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Indices, Keys, Values, missing_mask

Result = TypeVar("Result")

MOST_JOINED_ROWS = 200_000_000
_CACHE_BYTES = 512 * 2**20
_TELLING_KEYS = 20  # so many are hardly all new
_FEW_MATCHES = 0.05  # of the parent's keys


class Events(NamedTuple):
    """A table's rows in order of key and time."""

    rows: Indices
    times: Floats
    offsets: Indices  # where each key's events begin, and then their end


class Index:
    """For one set of main rows. Whatever it reads or sorts, it does so on first use."""

    def __init__(self, schema: Schema, main: Frame, tables: Mapping[str, Frame]) -> None:
        self.schema, self.main, self.tables = schema, main, tables
        self._kept: dict[Hashable, Any] = {}
        self._recent: Any = LRUCache(_CACHE_BYTES, _bytes)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.schema, self.main, self.tables)

    def remembered(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Arrays that are quick to make again, under a cap on their memory."""
        with self._lock:
            value = self._recent.get(key)
        if value is None and _bytes(value := make()) <= _CACHE_BYTES:
            with self._lock:
                self._recent[key] = value
        return value

    def read(self, table: str | None, field: Field) -> Any:
        """A column of that table, or of the main one."""
        return self._once((table, field), lambda: self._read(table, field))

    def times(self, table: str | None, field: Field) -> Floats:
        return self._once((table, field, "time"), lambda: self._times(table, field))

    def moments(self) -> Floats:
        """When each main row's prediction is made."""
        time = self.schema.time
        return np.zeros(len(self.main)) if time is None else self.times(None, time)

    def calendar(self, table: Table) -> tuple[Any, bool]:
        """The zone in which the table's windows are counted, and whether it is known by day."""
        clocks = self.schema.clocks(table)
        if not clocks:
            return None, False
        return self._once((clocks[-1].link, "calendar"), lambda: self._calendar(clocks[-1]))

    def values(self, base: str | None, attribute: Attribute, rows: Any) -> Any:
        """For those rows of `base`, which is the attribute's table or looks it up."""
        if attribute.table == base:
            return self.read(base, attribute.field)[rows]
        found = self.found(base, self.schema.table(attribute.table, base))[rows]
        return _taken(self.read(*attribute), found)

    def found(self, base: str | None, lookup: Table) -> Indices:
        """For each row of `base`, its row in the lookup, or -1."""
        return self._once((base, lookup.name), lambda: self._look_up(base, lookup))

    def linked(self, table: Table) -> tuple[Indices, Events]:
        """Each main row's key, and the table's events by those. The last key is the missing one."""
        return self._once(table.link, lambda: self._link(table))

    def _once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _frame(self, table: str | None) -> Frame:
        if table is not None and table not in self.tables:
            raise FetchError(
                f"The plan reads the table {table!r}, but it was not given. Pass it as "
                f"tables={{{table!r}: ...}} (--tables)."
            )
        return self.main if table is None else self.tables[table]

    def _read(self, table: str | None, field: Field) -> Values:
        frame = self._frame(table)
        try:
            frame.require([field.name])
            return field.read(frame.column(field.name))
        except FetchError as error:
            raise error if table is None else in_table(table, error) from None

    def _times(self, table: str | None, field: Field) -> Floats:
        times, where = self.read(table, field), "the main table" if table is None else repr(table)
        empty, column = np.isnan(times), self._frame(table).column(field.name)
        has_dates = not (field.unit or empty.all())
        if has_dates and has_zone(column.iloc[int(empty.argmin())]) != bool(field.timezone):
            raise FetchError(
                f"Column {field.name!r} of {where} had {'a' if field.timezone else 'no'} time "
                "zone at fit, and must be given in the same way, or the times would be hours apart."
            )
        if empty.any() and table is None:
            raise FetchError(
                f"Column {field.name!r} is empty in row {empty.argmax() + 1}, so that row's past "
                "is unknown. Give every row a time."
            )
        if empty.any():
            warn(f"Column {field.name!r} of {where} is empty in {empty.sum():,} row(s), which are "
                 "left out, as it is unknown when they were known.")  # fmt: skip
        return times

    def _calendar(self, table: Table) -> tuple[Any, bool]:
        assert table.time is not None
        zone, times = self.schema.zone_of(table), self.times(table.name, table.time)
        if table.by_day is None:
            found = zone_of_days(times, self._frame(table.name).column(table.time.name), zone)
            return found or zone, found is not None
        if not table.by_day and lost_its_hours(times, zone):
            raise FetchError(
                f"Column {table.time.name!r} of {table.name!r} had times of day at fit, but now "
                "has only days, so a row would read later events of its own day. Pass the times, "
                "or fit again."
            )
        return zone, table.by_day

    def _own_keys(self, table: Table) -> list[Values]:
        keys = [self.read(table.name, field) for field in table.keys]
        for field, values in zip(table.keys, keys, strict=True):
            if empty := missing_mask(values).sum():
                warn(f"The key {field.name!r} of {table.name!r} is empty in {empty:,} row(s), "
                     "which match nothing.")  # fmt: skip
        return keys or [np.zeros(len(self._frame(table.name)))]

    def _parent_keys(self, base: str | None, table: Table) -> list[Values]:
        if not table.keys:
            return [np.zeros(len(self._frame(base)))]
        if table.parent is None or table.parent == base:
            return [self.read(table.parent, field) for field in table.parent_keys]
        return [self.values(base, Attribute(table.parent, f), ...) for f in table.parent_keys]

    def _look_up(self, base: str | None, lookup: Table) -> Indices:
        own, wanted, count = key_codes(self._own_keys(lookup), self._parent_keys(base, lookup))
        rows = np.flatnonzero(own >= 0)
        if count < len(rows):
            raise FetchError(
                f"{lookup.name!r} is a lookup, but its key {key_names(lookup.keys)} repeats, first "
                f"in row {rows[pd.Index(own[rows]).duplicated().argmax()] + 1}. Keep one row a key."
            )
        return np.append(rows, -1)[wanted]

    def _link(self, table: Table) -> tuple[Indices, Events]:
        first, *rest = self.schema.chain(table)
        asking, keys, count = key_codes(self._parent_keys(None, first), self._own_keys(first))
        if count >= _TELLING_KEYS:
            check_matches(first, keys, count)
        rows: Any = np.flatnonzero(keys >= 0) if rest else slice(None)
        by_day = self.calendar(table)[1]
        keys, times = keys[rows], self._known_from(first, by_day)[rows]
        for child in rest:
            left, rows = self._joined(child, rows)
            keys, times = keys[left], np.maximum(times[left], self._known_from(child, by_day)[rows])
        order, times, offsets = grouped(keys, times, count + 1)
        events = Events(rows[order] if rest else order, times, offsets)
        return np.where(asking < 0, count, asking), events

    def _known_from(self, table: Table, by_day: bool) -> Floats:
        """Where the chain is not read `by_day`, a parent's day must be over for its children."""
        if table.time is None:
            return np.full(len(self._frame(table.name)), -np.inf)
        times, (zone, holds_days) = self.times(table.name, table.time), self.calendar(table)
        return end_of_day(times, zone) if holds_days and not by_day else times

    def _joined(self, child: Table, rows: Indices) -> tuple[Indices, Indices]:
        """The pairs of a position in the parent's `rows` and a row of the child."""
        wanted = [values[rows] for values in self._parent_keys(child.parent, child)]
        own, asking, count = key_codes(self._own_keys(child), wanted)
        order, _, offsets = grouped(own, np.zeros(len(own)), count + 1)
        asking[asking < 0] = count
        sizes = np.diff(offsets)[asking]
        if sizes.sum() > MOST_JOINED_ROWS:
            raise FetchError(
                f"Joining {child.name!r} to {child.parent!r} by {key_names(child.keys)} makes "
                f"{sizes.sum():,} rows; the limit is {MOST_JOINED_ROWS:,}. Check the keys."
            )
        return np.repeat(np.arange(len(rows)), sizes), order[ranges(offsets[asking], sizes)]


def key_codes(ours: Sequence[Values], theirs: Sequence[Values]) -> tuple[Indices, Indices, int]:
    """Both sides' keys as positions among our distinct ones, in order of appearance, and their
    number. A key with an empty part, or one of theirs that we lack, is -1."""
    left, right, count = _codes(ours[0], theirs[0])
    for pair in zip(ours[1:], theirs[1:], strict=True):
        *parts, size = _codes(*pair)
        joint = (
            np.where((before < 0) | (part < 0), np.nan, before * float(size) + part)
            for before, part in zip((left, right), parts, strict=True)
        )
        left, right, count = _codes(*joint)
    return left, right, count


def _codes(ours: Any, theirs: Any) -> tuple[Indices, Indices, int]:
    if isinstance(ours, Keys):
        same = pd.Index(ours.levels, dtype=object).get_indexer(
            pd.Index(theirs.levels, dtype=object)
        )
        ours = ours.spread(np.arange(len(ours.levels)))
        theirs = theirs.spread(np.where(same < 0, np.nan, same))
    codes, levels = pd.factorize(ours)
    found = pd.Index(levels).get_indexer(theirs)
    return codes.astype(np.int64, copy=False), found.astype(np.int64, copy=False), len(levels)


def repeats(columns: Iterable[Values]) -> tuple[int, int]:
    """How many rows repeat an earlier one, and how many do not."""
    values = list(columns)
    codes, _, distinct = key_codes(values, [each[:0] for each in values])
    return int(np.count_nonzero(codes >= 0)) - distinct, distinct


def check_matches(table: Table, found: Indices, distinct: int) -> None:
    """Warn if the table's rows `found` few of its parent's `distinct` keys."""
    matched = np.count_nonzero(np.bincount(found + 1)[1:])
    if matched < _FEW_MATCHES * distinct:
        warn(f"Only {matched:,} of the {distinct:,} values of {link_in_words(table)}.")


def link_in_words(table: Table) -> str:
    keys = f"{key_names(table.parent_keys)} in {parent_in_words(table)}"
    return f"{keys} occur as {key_names(table.keys)} in {table.name!r}"


def parent_in_words(table: Table) -> str:
    return "the main table" if table.parent is None else repr(table.parent)


def ranges(starts: Indices, sizes: Indices) -> Indices:
    """So many positions from each start, end to end."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def key_names(fields: Sequence[Field]) -> str:
    return listing(field.name for field in fields)


def read_table(name: str, table: Any, names: Sequence[Name] = ()) -> Frame:
    """The named levels of a pandas index count as columns."""
    try:
        if table is None or not (frame := Frame(table)).named:
            raise FetchError("It must be a pandas, Polars or Arrow table, with named columns.")
    except FetchError as error:
        raise in_table(name, error) from None
    return Frame(table.reset_index(frame.levels) if frame.levels else table, names)


def in_table(name: str, error: Exception) -> FetchError:
    return FetchError(f"In the table {name!r}: {error}")


def _taken(values: Values, rows: Indices) -> Values:
    """Missing for the row -1."""
    if isinstance(values, Keys):
        return Keys(np.append(values.codes, -1)[rows], values.levels)
    return np.append(values, np.nan)[rows]


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) if isinstance(value, tuple) else int(value.nbytes) + 256
