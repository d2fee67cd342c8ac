"""A span of time, for horizons and windows: calendar months or days, or exact seconds."""

import re
from contextlib import suppress
from datetime import timedelta
from numbers import Real
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._history.clock import DAY
from fetchfe._table.schema import Field

_MONTH = 30.436875 * DAY  # on average
_LONGEST = 10**6 * DAY
_UNITS = {
    spelling: (part, size)
    for spellings, part, size in [
        ("y yr yrs year years", "months", 12),
        ("mo month months", "months", 1),
        ("w week weeks", "days", 7),
        ("d day days step steps", "days", 1),
        ("h hr hrs hour hours", "seconds", 3_600),
        ("min mins minute minutes", "seconds", 60),
        ("s sec secs second seconds", "seconds", 1),
    ]
    for spelling in spellings.split()
}
_NUMBER = r"([0-9]{1,18}(?:\.[0-9]+)?)"
_TERM = re.compile(rf"{_NUMBER} ?([a-z]+),? ?")
_ISO = re.compile("p(?:#y)?(?:#m)?(?:#w)?(?:#d)?(?:t(?:#h)?(?:#m)?(?:#s)?)?".replace("#", _NUMBER))
_ISO_UNITS = ("y", "mo", "w", "d", "h", "min", "s")
_CLOCK = re.compile(r"[0-9]+:[0-9]{2}:[0-9]{2}")
SPELLINGS = '"1 year", "3 months", "4W", "30D", "12h", "15min" or "30s"'


class Span(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """At most one part is set. Months and days are counted on the wall clock."""

    months: Annotated[int, msgspec.Meta(ge=0)] = 0
    days: Annotated[int, msgspec.Meta(ge=0)] = 0
    seconds: Annotated[float, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if sum(map(bool, self.parts)) > 1 or self.length > _LONGEST:
            raise ValueError("a span mixes units, or is too long")

    def __bool__(self) -> bool:
        return any(self.parts)

    @property
    def parts(self) -> tuple[int, int, float]:
        return self.months, self.days, self.seconds

    @property
    def length(self) -> float:
        """In seconds, with days of 24 hours and months of average length."""
        return self.months * _MONTH + self.days * DAY + self.seconds

    @property
    def written(self) -> str:
        """The text that reads back as this span."""
        count, unit = self._in_units()
        short = {"day": "D", "hour": "h", "minute": "min", "second": "s"}.get(unit)
        return count + short if short else self.words

    def written_for(self, clock: Field | None) -> str:
        """The text that reads back as this horizon on that clock."""
        if clock and clock.unit == "step":
            return f"{np.format_float_positional(self.length / DAY, trim='-')} steps"
        return self.written

    @property
    def words(self) -> str:
        count, unit = self._in_units()
        return f"{count} {unit}{'s' * (count != '1')}"

    def _in_units(self) -> tuple[str, str]:
        for unit in ("year", "month", "day", "hour", "minute"):
            part, size = _UNITS[unit]
            if (amount := getattr(self, part)) and amount % size == 0:
                return str(int(amount // size)), unit
        return np.format_float_positional(self.seconds, trim="-"), "second"


def read_span(given: Any) -> Span | None:
    """None if it is no span, or has two readings, as "1M" has: a month or a minute."""
    total = dict.fromkeys(Span.__struct_fields__, 0.0)
    with suppress(ValueError, KeyError, OverflowError):
        for amount, unit in (terms := _terms(given)):
            part, size = _UNITS[unit]
            total[part] += float(amount) * size
        months, days, seconds = total.values()
        if seconds or days % 1:  # days with a part of a day are days of 24 hours
            days, seconds = 0, days * DAY + seconds
        if terms and seconds >= 0 and not months % 1:
            # The seconds are as a saved plan gives them back: a float, or else the default.
            return Span(int(months), int(days), round(seconds, 6) or 0)
    return None


def read_horizon(given: Any, clock: Field | None = None, option: str = "horizon") -> Span:
    """If the `clock` holds numbers, a bare number is in their unit."""
    is_bare = isinstance(given, Real | str) and re.fullmatch(_NUMBER, str(given).strip())
    in_steps = isinstance(given, str) and "step" in given.lower()
    if clock and clock.unit == "step":
        span = read_span(f"{given} steps" if is_bare else given if in_steps else None)
        if span is None:
            raise FetchError(
                f"The time {clock.name!r} counts steps, so {option} must be a number of them, such "
                f"as 5, not {given!r}. If it holds dates, convert it with pandas.to_datetime."
            )
        return span
    if clock and clock.unit and is_bare:
        span = read_span(f"{float(given) * clock.tick:f}s")
    else:
        span = None if clock and in_steps else read_span(given)
    if span is None:
        raise FetchError(
            f"{option} must be a span of time such as {SPELLINGS}, not {given!r}. Spell out "
            '"month" or "min", and do not mix months with shorter units.'
        )
    return span


def _terms(given: Any) -> list[tuple[Any, str]]:
    """Each amount with its unit."""
    # NumPy's spans may lack a unit, and pandas refuses its months.
    if isinstance(given, timedelta) or (isinstance(given, np.timedelta64) and given.dtype != "m8"):
        return [(pd.Timedelta(given).total_seconds(), "s")]
    if not isinstance(given, str):
        return []
    text = " ".join(given.lower().split())
    if iso := _ISO.fullmatch(text):
        return [term for term in zip(iso.groups(), _ISO_UNITS, strict=True) if term[0]]
    if _CLOCK.search(text):  # as a timedelta prints
        return _terms(pd.Timedelta(text))
    return [] if _TERM.sub("", text) else _TERM.findall(text)
