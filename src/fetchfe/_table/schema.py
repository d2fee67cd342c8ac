"""A fitted column type, and the conversion of any later values to it."""

import re
from collections.abc import Hashable
from datetime import date, datetime, timedelta
from typing import Any, NoReturn

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from fetchfe._errors import FetchError
from fetchfe._table import cells
from fetchfe._table.values import Floats, Indices, Keys, Kind, Values, finite, single

Name = str | int

HAS_OFFSET = re.compile(r"\d:\d\d(?:\.\d+)?(?P<offset>\s*(Z|UTC|[+-]\d\d(:?\d\d)?))\s*$")
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)


class Field(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One input column as it was at fit. It governs how every later table is read."""

    name: Name
    kind: Kind
    date_format: str | None = None
    timezone: str | None = None
    zero_padded: bool = False
    single_precision: bool = False  # its keys are 32-bit floats, which the double 9.99 is not

    @property
    def label(self) -> str:
        """The name by which formulas know this column."""
        return str(self.name)

    def read(self, series: pd.Series) -> Values:
        if self.kind is Kind.DATE and pd.api.types.is_datetime64_any_dtype(series):
            return cells.wall_seconds(as_dates(series), self.timezone)
        if self.kind not in (Kind.TEXT, Kind.DATE) and is_numeric(series):
            plain = isinstance(series.dtype, np.dtype)
            numbers = series.to_numpy(float) if plain else series.to_numpy(float, False, np.nan)
            return single(numbers) if self.single_precision else finite(numbers)
        codes, distinct = factorize(self.name, series)
        return self._convert(distinct, codes)

    def read_cell(self, cell: Any) -> Values:
        """Read one value as a column of one row."""
        if not isinstance(cell, Hashable):
            raise UnusableCell.of(self.name)
        if self.kind is Kind.DATE and (moment := self._plain_moment(cell)):
            return np.array([(moment - _EPOCH) / _SECOND])
        return self._convert([cell], np.zeros(1, dtype=np.int64))

    def _convert(self, distinct: list[Any], codes: Indices) -> Values:
        if self.kind is Kind.TEXT:
            return Keys.of_labels([self._label(cell) for cell in distinct], codes)
        if self.kind is Kind.DATE:
            return np.append(self._seconds(distinct), np.nan)[codes]
        numbers = np.array([*map(self._number, distinct), np.nan])
        return (single(numbers) if self.single_precision else numbers)[codes]

    def _label(self, cell: Any) -> str | None:
        if self.zero_padded and not isinstance(cell, str) and not cells.is_null(cell):
            self._refuse(cell, "codes with leading zeros, so it must be read as text")
        return cells.as_label(cell)

    def _number(self, cell: Any) -> float:
        number = cells.as_number(cell)
        if number is None:
            self._refuse(cell, "numbers")
        return number

    def _seconds(self, distinct: list[Any]) -> Floats:
        seconds = np.full(len(distinct), np.nan)
        dates = {i: self._date(cell) for i, cell in enumerate(distinct) if not cells.is_blank(cell)}
        zoned = {i for i, cell in dates.items() if _is_zoned(cell)}
        # Parsed together, a date without an offset could inherit that of the one before it.
        for pending, zone in ((sorted(dates.keys() - zoned), None), (sorted(zoned), self.timezone)):
            # ISO dates cannot be misread, so they pass whatever the fitted format was.
            for date_format in dict.fromkeys([self.date_format or cells.ISO, cells.ISO]):
                if pending:
                    parsed = cells.parse_dates([dates[i] for i in pending], date_format)
                    seconds[pending] = cells.wall_seconds(parsed, zone)
                    pending = [i for i in pending if np.isnan(seconds[i])]
            if pending:
                expected = f"dates in the format {self.date_format or cells.ISO}"
                self._refuse(distinct[pending[0]], expected)
        return seconds

    def _date(self, cell: Any) -> Any:
        """The cell as text or a date. In a column without a zone it keeps its own clock."""
        if isinstance(cell, str):
            found = None if self.timezone else HAS_OFFSET.search(cell)
            return cell[: found.start("offset")] if found else cell
        if isinstance(cell, datetime) and not self.timezone:
            return cell.replace(tzinfo=None)
        if isinstance(cell, date | np.datetime64):
            return cell
        if self.date_format in (None, cells.ISO):
            self._refuse(cell, "dates")
        return cells.as_label(cell)  # such as the integer 20210304

    def _plain_moment(self, cell: Any) -> datetime | None:
        """A date without a zone, where the standard library reads it far faster than pandas."""
        try:
            if isinstance(cell, pd.Timestamp):
                cell = cell.to_pydatetime(warn=False)
            elif isinstance(cell, str) and self.date_format not in (None, cells.ISO):
                cell = datetime.strptime(cell, self.date_format)
            elif isinstance(cell, str) and _PLAIN_ISO.fullmatch(cell):
                cell = datetime.fromisoformat(cell)
        except ValueError:
            return None
        plain = isinstance(cell, datetime) and cell is not pd.NaT and cell.tzinfo is None
        return cell if plain else None

    def _refuse(self, cell: Any, expected: str) -> NoReturn:
        raise FetchError(
            f"Column {self.name!r} has the value {cell!r}, but should hold {expected}."
        )


def _is_zoned(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(HAS_OFFSET.search(cell))
    return getattr(cell, "tzinfo", None) is not None


def is_zoned(series: pd.Series, position: int) -> bool:
    """Whether a column of dates has a time zone, going by one cell that is not empty."""
    return _is_zoned(series.iloc[position])


def as_dates(series: pd.Series) -> pd.DatetimeIndex:
    """A column of any date type, NumPy's or Arrow's."""
    if isinstance(series.dtype, pd.ArrowDtype):
        series = pa.array(series).to_pandas(date_as_object=False)
    return pd.DatetimeIndex(series)


def is_numeric(series: pd.Series) -> bool:
    if pd.api.types.is_complex_dtype(series):
        raise FetchError(f"Complex data not supported, in column {series.name!r}.")
    return bool(pd.api.types.is_numeric_dtype(series))


def factorize(name: Name, series: pd.Series) -> tuple[Indices, list[Any]]:
    """Each row's position among the distinct cells (-1 for null), and those cells."""
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise UnusableCell.of(name) from error
    return codes.astype(np.int64, copy=False), distinct.tolist()


class UnusableCell(FetchError, TypeError):
    """Also a TypeError, which is what scikit-learn expects of such input."""

    @classmethod
    def of(cls, name: Name) -> "UnusableCell":
        return cls(
            f"Column {name!r} has cells such as lists, but each argument must be a string, "
            "a date or a number. Flatten or exclude the column."
        )
