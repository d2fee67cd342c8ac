"""What the export must know of a dialect. `dialects.py` fills it in for each.

A query is written for PostgreSQL, and SQLGlot translates it. A *form* is for what SQLGlot cannot
translate, or gets wrong: the dialect's own text, which goes into the query as it stands, with SQL
in place of each {name}.
"""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

from fetchfe._errors import FetchError
from fetchfe._export.sql_text import Sql, form, literal


def _calendar_by_arithmetic() -> dict[str, str]:
    """With no date functions. Years begin in March here, so that a leap day comes last."""
    days = "(FLOOR({0} / 86400) + 719468)"
    centuries = f"FLOOR((4 * {days} + 3) / 146097)"
    julian = f"({days} + FLOOR((3 * {centuries} + 3) / 4))"  # as if no leap day were ever skipped
    years = f"FLOOR((4 * {julian} + 3) / 1461)"
    since_march = f"({julian} - FLOOR(1461 * {years} / 4))"
    months = f"FLOOR((5 * {since_march} + 2) / 153)"
    year = f"FLOOR((4 * {julian} + 240) / 1461)"
    new_year = f"(FLOOR(1461 * ({year} - 1) / 4) - FLOOR((3 * FLOOR(({year} - 1) / 100) + 3) / 4))"
    return {
        "year": year,
        "month": f"({months} + CASE WHEN {since_march} < 306 THEN 3 ELSE -9 END)",
        "day": f"({since_march} - FLOOR((153 * {months} + 2) / 5) + 1)",
        "day_of_year": f"({days} - {new_year} - 305)",
    }


@dataclass(frozen=True)
class Dialect:
    name: str
    """As SQLGlot knows it."""
    title: str
    _: KW_ONLY
    tested: bool = False

    fold: Callable[[str], object] = str.lower
    """Gives the same for quoted names that it takes for one."""
    capitalises: bool = False
    """It stores a name that was given without quotes in capitals."""
    unquotable: str = "\0"
    """A pattern for what no quoted name can hold."""
    respelt: tuple[str, str] | None = None
    """A pattern for texts that plain quotes would change, and a form of their {hex}."""

    # A cast inside the CASE could be tried in advance.
    stop: str = "CAST(CASE WHEN {when} THEN {quoting} ELSE '1' END AS INTEGER) <> 0"
    """A condition that holds, or else {when} a row is bad raises the {message}, or that message
    {quoting} a cell."""

    holds_infinities: bool = True
    stops_at_overflow: bool = False
    extremes_skip_nulls: bool = False
    """In GREATEST and LEAST."""
    double: str | None = None
    """The double with these {digits}, where the literal alone would be a short decimal."""
    number: str = "{x}"
    boolean: str = "CAST({x} AS INTEGER)"
    no_number: str | None = None
    """Whether casting {x} to the {number} misreads it, and gives no error."""
    numeral: str | None = None
    """Whether a text is a number without leading zeros, where no pattern can say so."""
    numeric_key: str = "{x}"
    """A double, such that equal numbers join."""
    partition: str = "{x}"
    """A double, as PARTITION BY takes it."""

    contains: str
    """Whether the text {x} has a match of a regular {pattern}, or of a {glob}."""
    not_text: str
    """Whether the cell has the type of a number or a boolean."""
    text: str = "{cast}"
    """{x} as text, where SQLGlot's {cast} will not do."""
    decoded: str = "{text}"
    """That {text}, or if {x} is bytes, the text that they spell. A number comes out as digits
    alone only if those are exact."""
    exact: str = "{x}"
    """A text that equals only itself, whatever the collation that it came with."""
    normalized: str | None = None
    """In Unicode's form NFC."""
    composed: str | None = None
    """Failing that, with each of {letters} for its 4 padded {parts}, which end in {marks}."""
    words: str = ""
    """A row for each distinct piece of {x} between matches of the {pattern}, once each of the
    {capitals} is replaced by one of the {letters}."""
    digest: str = ""
    """The SHA-256 of a text."""

    seconds: str
    """Since 1970, on the clock of a date that has no zone."""
    instant: str | None = None
    """Seconds since 1970 in UTC, of a date that has a zone, where `seconds` will not do."""
    in_zone: str | None = None
    """Seconds since 1970 on the clock of the named {zone}."""
    moment: str = "{x}"
    """The date with a zone that lies so many whole seconds after 1970."""
    timestamp: str = "CAST({x} AS TIMESTAMP)"
    """A date without a zone, from ISO text."""
    utc_timestamp: str = "CAST({x} || '+00:00' AS TIMESTAMPTZ)"
    """One with a zone, from such a text in UTC."""
    dated: str | None = None
    """Whether the cell has the type of a date. Without it, every cell is judged by its text."""
    zoned: str = "FALSE"
    """Whether that type has a zone."""
    zoneless: str | None = None
    """Whether it lacks one, where some types are neither."""
    lenient_with_dates: bool = False
    """A text that is no date may give NULL, and not an error."""
    misread: str | None = None
    """Whether `seconds` or `instant` makes a wrong number of this cell, and no error."""
    unsure_of_zone: str | None = None
    """Whether `instant` may be wrong for this cell. Such a dialect is refused all zones but UTC."""

    longest: float = math.inf
    """The bytes of a query that it can be relied on to take, with its default settings."""
    many_parts: bool = True
    """Whether a WITH can hold a part for each window. If not, those are subqueries."""
    fence: str = ""
    """Ends a step, so that the planner does not paste its formulas into every use of them."""
    values: tuple[str, str] | None = None
    """A table of {rows}, and the name of its column number {n}."""

    lacks: frozenset[str] = frozenset(
        {"number_with", "range_start", "last_number", "first_words", "word_score", "part"}
    )
    """The operators that it is refused."""
    operators: Mapping[str, str] = field(default_factory=_calendar_by_arithmetic)
    functions: Mapping[str, str] = field(default_factory=dict)
    """By SQLGlot's names for a function and for its arguments."""

    def refusal(self, what: str, remedy: str = "Drop the features that need it.") -> FetchError:
        return FetchError(f"We know no correct SQL in {self.title} for {what}. {remedy}")

    def finite(self, x: Sql) -> Sql:
        """NULL in place of an infinity, or of NaN, which is never below a number."""
        guarded = f"CASE WHEN ABS({x}) <= {literal(sys.float_info.max)} THEN {x} END"
        return guarded if self.holds_infinities else x

    def cast_to_text(self, cell: Sql) -> Sql:
        return form(self.text, x=cell, cast=f"CAST({cell} AS TEXT)")

    def as_text(self, cell: Sql) -> Sql:
        return form(self.exact, x=self.cast_to_text(cell))

    def matches(self, text: Sql, pattern: str, glob: str = "") -> Sql:
        """Of an exact text. A pattern beyond classes of characters and `.*` needs its GLOB."""
        shape = literal(f"*{glob or pattern.replace('.*', '*')}*")
        return form(self.contains, x=text, pattern=literal(pattern), glob=shape)
