"""Cells and columns as seconds since 1970 on the wall clock."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._table.cells import as_label, decoded, is_blank
from fetchfe._table.spellings import (
    FIRST_YEAR,
    TIME_ALONE,
    full_year,
    in_century,
    spelt_moment,
    split_time,
)
from fetchfe._table.values import Floats

ISO = "ISO8601"
MOMENTS = (date, np.datetime64, pd.Period)

_OFFSET = re.compile(r"\d:\d\d(?:\.\d+)?(?P<offset>\s*(Z|UTC|[+-]\d\d(:?\d\d)?))\s*$")
_MAY_HAVE_ZONE = re.compile(r"(:\d\d|[mM]).*[-+zugZUG]")  # a quick look, as most have none
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:[0-5]\d)?)?")
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_UNREAD = np.iinfo(np.int64).min  # NaT


def read_dates(
    given: Sequence[Any],
    date_format: str | None,
    timezone: str | None,
    first_year: int = FIRST_YEAR,
) -> Floats:
    """Each cell's seconds, whatever the others hold. NaN if it is blank or no date.

    In a column without a zone, a date that has one keeps its own clock.
    """
    micros, in_utc = np.full(len(given), _UNREAD), np.zeros(len(given), bool)

    def note(i: int, moment: datetime, offset: timedelta | None) -> None:
        micros[i] = (moment - _EPOCH) // _MICROSECOND
        if timezone and offset is not None:
            micros[i], in_utc[i] = micros[i] - offset // _MICROSECOND, True

    texts = {}
    for i, cell in enumerate(map(decoded, given)):
        if is_blank(cell):
            continue
        if isinstance(cell, str):
            texts[i] = cell.strip()
        elif isinstance(cell, pd.Period):
            micros[i] = cell.asfreq("us", "start").ordinal
        elif isinstance(cell, datetime):
            note(i, cell.replace(tzinfo=None), cell.utcoffset())
        elif isinstance(cell, MOMENTS):
            micros[i] = np.array(cell, "M8[us]").view(np.int64)
        elif isinstance(cell, time):
            texts[i] = cell.replace(tzinfo=None).isoformat()
        elif date_format not in (None, ISO):
            texts[i] = str(as_label(cell))  # such as the integer 20210304

    offsets = {i: found for i, text in texts.items() if (found := _OFFSET.search(text))}
    exact = texts | {i: texts[i][: o.start("offset")] for i, o in offsets.items() if not timezone}
    in_utc[list(offsets)] = bool(timezone)
    rows = np.array(list(texts), int)
    # ISO dates cannot be misread, so they pass whatever the fitted format was.
    attempts = [TIME_ALONE] if date_format == TIME_ALONE else [date_format or ISO, ISO]
    for attempt in dict.fromkeys(attempts):
        # Parsed together, a date without an offset could inherit that of the one before it.
        for group in (rows[in_utc[rows]], rows[~in_utc[rows]]):
            unread = group[micros[group] == _UNREAD].tolist()
            if pending := _may_fit(unread, exact, attempt):
                parsed = parse_dates([exact[i] for i in pending], attempt)
                if "%y" in attempt:
                    parsed = _in_century(parsed, first_year)
                micros[pending] = parsed.as_unit("us").asi8
    for i in rows[micros[rows] == _UNREAD].tolist():
        if spelt := spelt_moment(texts[i], date_format, first_year):
            note(i, *spelt)

    moments = pd.DatetimeIndex(micros.view("M8[us]"))
    seconds = wall_seconds(moments, None)
    if in_utc.any():
        seconds[in_utc] = wall_seconds(moments[in_utc].tz_localize("UTC"), timezone)
    return seconds


def _in_century(parsed: pd.DatetimeIndex, first_year: int) -> pd.DatetimeIndex:
    shifts = full_year(parsed.year, first_year) - parsed.year
    for years in set(shifts.dropna().unique()) - {0}:
        parsed = parsed.where(shifts != years, parsed + pd.DateOffset(years=int(years)))
    return parsed


def _may_fit(rows: list[int], texts: dict[int, str], date_format: str) -> list[int]:
    """Without those that plainly do not, as pandas takes as long to fail as to read."""
    if date_format == ISO:
        return [i for i in rows if texts[i][1:4].isdigit()]
    if re.fullmatch("(%[dmyY][-/.]?)+", date_format):
        return [i for i in rows if ":" not in texts[i]]
    return rows


def first_unread(given: Sequence[Any], seconds: Floats) -> int | None:
    """The position of a cell that `read_dates` left out although it is not blank."""
    unread = np.flatnonzero(np.isnan(seconds)).tolist()
    return next((i for i in unread if not is_blank(given[i])), None)


def quick_seconds(
    cell: Any, date_format: str | None, timezone: str | None, first_year: int = FIRST_YEAR
) -> float | None:
    """One date, if it comes in a common form that can be read far faster than by `read_dates`."""
    if is_blank(cell):
        return np.nan
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]").item()
    elif isinstance(cell, pd.Timestamp):
        cell = cell.to_pydatetime(warn=False)
    elif isinstance(cell, str):
        cell = _quick_moment(cell, None if date_format == ISO else date_format, first_year)
    elif type(cell) is date:
        cell = datetime.combine(cell, time())
    if not isinstance(cell, datetime):
        return None
    micros, offset = (cell.replace(tzinfo=None) - _EPOCH) // _MICROSECOND, cell.utcoffset()
    if timezone and offset is not None:
        if not 1900 < cell.year < 2200:
            return None
        micros -= offset // _MICROSECOND
        micros += pd.Timestamp(micros, unit="us", tz=timezone).utcoffset() // _MICROSECOND
    return micros / 1e6


def _quick_moment(text: str, date_format: str | None, first_year: int) -> datetime | None:
    try:
        if date_format:
            moment = datetime.strptime(text, date_format)
            return None if moment.tzinfo else in_century(moment, date_format, first_year)
        if _PLAIN_ISO.fullmatch(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    text = text.strip()
    may_be_iso = text[:4].isdigit() or not text
    spelt = None if may_be_iso else spelt_moment(text, date_format, first_year)
    return spelt[0] if spelt and spelt[1] is None else None


def parse_dates(texts: Sequence[str], date_format: str) -> pd.DatetimeIndex:
    """Texts in one format, with NaT for those that do not fit. Offsets become UTC."""
    # pandas would read these two words as the time of the call.
    fixed = pd.Index([None if text in ("now", "today") else text for text in texts], dtype=object)
    return pd.to_datetime(fixed, format=date_format, errors="coerce", utc=True, cache=False)


def as_dates(series: pd.Series) -> pd.DatetimeIndex:
    """A column of any date type, NumPy's or Arrow's."""
    if isinstance(series.dtype, pd.ArrowDtype):
        series = series.array.__arrow_array__().to_pandas(date_as_object=False)
    return pd.DatetimeIndex(series)


def wall_seconds(dates: pd.DatetimeIndex, timezone: str | None) -> Floats:
    """Seconds since 1970 on the clock of `timezone`, or on the dates' own if there is none."""
    if dates.tz is not None:
        dates = (dates.tz_convert(timezone) if timezone else dates).tz_localize(None)
    microseconds = dates.as_unit("us").to_numpy()
    return np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64) / 1e6)


def has_zone(cell: Any) -> bool:
    if not isinstance(cell := decoded(cell), str):
        return getattr(cell, "tzinfo", None) is not None
    if not _MAY_HAVE_ZONE.search(cell):
        return False
    return bool(_OFFSET.search(cell) or ((parts := split_time(cell)) and parts[2] is not None))
