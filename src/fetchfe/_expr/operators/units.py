"""Numbers that are found in a text by their unit or their place, and read as `number_in` does."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr import printing
from fetchfe._expr.operator import Option, Options, rounded
from fetchfe._expr.operators.text import NUMBER_IN_SQL, from_text, number_in
from fetchfe._table.values import Floats, Keys

# Only the search reads this table. A formula spells out its own factors.
_CONVERSIONS = [
    "mg=0.001, g, kg=1000, oz=28.3495, lb=453.592, lbs=453.592",
    "mm=0.001, cm=0.01, m, km=1000, inch=0.0254, inches=0.0254, ft=0.3048, miles=1609.34",
    "m2, m², sqm, sq m, sqft=0.092903, sq ft=0.092903, ha=1e4, acre=4046.86, acres=4046.86",
    "ml, cc, cl=10, l=1000, litre=1000, litres=1000, liter=1000, liters=1000",
    "kb=0.001, mb, gb=1000, tb=1e6",
    "hz, khz=1000, mhz=1e6, ghz=1e9",
    "w, kw=1000, hp=745.7, bhp=745.7, ps=735.499",
    "nm, kgm=9.80665",
    "sec, seconds, min=60, mins=60, minutes=60, h=3600, hr=3600, hrs=3600, hour=3600, hours=3600",
    "day, days, week=7, weeks=7, month=30.4375, months=30.4375, year=365.25, years=365.25",
    "k, thousand, lakh=100, m=1000, million=1000, crore=1e4, bn=1e6, billion=1e6",
]
_MOST_UNITS, _MOST_CHOICES = 16, 5
_LEAST_SHARE = 0.15  # of the texts that have a unit, for the search to try it
_COMPARED, _LONGEST = 300, 400  # the rows and characters that the search looks at for units
_ALIKE = 0.98  # of the rows, on which two readings agree if they are one feature

# Python and the databases match these patterns alike, in a text with a space at each end.
# A run is bounded, so that the time is linear and no number overflows.
_DIGITS = "[0-9][0-9.,]{0,24}"
_SIGNED = f"(?: [-−]?[.]?)?{_DIGITS}"
# Spaces group thousands only at the start of a text: "iPhone 12 128 GB" has no 12,128.
_SPACES = " \xa0\u202f"
_GROUPED = f"^ [-−]?[1-9][0-9]{{0,2}}(?:[{_SPACES}][0-9]{{3}}){{1,6}}(?:[.,][0-9]{{1,9}})?"
_UP_TO = f"(?: ?(?:[-~\N{EN DASH}]|to) ?[-−]?{_DIGITS})?"
_LAST = f"{_SIGNED}[^0-9]*$"
_JOINT = "[- \xa0]?"
_NO_LETTER = "[^A-Za-z²³À-ÖØ-öø-ӿ]"

_UNIT = r'(?:[^\W\d_]|[%°"€£])[\w/%°]*(?:[ .][^\W\d_]+)*'
_SEEN_UNIT = re.compile(
    rf"[0-9]{_JOINT}(sq [a-z]+|[cmk]*m[23]\b|°?[^\W\d_]{{1,12}}(?:/[a-z]+)?|[%\"€£])"
    r"(?![^\W\d_])(?=( [^\W\d_]{2,12}\b)?)"
)


def _factors(units: str) -> dict[str, float]:
    pairs = (each.partition("=") for each in units.split(","))
    return {name.strip(): float(factor if equals else 1) for name, equals, factor in pairs}


def _written(factors: dict[str, float]) -> str:
    return ", ".join(u if f == 1 else f"{u}={printing.literal(f)}" for u, f in factors.items())


def valid_units(units: Option) -> str:
    try:
        factors = _factors(str(units).lower())
    except ValueError:
        factors = {}
    if not 0 < len(factors) <= _MOST_UNITS or not all(
        re.fullmatch(_UNIT, unit) and 1e-30 <= factor <= 1e30 for unit, factor in factors.items()
    ):
        raise FetchError(
            f"Expected 1 to {_MOST_UNITS} units with their positive factors, as in "
            f'"kg, g=0.001", not {printing.literal(units)}.'
        )
    if len(factors) <= str(units).count(","):
        raise FetchError(
            f"A unit occurs twice in {printing.literal(units)}. Give each once: case is ignored."
        )
    return _written(factors)


def _spell_out(units: str, between: str) -> tuple[str, list[tuple[str, float]]]:
    """The pattern of a number with any of the units, and each unit's own with its factor.

    Longer units come first, as PostgreSQL takes the longest match and the others the first.
    """
    spelt = {
        "".join(f"[{c}{c.upper() if len(c.upper()) == 1 else ''}]" for c in unit): factor
        for unit, factor in sorted(_factors(units).items(), key=lambda pair: -len(pair[0]))
    }
    each = [(f"[0-9.,]{_JOINT}{unit}{_NO_LETTER}", factor) for unit, factor in spelt.items()]
    return f"(?:{_GROUPED}|{_SIGNED}){between}{_JOINT}(?:{'|'.join(spelt)}){_NO_LETTER}", each


_patterns = lru_cache(_spell_out)  # no decorator, which the Python export would drop


def _in_units(text: str, units: str, between: str) -> float:
    pattern, each = _patterns(units, between)
    if not (found := re.search(pattern, f" {text} ")):
        return math.nan
    number = number_in(re.sub(f"[{_SPACES}]", "", found[0]))
    return number * next(f for unit, f in each if re.search(unit, found[0]))


def _in_units_sql(
    operands: list[str], constant: Callable[[float | str], str], units: str, between: str = ""
) -> str:
    pattern, each = _patterns(units, between)
    found = f"REGEXP_SUBSTR(' ' || {operands[0]} || ' ', {constant(pattern)})"
    cases = [
        f"WHEN LENGTH(REGEXP_SUBSTR({found}, {constant(unit)})) > 0 THEN {constant(factor)}"
        for unit, factor in each
    ]
    joined = reduce(lambda text, space: f"REPLACE({text}, '{space}', '')", _SPACES, found)
    return f"{NUMBER_IN_SQL.format(joined)} * CASE {' '.join(cases)} END"


def _some_texts(text: Keys) -> Keys:
    known = text[text.codes >= 0].compact()
    return Keys(known.codes, np.array([level[:_LONGEST] for level in known.levels], object))


def _common_units(text: Keys, fewest: int) -> list[str]:
    """Units that convert into each other go together, in the most common one. Where a text has
    several amounts of a kind, as in "256GB SSD + 1TB HDD", the next word tells them apart."""
    seen = [_SEEN_UNIT.findall(level.lower()) for level in text.levels]
    sizes, rows = text.sizes().tolist(), Counter[tuple[str, str]]()
    for pairs, size in zip(seen, sizes, strict=True):
        rows.update(dict.fromkeys([*pairs, *((unit, "") for unit, _ in pairs)], size))
    common = [pair for pair, count in rows.most_common(40) if count >= fewest]
    kinds = [*map(_factors, _CONVERSIONS)]
    kinds += [{u: 1.0} for u, word in common if not word and not any(u in k for k in kinds)]
    found: Counter[str] = Counter()
    for kind in kinds:
        if not (own := [(unit, word) for unit, word in common if unit in kind]):
            continue
        repeats = np.dot([sum(unit in kind for unit, _ in pairs) > 1 for pairs in seen], sizes)
        for word in dict.fromkeys(word for _, word in own if not word or repeats >= fewest):
            units = [unit for unit, after in own if after == word]
            factors = {unit + word: rounded(kind[unit] / kind[units[0]], 6) for unit in units}
            found[_written(factors)] = sum(rows[unit, word] for unit in units)
    return [units for units, count in found.most_common() if count >= _LEAST_SHARE * len(text)]


def _read(text: Keys, function: Callable[..., float], **options: Option) -> Floats:
    text = text[:_COMPARED].compact()
    return text.spread([function(level, **options) for level in text.levels])


def _is_new(values: Floats, *others: Floats) -> bool:
    """Whether a reading varies, and differs from each of the others."""
    varies = len(np.unique(values[~np.isnan(values)])) > 1
    return varies and all(np.isclose(values, o, equal_nan=True).mean() < _ALIKE for o in others)


def _telling_units(text: Keys, fewest: int) -> list[Options]:
    text = _some_texts(text)
    readings, chosen = [_read(text, number_in)], list[Options]()
    for units in _common_units(text, fewest)[: 2 * _MOST_CHOICES]:
        if _is_new(values := _read(text, number_with, units=units), *readings):
            readings.append(values)
            chosen.append({"units": units})
    return chosen[:_MOST_CHOICES]


def _units_of_ranges(text: Keys, fewest: int) -> list[Options]:
    text = _some_texts(text)
    if not re.search(f"[0-9]{_UP_TO.removesuffix('?')}", "\n".join(text.levels)):
        return []
    first = _read(text, number_in)
    return [
        {"units": units}
        for units in _common_units(text, fewest)[:_MOST_CHOICES]
        if _is_new(
            _read(text, range_start, units=units),
            _read(text, number_with, units=units),
            first,
        )
    ]


def _with_another_number(text: Keys, fewest: int) -> list[Options]:
    text = _some_texts(text)
    return [{}] * _is_new(_read(text, last_number), _read(text, number_in))


@from_text(
    options={"units": valid_units},
    choices=_telling_units,
    prior=12.0,
    complexity=0.5,
    sentence="the first number with a unit of {units} in {0}",
    missing="the text is missing or has no number with such a unit",
    sql=_in_units_sql,
)
def number_with(text: str, units: str) -> float:
    return _in_units(text, units, "")


@from_text(
    options={"units": valid_units},
    choices=_units_of_ranges,
    prior=4.0,
    sentence="the start of the first range, or lone number, with a unit of {units} in {0}",
    missing="the text is missing or has no number with such a unit",
    sql=partial(_in_units_sql, between=_UP_TO),
)
def range_start(text: str, units: str) -> float:
    return _in_units(text, units, _UP_TO)


@from_text(
    choices=_with_another_number,
    prior=4.0,
    sentence="the last number in {0}",
    missing="the text is missing or has no digit",
    sql=lambda operands, constant: NUMBER_IN_SQL.format(
        f"REGEXP_SUBSTR(' ' || {operands[0]}, {constant(_LAST)})"
    ),
)
def last_number(text: str) -> float:
    found = re.search(_LAST, f" {text}")
    return number_in(found[0]) if found else math.nan
