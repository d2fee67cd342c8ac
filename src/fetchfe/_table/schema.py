"""A fitted column type, and the conversion of any later values to it."""

from collections.abc import Callable
from typing import Any, NoReturn

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._table import cells, dates
from fetchfe._table.values import (
    Floats,
    Indices,
    Keys,
    Kind,
    Scalar,
    Values,
    finite,
    narrowed,
    of_one_row,
)

Name = str | int


class Field(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One input column as it was at fit. It governs how every later table is read."""

    name: Name
    kind: Kind
    date_format: str | None = None
    timezone: str | None = None
    zero_padded: bool = False
    single_precision: bool = False  # its keys are 32-bit floats, which the double 9.99 is not
    half_precision: bool = False
    # The accented letters of a text column, which SQLite must be told. Plans of format 1 lack it,
    # and match texts as they are stored.
    accented: str | None = None
    intervals: bool = False

    @property
    def label(self) -> str:
        """The name by which formulas know this column."""
        return str(self.name)

    @property
    def bits(self) -> int:
        """The width of the floats to which its numbers are rounded."""
        return 16 if self.half_precision else 32 if self.single_precision else 64

    @property
    def spell(self) -> Callable[[Any], str | None]:
        """What turns a cell of a text column into its level."""
        if self.intervals:
            return cells.as_interval
        return cells.as_label if self.accented is None else cells.as_level

    def read(self, series: pd.Series) -> Values:
        if self.kind is Kind.DATE and pd.api.types.is_datetime64_any_dtype(series):
            return dates.wall_seconds(dates.as_dates(series), self.timezone)
        if self.kind not in (Kind.TEXT, Kind.DATE) and is_numeric(series, self.name):
            plain = isinstance(series.dtype, np.dtype)
            numbers = series.to_numpy(float) if plain else series.to_numpy(float, False, np.nan)
            return self.rounded(finite(numbers))
        codes, distinct = factorize(self.name, series)
        return self._convert(distinct, codes)

    def read_cell(self, cell: Any) -> Values:
        """Read one value as a column of one row."""
        return of_one_row(self.scalar(cell))

    def scalar(self, cell: Any) -> Scalar:
        """What `read` makes of the cell in any column."""
        if type(cell).__hash__ is None:
            raise UnusableCell.of(self.name)
        if self.kind is Kind.TEXT:
            return self._label(cell) or None
        if self.kind is Kind.DATE:
            seconds = dates.quick_seconds(cell, self.date_format, self.timezone)
            return self._seconds([cell]).item() if seconds is None else seconds
        number = self._number(cell)
        return number if self.bits == 64 else self.rounded(np.array([number])).item()

    def rounded(self, numbers: Floats) -> Floats:
        return numbers if self.bits == 64 else narrowed(numbers, self.bits)

    def _convert(self, distinct: list[Any], codes: Indices) -> Values:
        if self.kind is Kind.TEXT:
            return Keys.of_labels([self._label(cell) for cell in distinct], codes)
        if self.kind is Kind.DATE:
            return np.append(self._seconds(distinct), np.nan)[codes]
        return self.rounded(np.array([*map(self._number, distinct), np.nan]))[codes]

    def _label(self, cell: Any) -> str | None:
        if self.zero_padded and not isinstance(cell, str | bytes) and not cells.is_null(cell):
            self._refuse(cell, "codes with leading zeros, so it must be read as text")
        return self.spell(cell)

    def _number(self, cell: Any) -> float:
        number = cells.as_number(cell)
        if number is None:
            self._refuse(cell, "numbers")
        return number

    def _seconds(self, distinct: list[Any]) -> Floats:
        seconds = dates.read_dates(distinct, self.date_format, self.timezone)
        if (unread := dates.first_unread(distinct, seconds)) is not None:
            own = f"the format {self.date_format or dates.ISO}"
            self._refuse(distinct[unread], f"dates, in {own} or a spelling with only one reading")
        return seconds

    def _refuse(self, cell: Any, expected: str) -> NoReturn:
        raise FetchError(
            f"Column {self.name!r} has the value {cell!r}, but should hold {expected}."
        )


def is_numeric(series: pd.Series, name: Name) -> bool:
    if pd.api.types.is_complex_dtype(series):
        raise complex_refused(name)
    return bool(pd.api.types.is_numeric_dtype(series))


def complex_refused(name: Name) -> FetchError:
    return FetchError(
        f"Complex data not supported, in column {name!r}. Use its real and imaginary parts."
    )


def factorize(name: Name, series: pd.Series) -> tuple[Indices, list[Any]]:
    """Each row's position among the distinct cells (-1 for null), and those cells."""
    try:
        return cells.distinct_cells(series)
    except TypeError as error:
        raise UnusableCell.of(name) from error


class UnusableCell(FetchError, TypeError):
    """Also a TypeError, which is what scikit-learn expects of such input."""

    @classmethod
    def of(cls, name: Name) -> "UnusableCell":
        return cls(
            f"Column {name!r} has cells such as lists, but each argument must be a string, "
            "a date or a number. Flatten or exclude the column."
        )
