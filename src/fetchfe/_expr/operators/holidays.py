"""Public holidays. A plan stores their days, so only a fit needs the `holidays` package."""

import re
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Option, Reads, Scene, Slot, operator
from fetchfe._expr.operators.dates import DAY, year
from fetchfe._expr.roles import A_TEST
from fetchfe._expr.states import Steps
from fetchfe._table.values import Floats

YEARS = range(1950, 2100)
YEARS_BEFORE, YEARS_AFTER = 5, 25  # the training dates, for which a plan stores holidays too
_BRANCHES = 24  # of an inner CASE. In one flat list, a row would be compared with every holiday.
_EXPECTED = 'Give a two-letter ISO code such as "US", or one with a region, such as "GB-SCT".'


def valid_country(country: Option) -> str:
    """By its form alone, so that a plan opens whatever the package knows of the country by then."""
    if not isinstance(country, str) or not re.fullmatch("[A-Za-z]{2}(-[A-Za-z0-9]{1,3})?", country):
        raise FetchError(f"Unknown country {country!r} for holidays. {_EXPECTED}")
    return country.upper()


@cache
def calendar_of(country: str) -> Floats:
    """Sorted days since 1970, without the years of which the package warns that it lacks some."""
    from holidays import country_holidays

    code, _, region = country.partition("-")
    days = []
    for each in YEARS:
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            try:
                found = country_holidays(code, subdiv=region or None, years=each)
            except NotImplementedError:
                raise FetchError(f"Unknown country {country!r} for holidays. {_EXPECTED}") from None
        if not any(warning.category in (Warning, UserWarning) for warning in heard):
            days += list(found)
    return np.unique(np.array(days, "M8[D]")).astype(float)


def _fit_days(seconds: Floats, country: str) -> Steps:
    days, years = calendar_of(country), year(seconds)
    first, last = np.fmin.reduce(years, initial=np.inf), np.fmax.reduce(years, initial=-np.inf)
    own = year(days * DAY)
    return Steps(days[(own >= first - YEARS_BEFORE) & (own <= last + YEARS_AFTER)])


def _in_the_country(scene: Scene, date: Expr) -> Draft:
    if scene.country is None:
        raise FetchError("Holidays need a country.")
    return [date], {"country": scene.country}


def _days_in_sql(
    days: Steps, operands: list[str], number: Callable[[float], str], country: str
) -> str:
    if not len(days.edges):
        return "CAST(NULL AS DOUBLE PRECISION)"
    (x,), edges = operands, days.edges.tolist()

    def first_of(choices: list[tuple[float, str]]) -> str:
        tests = (f"WHEN {x} < {number((day + 1) * DAY)} THEN {value}" for day, value in choices)
        return f"CASE {' '.join(tests)} END"

    runs = [edges[start : start + _BRANCHES] for start in range(0, len(edges), _BRANCHES)]
    coming = first_of([(run[-1], first_of([(day, number(day)) for day in run])) for run in runs])
    return f"CASE WHEN {x} >= {number(edges[0] * DAY)} THEN {coming} - FLOOR({x} / {DAY}) END"


_from_the_calendar = partial(
    operator,
    Slot.DATE,
    options={"country": valid_country},
    reads=Reads.COLUMN,
    fit=_fit_days,
    state=Steps,
    complete=_in_the_country,
    discrete=True,
    prior=8.0,
    complexity=0.5,
    missing=(
        "the date is missing, or lies outside the stored holidays: those from "
        f"{YEARS_BEFORE} years before the training dates to {YEARS_AFTER} years after them"
    ),
)


@_from_the_calendar(
    uses=(A_TEST,),
    sentence="whether {0} is a public holiday in {country}",
    sql=lambda *given, **options: f"1 - SIGN({_days_in_sql(*given, **options)})",
)
def is_holiday(days: Steps, seconds: Floats, country: str) -> Floats:
    return 1 - np.sign(days_to_holiday(days, seconds, country))


@_from_the_calendar(
    sentence="the days from {0} to the next public holiday in {country} (0 on a holiday)",
    sql=_days_in_sql,
)
def days_to_holiday(days: Steps, seconds: Floats, country: str) -> Floats:
    return days_until(days.edges, np.floor(seconds / DAY))


def days_until(marked: Floats, day: Floats) -> Floats:
    """To the next of the sorted `marked` days. Missing before the first and after the last."""
    known = np.append(marked, np.nan)
    return np.where(day >= known[0], known[marked.searchsorted(day)] - day, np.nan)
