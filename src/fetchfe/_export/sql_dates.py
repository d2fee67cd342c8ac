"""A column of dates in SQL, as seconds since 1970 on the wall clock.

A column that was text at fit may be text in the database too. No database can be left to read
that, as each has its own idea of 03/04/21. So the query rewrites it as ISO, or else stops.
"""

import re
from dataclasses import dataclass
from itertools import product

import pandas as pd

from fetchfe._errors import FetchError, warn
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_stages import Checks, Stages
from fetchfe._export.sql_text import Sql, among, double, form, literal, total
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


@dataclass
class DateReader:
    dialect: Dialect
    field: Field
    is_time: bool  # it says when a row was known
    stages: Stages
    checks: Checks

    def wall_seconds(self, cell: Sql) -> Sql:
        dialect, spelling = self.dialect, self.field.date_format
        self._check_zone(cell)
        stored = f"UPPER(TRIM(CAST({cell} AS TEXT)))"
        moment, later, faults = cell, list[Sql](), list[Sql]()
        if spelling not in (None, ISO):
            stored = self.stages.add(stored)
            moment, *later = self._as_iso(cell, stored)
            faults.append(f"{moment} IS NULL")
        if "{pattern}" in dialect.contains:  # SQLite has no patterns, but reads only ISO
            is_iso = dialect.matches(dialect.as_text(moment), _ISO_TEXT)
            faults.append(self._by_type(moment, "FALSE", f"NOT {is_iso}"))
        if dialect.misread:
            faults.append(form(dialect.misread, x=moment))
        seconds = self._on_its_clock(moment)
        if dialect.lenient_with_dates:
            seconds = self.stages.add(seconds)
            faults.append(f"{seconds} IS NULL")
        else:
            seconds = dialect.finite(seconds)
        marks = [mark.upper() for mark in sorted(MISSING_MARKS)] if spelling else [""]
        unread = f"({' OR '.join(faults)}) AND NOT {among(stored, marks)}"
        self.checks.add(unread, f"Store the column {self.field.label} as dates.", cell)
        return total([seconds, *later]) if later else seconds

    def _as_iso(self, cell: Sql, stored: Sql) -> list[Sql]:
        """NULL where the text is neither in the fitted spelling nor ISO, and what AM or PM adds."""
        field, spelling = self.field, str(self.field.date_format)
        if spelling.startswith("%Y-%d"):
            raise FetchError(
                f"Column {field.name!r} has the format {spelling!r}, which SQL cannot tell from a "
                "date of its own. Fit on a column of dates."
            )
        if field.timezone or not (iso := _with_iso_day(stored, spelling, field.first_year)):
            warn(
                f"Column {field.name!r} held dates as text at fit, in a spelling that SQL cannot "
                "read. Store it as dates or as ISO text, since the query stops at any other cell."
            )
            return [self.stages.add(f"CASE WHEN {stored} LIKE '{_ISO_DAY}%' THEN {cell} END")]
        x = self.stages.add(f"TRIM(REPLACE(REPLACE({iso}, 'AM', ''), 'PM', ''))")
        whole = self.stages.add(f"""CASE
            WHEN {x} LIKE '{_ISO_DAY}' OR {x} LIKE '{_ISO_DAY} __:__:__'
                OR {x} LIKE '{_ISO_DAY} __:__:__.%' THEN {x}
            WHEN {x} LIKE '{_ISO_DAY} __:__' THEN {x} || ':00'
            WHEN {x} LIKE '{_ISO_DAY} _:__' OR {x} LIKE '{_ISO_DAY} _:__:__'
                THEN SUBSTRING({x}, 1, 11) || '0' || SUBSTRING({x} || ':00', 12, 7)
            WHEN {stored} LIKE '{_ISO_DAY}%' THEN {x} END""")
        half_day = f"""CASE WHEN {stored} LIKE '%PM' AND {whole} NOT LIKE '% 12:%' THEN 43200
            WHEN {stored} LIKE '%AM' AND {whole} LIKE '% 12:%' THEN -43200 ELSE 0 END"""
        return [whole, half_day]

    def _by_type(self, cell: Sql, of_date: str, of_text: Sql) -> Sql:
        """The form `of_date` if the cell has the type of a date, and otherwise `of_text`."""
        if self.dialect.dated is None:
            return of_text
        dated = form(self.dialect.dated, x=cell)
        if of_date == "FALSE":
            return f"(NOT {dated} AND {of_text})"
        return f"CASE WHEN {dated} THEN {form(of_date, x=cell)} ELSE {of_text} END"

    def _zone_is(self, present: bool, cell: Sql) -> Sql:
        dialect = self.dialect
        has_offset = dialect.matches(dialect.as_text(cell), _OFFSET)
        if present:
            return self._by_type(cell, dialect.zoned, has_offset)
        return self._by_type(cell, dialect.zoneless or f"NOT {dialect.zoned}", f"NOT {has_offset}")

    def _check_zone(self, cell: Sql) -> None:
        """The database would choose the clock for a zone that appears, or that a time loses."""
        had_zone = self.field.timezone is not None
        if self.is_time or not had_zone:
            bad = f"{self._zone_is(not had_zone, cell)} AND CAST({cell} AS TEXT) <> ''"
            manner = "with" if had_zone else "without"
            message = f"Store the column {self.field.label} {manner} a time zone, as it was at fit."
            self.checks.add(bad, message, cell)

    def _on_its_clock(self, moment: Sql) -> Sql:
        """Of a date, or of its ISO text. One that has no zone is on the field's clock already."""
        dialect, field = self.dialect, self.field
        seconds = double(form(dialect.seconds, x=moment))
        if field.timezone is None:
            return seconds
        offset = fixed_offset(field.timezone)
        template = dialect.in_zone if offset is None else dialect.instant or dialect.seconds
        if template is None or (offset and dialect.unsure_of_zone):
            raise FetchError(
                f"Column {field.name!r} is read on the clock of {field.timezone}, but "
                f"{dialect.title} has no time zones that the query can rely on. Fit on dates that "
                "are in UTC or have no zone."
            )
        if dialect.unsure_of_zone:
            message = f"Store {field.label} in UTC, and set the session's time zone to UTC."
            self.checks.add(form(dialect.unsure_of_zone, x=moment), message, moment)
        zoned = double(form(template, x=moment, zone=literal(field.timezone)))
        zoned = total([zoned, literal(offset)]) if offset else zoned
        if self.is_time or zoned == seconds:
            return zoned
        return f"CASE WHEN {self._zone_is(False, moment)} THEN {seconds} ELSE {zoned} END"


