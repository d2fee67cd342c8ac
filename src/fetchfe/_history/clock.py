"""Calendar arithmetic on instants, which are seconds since 1970 in UTC.

A `zone` of None is a clock without one. A span is its months, days and seconds, of which at most
one is set. The Python export copies these functions, and the SQL export follows them.
"""

from typing import Any

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._table.dates import has_zone
from fetchfe._table.values import Floats

Parts = tuple[int, int, float]
Calendar = tuple[Any, bool]  # a table's zone, and whether a row counts only once its day is over

DAY = 86_400
LAST_MOMENT = 1e-6  # times are read to the microsecond
MOSTLY_MIDNIGHT = 0.9  # of a column's times; on a grid finer than a day, at most half are
TELLING_DAYS = 20  # so many times are not all at midnight by chance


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


def holds_days(times: Floats, zone: str | None) -> bool:
    """Whether the column lacks times of day, but for a few stray ones."""
    wall = on_the_wall(times[~np.isnan(times)], zone)
    return bool(len(wall) and np.mean(wall % DAY == 0) >= MOSTLY_MIDNIGHT)


def check_zoned(times: Floats, column: pd.Series, zoned: bool) -> Floats:
    """The column's times, if it has or lacks a zone as it did at fit."""
    known = ~np.isnan(times)
    if known.any() and has_zone(column.iloc[int(known.argmax())]) != zoned:
        raise FetchError(
            f"Column {column.name!r} had {'a' if zoned else 'no'} time zone at fit, and must be "
            "given in the same way, or the times would be hours apart."
        )
    return times


def calendar_of(
    times: Floats, column: pd.Series, zone: str | None, by_day: bool | None
) -> Calendar:
    """Plans before version 3 do not say `by_day`, so the times that are passed decide."""
    if by_day is None:
        own = getattr(next(iter(column.dropna()[:1]), None), "tzinfo", None)
        zones = (each for each in (zone, own, "UTC") if each and holds_days(times, each))
        return next(((each, True) for each in zones), (zone, False))
    if not by_day and holds_days(times[:1_000], zone):
        wall = np.unique(on_the_wall(times[~np.isnan(times)], zone))
        if len(wall) >= TELLING_DAYS and not (wall % DAY).any():
            raise FetchError(
                f"Column {column.name!r} had times of day at fit, but now has only days, so a row "
                "would read later events of its own day. Pass the times, or fit again."
            )
    return zone, by_day


def known_from(times: Floats, own: Calendar, child: Calendar) -> Floats:
    """For children with times of day, a parent's day counts from its last second."""
    return start_of_day(times, own[0], 1) - 1 if own[1] and not child[1] else times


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


def targets_known_by(instants: Floats, horizon: Parts, zone: str | None, by_day: bool) -> Floats:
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


def window_edges(
    moments: Floats,
    calendar: Calendar = (None, False),
    horizon: Parts = (0, 0, 0),
    back: Parts = (0, 0, 0),
    last: Parts = (0, 0, 0),
) -> tuple[Floats, Floats]:
    """The earliest time in each row's window, and the earliest after it.

    A window ends so far `back`, and covers the `last` span, or else all of the past. With a
    `horizon` it holds the targets that became known in that time.
    """
    zone, by_day = calendar
    until = now = start_of_day(moments, zone) if by_day else moments
    since = span_before(now, last, zone) if any(last) else np.full(len(now), -np.inf)
    if any(horizon) and any(last):
        since = np.nextafter(targets_known_by(since, horizon, zone, by_day), np.inf)
    if any(horizon) or any(back):
        latest = np.minimum(
            targets_known_by(now, horizon, zone, by_day), span_before(now, back, zone)
        )
        until = np.minimum(now, np.nextafter(latest, np.inf))
    return since, until
