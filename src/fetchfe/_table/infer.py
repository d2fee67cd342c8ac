"""Deciding what each column of a training table holds."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from datetime import time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fetchfe._errors import FetchError
from fetchfe._table import cells
from fetchfe._table.centuries import first_year_near, first_year_of_cells, split_format
from fetchfe._table.date_formats import check_date_format, find_format, fits
from fetchfe._table.dates import MOMENTS, as_dates, has_zone, wall_seconds
from fetchfe._table.frame import Frame
from fetchfe._table.mixed import marks_among_numbers
from fetchfe._table.readers import complex_refused, factorize, is_numeric, read_number
from fetchfe._table.schema import Field, Name
from fetchfe._table.spellings import TIME_ALONE
from fetchfe._table.values import Kind

MAX_COLUMNS = 10_000

_DECLARE = "If the column is a category, declare it with categorical= (--categorical)."
_ZERO_PADDED = re.compile(r"0\d+")
_WHOLE = re.compile(r"\s*-?\d+(\.0)?\s*")
_LONG_ID = re.compile(r"-?\d{16,}")  # more digits than a float keeps
_LEAST_LONG_ID = 1e15


def infer_fields(
    frame: Frame,
    categorical: Collection[Name] = (),
    date_format: str | Mapping[Name, str] | None = None,
    exclude: Collection[Name] = (),
) -> list[Field]:
    """The type of every column that is not excluded."""
    if len(frame.names) > MAX_COLUMNS:
        raise FetchError(f"The table has {len(frame.names)} columns; the limit is {MAX_COLUMNS}.")
    categorical, exclude = (
        set(map(frame.find, [n] if isinstance(n, Name) else n)) for n in (categorical, exclude)
    )
    formats, shared = (date_format, None) if isinstance(date_format, Mapping) else ({}, date_format)
    formats = {frame.find(name): given for name, given in formats.items()}
    for given in formats.values() if shared is None else [shared]:
        check_date_format(given)
    fields = [
        declared_date(name, frame.column(name), formats[name])
        if name in formats
        else infer_field(name, frame.column(name), name in categorical, shared)
        for name in frame.names
        if name not in exclude
    ]
    used = {field.date_format for field in fields}
    unused = shared is not None and split_format(shared)[0] not in used
    # An excluded column can still give the time order.
    if unused and not any(_has_text_dates(frame.column(name), str(shared)) for name in exclude):
        raise FetchError(
            f"No column is read with the date format {shared!r}, which applies only to text that "
            f"is not a number. Name the column, as in date_format={{'sold': {shared!r}}} "
            f"(--date-format sold={shared}), or leave the option out."
        )
    return fields


def infer_key(frame: Frame, name: Name) -> Field:
    """A column that links two tables is a category, whatever it holds, unless that is dates."""
    series = frame.column(name)
    field = infer_field(name, series, declared=True)
    if field.kind is not Kind.CODE or is_numeric(series, name):
        return field
    # As numbers, the codes "1.1" and "1.10" would be one.
    distinct = map(cells.decoded, factorize(name, series)[1])
    texts = (cell for cell in distinct if isinstance(cell, str) and not cells.is_blank(cell))
    return field if all(map(_WHOLE.fullmatch, texts)) else text_field(name)


def text_field(name: Name, distinct: Iterable[Any] = (), zero_padded: bool = False) -> Field:
    texts = (cell for cell in map(cells.decoded, distinct) if isinstance(cell, str))
    letters = set(unicodedata.normalize("NFC", " ".join(t for t in texts if not t.isascii())))
    accented = sorted(letter for letter in letters if not unicodedata.is_normalized("NFD", letter))
    return Field(name, Kind.TEXT, zero_padded=zero_padded, accented="".join(accented))


def _number_field(name: Name, kind: Kind, dtype: Any) -> Field:
    stored = cells.float_type(dtype)
    single, half = stored is np.float32, stored is np.float16
    return Field(name, kind, single_precision=single, half_precision=half)


def _has_text_dates(series: pd.Series, date_format: str) -> bool:
    if pd.api.types.is_numeric_dtype(series):
        return False
    commonest = series.dropna().astype(str).value_counts().index[:20]
    return fits([text.strip() for text in commonest], date_format)


def declared_date(name: Name, series: pd.Series, given: str) -> Field:
    date_format, first_year = split_format(given)
    if pd.api.types.is_datetime64_any_dtype(series):
        return _typed_dates(name, series, date_format)
    return _text_dates(name, factorize(name, series)[1], date_format, first_year)


def _typed_dates(name: Name, series: pd.Series, date_format: str | None = None) -> Field:
    dates = as_dates(series)
    first_year = first_year_near(wall_seconds(dates, None))
    return Field(name, Kind.DATE, date_format, _zone_name(dates.tz), first_year=first_year)


def _text_dates(name: Name, texts: list[Any], date_format: str, first_year: int | None) -> Field:
    """Offsets name no zone and may change from row to row, so such a column is read in UTC."""
    zone = "UTC" if "%z" in date_format or any(map(has_zone, texts)) else None
    first_year = first_year or first_year_of_cells(name, texts, date_format or None)
    return Field(name, Kind.DATE, date_format or None, zone, first_year=first_year)


def infer_field(
    name: Name,
    series: pd.Series,
    declared: bool,
    date_format: str | None = None,
    remedy: str = _DECLARE,
) -> Field:
    """One column's type. `remedy` tells the user how to have it `declared` a category."""
    declared = declared or is_categorical(series.dtype)
    if pd.api.types.is_datetime64_any_dtype(series):
        return _typed_dates(name, series)
    if pd.api.types.is_bool_dtype(series):
        return Field(name, Kind.BOOLEAN)
    if is_numeric(series, name):
        if not declared:
            return _number_field(name, Kind.NUMBER, series.dtype)
        # The largest is NaN for an empty column, which is text, as is one with a long id.
        if np.fmax.reduce(np.abs(read_number(name, series)), initial=np.nan) < _LEAST_LONG_ID:
            return _number_field(name, Kind.CODE, series.dtype)

    codes, distinct = factorize(name, series)
    filled = np.array([not cells.is_blank(cell) for cell in distinct], dtype=bool)
    sizes = np.bincount(codes[codes >= 0], minlength=len(distinct))[filled]
    present = [cells.decoded(cell) for cell, keep in zip(distinct, filled, strict=True) if keep]
    if not present:
        return text_field(name)
    if all(isinstance(cell, pd.Interval) for cell in present):
        return Field(name, Kind.TEXT, accented="", intervals=True)
    if declared and all(isinstance(cell, pd.Period | time) for cell in present):
        return text_field(name)
    if all(isinstance(cell, MOMENTS) for cell in present):
        zone = _zone_name(getattr(present[0], "tzinfo", None))
        return Field(
            name, Kind.DATE, None, zone, first_year=first_year_of_cells(name, present, None)
        )
    if all(isinstance(cell, time) for cell in present):
        return Field(name, Kind.DATE, TIME_ALONE)
    if all(str(cell).strip().lower() in cells.TRUTH_VALUES for cell in present):
        return Field(name, Kind.BOOLEAN)

    numeric = np.array([cells.as_number(cell) is not None for cell in present])
    numerals = [str(cell).strip() for cell, keep in zip(present, numeric, strict=True) if keep]
    if all(map(str.isdigit, numerals)) and any(map(_ZERO_PADDED.fullmatch, numerals)):
        return text_field(name, present, zero_padded=bool(numeric.all()))
    if numeric.all():
        if (any if declared else all)(map(_LONG_ID.fullmatch, numerals)):
            return text_field(name)
        return _number_field(name, Kind.CODE if declared else Kind.NUMBER, series.dtype)
    if declared:
        return text_field(name, present)
    if any(isinstance(cell, complex | np.complexfloating) for cell in present):
        raise complex_refused(name)
    # Numbers pass for years, so one date among them must not decide.
    may_be_dates = 2 * sizes[numeric].sum() < sizes.sum()
    given, first_year = split_format(date_format) if date_format else (None, None)
    found = find_format(name, present, sizes, given, remedy) if may_be_dates else None
    if found is not None:
        return _text_dates(name, present, found, first_year if found == given else None)
    if marks := marks_among_numbers(name, present, sizes, numeric, remedy):
        return Field(name, Kind.NUMBER, missing=marks)
    return text_field(name, present)


def is_categorical(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return bool(pa.types.is_dictionary(dtype.pyarrow_dtype))
    return isinstance(dtype, pd.CategoricalDtype)


def _zone_name(zone: Any) -> str | None:
    """A name such as Europe/Rome or +02:00, whichever library made the zone."""
    return None if zone is None else str(pa.timestamp("s", zone).tz)
