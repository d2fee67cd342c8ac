"""The linked tables, read as the schema prescribes and each sorted once by key and time."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from fetchfe._errors import FetchError, warn
from fetchfe._history.clock import Calendar, calendar_of, check_zoned, known_from
from fetchfe._history.events import Events, at_rows, linked, rows_in_lookup, through
from fetchfe._history.schema import Attribute, Schema, Table
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Indices, Values, missing_mask

Result = TypeVar("Result")

_CACHE_BYTES = 512 * 2**20
_FEW_MATCHES = 0.05  # of the parent's keys
_TELLING_KEYS = 20  # so many are hardly all new


class Index:
    """For one set of main rows. Whatever it reads or sorts, it does so on first use.

    A table is given by its name, and the main one by None.
    """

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

    def forget(self) -> None:
        """Free all that is `remembered`."""
        self._recent.clear()

    def read(self, table: str | None, field: Field) -> Any:
        return self._once((table, field), self._read, table, field)

    def times(self, table: str | None, field: Field) -> Floats:
        return self._once((table, field, "time"), self._times, table, field)

    def moments(self) -> Floats:
        """When each main row's prediction is made."""
        time = self.schema.time
        return np.zeros(len(self.main)) if time is None else self.times(None, time)

    def calendar(self, table: Table) -> Calendar:
        """The calendar on which the table's windows are counted."""
        if not (clocks := self.schema.clocks(table)):
            return None, False
        return self._once((clocks[-1].link, "calendar"), self._calendar, clocks[-1])

    def values(self, base: str | None, attribute: Attribute, rows: Any) -> Any:
        """For those rows of `base`, which is the attribute's table or looks it up."""
        if attribute.table == base:
            return self.read(base, attribute.field)[rows]
        found = self.found(base, self.schema.table(attribute.table, base))[rows]
        return at_rows(self.read(*attribute), found)

    def found(self, base: str | None, lookup: Table) -> Indices:
        """For each row of `base`, its row in the lookup, or -1."""
        return self._once(
            (base, lookup.name), lambda: rows_in_lookup(*self._keys(base, lookup), lookup.name)
        )

    def linked(self, table: Table) -> Events:
        """The table's events, by the main rows' keys."""
        return self._once(table.link, self._link, table)

    def _once(self, key: Hashable, make: Callable[..., Result], *arguments: Any) -> Result:
        if key not in self._kept:
            self._kept[key] = make(*arguments)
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
        with in_table(table):
            frame.require([field.name])
            return field.read(frame.column(field.name))

    def _times(self, table: str | None, field: Field) -> Floats:
        times = self.read(table, field)
        with in_table(table):
            if not field.unit:
                check_zoned(times, self._frame(table).column(field.name), bool(field.timezone))
        if (empty := np.isnan(times)).any() and table is None:
            raise FetchError(
                f"Column {field.name!r} is empty in row {empty.argmax() + 1}, so that row's past "
                "is unknown. Give every row a time."
            )
        if empty.any():
            warn(
                f"Column {field.name!r} of {table!r} is empty in {empty.sum():,} row(s), which are "
                "left out, as it is unknown when they were known."
            )
        return times

    def _calendar(self, table: Table) -> Calendar:
        assert table.time is not None
        times = self.times(table.name, table.time)
        column = self._frame(table.name).column(table.time.name)
        with in_table(table.name):
            return calendar_of(times, column, self.schema.zone_of(table), table.by_day)

    def _keys(self, base: str | None, table: Table) -> tuple[list[Values], list[Values]]:
        """The keys with which the rows of `base` ask, and the table's own."""
        if not table.keys:
            return [np.zeros(len(self._frame(base)))], [np.zeros(len(self._frame(table.name)))]
        own = [self.read(table.name, field) for field in table.keys]
        warn_of_missing_keys(table.name, table.keys, own)
        if table.parent is None or table.parent == base:
            return [self.read(base, field) for field in table.parent_keys], own
        return [self.values(base, Attribute(table.parent, f), ...) for f in table.parent_keys], own

    def _link(self, table: Table) -> Events:
        def known(each: Table) -> Floats:
            if each.time is None:
                return np.full(len(self._frame(each.name)), -np.inf)
            times = self.times(each.name, each.time)
            return known_from(times, self.calendar(each), self.calendar(table))

        first, *rest = self.schema.chain(table)
        events = linked(*self._keys(None, first), known(first))
        if len(sizes := np.diff(events.offsets)[:-1]) >= _TELLING_KEYS:
            warn_of_few_matches(first, sizes)
        for child in rest:
            events = through(events, *self._keys(child.parent, child), known(child), child.name)
        return events


def warn_of_missing_keys(table: str | None, fields: Sequence[Field], keys: list[Values]) -> None:
    for field, values in zip(fields, keys, strict=True):
        if missing := missing_mask(values).sum():
            where = "the main table" if table is None else repr(table)
            warn(
                f"The key {field.name!r} of {where} is empty in {missing:,} row(s), which find no "
                "match by it."
            )


def warn_of_few_matches(table: Table, sizes: Indices) -> None:
    """`sizes` are the table's numbers of rows for each of its parent's distinct keys."""
    if (matched := np.count_nonzero(sizes)) < _FEW_MATCHES * len(sizes):
        warn(f"Only {matched:,} of the {len(sizes):,} values of {table.match_words}.")


def read_table(name: str, table: Any, names: Sequence[Name] = ()) -> Frame:
    """The named levels of a pandas index count as columns."""
    with in_table(name):
        if table is None or not (frame := Frame(table)).named:
            raise FetchError("It must be a pandas, Polars or Arrow table, with named columns.")
    return Frame(table.reset_index(frame.levels) if frame.levels else table, names)


@contextmanager
def in_table(name: str | None) -> Iterator[None]:
    """An error within the block says which related table it is about."""
    try:
        yield
    except FetchError as error:
        raise (error if name is None else FetchError(f"In the table {name!r}: {error}")) from None


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) if isinstance(value, tuple) else int(value.nbytes) + 256
