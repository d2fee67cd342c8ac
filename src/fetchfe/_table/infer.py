"""Deciding what each column of a training table holds."""

import re
import warnings
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from fetchfe._errors import FetchError, FetchWarning
from fetchfe._table import cells
from fetchfe._table.frame import Frame, Numbers
from fetchfe._table.schema import HAS_OFFSET, Field, Name, as_dates, factorize, is_numeric
from fetchfe._table.values import Indices, Kind

MAX_COLUMNS = 10_000

_DECLARE = "If the column is a category, declare it with categorical= (--categorical)."
_ZERO_PADDED = re.compile(r"0\d+")
_WHOLE = re.compile(r"\s*-?\d+(\.0)?\s*")
_LONG_ID = re.compile(r"-?\d{16,}")  # more digits than a float keeps
_LEAST_LONG_ID = 1e15
_SEPARATED_NUMBER = re.compile(r"\s*[+-]?(\d{1,3}([,.' \xa0]\d{3})+([.,]\d+)?|\d+,\d+)\s*")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|##+)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMERIC_DATE = re.compile(r"\d{1,2}([/.-])\d{1,2}\1(\d\d|\d{4})(?!\d)")
_OTHER_DATE = re.compile(r"\d{4}([/.])\d{1,2}\1\d|(?=.*\d{4})(?=.*[A-Za-z]{3})(?=.*\b\d\d?\b)")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f", " %H:%M:%S%z")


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
        cells.check_date_format(given)
    fields = [
        _declared_date(name, frame.column(name), formats[name])
        if name in formats
        else _plain_field(name, frame.numbers.get(str(name)), name in categorical)
        or infer_field(name, frame.column(name), name in categorical, shared)
        for name in frame.names
        if name not in exclude
    ]
    unused = shared is not None and all(field.date_format != shared for field in fields)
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
    plain = _plain_field(name, frame.numbers.get(str(name)), declared=True)
    if plain:
        return plain
    series = frame.column(name)
    field = infer_field(name, series, declared=True)
    if field.kind is not Kind.CODE:
        return field
    # As numbers, the codes "1.1" and "1.10" would be one.
    texts = (c for c in factorize(name, series)[1] if isinstance(c, str) and not cells.is_blank(c))
    return field if all(map(_WHOLE.fullmatch, texts)) else Field(name, Kind.TEXT)


def _plain_field(name: Name, column: Numbers | None, declared: bool) -> Field | None:
    """What `infer_field` says of a numeric column, or None if that takes a look at each cell."""
    if column is None:
        return None
    single_precision = column.dtype.type is np.float32
    if not (declared or column.is_category):
        return Field(name, Kind.NUMBER, single_precision=single_precision)
    # A category is text if it is empty, which makes this NaN, or if it holds a long id.
    if len(column.values) and np.fmax.reduce(np.abs(column.values.astype(float))) < _LEAST_LONG_ID:
        return Field(name, Kind.CODE, single_precision=single_precision)
    return None


def _has_text_dates(series: pd.Series, date_format: str) -> bool:
    if pd.api.types.is_numeric_dtype(series):
        return False
    commonest = series.dropna().astype(str).value_counts().index[:20]
    return bool(cells.parse_dates(list(commonest), date_format).notna().any())


def _declared_date(name: Name, series: pd.Series, date_format: str) -> Field:
    if pd.api.types.is_datetime64_any_dtype(series):
        return Field(name, Kind.DATE, date_format, _zone_name(as_dates(series).tz))
    return _text_dates(name, factorize(name, series)[1], date_format)


def _text_dates(name: Name, texts: list[Any], date_format: str) -> Field:
    """Offsets name no zone and may change from row to row, so such a column is read in UTC."""
    zoned = "%z" in date_format or any(HAS_OFFSET.search(str(text)) for text in texts)
    return Field(name, Kind.DATE, date_format, "UTC" if zoned else None)


def infer_field(
    name: Name,
    series: pd.Series,
    declared: bool,
    date_format: str | None = None,
    remedy: str = _DECLARE,
) -> Field:
    """One column's type. `remedy` tells the user how to have it `declared` a category."""
    declared = declared or _is_categorical(series.dtype)
    if pd.api.types.is_datetime64_any_dtype(series):
        return Field(name, Kind.DATE, timezone=_zone_name(as_dates(series).tz))
    if pd.api.types.is_bool_dtype(series):
        return Field(name, Kind.BOOLEAN)
    if is_numeric(series) and not declared:
        return Field(name, Kind.NUMBER, single_precision=_is_single(series.dtype))

    codes, distinct = factorize(name, series)
    filled = np.array([not cells.is_blank(cell) for cell in distinct], dtype=bool)
    sizes = np.bincount(codes[codes >= 0], minlength=len(distinct))[filled]
    present = [cell for cell, keep in zip(distinct, filled, strict=True) if keep]
    if not present:
        return Field(name, Kind.TEXT)
    if all(isinstance(cell, date) for cell in present):
        return Field(name, Kind.DATE, timezone=_zone_name(getattr(present[0], "tzinfo", None)))
    if all(str(cell).strip().lower() in cells.TRUTH_VALUES for cell in present):
        return Field(name, Kind.BOOLEAN)

    texts = [cell for cell in present if isinstance(cell, str)]
    numeric = np.array([cells.as_number(cell) is not None for cell in present])
    numerals = [str(cell).strip() for cell, keep in zip(present, numeric, strict=True) if keep]
    if all(map(str.isdigit, numerals)) and any(map(_ZERO_PADDED.fullmatch, numerals)):
        return Field(name, Kind.TEXT, zero_padded=bool(numeric.all()))
    if numeric.all():
        if (any if declared else all)(map(_LONG_ID.fullmatch, numerals)):
            return Field(name, Kind.TEXT)
        kind = Kind.CODE if declared else Kind.NUMBER
        return Field(name, kind, single_precision=_is_single(series.dtype))
    if declared:
        return Field(name, Kind.TEXT)
    if len(texts) == len(present) and (found := _date_format(name, texts, sizes, date_format)):
        return _text_dates(name, texts, found)
    _check_for_spoilt_numbers(name, present, sizes, numeric, remedy)
    return Field(name, Kind.TEXT)


