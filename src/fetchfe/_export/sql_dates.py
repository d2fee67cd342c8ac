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
from fetchfe._export.sql_values import ROW, Sql, column, double, fill, literal
from fetchfe._export.sql_writer import Writer
from fetchfe._table.cells import MISSING_MARKS
from fetchfe._table.dates import ISO
from fetchfe._table.schema import Field
from fetchfe._table.spellings import TIME_ALONE

_ISO_DAY = "____-__-__"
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


def wall_seconds(writer: Writer, field: Field, stages: Stages) -> Sql:
    cell, spelling = column(ROW, field.name), field.date_format
    stored = fill("UPPER(TRIM(CAST(:x AS TEXT)))", x=cell)
    if spelling is None or spelling == ISO:
        seconds = _seconds(writer, field, cell)
        if not writer.dialect.lenient_with_dates:
            return writer.finite(seconds)
    else:
        stored = stages.add(stored)
        seconds = _from_text(writer, field, spelling, stored, stages)
    marks = [literal(mark.upper()) for mark in sorted(MISSING_MARKS)]
    unread = exp.and_(seconds.is_(exp.Null()), stored.isin(*marks).not_())
    return writer.unless(unread, seconds, f"Store the column {field.label} as dates. ", stored)


def _from_text(writer: Writer, field: Field, spelling: str, stored: Sql, stages: Stages) -> Sql:
    """NULL where the text is neither in the fitted spelling nor ISO."""
    if spelling.startswith("%Y-%d"):
        raise FetchError(
            f"Column {field.name!r} has the format {spelling!r}, which SQL cannot tell from a date "
            "of its own. Fit on a column of dates."
        )
    if field.timezone is None and (iso := _with_iso_day(spelling)):
        text = stages.add(fill(_WITHOUT_HALF, x=fill(iso, x=stored)), 1)
        text = stages.add(fill(_WHOLE_CLOCK, x=text, stored=stored), 2)
        return stages.add(_seconds(writer, field, text) + fill(_HALF, x=text, stored=stored), 3)
    writer.doubts.append(
        f"Column {field.name!r} held dates as text at fit, in a spelling that SQL cannot read. "
        "Store it as dates or as ISO text, since the query stops at any other cell."
    )
    cell = exp.case().when(stored.like(literal(f"{_ISO_DAY}%")), column(ROW, field.name))
    return stages.add(_seconds(writer, field, stages.add(cell, 1)), 2)


def _with_iso_day(spelling: str) -> str | None:
    """A template that rewrites the day that a text begins with, if all of its parts are digits."""
    if spelling == TIME_ALONE:
        return "'1900-01-01 ' || :x"
    if not (found := _IN_DIGITS.fullmatch(spelling)):
        return None
    pieces = re.findall("%.|.", found[1])
    may_be_short = ("%d", "%m") if len(pieces) == 2 * found[1].count("%") - 1 else ()
    sizes = ((2, 1) if p in may_be_short else (4 if p == "%Y" else len(p),) for p in pieces)
    branches = " ".join(_branch(pieces, each) for each in product(*sizes))
    return f"CASE WHEN :x LIKE '{_ISO_DAY}%' THEN :x {branches} END"


def _branch(pieces: list[str], sizes: tuple[int, ...]) -> str:
    shape, parts = "", {"%Y": "'1900'", "%m": "'01'", "%d": "'01'"}
    for piece, size in zip(pieces, sizes, strict=True):
        parts[piece] = "'0' || " * (size == 1) + f"SUBSTRING(:x, {len(shape) + 1}, {size})"
        shape += "_" * size if piece.startswith("%") else piece
    if short := parts.get("%y"):  # as strptime has it
        parts["%Y"] = f"CASE WHEN {short} < '69' THEN '20' ELSE '19' END || {short}"
    day = " || '-' || ".join(parts[code] for code in ("%Y", "%m", "%d"))
    return f"WHEN :x LIKE '{shape}%' THEN {day} || SUBSTRING(:x, {len(shape) + 1}, 99)"


def _seconds(writer: Writer, field: Field, moment: Sql) -> Sql:
    """Of a date, or of its ISO text. One that has no zone is on the field's clock already."""
    seconds = _on_its_clock(writer, field, moment)
    if writer.dialect.misread is None:
        return seconds
    misread = writer.form(writer.dialect.misread, x=moment)
    return writer.unless(misread, seconds, f"Store the column {field.label} as dates. ", moment)


def _on_its_clock(writer: Writer, field: Field, moment: Sql) -> Sql:
    dialect = writer.dialect
    if dialect.seconds is None:
        raise writer.refusal(f"dates, which column {field.name!r} holds")
    seconds = double(writer.form(dialect.seconds, x=moment))
    if field.timezone is None:
        return seconds
    offset = pd.Timestamp(0, tz=field.timezone).tzinfo.utcoffset(None)
    if (form := dialect.in_zone if offset is None else dialect.instant) is None:
        usable = "are in UTC or have no zone" if dialect.instant else "have no zone"
        raise FetchError(
            f"Column {field.name!r} is read on the clock of {field.timezone}, but {dialect.title} "
            f"has no time zones that the query can rely on. Fit on dates that {usable}."
        )
    zoned = double(writer.form(form, x=moment, zone=literal(field.timezone)))
    zoned = zoned + literal(offset.total_seconds()) if offset else zoned
    if dialect.zoneless:
        zoned = exp.case().when(writer.form(dialect.zoneless, x=moment), seconds).else_(zoned)
    if dialect.unsure_of_zone:
        message = f"Store {field.label} in UTC, and set the session's time zone to UTC. "
        zoned = writer.unless(writer.form(dialect.unsure_of_zone, x=moment), zoned, message, moment)
    return zoned
