"""The calendar arithmetic of `_history/clock.py` in SQL, on seconds since 1970 in UTC."""

from collections.abc import Callable

from fetchfe._export.sql_dates import fixed_offset
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_text import Sql, double, form, literal
from fetchfe._expr.operator import Operator
from fetchfe._expr.operators import dates
from fetchfe._history.clock import DAY, LAST_MOMENT
from fetchfe._history.spans import Span

Flag = bool | Sql  # known now, or only to the database


class Clock:
    """Of one zone, or of none. `keep` may put a column in place of a value that is used often."""

    def __init__(
        self, dialect: Dialect, zone: str | None, keep: Callable[[Sql], Sql] = str
    ) -> None:
        self._dialect, self._zone, self._keep = dialect, zone, keep
        self._fixed = fixed_offset(zone)

    def is_midnight(self, instant: Sql) -> Sql:
        return f"{self._on_the_wall(instant)} = {self._day(instant)} * {DAY}"

    def start_of_day(self, instant: Sql) -> Sql:
        return self._as_instant(f"({self._day(instant)} * {DAY})")

    def end_of_day(self, instant: Sql) -> Sql:
        next_day = self._as_instant(f"(({self._day(instant)} + 1) * {DAY})")
        return f"({next_day} - 1)"

    def before(self, instant: Sql, span: Span) -> Sql:
        """A day that the earlier month lacks becomes that month's last."""
        if not span.months and not span.days:
            return f"({instant} - {literal(float(span.seconds))})"
        wall = self._on_the_wall(instant)
        if not span.months:
            return self._as_instant(f"({wall} - {span.days * DAY})")
        reached, next_month = self._months_back(instant, span.months)
        day = f"LEAST({reached}, {next_month} - 1)"
        return self._as_instant(f"({wall} - ({self._day(instant)} - {day}) * {DAY})")

    def targets_known(self, instant: Sql, horizon: Span, by_day: Flag) -> Sql:
        """The time up to which all rows' targets are known."""
        latest = self.before(instant, horizon)
        if not horizon.months:
            return latest
        reached, next_month = self._months_back(instant, horizon.months)
        whole_month = f"{reached} >= {next_month}"
        if by_day:
            month_end = f"{self._day(instant)} + 1 = {self._first_day(instant, 1)}"
            whole_month += f" OR {month_end}" if by_day is True else f" OR {by_day} AND {month_end}"
        month_over = self._as_instant(f"({next_month} * {DAY})")
        return either(whole_month, f"{month_over} - {literal(LAST_MOMENT)}", latest)

    def _months_back(self, instant: Sql, months: int) -> tuple[Sql, Sql]:
        """The same day of the earlier month, perhaps past its end, and the next month's first."""
        days_on = f"{self._day(instant)} - {self._first_day(instant, 0)}"
        reached = f"({self._first_day(instant, -months)} + ({days_on}))"
        return reached, self._first_day(instant, 1 - months)

    def _first_day(self, instant: Sql, months_on: int) -> Sql:
        """Of a month. Months count from March of the year 0, so that a leap day comes last."""
        year, month = (self._part(each, instant) for each in (dates.year, dates.month))
        n = f"({self._keep(f'({year} * 12 + {month} - 3)')} + {months_on})"
        return self._keep(
            f"(FLOOR((153 * {n} - 1836 * FLOOR({n} / 12) + 2) / 5) + 365 * FLOOR({n} / 12)"
            f" + FLOOR({n} / 48) - FLOOR({n} / 1200) + FLOOR({n} / 4800) - 719468)"
        )

    def _part(self, operator: Operator, instant: Sql) -> Sql:
        wall, own = self._on_the_wall(instant), self._dialect.operators.get(operator.name)
        return double(form(own, wall) if own else str(operator.sql).format(wall))

    def _day(self, instant: Sql) -> Sql:
        return f"FLOOR({self._on_the_wall(instant)} / {DAY})"

    def _on_the_wall(self, instant: Sql) -> Sql:
        if self._fixed is not None:
            return f"({instant} + {literal(self._fixed)})" if self._fixed else instant
        instant = self._keep(instant)
        return self._keep(f"({instant} + {self._offset(instant)})")

    def _as_instant(self, wall: Sql) -> Sql:
        """A repeated or skipped wall time has two readings, and takes the earlier."""
        if self._fixed is not None:
            return f"({wall} - {literal(self._fixed)})" if self._fixed else wall
        wall = self._keep(wall)
        guess = self._keep(f"({wall} - {self._offset(f'{wall} - {DAY}')})")
        return f"({wall} - {self._offset(guess)})"

    def _offset(self, instant: Sql) -> Sql:
        dialect, second = self._dialect, f"FLOOR({instant})"
        if dialect.in_zone is None:
            raise dialect.refusal(
                f"the days of {self._zone}, as it has no time zones that the query can rely on",
                "Fit on dates that are in UTC or have no zone.",
            )
        moment = form(dialect.moment, x=second)
        wall = form(dialect.in_zone, x=moment, zone=literal(str(self._zone)))
        return f"({double(wall)} - {second})"


def either(flag: Flag, value: Sql, other: Sql) -> Sql:
    if isinstance(flag, bool):
        return value if flag else other
    return f"CASE WHEN {flag} THEN {value} ELSE {other} END"
