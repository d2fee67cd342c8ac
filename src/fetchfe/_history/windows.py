"""How far back a statistic looks: a span of time, or a number of rows."""

from typing import NamedTuple, Self

from fetchfe._errors import FetchError
from fetchfe._history.spans import SPELLINGS, Span, read_span

_MOST_ROWS = 10**6


class Window(NamedTuple):
    """One part is set. Rows that share a time count as one, as they have no order."""

    seconds: float = 0
    rows: int = 0
    days: int = 0
    months: int = 0

    @classmethod
    def read(cls, given: float | str) -> Self:
        if not isinstance(given, str):
            if given % 1 == 0 and 1 <= given <= _MOST_ROWS:
                return cls(rows=int(given))
        elif span := read_span(given):
            return cls(span.seconds, 0, span.days, span.months)
        raise FetchError(
            f"A window is a number of rows, or a span such as {SPELLINGS}, not {given!r}."
        )

    @property
    def span(self) -> Span:
        return Span(self.months, self.days, self.seconds)

    @property
    def length(self) -> float:
        return self.span.length

    @property
    def written(self) -> int | str:
        return self.rows or self.span.written

    @property
    def words(self) -> str:
        """Such as "30 days", or "5 rows"."""
        return f"{self.rows} row{'s' * (self.rows > 1)}" if self.rows else self.span.words


_SPANS = "1s 10s 1min 5min 15min 1h 3h 6h 12h 1D 3D 7D 14D 30D 90D 180D 365D 730D 1825D 3650D"
SPANS = tuple(map(Window.read, _SPANS.split()))
ROWS = tuple(map(Window.read, (2, 3, 5, 10, 20)))
"""The windows that a person would pick."""
