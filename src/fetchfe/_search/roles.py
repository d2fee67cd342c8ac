"""The role of a column of numbers, from its name and its values.

A name alone never decides, since the values must bear it out. In doubt a number is a quantity.
"""

import re

import numpy as np

from fetchfe._expr.describing import name_words
from fetchfe._expr.nodes import Expr
from fetchfe._expr.roles import PERIODS, Meaning, Role
from fetchfe._table.values import Floats

_FEW_LEVELS = 12
_SMOOTH = 0.5  # the correlation between the frequencies of neighbouring values
_PLACE_WORDS = frozenset({"lat", "latitude", "lon", "lng", "long", "longitude"})

# The patterns are matched against a name as `_spaced` writes it.
_AXES = (  # each with the largest size of a value
    ("latitude", r"\blat\w*tude|\blat\b", 90),
    ("longitude", r"\blon\w*tude|\b(lon|lng)\b|\blong$", 360),
    ("north", r"\bnorthing|\by ?coord|\bcoord\w* y\b", np.inf),
    ("east", r"\beasting|\bx ?coord|\bcoord\w* x\b", np.inf),
)
_YEAR = r"(year|yr)(?!s|ly)"
_CYCLES = {  # a plural, as in "hours", names a duration
    "weekday": r"week ?day\b|day ?of ?week|\b(dow|wday)\b",
    "day_of_year": r"day ?of ?year|\b(doy|yday)\b",
    "hour": r"\bhour(?!s|ly)|\bhr\b",
    "day": r"\bday(?!s)",
    "month": r"\b(month|mnth)(?!s|ly)|\bmo\b",
    "minute": r"\bminute\b",
    "week": r"\bweek(\b|of)",
    "quarter": r"\b(quarter|qtr)\b",
}
_ANGLE = r"angle|degree|direction|bearing|heading|azimuth|aspect"
_IDENTIFIER = r"\b(id|uid|sku)( \d+)?$|^id\b"
_LABEL = (
    r"(code|fips|type|category|occupation|\w{3}[^\Waeioub]id|\w (no|nr|key))$"
    r"|^(zip|region|state|county|district|zone|race|store|firm)$"
)
_RATE = r"\b(per|by|n|num|count|total|mean|avg)\b"  # as in "visits per month"
_MISSING_MARK = r"(\d)\1+"  # such as 99 or 666


def names_a_place(expr: Expr) -> bool:
    """By its name alone, which is the hint that policies are trained on."""
    return not expr.args and not _PLACE_WORDS.isdisjoint(name_words(expr))


def inferred(name: str, values: Floats) -> Meaning:
    known = values[~np.isnan(values)]
    levels, sizes = np.unique(known, return_counts=True)
    if len(levels) < 2:
        return Meaning(Role.QUANTITY)
    words, whole = _spaced(name), not (levels % 1).any()
    # Two larger values, such as a term of 36 or 60 months, are a quantity.
    if whole and len(levels) == 2 and levels[0] >= -1 and levels[1] <= 2:
        return Meaning(Role.FLAG)
    for axis, pattern, most in _AXES:
        is_degrees = not whole and np.abs(levels).max() <= most
        if (is_degrees or most == np.inf) and re.search(pattern, words):
            return Meaning(Role.COORDINATE, axis)
    if not re.search(_RATE, words):
        if whole and _is_year(words, known):
            return Meaning(Role.CALENDAR, "year")
        for unit, pattern in _CYCLES.items():
            if re.search(pattern, words) and _goes_round(known, PERIODS[unit]):
                return Meaning(Role.CALENDAR, unit)
        if whole and _is_named_as_code(words, sizes):
            return Meaning(Role.CODE)
    if whole and _has_missing_mark(levels):
        return Meaning(Role.CODE)
    is_angle = re.search(_ANGLE, words) and 180 < levels[-1] - levels[0] <= 360
    return Meaning(Role.QUANTITY, "angle" if is_angle else "")


def is_smooth(sizes: np.ndarray) -> bool:
    """Whether neighbouring values are about as common as each other, and distant ones are not.

    That holds for a measurement. How often a key occurs has nothing to do with the next key.
    """
    logs = np.log(sizes[sizes > 0])  # so that a heap of zeros does not decide
    excess = logs - logs.mean()
    return bool(excess[1:] @ excess[:-1] > _SMOOTH * (excess @ excess))


def _spaced(name: str) -> str:
    """`pickupLat_2` is "pickup lat 2"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)).lower()


def _is_year(words: str, known: Floats) -> bool:
    """Where the name says so, a few mistyped years and a 0 for "never" do not count against it."""
    if re.search(_YEAR, words) and known.any():
        low, high = np.quantile(known[known != 0], [0.05, 0.95])
        return bool(low >= 1500 and high <= 2100)
    return bool(known.min() >= 1850 and 1950 <= known.max() <= 2050)


def _goes_round(known: Floats, period: float) -> bool:
    """Over most of one cycle. A count that happens to fit the range is bunched near zero."""
    low, high = known.min(), known.max()
    fits = low >= 0 and high <= np.ceil(period) and high - low > period / 2
    return bool(fits and known.mean() > period / 4)


def _is_named_as_code(words: str, sizes: np.ndarray) -> bool:
    """A word such as "code" also ends the names of measurements, as in "lines of code"."""
    if re.search(_IDENTIFIER, words):
        return True
    return bool(re.search(_LABEL, words)) and (len(sizes) <= _FEW_LEVELS or not is_smooth(sizes))


def _has_missing_mark(levels: Floats) -> bool:
    """A few small answers and one such as 99 are a questionnaire's codes."""
    *answers, last = np.sort(np.abs(levels))
    is_apart = 2 <= len(answers) < _FEW_LEVELS and answers[-1] < _FEW_LEVELS and last > 60
    return bool(is_apart and re.fullmatch(_MISSING_MARK, f"{last:.0f}"))