def fixed_offset(zone: str | None) -> float | None:
    """The seconds by which a clock is ahead of UTC, or None if that changes."""
    offset = pd.Timestamp(0, tz=zone or "UTC").tzinfo.utcoffset(None)
    return None if offset is None else float(offset.total_seconds())


def _with_iso_day(x: Sql, spelling: str, first_year: int) -> Sql | None:
    """With the day that the text begins with rewritten, if all of its parts are digits."""
    if spelling == TIME_ALONE:
        return f"'1900-01-01 ' || {x}"
    if not (found := _IN_DIGITS.fullmatch(spelling)):
        return None
    pieces = re.findall("%.|.", found[1])
    may_be_short = ("%d", "%m") if len(pieces) == 2 * found[1].count("%") - 1 else ()
    sizes = ((2, 1) if p in may_be_short else (4 if p == "%Y" else len(p),) for p in pieces)
    branches = " ".join(_branch(x, pieces, each, first_year) for each in product(*sizes))
    return f"CASE WHEN {x} LIKE '{_ISO_DAY}%' THEN {x} {branches} END"


def _branch(x: Sql, pieces: list[str], sizes: tuple[int, ...], first_year: int) -> Sql:
    shape, parts = "", {"%Y": "'1900'", "%m": "'01'", "%d": "'01'"}
    for piece, size in zip(pieces, sizes, strict=True):
        parts[piece] = "'0' || " * (size == 1) + f"SUBSTRING({x}, {len(shape) + 1}, {size})"
        shape += "_" * size if piece.startswith("%") else piece
    if short := parts.get("%y"):
        century, year = divmod(first_year, 100)
        parts["%Y"] = (
            f"CASE WHEN {short} < '{year:02}' THEN '{century + 1:02}' ELSE '{century:02}' END"
            f" || {short}"
        )
    day = " || '-' || ".join(parts[code] for code in ("%Y", "%m", "%d"))
    return f"WHEN {x} LIKE '{shape}%' THEN {day} || SUBSTRING({x}, {len(shape) + 1}, 99)"
