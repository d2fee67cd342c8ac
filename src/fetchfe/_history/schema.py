"""The linked tables as a plan records them: names, keys and types, but no rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from fetchfe._errors import listing, unknown
from fetchfe._history.clock import utc_offsets
from fetchfe._history.spans import Span
from fetchfe._table.schema import Field, Name

HISTORY = "history"  # the main table, as its own past


class Table(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table with its link. `HISTORY` has one for each of its keys, and a lookup one for each
    of its parents. Without keys, every row belongs to every row of the parent."""

    name: str
    parent_keys: tuple[Field, ...]
    keys: tuple[Field, ...]
    fields: tuple[Field, ...]  # what formulas may read
    parent: str | None = None
    time: Field | None = None
    lookup: bool = False
    timed: bool = False  # its rows have a time, if only their parent's
    target: str | None = None  # the field that is known only after the horizon
    shadowed: bool = False  # a main column has its name
    # Its time has no times of day, so a row counts once its day is over. Plans before version 3
    # do not say, and then the table that is passed decides.
    by_day: bool | None = False
    zone: str | None = None  # in which those days begin, unless it is the main table's
    unchanging: bool = False  # as the user declared
    again: bool = False  # the same lookup hangs under an earlier parent too

    @property
    def timeless(self) -> bool:
        """All of its rows count at any time, so features rest on its never changing."""
        return self.unchanging or not self.timed

    @property
    def link(self) -> tuple[str, ...]:
        """Tells it from every other, and is quick to hash."""
        labels = (field.label for field in (*self.parent_keys, *self.keys))
        return self.name, *labels, *([self.parent or ""] if self.again else ())

    def described(self, main: str = "the main table") -> str:
        """Its link and its time, in words."""
        pairs = zip(self.parent_keys, self.keys, strict=True)
        keys = (a.label + f" = {self.name}.{b.name}" * (a.name != b.name) for a, b in pairs)
        link = f"{self.parent or main} by {', '.join(keys) or 'no key'}"
        if self.lookup:
            return f"{self.name} is looked up from {link}."
        when = f"with the time {self.time.name}" if self.time else "without a time"
        return f"{self.name} belongs to {link}, {when}."

    @property
    def match_words(self) -> str:
        """To follow "No values of"."""
        theirs, ours = (listing(f.name for f in keys) for keys in (self.parent_keys, self.keys))
        parent = "the main table" if self.parent is None else repr(self.parent)
        return f"{theirs} in {parent} occur as {ours} in {self.name!r}"


class Attribute(NamedTuple):
    """A column of a table, or of a lookup that hangs from it."""

    table: str
    field: Field


class Schema(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Parents come before their children."""

    tables: tuple[Table, ...] = ()
    time: Field | None = None  # of the main table
    horizon: Span = Span()  # until a target is known
    zone: str | None = None  # of the main table's calendar; `time` itself is read in UTC

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(table.name for table in self.tables))

    @property
    def fields(self) -> list[Field]:
        parts = [(*t.parent_keys, *t.keys, *t.fields, t.time) for t in self.tables]
        return [field for part in (*parts, [self.time]) for field in part if field]

    def columns(self, name: str) -> list[Name]:
        """Those that the table of this name had at fit."""
        parts = [(*t.keys, *t.fields, t.time) for t in self.tables if t.name == name]
        return list(dict.fromkeys(field.name for part in parts for field in part if field))

    def lines(self) -> list[str]:
        """Every link and time, in words."""
        clock = [f"The main table has the time {self.time.name}."] if self.time else []
        return [*clock, *(table.described() for table in self.tables)]

    def table(self, name: str, base: str | None = None) -> Table:
        """A lookup with several parents is the one that serves `base`, or else the main rows."""
        for table in (*self._lookups(base), *self.tables):
            if table.name == name:
                return table
        raise unknown("table", name, self.names)

    def path(self, table: Table, base: str | None = None) -> list[Table]:
        """From a child of the main table down to this one."""
        if table.parent is None:
            return [table]
        base = None if table.name == base else base
        return [*self.path(self.table(table.parent, base), base), table]

    def chain(self, table: Table) -> list[Table]:
        """The tables that are joined to give this one's rows a key and a time: its path without
        the leading lookups, which belong to the main row. Empty for such a lookup."""
        path = self.path(table)
        while path and path[0].lookup:
            del path[0]
        return path

    def clocks(self, table: Table) -> list[Table]:
        """Those of its chain that have a time. The last says whether it is known by day."""
        return [each for each in self.chain(table) if each.time]

    def zone_of(self, table: Table) -> str | None:
        """On whose calendar the table's windows are counted."""
        clocks = self.clocks(table)
        return (clocks[-1].zone if clocks else None) or self.zone

    def lookups(self, base: Table | None) -> Iterator[Table]:
        """Those that add columns to the rows of `base`, or without one to the main rows."""
        return self._lookups(base.name if base else None)

    def _lookups(self, base: str | None) -> Iterator[Table]:
        for table in self.tables:
            if table.lookup and table.parent == base:
                yield from (table, *self._lookups(table.name))

    def attributes(self, base: Table | None) -> list[Attribute]:
        tables = [*([base] if base else ()), *self.lookups(base)]
        return [Attribute(table.name, field) for table in tables for field in table.fields]

    def joins(self, table: Table, attributes: Iterable[Attribute]) -> list[Table]:
        """All that must be read for those columns of the table's rows, parents first."""
        base = None if table.lookup else table.name
        ends = [table, *(self.table(a.table, base) for a in attributes if a.table != table.name)]
        return list(dict.fromkeys(each for end in ends for each in self.path(end, base)))

    def check(self) -> None:
        """Raise a `ValueError` unless it could have come from a fit."""
        seen: set[str | None] = {None}
        for before, table in zip((None, *self.tables), self.tables, strict=False):
            follows = before and before.name == table.name != table.parent and before.lookup
            is_new = table.name not in seen - {HISTORY} or (follows and table.lookup)
            if table.parent not in seen - {HISTORY} or not is_new:
                raise ValueError(f"the table {table.name!r} is out of order")
            if len(table.keys) != len(table.parent_keys) or (table.lookup and not table.keys):
                raise ValueError(f"the keys of {table.name!r} do not pair up")
            if table.timed != any(each.time for each in self.path(table)):
                raise ValueError(f"the time of {table.name!r} is inconsistent")
            if table.timed and self.time is None:
                raise ValueError(f"{table.name!r} has a time, but the main table has none")
            seen.add(table.name)
        for zone in {self.zone, *(table.zone for table in self.tables)}:
            try:
                utc_offsets(np.zeros(1), zone)
            except (KeyError, OSError, TypeError, ValueError):
                raise ValueError(f"the time zone {zone!r} is unknown") from None
