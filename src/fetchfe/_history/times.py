"""What a fit makes of a column of times: its clock, and whether it holds only days."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from msgspec.structs import replace

from fetchfe._errors import FetchError
from fetchfe._history.clock import DAY, holds_days, utc_offsets
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_field
from fetchfe._table.schema import Field, Name, Unit
from fetchfe._table.values import Floats, Kind

_GLANCE = 500  # cells
# Each unit of Unix time has a range of its own from 1973 on. Smaller numbers count steps.
_UNITS: dict[Unit, float] = {"ns": 1e17, "us": 1e14, "ms": 1e11, "s": 1e8, "step": 0}


def clock_field(frame: Frame, name: Name) -> Field:
    """A column of dates or numbers as a time, in its own zone."""
    field = with_unit(frame, infer_field(name, decoded(frame.column(name)), False))
    as_clock(field)
    return field


def decoded(column: pd.Series) -> pd.Series:
    """Categories as the values that they stand for."""
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    return pd.Series(np.asarray(column)) if is_coded else column


def with_unit(frame: Frame, field: Field) -> Field:
    """A column of numbers as a time. Any other stays as it is."""
    if field.kind not in (Kind.NUMBER, Kind.CODE):
        return field
    numbers = np.asarray(field.read(frame.column(field.name)))
    numbers = numbers[~np.isnan(numbers)]
    if _spell_dates(numbers[:: len(numbers) // _GLANCE + 1]):
        raise FetchError(
            f"The time {field.name!r} seems to hold dates written as digits, such as 20240131, "
            "whose differences are not spans of time. Convert it with pandas.to_datetime, or give "
            "its date_format (--date-format)."
        )
    largest = np.abs(numbers).max(initial=0)
    unit = next(unit for unit, least in _UNITS.items() if largest >= least)
    zone = None if unit == "step" else "UTC"
    rules: dict[str, Any] = {"missing": field.missing, "decimal": field.decimal}
    return Field(field.name, Kind.DATE, timezone=zone, unit=unit, **rules)


def _spell_dates(numbers: Floats) -> bool:
    """A year and then a week, or a year, a month and up to four more pairs of digits."""
    for more in range(5) if len(numbers) else ():
        year, part = np.divmod(numbers // 100**more, 100)
        if ((abs(year - 2000) <= 100) & (part >= 1) & (part <= (12 if more else 53))).all():
            return True
    return False


def as_clock(field: Field) -> Field:
    """Zoned times are compared in UTC, as a wall clock goes back in autumn."""
    if field.kind is not Kind.DATE:
        raise FetchError(
            f"Column {field.name!r} gives the time, so it must hold dates or "
            f"numbers, but it is {field.kind}. Convert it, as with pandas.to_datetime."
        )
    return replace(field, timezone=field.timezone and "UTC")


def dated(frame: Frame, fields: Sequence[Field] = ()) -> list[Name]:
    """The columns that hold dates, also if they are categories or not among the `fields`."""
    names = [field.name for field in fields if field.kind is Kind.DATE]
    for name in (name for name in frame.names if name not in names):
        column = frame.column(name)
        if not pd.api.types.is_numeric_dtype(column):
            with suppress(FetchError), warnings.catch_warnings(action="ignore"):
                cells = pd.Series(np.asarray(column.dropna()[:_GLANCE]))
                names += [name] * (infer_field(name, cells, False).kind is Kind.DATE)
    return names


def find_days(frame: Frame, time: Field, zone: str | None) -> str | None:
    """The zone in which the column's times are midnights, if any. Without zones it is UTC."""
    column = frame.column(time.name)
    times = np.asarray(as_clock(time).read(column))
    for each in dict.fromkeys([zone, time.timezone, "UTC"]):
        if each and holds_days(times, each):
            return each
    step = len(times) // _GLANCE + 1
    as_written = np.asarray(replace(time, timezone=None).read(column.iloc[::step]))
    return _zone_like(times[::step]) if time.timezone and holds_days(as_written, None) else None


def _zone_like(midnights: Floats) -> str | None:
    """Text such as "2024-01-05T00:00+01:00" names no zone, so one with those offsets stands in.

    One with summer time is safer: without it, next summer's midnights would fall on the day before.
    """
    year = np.nanmax(midnights) + np.arange(12) * 30 * DAY
    places = sorted(zone for zone in available_timezones() if "/" in zone)
    fitting = [zone for zone in places if holds_days(midnights, zone)]
    return max(fitting, key=lambda zone: utc_offsets(year, zone).max(), default=None)
