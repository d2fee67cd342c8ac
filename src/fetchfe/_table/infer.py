"""Deciding what each column of a training table holds."""

import re
import warnings
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fetchfe._errors import FetchError, unknown
from fetchfe._table import cells
from fetchfe._table.frame import Frame
from fetchfe._table.schema import HAS_OFFSET, Field, Name, factorize, is_numeric
from fetchfe._table.values import Indices, Kind

MAX_COLUMNS = 10_000

_ZERO_PADDED = re.compile(r"0\d+")
_LONG_ID = re.compile(r"\d{16,}")  # more digits than a float keeps
_SEPARATED_NUMBER = re.compile(r"\s*[+-]?(\d{1,3}([,.' \xa0]\d{3})+([.,]\d+)?|\d+,\d+)\s*")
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
    formats = date_format if isinstance(date_format, Mapping) else {}
    for name in (*categorical, *formats, *exclude):
        if name not in frame.names:
            raise unknown("column", name, frame.names)
    shared_format = date_format if isinstance(date_format, str) else None
    return [
        Field(name, Kind.DATE, formats[name])
        if name in formats
        else _infer(name, frame.column(name), name in categorical, shared_format)
        for name in frame.names
        if name not in exclude
    ]


def _infer(name: Name, series: pd.Series, declared: bool, date_format: str | None) -> Field:
    declared = declared or isinstance(series.dtype, pd.CategoricalDtype)
    if pd.api.types.is_datetime64_any_dtype(series):
        return Field(name, Kind.DATE, timezone=_zone_name(series.dt.tz))
    if pd.api.types.is_bool_dtype(series):
        return Field(name, Kind.BOOLEAN)
    if is_numeric(series):
        return Field(name, Kind.CODE if declared else Kind.NUMBER)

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
    if any(_ZERO_PADDED.fullmatch(text) for text in texts):
        return Field(name, Kind.TEXT, zero_padded=bool(numeric.all()))
    if numeric.all():
        if all(_LONG_ID.fullmatch(str(cell)) for cell in present):
            return Field(name, Kind.TEXT)
        return Field(name, Kind.CODE if declared else Kind.NUMBER)
    if declared:
        return Field(name, Kind.TEXT)
    if len(texts) == len(present) and (found := _date_format(name, texts, sizes, date_format)):
        return Field(name, Kind.DATE, found, "UTC" if HAS_OFFSET.search(texts[0]) else None)
    _refuse_spoilt_numbers(name, present, sizes, numeric)
    return Field(name, Kind.TEXT)


def _zone_name(zone: Any) -> str | None:
    return None if zone is None else str(zone)


def _refuse_spoilt_numbers(name: Name, present: list[Any], sizes: Indices, numeric: Any) -> None:
    """A column of numbers must not become a category because of how a few are written."""
    separated = np.array([bool(_SEPARATED_NUMBER.fullmatch(str(cell))) for cell in present])
    bad = ~numeric & ~separated
    remedy = "If the column is a category, declare it with categorical= (--categorical)."
    if not bad.any():
        raise FetchError(
            f"Column {name!r} has numbers with separators, such as {present[numeric.argmin()]!r}. "
            f"Say which mark is the decimal point when reading the file (--decimal). {remedy}"
        )
    cell = present[bad.argmax()]
    share = sizes[bad].sum() / sizes.sum()
    stray = share <= 0.01 or sizes[bad].sum() <= 2 or str(cell).startswith("#")
    if share <= 0.25 and (stray or (share <= 0.1 and (~bad).sum() >= 10)):
        raise FetchError(
            f"Column {name!r} holds numbers, except for the cell {cell!r}. "
            f"Correct or empty that cell. {remedy}"
        )


def _date_format(name: Name, texts: list[str], sizes: Indices, given: str | None) -> str | None:
    """The one format that reads the column, or None if it does not hold dates."""
    commonest = [texts[i].strip() for i in np.argsort(-sizes, kind="stable")[:5]]
    formats = list(dict.fromkeys(f for text in commonest for f in _formats_like(text)))
    if given and cells.parse_dates(commonest, given).notna().any():
        formats = [given]
    parsed = {date_format: cells.parse_dates(texts, date_format) for date_format in formats}
    whole = [date_format for date_format, dates in parsed.items() if dates.notna().all()]
    if len(whole) > 1 and not parsed[whole[0]].equals(parsed[whole[1]]):
        raise FetchError(
            f"Column {name!r} has dates such as {texts[0]!r}, whose day and month could be either "
            f"way round. Set date_format= (--date-format) to {whole[0]!r} or {whole[1]!r}."
        )
    if whole:
        return whole[0]
    for date_format, dates in sorted(parsed.items(), key=lambda item: item[1].isna().sum()):
        if sizes[dates.notna()].sum() >= 0.75 * sizes.sum():
            raise FetchError(
                f"Column {name!r} holds dates in the format {date_format}, except for the cell "
                f"{texts[dates.isna().argmax()]!r}. Correct or empty that cell."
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
        return [guess] if guess else []
    return []
