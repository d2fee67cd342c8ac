"""Whole columns by the rules of their field. The Python export copies these functions."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._table.cells import as_number, float_type, is_blank, is_marked, is_null, marked_numbers
from fetchfe._table.dates import ISO, as_dates, read_dates, wall_seconds
from fetchfe._table.spellings import FIRST_YEAR, has_either_order
from fetchfe._table.values import Floats, Keys, Name, finite, narrowed


def read_number(
    name: Name,
    series: pd.Series,
    missing: tuple[str, ...] = (),
    decimal: str | None = None,
    bits: int = 64,
) -> Floats:
    """Floats of so many bits, with NaN for infinities and for the marks of a `missing` value."""
    if not is_numeric(series, name):
        codes, distinct = factorize(name, series)
        found = [cell_number(name, cell, missing, decimal) for cell in distinct]
        return narrowed(np.array([*found, np.nan]), bits)[codes]
    plain = isinstance(series.dtype, np.dtype)
    numbers = series.to_numpy(float) if plain else series.to_numpy(float, False, np.nan)
    numbers = finite(numbers) if bits == 64 else narrowed(numbers, bits)
    if not missing or series.dtype.kind == "b":
        return numbers
    marks = narrowed(np.array(marked_numbers(missing), float), bits)
    return np.where(np.isin(numbers, marks), np.nan, numbers)


def cell_number(name: Name, cell: Any, missing: tuple[str, ...], decimal: str | None) -> float:
    if missing and is_marked(cell, missing, decimal):
        return np.nan
    number = as_number(cell, decimal)
    if number is None:
        expected = "numbers"
        if any(as_number(cell, other) is not None for other in ".,"):
            mark = "point" if decimal == "." else "comma"
            expected += f" with a decimal {mark}" if decimal else " without separators"
        refuse(name, cell, expected)
    return number


def read_text(
    name: Name,
    series: pd.Series,
    spell: Callable[[Any], str | None],
    missing: tuple[str, ...] = (),
    zero_padded: bool = False,
) -> Keys:
    codes, distinct = factorize(name, series)
    labels = [cell_label(name, cell, spell, missing, zero_padded) for cell in distinct]
    return Keys.of_labels(labels, codes)


def cell_label(
    name: Name,
    cell: Any,
    spell: Callable[[Any], str | None],
    missing: tuple[str, ...],
    zero_padded: bool,
) -> str | None:
    if missing and is_marked(cell, missing):
        return None
    if zero_padded and not isinstance(cell, str | bytes) and not is_null(cell):
        refuse(name, cell, "codes with leading zeros, so it must be read as text")
    return spell(cell) or None


def read_date(
    name: Name,
    series: pd.Series,
    date_format: str | None = None,
    timezone: str | None = None,
    first_year: int = FIRST_YEAR,
    missing: tuple[str, ...] = (),
) -> Floats:
    """Seconds since 1970 on the wall clock."""
    if pd.api.types.is_datetime64_any_dtype(series):
        seconds = wall_seconds(as_dates(series), timezone)
    else:
        codes, given = factorize(name, series)
        given = [None if is_marked(cell, missing) else cell for cell in given] if missing else given
        seconds = read_dates(given, date_format, timezone, first_year)
        for unread in np.flatnonzero(np.isnan(seconds)):
            if not is_blank(given[unread]):
                _refuse_date(name, given[unread], date_format or ISO)
        seconds = np.append(seconds, np.nan)[codes]
    if not missing:
        return seconds
    marks = read_dates(missing, date_format, timezone, first_year)
    return np.where(np.isin(seconds, marks), np.nan, seconds)


def read_ticks(
    name: Name,
    series: pd.Series,
    tick: tuple[int, int],
    missing: tuple[str, ...] = (),
    decimal: str | None = None,
) -> Floats:
    """Seconds, from times that are numbers. `tick` is their unit in seconds, as a fraction."""
    if pd.api.types.is_datetime64_any_dtype(series):
        raise FetchError(f"Column {name!r} has dates, but its times were numbers at fit.")
    return read_number(name, series, missing, decimal) * tick[0] / tick[1]


def _refuse_date(name: Name, cell: Any, date_format: str) -> NoReturn:
    if has_either_order(cell):
        raise FetchError(
            f"Column {name!r} has the value {cell!r}, whose day and month could be either way "
            f"round, as its format at fit was {date_format}. Convert the column with "
            "pandas.to_datetime(column, format=...), or pass --date-format."
        )
    own = f"the format {date_format} (--date-format)"
    refuse(name, cell, f"dates, in {own} or a spelling with only one reading")


def refuse(name: Name, cell: Any, expected: str) -> NoReturn:
    raise FetchError(f"Column {name!r} has the value {cell!r}, but should hold {expected}.")


def is_numeric(series: pd.Series, name: Name) -> bool:
    if pd.api.types.is_complex_dtype(series):
        raise complex_refused(name)
    return bool(pd.api.types.is_numeric_dtype(series))


def complex_refused(name: Name) -> FetchError:
    return FetchError(
        f"Complex data not supported, in column {name!r}. Use its real and imaginary parts."
    )


def factorize(name: Name, series: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct cells (-1 for null), and those cells."""
    try:
        try:
            codes, distinct = pd.factorize(series)
        except NotImplementedError:  # for 16-bit floats, and some of Arrow's types
            codes, distinct = pd.factorize(np.fromiter(series.array, object, len(series)))
    except TypeError as error:
        raise UnusableCell(
            f"Column {name!r} has cells such as lists, but each argument must be a string, "
            "a date or a number. Flatten or exclude the column."
        ) from error
    found, narrow = distinct.tolist(), float_type(series.dtype)
    if narrow in (np.float16, np.float32):  # as doubles, they would be spelt with other digits
        found = [cell if is_null(cell) else narrow(cell) for cell in found]
    return codes.astype(np.int64, copy=False), found


class UnusableCell(FetchError, TypeError):
    """Also a TypeError, which is what scikit-learn expects of such input."""
