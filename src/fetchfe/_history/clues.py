"""What a table's names and values say about its keys and its time."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._history.times import clock_field, dated
from fetchfe._table.frame import Frame
from fetchfe._table.readers import factorize
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Indices, Kind

Stem = tuple[str, ...]

GLANCE = 20_000  # rows or values
_KEY_WORDS = frozenset({"id", "key", "code", "uuid", "guid", "ref", "fk", "pk"})
_KEY_ENDINGS = {"no", "nr", "nbr", "num", "number"}  # at the start of a name, they count
_ENTITIES = frozenset(
    {"user", "customer", "client", "account", "member", "patient", "student", "player", "person"}
    | {"store", "shop", "product", "item", "sku", "device", "machine", "engine", "sensor", "unit"}
)
_TIME_WORDS = frozenset({"time", "timestamp", "ts", "date", "datetime", "at", "created", "cutoff"})
_STEP_NAMES = ("cycle", "step", "t", "time_step", "timestep", "period")
_BIRTHS = frozenset({"birth", "born", "dob", "birthday", "birthdate"})
_ENDINGS = frozenset(
    {"end", "ended", "closed", "resolved", "finished", "completed", "updated", "modified", "last"}
    | {"churn", "churned", "cancelled", "canceled", "death", "discharge", "discharged", "due"}
)
_UNIX_YEARS = 3e8, 4e9  # 1979 to 2096, in seconds


def words(name: Name) -> Stem:
    """In the singular: `orderItems` and `order_item` have the same."""
    found = re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", str(name))
    return tuple(re.sub(r"(?<=\w\w)(ie|y|ies|e|es|(?<!s)s)$", "", word.lower()) for word in found)


@cache
def _known(names: frozenset[str]) -> set[str]:
    return {words(name)[0] for name in names}


def is_birth(column: Name) -> bool:
    return bool(_known(_BIRTHS) & set(words(column)))


def is_ending(column: Name) -> bool:
    return bool(_known(_ENDINGS) & set(words(column)))


class Clues:
    """One table, each of whose columns is read at most once. `name` is None for the main one."""

    def __init__(
        self,
        name: str | None,
        frame: Frame,
        hidden: Collection[Name] = (),
        fields: Sequence[Field] = (),
    ) -> None:
        self.name, self.frame, self._fields = name, frame, fields
        self._names = [column for column in frame.names if column not in hidden]
        self.coded, self.seconds = cache(self._coded), cache(self._seconds)

    @cached_property
    def dates(self) -> list[Name]:
        """Columns of dates, and those of Unix times that are named so."""
        found = dated(self.frame, self._fields)
        return [name for name in self._names if name in found or self._is_unix(name)]

    @cached_property
    def steps(self) -> list[Name]:
        """Columns that are named as a count of time is."""
        named = (name for name in self._names if words(name) in map(words, _STEP_NAMES))
        return [name for name in named if self.frame.column(name).dtype.kind in "iuf"]

    @cached_property
    def keys(self) -> list[Name]:
        """The columns that could be keys: text and whole numbers."""
        others = {*self.dates, *self.steps}
        return [name for name in self._names if name not in others and self._is_discrete(name)]

    def stem(self, column: Name) -> Stem:
        """What the column names: `customer_id`, `customer` and `customers.id` name the same."""
        parts = [word for word in words(column) if word not in _known(_KEY_WORDS)]
        parts = parts[:-1] if set(parts[-1:]) & _KEY_ENDINGS else parts
        if len(parts) == 1 and parts[0].endswith("id") and parts[0][:-2] in self._run_together:
            return words(parts[0][:-2])
        return tuple(parts) or words(self.name or "")

    @cached_property
    def _run_together(self) -> set[str]:
        """As in `userid`. Words such as `paid` and `grid` end so too."""
        return {*_ENTITIES, str(self.name).lower().removesuffix("s")}

    def is_named_as_key(self, column: Name, tables: Collection[str]) -> bool:
        stem = self.stem(column)
        # In the plural, as `items`, it is a count.
        is_thing = stem in map(words, (*_ENTITIES, *tables)) and str(column)[-1:] not in "sS"
        return stem != words(column) or is_thing

    def distinct(self, column: Name) -> int:
        return len(self.coded(column)[1])

    def is_text(self, column: Name) -> bool:
        return not pd.api.types.is_numeric_dtype(self.coded(column)[1])

    def is_unique(self, columns: Sequence[Name]) -> bool:
        """Among the rows that have them all."""
        if not columns or self._first(columns).duplicated().any():
            return False
        codes = self.codes(columns)
        return bool(np.count_nonzero(codes >= 0) == codes.max(initial=-1) + 1)

    def is_fixed(self, column: Name, keys: Sequence[Name]) -> bool:
        """Whether the column has one value for each key."""
        if not keys or self._first([*keys, column]).drop_duplicates().duplicated(keys).any():
            return False
        return bool(self.codes([*keys, column]).max() <= self.codes(keys).max())

    def codes(self, columns: Sequence[Name]) -> Indices:
        """Equal for the rows that agree in all those columns, and -1 if one is missing."""
        return combined([self.coded(column)[0] for column in columns])

    def _first(self, columns: Sequence[Name]) -> pd.DataFrame:
        """The codes of the first complete rows, which settle most questions about a large table."""
        codes = pd.DataFrame(
            {c: factorize(c, self.frame.column(c).iloc[:GLANCE])[0] for c in columns}
        )
        return codes[(codes >= 0).all(axis=1)]

    def _coded(self, column: Name) -> tuple[Indices, pd.Index]:
        """Codes into its distinct values. Digits are numbers, as another table may store them."""
        codes, distinct = pd.factorize(self.frame.column(column))
        levels = pd.Index(np.asarray(distinct))
        if not pd.api.types.is_numeric_dtype(levels) and column not in self.dates:
            with suppress(ValueError, TypeError):
                if (numbers := pd.Index(pd.to_numeric(levels))).is_unique:
                    levels = numbers
        return codes, levels

    def _seconds(self, column: Name) -> Floats:
        known = (field for field in self._fields if field.kind is Kind.DATE)
        field = next((f for f in known if f.name == column), None)
        return np.asarray(
            (field or clock_field(self.frame, column)).read(self.frame.column(column))
        )

    def _some(self, name: Name) -> Any:
        column = self.frame.column(name)
        return column.iloc[:: len(column) // GLANCE + 1].dropna()

    def _is_discrete(self, name: Name) -> bool:
        some = self._some(name)
        if some.dtype.kind in "bmc" or not len(some):
            return False
        if some.dtype.kind == "f":
            return bool(np.isfinite(some := some.to_numpy(float)).all() and not (some % 1).any())
        return some.dtype.kind != "O" or some.map(type).map(lambda t: bool(t.__hash__)).all()

    def _is_unix(self, name: Name) -> bool:
        if not _known(_TIME_WORDS) & set(words(name)) or _known(_KEY_WORDS) & set(words(name)):
            return False
        with suppress(FetchError):
            some = Frame(pd.DataFrame({name: self._some(name)[:500]}))
            if (field := clock_field(some, name)).unit not in (None, "step"):
                seconds = np.asarray(field.read(some.column(name)))
                return bool(_UNIX_YEARS[0] < np.nanmedian(seconds) < _UNIX_YEARS[1])
        return False


def combined(parts: Sequence[Indices]) -> Indices:
    codes = parts[0]
    for part in parts[1:]:
        joint = codes * float(part.max(initial=0) + 1) + part
        codes = pd.factorize(np.where((codes < 0) | (part < 0), np.nan, joint))[0]
    return codes


def overlap(a: Clues, theirs: Name, b: Clues, ours: Name) -> float:
    """The share of the distinct values that the other column has too, for the one with fewer."""
    few, many = sorted([a.coded(theirs)[1], b.coded(ours)[1]], key=len)
    some = few[:: len(few) // GLANCE + 1]
    return many.isin(some).sum() / max(len(some), 1)


def shared_codes(a: Clues, b: Clues, on: Sequence[tuple[Name, Name]]) -> tuple[Indices, Indices]:
    """Both tables' keys in one numbering. A value of the second that the first lacks is -1."""
    parts = []
    for theirs, ours in on:
        (left, known), (right, levels) = a.coded(theirs), b.coded(ours)
        parts.append(np.append(left, np.append(known.get_indexer(levels), -1)[right]))
    codes = combined(parts)
    return codes[: len(a.frame)], codes[len(a.frame) :]
