"""The moments at which a question is asked. All are instants, as in `_history/clock.py`."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._history.clock import DAY, as_instants, calendar_days, on_the_wall, span_before
from fetchfe._history.schema import Schema
from fetchfe._history.spans import Span
from fetchfe._table.values import Floats

MOST_CUTOFFS = 100_000
_MICROSECONDS = 10**6


def after(instants: Floats, span: Span, zone: str | None) -> Floats:
    return span_before(instants, (-span.months, -span.days, -span.seconds), zone)


def covered(start: float, end: float, within: Span, every: Span, zone: str | None) -> Floats:
    """Round cutoffs after `start`, counted back from the last whose window is over by `end`."""
    if (count := (end - start) / every.length) > MOST_CUTOFFS:
        raise FetchError(
            f"A cutoff every {every.words} makes {count:,.0f} of them; the limit is "
            f"{MOST_CUTOFFS:,}. Set a longer every= (--every), or pass less of the log."
        )
    latest = span_before(np.array([end]), within.parts, zone)
    cutoffs = spaced(start, _rounded(latest, every, zone, math.floor), every, zone)
    return cutoffs[(cutoffs > start) & (after(cutoffs, within, zone) <= end)]


def spaced(first: float, last: float, every: Span, zone: str | None) -> Floats:
    """In rising order, counted back from the last."""
    steps = np.arange(max(int((last - first) / every.length) + 2, 0))[::-1]
    wall = on_the_wall(np.array([last]), zone)
    if every.months:
        months = wall.astype("M8[s]").astype("M8[M]") - steps * every.months
        cutoffs = as_instants(months.astype("M8[s]").astype(float), zone)
    elif every.days:
        cutoffs = as_instants(np.round(wall / DAY - steps * every.days) * DAY, zone)
    else:
        cutoffs = last - steps * float(every.seconds)
    return cutoffs[cutoffs >= first]


def today(end: float, every: Span, zone: str | None) -> float:
    """The first round moment from the log's end on. Only a day is waited for, never a month."""
    return _rounded(np.array([end]), Span(days=1) if every.months else every, zone, math.ceil)


def _rounded(
    instant: Floats, every: Span, zone: str | None, direction: Callable[[float], int]
) -> float:
    """To the first of a month, to a midnight, or to the steps of `every` that divide a day."""
    wall = on_the_wall(instant, zone)
    if every.months:
        wall = calendar_days(wall).to_numpy().astype("M8[M]").astype("M8[s]").astype(float)
        return float(as_instants(wall, zone)[0])
    grain = math.gcd(round(every.length * _MICROSECONDS), DAY * _MICROSECONDS) / _MICROSECONDS
    whole = direction(wall[0] / grain) * grain
    if every.days:
        return float(as_instants(np.array([whole]), zone)[0])
    return float(instant[0] - wall[0] + whole)


def as_column(instants: Floats, schema: Schema) -> pd.Index:
    """As cells of the column of cutoffs."""
    assert schema.time is not None
    if schema.time.unit:
        numbers = instants * schema.time.tick.denominator / schema.time.tick.numerator
        return pd.Index(numbers if (numbers % 1).any() else numbers.astype(np.int64))
    dates = pd.DatetimeIndex(np.round(instants * _MICROSECONDS).astype(np.int64).view("M8[us]"))
    return dates.tz_localize("UTC").tz_convert(schema.zone) if schema.zone else dates


def in_words(instants: Floats, schema: Schema) -> list[str]:
    """Without the time of day if all are midnights."""
    cells = as_column(instants, schema)
    return list((cells.tz_localize(None) if cells.dtype.kind == "M" else cells).astype(str))


def read_moment(moment: Any, schema: Schema) -> Floats:
    """As an array of one."""
    assert schema.time is not None
    unit, is_number = schema.time.unit, str(moment).replace(".", "", 1).isdigit()
    if unit and is_number:
        return np.array([float(Fraction(str(moment)) * schema.time.tick)])
    with suppress(ValueError, TypeError):
        stamp = pd.to_datetime(moment, format="ISO8601" if isinstance(moment, str) else None)
        is_date = isinstance(stamp, pd.Timestamp) and not isinstance(moment, Real)
        if is_date and unit != "step" and (schema.zone or not stamp.tz):
            return as_instants(np.array([stamp.timestamp()]), None if stamp.tz else schema.zone)
    wanted = 'a date such as "2025-03-01"' + ", without a time zone" * (not schema.zone)
    raise FetchError(
        f"The moment must be {'a number' if unit else wanted}, as in the log, not {moment!r}."
    )
