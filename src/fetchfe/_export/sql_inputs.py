"""A table's columns in SQL, read as their fields prescribe. What cannot be, stops the query."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import groupby

import numpy as np

from fetchfe._export.sql_dates import DateReader
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_names import users_table
from fetchfe._export.sql_stages import Checks, Stages
from fetchfe._export.sql_text import (
    Parts,
    Sql,
    among,
    column,
    double,
    form,
    literal,
    named,
    without,
)
from fetchfe._table.cells import marked_numbers
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import LEAST_INEXACT, LONG_KEYS, Kind

_NUMERAL = "^[-+]?((0|[1-9][0-9]{0,14})([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?$"
_MOST_NESTED_LETTERS = 50
# A Latin, Greek, Cyrillic, Arabic, Korean or Japanese letter, and a mark that may be part of it.
_COMBINING = (
    "[A-Za-z\xc0-\u01b0\u0391-\u045f\u0627-\u064a\u1100-\u1112\u3041-\u30fe\uac00-\ud7a3]"
    "[\u0300-\u0314\u031b\u0323-\u0331\u0342\u0345\u0653-\u0655\u1161-\u11c2\u3099\u309a]"
)


def read_table(
    dialect: Dialect,
    name: str,
    source: str | list[str],
    fields: Mapping[str, Field],
    times: Collection[Field | None] = (),
    kept: Iterable[Name] = (),
    keys: Collection[Field] = (),
) -> Parts:
    """Parts of a query, of which the last has that name: the kept columns, then the fields.

    `times` are the fields that say when a row was known, and `keys` those that link it.
    """
    as_stored = {str(each): column(each) for each in kept}
    read = as_stored | {field.label: column(field.name) for field in fields.values()}
    reader = _Reader(dialect)
    typed = {label: reader.read(field, field in times) for label, field in fields.items()}
    for label, field in fields.items():
        if field in keys and field.kind is Kind.CODE:
            reader.checks.add(f"ABS({typed[label]}) >= {literal(LEAST_INEXACT)}", LONG_KEYS)
    parts, table = reader.stages.parts(name, users_table(dialect, source, read), named(read))
    select = f"SELECT {named(as_stored | typed)} FROM {table} AS r {reader.checks.clause()}"
    return parts | {name: f"{select} {dialect.fence}"}


class _Reader:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self.stages, self.checks = dialect, Stages(dialect, "text"), Checks(dialect)

    def read(self, field: Field, is_time: bool) -> Sql:
        """As text or as a double, with NULL for whatever counts as missing."""
        if field.kind is Kind.TEXT:
            return self._text(field)
        cell, values = self._unmarked(field), field.missing_values
        if field.unit:
            count, parts = (literal(float(each)) for each in field.tick.as_integer_ratio())
            return f"({without(self._number(field, cell), values)} * {count} / {parts})"
        if field.kind is Kind.DATE:
            dates = DateReader(self._dialect, field, is_time, self.stages, self.checks)
            return without(dates.wall_seconds(cell), values)
        if field.kind is Kind.BOOLEAN:  # a mark of 0 or 1 does not stand for false or true
            values = [value for value in values if value not in (0, 1)]
        return form(self._dialect.numeric_key, x=without(self._number(field, cell), values))

    def _unmarked(self, field: Field) -> Sql:
        """The cell, or NULL if it is a mark that could not be read as a number or a date."""
        cell, is_date = column(field.name), field.kind is Kind.DATE and not field.unit
        if marks := [mark for mark in field.missing if is_date or not marked_numbers((mark,))]:
            text = f"TRIM(' ' FROM {self._dialect.as_text(cell)})"
            return self.stages.add(f"CASE WHEN NOT {among(text, marks)} THEN {cell} END")
        return cell

    def _number(self, field: Field, cell: Sql) -> Sql:
        dialect = self._dialect
        message = f"Store the column {field.label} as numbers, with NULL for a missing value."
        if field.decimal == ",":  # to SQL, 1.234 would not be a thousand
            point = dialect.matches(dialect.as_text(cell), "[.]")
            self.checks.add(f"NOT {form(dialect.not_text, x=cell)} AND {point}", message, cell)
        template = dialect.boolean if field.kind is Kind.BOOLEAN else dialect.number
        plain = form(template, x=cell, text=f"CAST({cell} AS TEXT)")
        number = double(plain)
        if dialect.no_number:
            self.checks.add(form(dialect.no_number, x=plain, number=number), message, cell)
        return dialect.finite(number) if field.bits == 64 else _narrowed(number, field.bits)

    def _text(self, field: Field) -> Sql:
        dialect, cell = self._dialect, column(field.name)
        text = form(dialect.decoded, x=cell, text=dialect.cast_to_text(cell))
        text = self.stages.add(form(dialect.exact, x=text))
        # A whole number has one spelling, unless it has lost its zeros or a double has rounded it.
        lost = f"{cell} IS NOT NULL" if field.zero_padded else dialect.matches(text, "[^-0-9]")
        message = f"Store the column {field.label} as text, as it was at fit."
        self.checks.add(f"{form(dialect.not_text, x=cell)} AND {lost}", message, cell)
        text = self._composed(text, field)
        if field.intervals:  # whose whole ends have one spelling
            text = f"REPLACE(REPLACE(REPLACE({text}, '.0,', ','), '.0]', ']'), '.0)', ')')"
        text = f"TRIM(' ' FROM {text})"
        if values := field.missing_values:
            text, test = self.stages.add(text), dialect.numeral
            numeral = form(test, x=text) if test else dialect.matches(text, _NUMERAL)
            number = f"CASE WHEN {numeral} THEN {double(text)} END"
            text = f"CASE WHEN {among(number, values)} THEN NULL ELSE {text} END"
        return without(text, ["", *(m for m in field.missing if not marked_numbers((m,)))])

    def _composed(self, text: Sql, field: Field) -> Sql:
        """With each accented letter as one character. Some dialects know only those seen at fit."""
        if field.accented is None:
            return text
        if self._dialect.normalized:
            return form(self._dialect.normalized, x=text)
        message = f"Store the column {field.label} in Unicode form NFC, with no separate accents."
        self.checks.add(self._dialect.matches(text, _variants()), message, text)
        if field.accented:
            text = self.stages.add(_with_letters(self._dialect, text, field.accented))
        self.checks.add(self._dialect.matches(text, _COMBINING), message, text)
        return text


def _with_letters(dialect: Dialect, text: Sql, accented: str) -> Sql:
    """With each of these letters in place of its parts."""
    parts = {letter: unicodedata.normalize("NFD", letter) for letter in accented}
    letters = sorted(parts, key=lambda letter: -len(parts[letter]))  # ệ before ẹ
    if dialect.composed:
        return form(
            dialect.composed,
            x=text,
            marks=literal("".join(sorted({part[-1] for part in parts.values()}))),
            parts=literal("".join(parts[letter].ljust(4) for letter in letters)),
            letters=literal("".join(letters)),
        )
    if len(letters) > _MOST_NESTED_LETTERS:
        return text
    pairs = (literal(each) for letter in letters for each in (parts[letter], letter))
    # As a form, since SQLGlot cannot parse so deep a nest.
    return form("REPLACE(" * len(letters) + "{}" + ", {}, {})" * len(letters), text, *pairs)


@cache
def _variants() -> str:
    """The characters that NFC replaces wherever they stand, such as the ohm sign."""
    runs = groupby(map(chr, range(0x30000)), lambda c: unicodedata.is_normalized("NFC", c))
    ranges = (list(run) for is_normal, run in runs if not is_normal)
    return "[" + "".join(f"{run[0]}-{run[-1]}" if run[1:] else run[0] for run in ranges) + "]"


def _narrowed(x: Sql, bits: int) -> Sql:
    """The nearest float of so many bits, by Veltkamp's splitting, or NULL if there is none.

    SQLite has no such types to cast to, and in the others a cast fails outside the range.
    """
    info = np.finfo(f"float{bits}")
    normal = literal(2.0**info.minexp)
    # Doubles near it are as far apart as the subnormal narrow floats.
    shift = literal(1.5 * 2.0 ** (info.minexp - info.nmant + 52))
    overflow = literal(2.0**info.maxexp - 2.0 ** (info.maxexp - info.nmant - 2))
    split = literal(2.0 ** (52 - info.nmant) + 1)
    return f"""CASE WHEN ABS({x}) < {normal} THEN ({x} + {shift}) - {shift}
        WHEN ABS({x}) < {overflow} THEN {x} * {split} - ({x} * {split} - {x}) END"""
