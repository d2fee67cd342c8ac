"""A table's columns in SQL, read as their fields prescribe."""

import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
from sqlglot import exp

from fetchfe._export.sql_dates import wall_seconds
from fetchfe._export.sql_stages import Stages
from fetchfe._export.sql_values import ROW, Sql, column, double, fill, literal, named, nonempty
from fetchfe._export.sql_writer import Writer, slots
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Kind

_WHOLE_ENDS = "REPLACE(REPLACE(REPLACE(:x, '.0,', ','), '.0]', ']'), '.0)', ')')"
_MOST_NESTED_LETTERS = 50


def read_table(
    writer: Writer,
    name: str,
    table: exp.Table,
    fields: Mapping[str, Field],
    kept: Iterable[Name] = (),
) -> dict[str, exp.Select]:
    """Parts of a query, of which the last has that name: the kept columns, then the fields."""
    as_stored = {str(each): column(ROW, each) for each in kept}
    stages = Stages([*as_stored, *(field.label for field in fields.values())])
    typed = {label: _read(writer, field, stages) for label, field in fields.items()}
    parts = {}
    for number, stage in enumerate(stages.selects(), 1):
        parts[f"{name}_text_{number}"] = writer.fenced(stage.from_(table.as_(ROW), copy=False))
        table = exp.table_(f"{name}_text_{number}")
    return parts | {name: exp.select(*named(as_stored | typed)).from_(table.as_(ROW), copy=False)}


def _read(writer: Writer, field: Field, stages: Stages) -> Sql:
    """As text or as a double, with NULL for whatever counts as missing."""
    cell, dialect = column(ROW, field.name), writer.dialect
    if field.kind is Kind.TEXT:
        text = writer.form(dialect.decoded, x=cell, text=writer.as_text(cell))
        text = _composed(writer, writer.exact(text), field, stages)
        text = fill(_WHOLE_ENDS, x=text) if field.intervals else text
        return nonempty(exp.Trim(this=text, expression=literal(" ")))
    if field.kind is Kind.DATE:
        return wall_seconds(writer, field, stages)
    if field.kind is Kind.BOOLEAN:
        return double(writer.form(dialect.boolean, x=cell))
    number = double(writer.form(dialect.number, x=cell))
    number = writer.finite(number) if field.bits == 64 else _narrowed(number, field.bits)
    return writer.numeric_key(number)


def _composed(writer: Writer, text: Sql, field: Field, stages: Stages) -> Sql:
    """With each accented letter as one character: all of them, or else those seen at fit."""
    form = writer.dialect.composed
    knows_all = form is not None and "letters" not in slots(form)
    if field.accented is None or not (field.accented or knows_all):
        return text
    parts = {letter: unicodedata.normalize("NFD", letter) for letter in field.accented}
    letters = sorted(parts, key=lambda letter: -len(parts[letter]))  # ệ before ẹ
    if form is not None:
        return writer.form(
            form,
            x=stages.add(text) if slots(form).count("x") > 1 else text,
            marks=literal("".join(sorted({part[-1] for part in parts.values()}))),
            parts=literal("".join(parts[letter].ljust(4) for letter in letters)),
            letters=literal("".join(letters)),
        )
    if len(letters) > _MOST_NESTED_LETTERS:
        writer.doubts.append(
            f"Column {field.name!r} has too many accented letters for {writer.dialect.title} to "
            "compose. Store it in Unicode's form NFC, or some of its values will count as unseen."
        )
        return text
    for letter in letters:
        text = exp.Replace(
            this=text, expression=literal(parts[letter]), replacement=literal(letter)
        )
    return text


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
