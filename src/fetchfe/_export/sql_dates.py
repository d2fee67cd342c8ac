"""A column of dates in SQL, as seconds since 1970 on the wall clock.

A column that was text at fit may be text in the database too. No database can be left to read
that, as each has its own idea of 03/04/21. So the query rewrites it as ISO, or else stops.
"""

import re
from itertools import product

import pandas as pd
from sqlglot import exp

from fetchfe._errors import FetchError
from fetchfe._export.sql_stages import Stages
from fetchfe._export.sql_values import Sql, double, fill, literal
from fetchfe._export.sql_writer import Checks, Writer, slots
from fetchfe._table.cells import MISSING_MARKS
from fetchfe._table.dates import ISO
from fetchfe._table.schema import Field
from fetchfe._table.spellings import TIME_ALONE

_ISO_DAY = "____-__-__"
_ISO_TEXT = (
    "^ *[0-9]{4}([-/][0-9][0-9]?){2}"
    "([T ]([01]?[0-9]|2[0-3])(:[0-5][0-9]){1,2}([.][0-9]+)? ?(Z|UTC|[-+][0-9:]+)?)? *$"
)
_OFFSET = ":.*[-+/TZtz]"  # after the hour: +02, Z, UTC or Europe/Rome
_IN_DIGITS = re.compile(r"((?:%[dmyY][-/. ]?){1,2}%[dmyY])(?: %[HI]:%M(?::%S(?:\.%f)?)?(?: ?%p)?)?")
_WITHOUT_HALF = "TRIM(REPLACE(REPLACE(:x, 'AM', ''), 'PM', ''))"
_WHOLE_CLOCK = f"""CASE
    WHEN :x LIKE '{_ISO_DAY}' OR :x LIKE '{_ISO_DAY} __:__:__'
    OR :x LIKE '{_ISO_DAY} __:__:__.%' THEN :x
    WHEN :x LIKE '{_ISO_DAY} __:__' THEN :x || ':00'
    WHEN :x LIKE '{_ISO_DAY} _:__' OR :x LIKE '{_ISO_DAY} _:__:__'
    THEN SUBSTRING(:x, 1, 11) || '0' || SUBSTRING(:x || ':00', 12, 7)
    WHEN :stored LIKE '{_ISO_DAY}%' THEN :x END"""
_HALF = """CASE WHEN :stored LIKE '%PM' AND :x NOT LIKE '% 12:%' THEN 43200
    WHEN :stored LIKE '%AM' AND :x LIKE '% 12:%' THEN -43200 ELSE 0 END"""


def wall_seconds(
    writer: Writer, field: Field, cell: Sql, is_time: bool, stages: Stages, checks: Checks
) -> Sql:
    dialect, spelling = writer.dialect, field.date_format
    if dialect.seconds is None:
        raise writer.refusal(f"dates, which column {field.name!r} holds")
    _check_zone(writer, field, cell, is_time, checks)
    stored = fill("UPPER(TRIM(CAST(:x AS TEXT)))", x=cell)
    moment, later, faults = cell, None, list[Sql]()
    if spelling not in (None, ISO):
        stored = stages.add(stored)
        moment, later = _as_iso(writer, field, cell, stored, stages)
        faults.append(moment.is_(exp.Null()))
    if "pattern" in slots(dialect.contains or ""):  # SQLite has none, but reads only ISO
        is_iso = writer.contains(writer.as_text(moment), _ISO_TEXT)
        faults.append(_by_type(writer, moment, "FALSE", is_iso.not_()))
    if dialect.misread:
        faults.append(writer.form(dialect.misread, x=moment))
    seconds = _on_its_clock(writer, field, moment, is_time, checks)
    if dialect.lenient_with_dates:
        seconds = stages.add(seconds)
        faults.append(seconds.is_(exp.Null()))
    marks = [literal(mark.upper()) for mark in (sorted(MISSING_MARKS) if spelling else [""])]
    unread = exp.and_(exp.or_(*faults), stored.isin(*marks).not_())
    checks.add(unread, f"Store the column {field.label} as dates.", cell)
    seconds = seconds if dialect.lenient_with_dates else writer.finite(seconds)
    return seconds if later is None else seconds + later


def fixed_offset(zone: str | None) -> float | None:
    """The seconds by which a clock is ahead of UTC, or None if that changes."""
    offset = pd.Timestamp(0, tz=zone or "UTC").tzinfo.utcoffset(None)
    return None if offset is None else float(offset.total_seconds())


def _as_iso(
    writer: Writer, field: Field, cell: Sql, stored: Sql, stages: Stages
) -> tuple[Sql, Sql | None]:
    """NULL where the text is neither in the fitted spelling nor ISO, and what AM or PM adds."""
    spelling = str(field.date_format)
    if spelling.startswith("%Y-%d"):
        raise FetchError(
            f"Column {field.name!r} has the format {spelling!r}, which SQL cannot tell from a date "
            "of its own. Fit on a column of dates."
        )
    if field.timezone is None and (iso := _with_iso_day(spelling, field.first_year)):
        text = stages.add(fill(_WITHOUT_HALF, x=fill(iso, x=stored)))
        text = stages.add(fill(_WHOLE_CLOCK, x=text, stored=stored))
        return text, fill(_HALF, x=text, stored=stored)
    writer.doubts.append(
        f"Column {field.name!r} held dates as text at fit, in a spelling that SQL cannot read. "
        "Store it as dates or as ISO text, since the query stops at any other cell."
    )
    return stages.add(exp.case().when(stored.like(literal(f"{_ISO_DAY}%")), cell)), None


