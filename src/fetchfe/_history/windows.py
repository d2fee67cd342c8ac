"""How far back a statistic looks: a span of time, or a number of rows."""

import re
from typing import NamedTuple, Self

from fetchfe._errors import FetchError

DAY = 86_400
_UNITS = {"D": (DAY, "day"), "h": (3_600, "hour"), "min": (60, "minute"), "s": (1, "second")}
_MOST = 10**6


class Window(NamedTuple):
    """One of the two is set. Rows that share a time count as one, as they have no order."""

    seconds: int = 0
    rows: int = 0

    @classmethod
    def read(cls, given: float | str) -> Self:
        if not isinstance(given, str):
            if given % 1 == 0 and 1 <= given <= _MOST:
                return cls(rows=int(given))
        elif match := re.fullmatch(rf"([1-9][0-9]{{0,5}})({'|'.join(_UNITS)})", given):
            return cls(seconds=int(match[1]) * _UNITS[match[2]][0])
        raise FetchError(
            f'A window is a number of rows, or a span such as "30D", "12h", "15min" or "30s", '
            f"not {given!r}."
        )

    @property
    def length(self) -> float:
        """In seconds."""
        return self.seconds

    @property
    def written(self) -> int | str:
        return self.rows or "{}{}".format(*self._in_units())

    @property
    def words(self) -> str:
        """Such as "30 days", or "5 rows"."""
        count, unit = (self.rows, "") if self.rows else self._in_units()
        return f"{count} {_UNITS[unit][1] if unit else 'row'}{'s' * (count > 1)}"

    def _in_units(self) -> tuple[int, str]:
        unit = next(unit for unit, (size, _) in _UNITS.items() if self.seconds % size == 0)
        return self.seconds // _UNITS[unit][0], unit


_SPANS = "1s 10s 1min 5min 15min 1h 3h 6h 12h 1D 3D 7D 14D 30D 90D 180D 365D 730D 1825D 3650D"
SPANS = tuple(map(Window.read, _SPANS.split()))
ROWS = tuple(map(Window.read, (2, 3, 5, 10, 20)))
"""The windows that a person would pick."""
