"""Calendar arithmetic on instants, which are seconds since 1970 in UTC.

A `zone` of None is a clock without one. A span is its months, days and seconds, of which at most
one is set. The Python export copies these functions, and the SQL export follows them.
"""

from typing import Any

import numpy as np
import pandas as pd

from fetchfe._table.values import Floats

Parts = tuple[int, int, float]

DAY = 86_400
LAST_MOMENT = 1e-6  # times are read to the microsecond
MOSTLY_MIDNIGHT = 0.9  # of a column's times; on a grid finer than a day, at most half are
TELLING_DAYS = 20  # so many times are not all at midnight by chance


def check_zone(zone: str | None) -> None:
    try:
        utc_offsets(np.zeros(1), zone)
    except (KeyError, OSError, TypeError, ValueError):
        raise ValueError(f"the time zone {zone!r} is unknown") from None


def utc_offsets(instants: Floats, zone: str | None) -> Floats:
    if zone in (None, "UTC"):
        return np.zeros(len(instants))
    # pandas knows no zone's rules outside the years 1678 to 2261.
    seconds = np.floor(np.clip(np.nan_to_num(instants), -9e9, 9e9)).astype(np.int64)
    wall = pd.DatetimeIndex(seconds.view("M8[s]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return (wall.as_unit("s").asi8 - seconds).astype(float)


def on_the_wall(instants: Floats, zone: str | None) -> Floats:
    return instants + utc_offsets(instants, zone)


def as_instants(wall: Floats, zone: str | None) -> Floats:
    """A repeated or skipped wall time has two readings, and takes the earlier."""
    return wall - utc_offsets(wall - utc_offsets(wall - DAY, zone), zone)


def start_of_day(instants: Floats, zone: str | None, days_on: int = 0) -> Floats:
    return as_instants((np.floor(on_the_wall(instants, zone) / DAY) + days_on) * DAY, zone)


def end_of_day(instants: Floats, zone: str | None) -> Floats:
    """Its last second."""
    return start_of_day(instants, zone, 1) - 1


def holds_days(times: Floats, zone: str | None) -> bool:
    """Whether the column lacks times of day, but for a few stray ones."""
    wall = on_the_wall(times[~np.isnan(times)], zone)
    return bool(len(wall) and np.mean(wall % DAY == 0) >= MOSTLY_MIDNIGHT)


def zone_of_days(times: Floats, column: pd.Series, zone: str | None) -> Any:
    """In which the times are midnights: the given zone, the column's own or UTC. Or None."""
    own = getattr(next(iter(column.dropna()[:1]), None), "tzinfo", None)
    return next((each for each in (zone, own, "UTC") if each and holds_days(times, each)), None)


def lost_its_hours(times: Floats, zone: str | None) -> bool:
    """Of a column that had times of day at fit."""
    wall = on_the_wall(times[~np.isnan(times)], zone) if holds_days(times[:1_000], zone) else None
    return wall is not None and not (wall % DAY).any() and len(np.unique(wall)) >= TELLING_DAYS


def calendar_days(wall: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((wall // DAY * DAY).astype(np.int64).view("M8[s]"))


def span_before(instants: Floats, span: Parts, zone: str | None) -> Floats:
    """A day that the earlier month lacks becomes that month's last."""
    months, days, seconds = span
    if not months and not days:
        return instants - seconds
    wall = on_the_wall(instants, zone)
    if months:
        dates = calendar_days(wall)
        days = (dates - (dates - pd.DateOffset(months=months))).days.to_numpy()
    return as_instants(wall - days * DAY, zone)


def settled_by(instants: Floats, horizon: Parts, zone: str | None, by_day: bool) -> Floats:
    """The time up to which all rows' targets are known at each instant.

    January 29 to 31 and a month are all February 28. With times of day they wait for its end,
    as otherwise a later row's target could be known before an earlier row's.
    """
    latest = span_before(instants, horizon, zone)
    if not horizon[0]:
        return latest
    dates = calendar_days(on_the_wall(instants, zone))
    reached = dates - pd.DateOffset(months=horizon[0])
    whole_month = (reached.day < dates.day) | (by_day & dates.is_month_end)
    next_month = (reached + pd.offsets.MonthBegin()).as_unit("s").asi8.astype(float)
    return np.where(whole_month, as_instants(next_month, zone) - LAST_MOMENT, latest)


def window_start(
    moments: Floats, zone: str | None, by_day: bool, horizon: Parts, last: Parts
) -> Floats:
    """The earliest time in each row's window. One over targets holds those that became known."""
    start = span_before(start_of_day(moments, zone) if by_day else moments, last, zone)
    return np.nextafter(settled_by(start, horizon, zone, by_day), np.inf) if any(horizon) else start


def window_stop(
    moments: Floats, zone: str | None, by_day: bool, horizon: Parts, back: Parts
) -> Floats:
    """The earliest time that each row cannot read. A table known `by_day` ends at midnight."""
    now = start_of_day(moments, zone) if by_day else moments
    if not any(horizon) and not any(back):
        return now
    latest = np.minimum(settled_by(now, horizon, zone, by_day), span_before(now, back, zone))
    return np.minimum(now, np.nextafter(latest, np.inf))
