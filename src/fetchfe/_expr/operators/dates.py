"""Calendar fields, cycles and spans. A date arrives as seconds since 1970 on the wall clock."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Scene, Slot, operator, quantile
from fetchfe._expr.roles import PERIODS, Role, Use
from fetchfe._table.values import Floats

DAY = 86_400

_field = partial(
    operator, Slot.DATE, discrete=True, prior=8.0, complexity=0.5, uses=(Use(gives=Role.CALENDAR),)
)


def _calendar(seconds: Floats, field: Callable[[np.ndarray], np.ndarray]) -> Floats:
    """A field of each row's day. The calendar is slow, so a narrow span is read a day at a time."""
    days, known = np.floor(seconds / DAY), ~np.isnan(seconds)
    first, last = np.fmin.reduce(days, initial=np.inf), np.fmax.reduce(days, initial=-np.inf)
    if 0 <= last - first < len(days) - 1:
        span = field(np.arange(int(first), int(last) + 1).astype("M8[D]")).astype(int)
        return np.where(known, span[np.where(known, days - first, 0).astype(int)], np.nan)
    return np.where(known, field(np.where(known, days, 0).astype("M8[D]")).astype(int), np.nan)


def _part_in_sql(part: str) -> str:
    return f"EXTRACT({part} FROM DATE '1970-01-01' + CAST(FLOOR({{0}} / 86400) AS INTEGER))"


@_field(sentence="the year of {0}", sql=_part_in_sql("YEAR"))
def year(seconds: Floats) -> Floats:
    return _calendar(seconds, lambda days: days.astype("M8[Y]")) + 1970


@_field(sentence="the month of {0}", sql=_part_in_sql("MONTH"))
def month(seconds: Floats) -> Floats:
    return _calendar(seconds, lambda days: days.astype("M8[M]").astype(int) % 12) + 1


@_field(sentence="the day of the month of {0}", sql=_part_in_sql("DAY"))
def day(seconds: Floats) -> Floats:
    return _calendar(seconds, lambda days: days - days.astype("M8[M]")) + 1


@_field(sentence="the day of the year of {0}", sql=_part_in_sql("DOY"))
def day_of_year(seconds: Floats) -> Floats:
    return _calendar(seconds, lambda days: days - days.astype("M8[Y]")) + 1


@_field(
    sentence="the weekday of {0} (Monday is 0)",
    sql="FLOOR({0} / 86400) + 3 - 7 * FLOOR((FLOOR({0} / 86400) + 3) / 7)",
)
def weekday(seconds: Floats) -> Floats:
    days = np.floor(seconds / DAY) + 3  # 1970 began on a Thursday
    return days - 7 * np.floor(days / 7)  # NumPy's % is many times slower


@_field(sentence="the hour of {0}", sql="FLOOR({0} / 3600) - 24 * FLOOR({0} / 86400)")
def hour(seconds: Floats) -> Floats:
    return np.floor(seconds / 3600) - 24 * np.floor(seconds / DAY)


@_field(sentence="the day of {0}, counted from 1970", sql="FLOOR({0} / 86400)")
def day_number(seconds: Floats) -> Floats:
    return np.floor(seconds / DAY)


def _earlier_first(scene: Scene, start: Expr, end: Expr) -> Draft:
    backwards = quantile(scene.values(end) - scene.values(start), 0.5) < 0
    return [end, start] if backwards else [start, end], {}


@operator(
    Slot.DATE,
    Slot.DATE,
    complete=_earlier_first,
    prior=8.0,
    sentence="the days from {0} to {1}",
    sql="({1} - {0}) / 86400",
)
def days_between(start: Floats, end: Floats) -> Floats:
    return (end - start) / DAY


def _with_period(scene: Scene, x: Expr) -> Draft:
    if (unit := scene.meaning(x).unit) not in PERIODS:
        raise FetchError("Only a time or an angle has a cycle.")
    return [x], {"period": PERIODS[unit]}


_cycle = partial(
    operator,
    Slot.NUMBER,
    options={"period": float},
    complete=_with_period,
    uses=(Use(Role.ORDERED, units=lambda unit: unit in PERIODS),),
)
_ANGLE = f"{{0}} / NULLIF({{period}}, 0) * {2 * np.pi}e0"  # not every database has PI()


@_cycle(sentence="the sine of {0} on a cycle of {period}", sql=f"SIN({_ANGLE})")
def cycle_sin(x: Floats, period: float) -> Floats:
    return np.sin(x / period * (2 * np.pi))


@_cycle(sentence="the cosine of {0} on a cycle of {period}", sql=f"COS({_ANGLE})")
def cycle_cos(x: Floats, period: float) -> Floats:
    return np.cos(x / period * (2 * np.pi))
