"""Cells and columns as seconds since 1970 on the wall clock."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._table.cells import as_label, decoded, is_blank
from fetchfe._table.spellings import FIRST_YEAR, TIME_ALONE, in_century, spelt_moment, split_time
from fetchfe._table.values import Floats

ISO = "ISO8601"
MOMENTS = (date, np.datetime64, pd.Period)

_MAY_HAVE_ZONE = re.compile(r"(:\d\d|[mM]).*[-+zugZUG]")  # a quick look, as most have none
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:[0-5]\d)?)?")
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def read_dates(
    cells: Sequence[Any],
    date_format: str | None,
    timezone: str | None,
    first_year: int = FIRST_YEAR,
) -> Floats:
    """Each cell's seconds, whatever the others hold. NaN if it is blank or no date."""
    found = [cell_seconds(cell, date_format, timezone, first_year) for cell in cells]
    # pandas knows some rarer forms, such as a year alone, or a zone's name under %Z.
    for attempt in dict.fromkeys([date_format or ISO, ISO]) if date_format != TIME_ALONE else ():
        unread = [i for i, seconds in enumerate(found) if seconds is None]
        if not (rows := [i for i in unread if isinstance(cells[i], str)]):
            break
        moments = parse_dates([cells[i].strip() for i in rows], attempt)
        zone = timezone if "%z" in attempt.lower() else None
        read = moments.year > 0  # which leaves out NaT, and -999 as a year
        for i, moment in zip(np.array(rows)[read], moments[read], strict=True):
            found[i] = cell_seconds(in_century(moment, attempt, first_year), None, zone)
    return np.array(found, float)


def cell_seconds(
    cell: Any, date_format: str | None, timezone: str | None, first_year: int = FIRST_YEAR
) -> float | None:
    """NaN if the cell is blank, and None if it is no date in a common form.

    Without a `timezone`, a date that has one keeps its own clock.
    """
    if is_blank(cell):
        return np.nan
    if isinstance(cell, str):
        moment = _parsed_moment(cell.strip(), date_format, first_year)
    elif isinstance(cell, datetime):
        moment = cell.to_pydatetime(warn=False) if isinstance(cell, pd.Timestamp) else cell
    elif isinstance(cell, pd.Period):
        return cell.asfreq("us", "start").ordinal / 1e6
    elif isinstance(cell, MOMENTS):
        return np.array(cell, "M8[us]").view(np.int64).item() / 1e6
    elif isinstance(cell, bytes | time) or date_format not in (None, ISO):  # such as 20210304
        text = as_label(cell.replace(tzinfo=None) if isinstance(cell, time) else decoded(cell))
        return cell_seconds(text, date_format, timezone, first_year)
    else:
        return None
    if moment is None:
        return None
    if moment.tzinfo:
        with suppress(OverflowError):  # the last hours of 9999, which stand for "never"
            moment = moment.astimezone(_zone_called(timezone)) if timezone else moment
        moment = moment.replace(tzinfo=None)
    return (moment - _EPOCH) // _MICROSECOND / 1e6


def _parsed_moment(text: str, date_format: str | None, first_year: int) -> datetime | None:
    """In the fitted format, or else in ISO's or another that cannot be misread."""
    own = "" if date_format in (None, ISO) else str(date_format)
    # strptime is slow to fail at a time that the format lacks, and reads %Z by the machine's zone.
    if own and (":" in own or ":" not in text) and "%Z" not in own:
        with suppress(ValueError):
            return in_century(datetime.strptime(text, own), own, first_year)
    try:  # `suppress` would add a third to the time of the commonest case
        if date_format != TIME_ALONE and _PLAIN_ISO.fullmatch(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    return spelt_moment(text, date_format, first_year)


@cache
def _zone_called(name: str) -> tzinfo:
    return pd.Timestamp(0, tz=name).tzinfo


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
    parts = _MAY_HAVE_ZONE.search(cell) and split_time(cell)
    return bool(parts and parts[2] is not None)
