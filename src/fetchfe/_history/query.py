"""One question about a row's linked tables."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fetchfe._errors import FetchError
from fetchfe._history.schema import Attribute, Table
from fetchfe._history.spans import Span
from fetchfe._history.statistics import STATISTICS, Statistic
from fetchfe._history.windows import Window
from fetchfe._table.values import Kind

_KINDS = {
    "number": {Kind.NUMBER, Kind.BOOLEAN},
    "key": {Kind.NUMBER, Kind.BOOLEAN, Kind.CODE, Kind.TEXT},
}


class Filter(NamedTuple):
    attribute: Attribute
    level: float | str


class Limits(NamedTuple):
    """Which earlier rows are in a window: by the spans that `clock` counts back, and then by the
    rank of their time among those left, from 1 for the latest."""

    horizon: Span
    back: Span = Span()
    last: Span = Span()
    ranks: tuple[int, int] | None = None


class Query(NamedTuple):
    """A statistic of the table's rows, or without one the `column` of a lookup."""

    table: Table
    statistic: Statistic | None = None
    column: Attribute | None = None
    where: Filter | None = None
    window: Window | None = None

    @property
    def attributes(self) -> list[Attribute]:
        return [each for each in (self.column, self.where and self.where.attribute) if each]

    @property
    def reads_targets(self) -> bool:
        return any(each.field.label == self.table.target for each in self.attributes)

    @property
    def gives_category(self) -> bool:
        """Whether it is the `latest` of a category. Among rows of one time, the greatest wins."""
        is_latest = self.statistic is STATISTICS["latest"]
        return is_latest and bool(self.column and self.column.field.kind in (Kind.TEXT, Kind.CODE))

    @property
    def term(self) -> Attribute | Filter | None:
        """What the statistic is of: a column, or whether a condition is met."""
        return self.where if self.statistic and self.statistic.reads == "condition" else self.column

    @property
    def filter(self) -> Filter | None:
        """What a row must meet to count. A condition leaves out no row."""
        return None if self.term is self.where else self.where

    @property
    def compute(self) -> Callable[[Any], Any]:
        assert self.statistic is not None
        return (STATISTICS["max"] if self.gives_category else self.statistic).compute

    @property
    def half_life(self) -> tuple[float, int]:
        """In seconds, or else in rows."""
        decays = self.statistic and self.statistic.window == "half_life"
        return (self.window.length, self.window.rows) if decays and self.window else (0, 0)

    def limits(self, horizon: Span) -> Limits:
        window, wait = self.window or Window(), horizon if self.reads_targets else Span()
        use = self.statistic and self.statistic.window
        if use == "back":
            return Limits(wait, back=window.span, ranks=(window.rows or 1, window.rows or 1))
        if use == "last":
            return Limits(wait, last=window.span, ranks=(1, window.rows) if window.rows else None)
        return Limits(wait)

    def check(self) -> None:
        if fault := self.fault():
            raise FetchError(fault)

    def fault(self) -> str | None:
        """Why it cannot be asked."""
        statistic, table, column, where = self.statistic, self.table, self.column, self.where
        if statistic is None:
            return None
        if not table.timed and (statistic.timed or self.window):
            return f"{table.name} has no time, so {statistic.name} cannot look back in it."
        if statistic.reads not in _KINDS and column:
            return f"{statistic.name} takes a table, not a column of it."
        if statistic.reads in _KINDS and not column:
            return f"{statistic.name} takes a column, as in {table.name}.amount."
        if column and column.field.kind not in _KINDS[statistic.reads] and not self.gives_category:
            return (
                f"{statistic.name} cannot take {column.field.name}, which is {column.field.kind}."
            )
        if statistic.reads == "condition" and not where:
            return f'{statistic.name} needs a filter, as in where status = "open".'
        if statistic.window == "half_life" and not self.window:
            return f'{statistic.name} needs a half_life, as in half_life="30D".'
        if where and where.attribute.field.kind is Kind.DATE:
            return f"A filter cannot test {where.attribute.field.name}, which is a date."
        if where and (where.attribute.field.kind is Kind.TEXT) != isinstance(where.level, str):
            field = where.attribute.field
            return f"{field.name} is {field.kind}, so it never equals {where.level!r}."
        return None
