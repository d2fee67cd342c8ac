"""Calendar fields, cycles and spans. A date arrives as seconds since 1970 on the wall clock."""

from functools import partial

import numpy as np

from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import Draft, Role, Scene, each, operator, quantile, rounded
from fetchfe._table.values import Floats

DAY = 86_400
_PERIODS = {"month": 12.0, "day": 31.0, "day_of_year": 365.25, "weekday": 7.0, "hour": 24.0}

_field = partial(operator, Role.DATE, discrete=True, openers=each(Role.DATE))


def _elapsed(seconds: Floats, unit: str, since_start_of: str | None = None) -> Floats:
    """Whole calendar units since 1970, or since the start of the enclosing month or year."""
    moment = np.floor(np.where(np.isnan(seconds), 0, seconds)).astype("datetime64[s]")
    start = (
        moment.astype(f"datetime64[{since_start_of}]") if since_start_of else np.datetime64(0, unit)
    )
    return np.where(
        np.isnan(seconds), np.nan, (moment.astype(f"datetime64[{unit}]") - start).astype(int)
    )


def _part_in_sql(part: str, sqlite_format: str) -> dict[str, str]:
    days = "CAST(FLOOR({0} / 86400) AS INTEGER)"
    return {
        "postgres": f"EXTRACT({part} FROM DATE '1970-01-01' + {days})",
        "sqlite": f"STRFTIME('{sqlite_format}', {days} * 86400, 'unixepoch')",
    }


@_field(sentence="the year of {0}", sql=_part_in_sql("YEAR", "%Y"))
def year(seconds: Floats) -> Floats:
    return _elapsed(seconds, "Y") + 1970


@_field(sentence="the month of {0}", sql=_part_in_sql("MONTH", "%m"))
def month(seconds: Floats) -> Floats:
    return _elapsed(seconds, "M", "Y") + 1


@_field(sentence="the day of the month of {0}", sql=_part_in_sql("DAY", "%d"))
def day(seconds: Floats) -> Floats:
    return _elapsed(seconds, "D", "M") + 1


@_field(sentence="the day of the year of {0}", sql=_part_in_sql("DOY", "%j"))
def day_of_year(seconds: Floats) -> Floats:
    return _elapsed(seconds, "D", "Y") + 1


@_field(
    sentence="the weekday of {0} (Monday is 0)",
    sql="FLOOR({0} / 86400) + 3 - 7 * FLOOR((FLOOR({0} / 86400) + 3) / 7)",
)
def weekday(seconds: Floats) -> Floats:
    return (np.floor(seconds / DAY) + 3) % 7


@_field(sentence="the hour of {0}", sql="FLOOR({0} / 3600) - 24 * FLOOR({0} / 86400)")
def hour(seconds: Floats) -> Floats:
    return np.floor(seconds / 3600) % 24


@_field(sentence="the day of {0}, counted from 1970", sql="FLOOR({0} / 86400)")
def day_number(seconds: Floats) -> Floats:
    return np.floor(seconds / DAY)


def _date_pairs(scene: Scene) -> list[Draft]:
    dates = scene.ranked(Role.DATE)[:6]
    return [([start, end], {}) for i, start in enumerate(dates) for end in dates[i + 1 :]]


@operator(
    Role.DATE,
    Role.DATE,
    openers=_date_pairs,
    sentence="the days from {0} to {1}",
    sql="({1} - {0}) / 86400",
)
def days_between(start: Floats, end: Floats) -> Floats:
    return (end - start) / DAY


def _with_period(scene: Scene, x: Expr) -> Draft:
    """A calendar field has its own period; any other number is taken to span one cycle."""
    if isinstance(x, Call) and x.operator.name in _PERIODS:
        return [x], {"period": _PERIODS[x.operator.name]}
    values = scene.values(x)
    whole = not np.any(values % 1 > 0)
    return [x], {"period": rounded(quantile(values, 1) - quantile(values, 0) + whole, 3) or 1.0}


_cycle = partial(operator, Role.NUMBER, options={"period": float}, complete=_with_period)


@_cycle(
    sentence="the sine of {0} on a cycle of {period}",
    sql="SIN({0} / NULLIF({period}, 0) * (2 * PI()))",
)
def cycle_sin(x: Floats, period: float) -> Floats:
    return np.sin(x / period * (2 * np.pi))


@_cycle(
    sentence="the cosine of {0} on a cycle of {period}",
    sql="COS({0} / NULLIF({period}, 0) * (2 * PI()))",
)
def cycle_cos(x: Floats, period: float) -> Floats:
    return np.cos(x / period * (2 * np.pi))
