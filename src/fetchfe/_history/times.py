"""What a fit makes of a column of times: its clock, and whether it holds only days."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from msgspec.structs import replace

from fetchfe._errors import FetchError
from fetchfe._history.clock import DAY, holds_days, utc_offsets
from fetchfe._history.schema import Table
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_field
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats, Kind

_GLANCE = 500  # cells


def as_clock(field: Field, table: str) -> Field:
    """Zoned times are compared in UTC, as a wall clock goes back in autumn."""
    if field.kind is not Kind.DATE:
        raise FetchError(
            f"Column {field.name!r} of {table} gives the time, so it must hold dates, but it is "
            f"{field.kind}. Convert it, as with pandas.to_datetime."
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


def with_days(links: Sequence[Table], frame: Frame, time: Field, zone: str | None) -> list[Table]:
    """The links to one table, each saying whether it is known by day. `zone` is the main one."""
    days = find_days(frame, time, zone)
    own = days if zone and days != zone else None
    return [replace(table, by_day=days is not None, zone=own) for table in links]


def find_days(frame: Frame, time: Field, zone: str | None) -> str | None:
    """The zone in which the column's times are midnights, if any. Without zones it is UTC."""
    column = frame.column(time.name)
    times = np.asarray(as_clock(time, "the table").read(column))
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