def _with_iso_day(spelling: str, first_year: int) -> str | None:
    """A template that rewrites the day that a text begins with, if all of its parts are digits."""
    if spelling == TIME_ALONE:
        return "'1900-01-01 ' || :x"
    if not (found := _IN_DIGITS.fullmatch(spelling)):
        return None
    pieces = re.findall("%.|.", found[1])
    may_be_short = ("%d", "%m") if len(pieces) == 2 * found[1].count("%") - 1 else ()
    sizes = ((2, 1) if p in may_be_short else (4 if p == "%Y" else len(p),) for p in pieces)
    branches = " ".join(_branch(pieces, each, first_year) for each in product(*sizes))
    return f"CASE WHEN :x LIKE '{_ISO_DAY}%' THEN :x {branches} END"


def _branch(pieces: list[str], sizes: tuple[int, ...], first_year: int) -> str:
    shape, parts = "", {"%Y": "'1900'", "%m": "'01'", "%d": "'01'"}
    for piece, size in zip(pieces, sizes, strict=True):
        parts[piece] = "'0' || " * (size == 1) + f"SUBSTRING(:x, {len(shape) + 1}, {size})"
        shape += "_" * size if piece.startswith("%") else piece
    if short := parts.get("%y"):
        century, year = divmod(first_year, 100)
        parts["%Y"] = (
            f"CASE WHEN {short} < '{year:02}' THEN '{century + 1:02}' ELSE '{century:02}' END"
            f" || {short}"
        )
    day = " || '-' || ".join(parts[code] for code in ("%Y", "%m", "%d"))
    return f"WHEN :x LIKE '{shape}%' THEN {day} || SUBSTRING(:x, {len(shape) + 1}, 99)"


def _by_type(writer: Writer, cell: Sql, form: str, of_text: Sql) -> Sql:
    """The form if the cell has the type of a date, and otherwise what its text says."""
    if writer.dialect.dated is None:
        return of_text
    dated = writer.form(writer.dialect.dated, x=cell)
    if form == "FALSE":
        return exp.and_(dated.not_(), of_text)
    return exp.case().when(dated, writer.form(form, x=cell)).else_(of_text)


def _has_zone(writer: Writer, cell: Sql) -> Sql:
    offset = writer.contains(writer.as_text(cell), _OFFSET)
    return _by_type(writer, cell, writer.dialect.zoned, offset)


def _lacks_zone(writer: Writer, cell: Sql) -> Sql:
    dialect, offset = writer.dialect, writer.contains(writer.as_text(cell), _OFFSET)
    return _by_type(writer, cell, dialect.zoneless or f"NOT {dialect.zoned}", offset.not_())


def _check_zone(writer: Writer, field: Field, cell: Sql, is_time: bool, checks: Checks) -> None:
    """The database would choose the clock for a zone that appears, or that a row's time loses."""
    if field.timezone is None:
        bad, manner = _has_zone(writer, cell), "without"
    elif is_time:
        bad, manner = _lacks_zone(writer, cell), "with"
    else:
        return
    filled = fill("CAST(:x AS TEXT) <> ''", x=cell)
    message = f"Store the column {field.label} {manner} a time zone, as it was at fit."
    checks.add(exp.and_(bad, filled), message, cell)


def _on_its_clock(writer: Writer, field: Field, moment: Sql, is_time: bool, checks: Checks) -> Sql:
    """Of a date, or of its ISO text. One that has no zone is on the field's clock already."""
    dialect = writer.dialect
    seconds = double(writer.form(str(dialect.seconds), x=moment))
    if field.timezone is None:
        return seconds
    offset = fixed_offset(field.timezone)
    form = dialect.in_zone if offset is None else dialect.instant
    if form is None or (offset and dialect.unsure_of_zone):
        raise FetchError(
            f"Column {field.name!r} is read on the clock of {field.timezone}, but {dialect.title} "
            "has no time zones that the query can rely on. Fit on dates that are in UTC or have "
            "no zone."
        )
    if dialect.unsure_of_zone:
        message = f"Store {field.label} in UTC, and set the session's time zone to UTC."
        checks.add(writer.form(dialect.unsure_of_zone, x=moment), message, moment)
    zoned = double(writer.form(form, x=moment, zone=literal(field.timezone)))
    zoned = zoned + literal(offset) if offset else zoned
    if is_time or (offset == 0 and form == dialect.seconds):
        return zoned
    return exp.case().when(_lacks_zone(writer, moment), seconds).else_(zoned)