def _is_categorical(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return bool(pa.types.is_dictionary(dtype.pyarrow_dtype))
    return isinstance(dtype, pd.CategoricalDtype)


def _is_single(dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return _is_single(dtype.categories.dtype)
    if isinstance(dtype, pd.ArrowDtype):
        arrow = dtype.pyarrow_dtype
        return bool(pa.types.is_float32(getattr(arrow, "value_type", arrow)))
    return dtype.type is np.float32


def _zone_name(zone: Any) -> str | None:
    """A name such as Europe/Rome or +02:00, whichever library made the zone."""
    return None if zone is None else str(pa.timestamp("s", zone).tz)


def _check_for_spoilt_numbers(
    name: Name, present: list[Any], sizes: Indices, numeric: Any, remedy: str
) -> None:
    """A column of numbers must not become a category in silence, because of a few cells."""
    separated = np.array([bool(_SEPARATED_NUMBER.fullmatch(str(cell))) for cell in present])
    bad = ~numeric & ~separated
    if not bad.any():
        raise FetchError(
            f"Column {name!r} has numbers with separators, such as {present[numeric.argmin()]!r}. "
            f"Say which mark is the decimal point when reading the file (--decimal). {remedy}"
        )
    if bad.all():
        return
    words = [present[i] for i in np.flatnonzero(bad)]
    share = sizes[bad].sum() / sizes.sum()
    varied = (~bad).sum() >= 10  # unlike a scale such as 2, 3, 4 and "5 or more"
    stray = share <= (0.1 if varied else 0.01) or (sizes[bad].sum() <= 2 and share <= 0.25)
    if stray or all(_SPREADSHEET_ERROR.fullmatch(str(word).strip()) for word in words):
        raise FetchError(
            f"Column {name!r} holds numbers, except for the cell {words[0]!r}. "
            f"Correct or empty that cell. {remedy}"
        )
    if varied and (share <= 0.5 or len(words) <= 2):
        warnings.warn(
            f"Column {name!r} mixes numbers with cells such as {words[0]!r}, so it is read as "
            f"text. If it should hold numbers, correct or empty those cells. {remedy}",
            FetchWarning,
            stacklevel=2,
        )


def _date_format(name: Name, texts: list[str], sizes: Indices, given: str | None) -> str | None:
    """The one format that reads the column, or None if it does not hold dates."""
    commonest = [texts[i].strip() for i in np.argsort(-sizes, kind="stable")[:5]]
    formats = list(dict.fromkeys(f for text in commonest for f in _formats_like(text)))
    if given and cells.parse_dates(commonest, given).notna().any():
        formats = [given]
    parsed = {date_format: cells.parse_dates(texts, date_format) for date_format in formats}
    whole = [date_format for date_format, dates in parsed.items() if dates.notna().all()]
    if {"%d", "%m"} <= {date_format[:2] for date_format in whole}:
        raise FetchError(
            f"Column {name!r} has dates such as {texts[0]!r}, whose day and month could be either "
            f"way round. Set date_format= (--date-format) to {whole[0]!r} or {whole[-1]!r}. "
            f"{_DECLARE}"
        )
    if whole:
        return whole[0]
    for date_format, dates in sorted(parsed.items(), key=lambda item: item[1].isna().sum()):
        if sizes[dates.notna()].sum() >= 0.75 * sizes.sum():
            raise FetchError(
                f"Column {name!r} holds dates in the format {date_format}, except for the cell "
                f"{texts[dates.isna().argmax()]!r}. Correct or empty that cell. {_DECLARE}"
            )
    return None


def _formats_like(text: str) -> list[str]:
    if _ISO_DATE.match(text):
        return [cells.ISO]
    if match := _NUMERIC_DATE.match(text):
        year = "%Y" if len(match[2]) == 4 else "%y"
        days = [match[1].join([*order, year]) for order in (("%d", "%m"), ("%m", "%d"))]
        return [day + clock for day in days for clock in _CLOCKS]
    if _OTHER_DATE.match(text):
        with warnings.catch_warnings(action="ignore"):
            guess = guess_datetime_format(text)
        # "May" is both the short and the full name of its month.
        return [guess, guess.replace("%B", "%b")] if guess else []
    return []
