"""A table's columns in SQL, read as their fields prescribe. What cannot be, stops the query."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import groupby

import numpy as np
from sqlglot import exp

from fetchfe._export.sql_dates import wall_seconds
from fetchfe._export.sql_stages import Stages
from fetchfe._export.sql_values import (
    ROW,
    Sql,
    column,
    double,
    fill,
    literal,
    named,
    trimmed,
    without,
)
from fetchfe._export.sql_writer import Checks, Writer, slots
from fetchfe._table.cells import marked_numbers
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Kind

_WHOLE_ENDS = "REPLACE(REPLACE(REPLACE(:x, '.0,', ','), '.0]', ']'), '.0)', ')')"
_NUMERAL = "^[-+]?((0|[1-9][0-9]{0,14})([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?$"
_MOST_NESTED_LETTERS = 50
# A Latin, Greek, Cyrillic, Arabic, Korean or Japanese letter, and a mark that may be part of it.
_COMBINING = (
    "[A-Za-z\xc0-\u01b0\u0391-\u045f\u0627-\u064a\u1100-\u1112\u3041-\u30fe\uac00-\ud7a3]"
    "[\u0300-\u0314\u031b\u0323-\u0331\u0342\u0345\u0653-\u0655\u1161-\u11c2\u3099\u309a]"
)


def read_table(
    writer: Writer,
    name: str,
    source: str | list[str],
    fields: Mapping[str, Field],
    times: Collection[Field | None] = (),
    kept: Iterable[Name] = (),
) -> dict[str, exp.Select]:
    """Parts of a query, of which the last has that name: the kept columns, then the fields.

    `times` are the fields that say when a row was known.
    """
    as_stored = {str(each): column(ROW, each) for each in kept}
    read = as_stored | {field.label: column(ROW, field.name) for field in fields.values()}
    reader = _Reader(writer)
    typed = {label: reader.read(field, field in times) for label, field in fields.items()}
    parts, table = reader.stages.parts(name, writer.table(source, read), named(read))
    select = exp.select(*named(as_stored | typed)).from_(table, copy=False)
    return parts | {name: writer.fenced(reader.checks.on(select))}


class _Reader:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._dialect = writer, writer.dialect
        self.stages, self.checks = Stages(writer, "text"), Checks(writer)

    def read(self, field: Field, is_time: bool) -> Sql:
        """As text or as a double, with NULL for whatever counts as missing."""
        if field.kind is Kind.TEXT:
            return self._text(field)
        cell, values = self._unmarked(field), field.missing_values
        if field.unit:
            count, parts = (literal(float(each)) for each in field.tick.as_integer_ratio())
            ticks = without(self._number(field, cell), values)
            return fill("(:ticks * :count / :parts)", ticks=ticks, count=count, parts=parts)
        if field.kind is Kind.DATE:
            seconds = wall_seconds(self._writer, field, cell, is_time, self.stages, self.checks)
            return without(seconds, values)
        if field.kind is Kind.BOOLEAN:  # a mark of 0 or 1 does not stand for false or true
            values = [value for value in values if value not in (0, 1)]
        return self._writer.numeric_key(without(self._number(field, cell), values))

    def _unmarked(self, field: Field) -> Sql:
        """The cell, or NULL if it is a mark that could not be read as a number or a date."""
        cell, is_date = column(ROW, field.name), field.kind is Kind.DATE and not field.unit
        if marks := [literal(m) for m in field.missing if is_date or not marked_numbers((m,))]:
            known = trimmed(self._writer.as_text(cell)).isin(*marks).not_()
            return self.stages.add(exp.case().when(known, cell))
        return cell

    def _number(self, field: Field, cell: Sql) -> Sql:
        writer, dialect = self._writer, self._dialect
        message = f"Store the column {field.label} as numbers, with NULL for a missing value."
        if field.decimal == ",":  # to SQL, 1.234 would not be a thousand
            point = writer.contains(writer.as_text(cell), "[.]")
            is_text = writer.form(dialect.not_text, x=cell).not_()
            self.checks.add(exp.and_(is_text, point), message, cell)
        form = dialect.boolean if field.kind is Kind.BOOLEAN else dialect.number
        plain = writer.form(form, x=cell, text=exp.cast(cell, "TEXT"))
        number = double(plain.copy())
        if dialect.no_number:
            self.checks.add(writer.form(dialect.no_number, x=plain, number=number), message, cell)
        return writer.finite(number) if field.bits == 64 else _narrowed(number, field.bits)

    def _text(self, field: Field) -> Sql:
        writer, cell = self._writer, column(ROW, field.name)
        text = writer.form(self._dialect.decoded, x=cell, text=writer.cast_to_text(cell))
        text = self.stages.add(writer.exact(text))
        # A whole number has one spelling, unless it has lost its zeros or a double has rounded it.
        lost = (
            cell.is_(exp.Null()).not_() if field.zero_padded else writer.contains(text, "[^-0-9]")
        )
        bad = exp.and_(writer.form(self._dialect.not_text, x=cell), lost)
        self.checks.add(bad, f"Store the column {field.label} as text, as it was at fit.", cell)
        text = self._composed(text, field)
        text = trimmed(fill(_WHOLE_ENDS, x=text) if field.intervals else text)
        if values := field.missing_values:
            text = self.stages.add(text)
            form = self._dialect.numeral
            numeral = writer.form(form, x=text) if form else writer.contains(text, _NUMERAL)
            marked = exp.case().when(numeral, double(text.copy())).isin(*map(literal, values))
            text = fill("CASE WHEN :marked THEN NULL ELSE :x END", marked=marked, x=text)
        return without(text, ["", *(m for m in field.missing if not marked_numbers((m,)))])

    def _composed(self, text: Sql, field: Field) -> Sql:
        """With each accented letter as one character. Some dialects know only those seen at fit."""
        writer, form = self._writer, self._dialect.composed
        if field.accented is None:
            return text
        if form is not None and "letters" not in slots(form):
            return writer.form(form, x=text)
        message = f"Store the column {field.label} in Unicode form NFC, with no separate accents."
        self.checks.add(writer.contains(text, _variants()), message, text)
        parts = {letter: unicodedata.normalize("NFD", letter) for letter in field.accented}
        letters = sorted(parts, key=lambda letter: -len(parts[letter]))  # ệ before ẹ
        if letters and form is not None:
            composed = writer.form(
                form,
                x=text,
                marks=literal("".join(sorted({part[-1] for part in parts.values()}))),
                parts=literal("".join(parts[letter].ljust(4) for letter in letters)),
                letters=literal("".join(letters)),
            )
            text = self.stages.add(composed)
        elif 0 < len(letters) <= _MOST_NESTED_LETTERS:
            for letter in letters:
                text = exp.Replace(
                    this=text, expression=literal(parts[letter]), replacement=literal(letter)
                )
            text = self.stages.add(text)
        self.checks.add(writer.contains(text, _COMBINING), message, text)
        return text


@cache
def _variants() -> str:
    """The characters that NFC replaces wherever they stand, such as the ohm sign."""
    runs = groupby(map(chr, range(0x30000)), lambda c: unicodedata.is_normalized("NFC", c))
    ranges = (list(run) for is_normal, run in runs if not is_normal)
    return "[" + "".join(f"{run[0]}-{run[-1]}" if run[1:] else run[0] for run in ranges) + "]"


def _narrowed(value: Sql, bits: int) -> Sql:
    """The nearest float of so many bits, by Veltkamp's splitting, or NULL if there is none.

    SQLite has no such types to cast to, and in the others a cast fails outside the range.
    """
    info = np.finfo(f"float{bits}")
    return fill(
        "CASE WHEN ABS(:x) < :normal THEN (:x + :shift) - :shift "
        "WHEN ABS(:x) < :overflow THEN :x * :split - (:x * :split - :x) END",
        x=value,
        normal=literal(2.0**info.minexp),
        # Doubles near it are as far apart as the subnormal narrow floats.
        shift=literal(1.5 * 2.0 ** (info.minexp - info.nmant + 52)),
        overflow=literal(2.0**info.maxexp - 2.0 ** (info.maxexp - info.nmant - 2)),
        split=literal(2.0 ** (52 - info.nmant) + 1),
    )
