"""What a table's names and values say about its keys and its time."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._history.events import key_codes
from fetchfe._history.times import clock_field, dated
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Indices, Kind

Words = tuple[str, ...]
Pair = tuple[Name, Name]  # a parent's column and a table's own


def words(name: Name) -> Words:
    """In the singular: `orderItems` and `order_item` have the same."""
    found = re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", str(name))
    return tuple(re.sub(r"(?<=\w\w)(ie|y|ies|e|es|(?<!s)s)$", "", word.lower()) for word in found)


def mentions(name: Name, vocabulary: Words) -> bool:
    return not set(vocabulary).isdisjoint(words(name))


_KEY_WORDS = words("id key code uuid guid ref fk pk")
_KEY_ENDINGS = words("no nr nbr num number")  # at the start of a name, these mean a count
_TIME_WORDS = words("time timestamp ts date datetime at created cutoff")
_STEP_NAMES = tuple(map(words, ("cycle", "step", "t", "time_step", "timestep", "period")))
_ENTITIES = words(
    "user customer client account member patient student player person store shop product item sku "
    "device machine engine sensor unit"
)
_UNIX_YEARS = 3e8, 4e9  # 1979 to 2096, in seconds
_GLANCE = 20_000  # rows or values


class Clues:
    """One of the related `tables`, or with the `name` None the main one.

    The `hidden` columns are no keys or times, and `fields` are the types that are already known.
    """

    def __init__(
        self,
        name: str | None,
        frame: Frame,
        tables: Collection[str] = (),
        hidden: Collection[Name] = (),
        fields: Sequence[Field] = (),
    ) -> None:
        self.name, self.frame, self._fields = name, frame, fields
        self.columns = [column for column in frame.names if column not in hidden]
        self._things = {*((entity,) for entity in _ENTITIES), *map(words, tables)}
        self.coded, self.seconds = cache(self._coded), cache(self._seconds)

    @cached_property
    def dates(self) -> list[Name]:
        """Columns of dates, and those of Unix times that are named so."""
        found = dated(self.frame, self._fields)
        return [column for column in self.columns if column in found or self._is_unix(column)]

    @cached_property
    def steps(self) -> list[Name]:
        """Columns that are named as a count of time is."""
        named = (column for column in self.columns if words(column) in _STEP_NAMES)
        return [column for column in named if self.frame.column(column).dtype.kind in "iuf"]

    @property
    def has_time(self) -> bool:
        return bool(self.dates or self.steps)

    @cached_property
    def keys(self) -> list[Name]:
        """The columns that could be keys: text and whole numbers."""
        others = (column for column in self.columns if column not in self.dates + self.steps)
        return [column for column in others if _is_discrete(self._sample(column))]

    def stem(self, column: Name) -> Words:
        """What the column names: `user`, `user_id`, `userid` and `users.id` name the same."""
        if (thing := words(re.sub("(?i)id$", "", str(column)))) in self._things:
            return thing
        parts = [word for word in words(column) if word not in _KEY_WORDS]
        parts = parts[:-1] if parts and parts[-1] in _KEY_ENDINGS else parts
        return tuple(parts) or words(self.name or "")

    def is_named_as_key(self, column: Name) -> bool:
        """A thing in the plural, as `items`, is a count."""
        stem = self.stem(column)
        return stem != words(column) or (stem in self._things and str(column)[-1] not in "sS")

    def levels(self, column: Name) -> pd.Index:
        return self.coded(column)[1]

    def is_text(self, column: Name) -> bool:
        is_number = self.frame.column(column).dtype.kind in "iuf"
        return not (is_number or pd.api.types.is_numeric_dtype(self.levels(column)))

    def rows(self, columns: Sequence[Name]) -> pd.DataFrame:
        return pd.concat(map(self.frame.column, columns), axis=1, keys=columns)

    def is_unique(self, columns: Sequence[Name]) -> bool:
        return bool(columns) and self._never(columns, pd.DataFrame.duplicated)

    def is_fixed(self, column: Name, keys: Sequence[Name]) -> bool:
        """Whether the column has one value for each key."""
        columns = [*keys, column]
        return bool(keys) and self._never(columns, lambda r: r.drop_duplicates().duplicated(keys))

    def _never(self, columns: Sequence[Name], faults: Callable[[pd.DataFrame], pd.Series]) -> bool:
        """Among the complete rows. The first rows of a large table mostly show a fault already."""
        rows = self.rows(list(dict.fromkeys(columns)))
        with suppress(TypeError):  # a cell such as a list is refused when the table is linked
            return not any(faults(part.dropna()).any() for part in (rows.iloc[:_GLANCE], rows))
        return False

    def _coded(self, column: Name) -> tuple[Indices, pd.Index]:
        """Codes into its distinct values. Digits are numbers, as another table may store them."""
        codes, distinct = pd.factorize(self.frame.column(column))
        levels = pd.Index(np.asarray(distinct))
        with suppress(ValueError, TypeError):
            if (numbers := pd.Index(pd.to_numeric(levels))).is_unique:
                levels = numbers
        return codes, levels

    def _seconds(self, column: Name) -> Floats:
        known = (f for f in self._fields if f.name == column and f.kind is Kind.DATE)
        field = next(known, None) or clock_field(self.frame, column)
        return np.asarray(field.read(self.frame.column(column)))

    def _sample(self, column: Name) -> pd.Series:
        return self.frame.column(column).iloc[:: len(self.frame) // _GLANCE + 1].dropna()

    def _is_unix(self, column: Name) -> bool:
        if not mentions(column, _TIME_WORDS) or mentions(column, _KEY_WORDS):
            return False
        with suppress(FetchError):
            some = self._sample(column).iloc[:500]
            if (field := clock_field(Frame(some.to_frame(column)), column)).unit:
                seconds = np.nanmedian(np.asarray(field.read(some)))
                return field.unit != "step" and bool(_UNIX_YEARS[0] < seconds < _UNIX_YEARS[1])
        return False


def _is_discrete(cells: pd.Series) -> bool:
    if cells.dtype.kind == "f":
        numbers = cells.to_numpy(float)
        return bool(len(cells) and np.isfinite(numbers).all() and not (numbers % 1).any())
    is_hashable = cells.dtype.kind != "O" or cells.map(pd.api.types.is_hashable).all()
    return bool(len(cells) and cells.dtype.kind not in "bmc" and is_hashable)


def overlap(parent: Clues, table: Clues, pair: Pair) -> float:
    """The share of the distinct values that the other column has too, for the one with fewer."""
    few, many = sorted([parent.levels(pair[0]), table.levels(pair[1])], key=len)
    some = few[:: len(few) // _GLANCE + 1]
    return many.isin(some).sum() / max(len(some), 1)


def matches(a: Clues, b: Clues, on: Sequence[Pair]) -> tuple[Indices, Indices]:
    """Both tables' keys as `key_codes` numbers them, so one of `b` that `a` lacks is -1."""
    ours, theirs = [], []
    for own, other in on:
        (left, known), (right, levels) = a.coded(own), b.coded(other)
        ours.append(np.where(left < 0, np.nan, left))
        theirs.append(np.append(known.get_indexer(levels), np.nan)[right])
    return key_codes(ours, theirs)[:2]
