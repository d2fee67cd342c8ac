"""The calendar arithmetic of `_history/clock.py` in SQL, on seconds since 1970 in UTC."""

from collections.abc import Callable

from sqlglot import exp

from fetchfe._export.sql_dates import fixed_offset
from fetchfe._export.sql_values import Sql, double, fill, literal
from fetchfe._export.sql_writer import Writer
from fetchfe._expr.operator import Operator
from fetchfe._expr.operators import dates
from fetchfe._history.clock import DAY, LAST_MOMENT
from fetchfe._history.spans import Span

Flag = bool | Sql  # known now, or only to the database

# The day on which a month begins. Months count from March of the year 0, so a leap day comes last.
_FIRST_DAY = (
    "(FLOOR((153 * :month - 1836 * FLOOR(:month / 12) + 2) / 5) + 365 * FLOOR(:month / 12)"
    " + FLOOR(:month / 48) - FLOOR(:month / 1200) + FLOOR(:month / 4800) - 719468)"
)


class Clock:
    """Of one zone, or of none. `keep` may put a column in place of a value that is used often."""

    def __init__(
        self, writer: Writer, zone: str | None, keep: Callable[[Sql], Sql] = exp.paren
    ) -> None:
        self._writer, self._zone, self._keep = writer, zone, keep
        self._fixed = fixed_offset(zone)

    def is_midnight(self, instant: Sql) -> Sql:
        return fill(f":wall = FLOOR(:wall / {DAY}) * {DAY}", wall=self._on_the_wall(instant))

    def start_of_day(self, instant: Sql, days_on: int = 0) -> Sql:
        day = self._day(instant) + days_on if days_on else self._day(instant)
        return self._as_instant(day * DAY)

    def end_of_day(self, instant: Sql) -> Sql:
        return self.start_of_day(instant, 1) - 1

    def before(self, instant: Sql, span: Span) -> Sql:
        """A day that the earlier month lacks becomes that month's last."""
        if not span.months and not span.days:
            return instant - literal(float(span.seconds))
        wall = self._on_the_wall(instant)
        if not span.months:
            return self._as_instant(wall - span.days * DAY)
        reached, next_month = self._months_back(instant, span.months)
        day = exp.Least(this=reached, expressions=[next_month - 1])
        return self._as_instant(wall - (self._day(instant) - day) * DAY)

    def settled(self, instant: Sql, horizon: Span, by_day: Flag) -> Sql:
        """The time up to which all rows' targets are known."""
        latest = self.before(instant, horizon)
        if not horizon.months:
            return latest
        reached, next_month = self._months_back(instant, horizon.months)
        whole_month: Sql = reached >= next_month
        if by_day is not False:
            month_end = (self._day(instant) + 1).eq(self._first_day(instant, 1))
            whole_month |= month_end if by_day is True else by_day & month_end
        return either(
            whole_month, self._as_instant(next_month * DAY) - literal(LAST_MOMENT), latest
        )

    def _months_back(self, instant: Sql, months: int) -> tuple[Sql, Sql]:
        """The same day of the earlier month, perhaps past its end, and the next month's first."""
        days_on = self._day(instant) - self._first_day(instant, 0)
        return self._first_day(instant, -months) + days_on, self._first_day(instant, 1 - months)

    def _first_day(self, instant: Sql, months_on: int) -> Sql:
        year, month = (self._part(each, instant) for each in (dates.year, dates.month))
        count = self._keep(year * 12 + month - 3)
        return self._keep(fill(_FIRST_DAY, month=exp.paren(count + months_on)))

    def _part(self, operator: Operator, instant: Sql) -> Sql:
        wall = exp.paren(self._on_the_wall(instant))
        if form := self._writer.dialect.operators.get(operator.name):
            return double(self._writer.form(form, wall))
        return double(fill(str(operator.sql).format(":x"), x=wall))

    def _day(self, instant: Sql) -> Sql:
        return fill(f"FLOOR(:wall / {DAY})", wall=self._on_the_wall(instant))

    def _on_the_wall(self, instant: Sql) -> Sql:
        if self._fixed is None:
            instant = self._named(instant)
            return self._keep(instant + self._offset(instant))
        wall = instant + literal(self._fixed) if self._fixed else instant
        return exp.paren(wall) if isinstance(wall, exp.Binary) else wall

    def _as_instant(self, wall: Sql) -> Sql:
        """A repeated or skipped wall time has two readings, and takes the earlier."""
        if self._fixed is not None:
            return wall - literal(self._fixed) if self._fixed else wall
        wall = self._named(wall)
        return wall - self._offset(self._keep(wall - self._offset(wall - DAY)))

    def _named(self, value: Sql) -> Sql:
        return value if isinstance(value, exp.Column) else self._keep(value)

    def _offset(self, instant: Sql) -> Sql:
        writer, second = self._writer, exp.Floor(this=instant.copy())
        if writer.dialect.in_zone is None:
            raise writer.refusal(
                f"the days of {self._zone}, as it has no time zones that the query can rely on",
                "Fit on dates that are in UTC or have no zone.",
            )
        moment = writer.form(writer.dialect.moment, x=second)
        wall = writer.form(writer.dialect.in_zone, x=moment, zone=literal(str(self._zone)))
        return double(wall) - second


def either(flag: Flag, value: Sql, other: Sql) -> Sql:
    if isinstance(flag, bool):
        return value if flag else other
    return exp.case().when(flag, value).else_(other)
