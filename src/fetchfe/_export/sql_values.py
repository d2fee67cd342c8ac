"""Single values in SQL: literals, and input columns read as their fields prescribe."""

import math
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import sqlglot
from sqlglot import exp

from fetchfe._errors import FetchError
from fetchfe._table.schema import Field
from fetchfe._table.spellings import TIME_ALONE
from fetchfe._table.values import Kind

Sql = exp.Expr
Template = str | Mapping[str, str]

_NUMBER = {"postgres": ":x", "sqlite": "NULLIF(:x, '')"}  # SQLite would read '' as 0
_BOOLEAN = {
    "postgres": "CAST(:x AS INTEGER)",
    "sqlite": "CASE LOWER(:x) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE NULLIF(:x, '') END",
}
_SECONDS = {
    "duckdb": "EPOCH(:x)",
    "postgres": "EXTRACT(EPOCH FROM :x)",
    "sqlite": "STRFTIME('%s', :x) + (STRFTIME('%f', :x) - STRFTIME('%S', :x))",
}
_ON_FIRST_DAY = {
    "postgres": "DATE '1900-01-01' + CAST(:x AS TIME)",
    "sqlite": "'1900-01-01 ' || STRFTIME('%H:%M:%f', :x)",
}
_WHOLE_ENDS = "REPLACE(REPLACE(REPLACE(:x, '.0,', ','), '.0]', ']'), '.0)', ')')"
_COMPOSED = {
    "duckdb": "NFC_NORMALIZE(:x)",
    # It refuses to normalize in a single-byte encoding, which has nothing to compose.
    "postgres": "CASE WHEN OCTET_LENGTH(:x) > LENGTH(:x) THEN NORMALIZE(:x) ELSE :x END",
}
# A step for each letter, since SQLite limits how deep calls may nest.
_COMPOSED_IN_SQLITE = """CASE WHEN :x GLOB :marks THEN (
    WITH RECURSIVE composing(done, spelt) AS (
        SELECT 0, :x UNION ALL
        SELECT done + 1, REPLACE(
            spelt, RTRIM(SUBSTR(:parts, 4 * done + 1, 4)), SUBSTR(:letters, done + 1, 1)
        ) FROM composing WHERE done < LENGTH(:letters)
    ) SELECT spelt FROM composing WHERE done = LENGTH(:letters)
) ELSE :x END"""


def fill(template: Template, dialect: str, /, **parts: Sql) -> Sql:
    """Put trees in place of a template's :names, so that users' text is never parsed as SQL."""
    templates = {"postgres": template} if isinstance(template, str) else template
    source = dialect if dialect in templates else next(iter(templates))
    return _parsed(templates[source], source).transform(
        lambda node: parts[node.name].copy() if isinstance(node, exp.Placeholder) else node
    )


@cache
def _parsed(template: str, dialect: str) -> Sql:
    return sqlglot.parse_one(template, dialect=dialect)


def identifier(name: object) -> exp.Identifier:
    return exp.Identifier(this=_storable(str(name)), quoted=True)


def table_named(name: str | Sequence[str]) -> exp.Table:
    """In a single text, dots set off the schema."""
    if not isinstance(name, str | Sequence):
        raise FetchError(f"SQL takes a table's name in the database, not a {type(name).__name__}.")
    parts = name.split(".") if isinstance(name, str) else name
    if len(parts) > 3 or not all(parts):
        raise FetchError(f"Expected a table's name, as in 'orders' or 'shop.orders', not {name!r}.")
    table, schema, catalog = [*map(identifier, reversed(parts)), None, None][:3]
    return exp.Table(this=table, db=schema, catalog=catalog)


def column(table: str, name: object) -> exp.Column:
    """Always with its table, since SQLite takes a lone quoted name that it lacks for a text."""
    return exp.Column(this=identifier(name), table=exp.to_identifier(table))


def literal(value: float | str) -> Sql:
    """A text or a double, except that PostgreSQL needs `double` around a number on its own."""
    if isinstance(value, str):
        return exp.Literal.string(_storable(value))
    if not math.isfinite(value):
        return exp.Null()
    digits = repr(value).removesuffix(".0")
    # SQLite can round the wrong way when the digits lie nearly midway between two doubles.
    if abs(Decimal(digits) - Decimal(value)) > 0.49 * math.ulp(value):
        digits = f"{value:.17e}"
    # Without an exponent, a number would be an integer or a decimal.
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def _storable(text: str) -> str:
    if "\0" in text:
        raise FetchError(f"SQL cannot hold the NUL character in {text!r}.")
    return text


def double(value: Sql) -> Sql:
    return exp.cast(value, "DOUBLE", copy=False)


def finite(value: Sql) -> Sql:
    """NULL in place of an infinity, or of NaN, which databases order above every number."""
    largest = literal(sys.float_info.max)
    return fill("CASE WHEN ABS(:x) <= :largest THEN :x END", "postgres", x=value, largest=largest)


def nonempty(text: Sql) -> Sql:
    return exp.Nullif(this=text, expression=literal(""))


def read(field: Field, table: str, dialect: str) -> Sql:
    """An input column as text or as a double, with NULL for whatever counts as missing."""
    cell = column(table, field.name)
    if field.kind is Kind.TEXT:
        text = _composed(exp.cast(cell, "TEXT"), field.accented, dialect)
        text = fill(_WHOLE_ENDS, dialect, x=text) if field.intervals else text
        return nonempty(exp.Trim(this=text, expression=literal(" ")))
    if field.kind is Kind.DATE:
        return finite(double(_wall_seconds(field, cell, dialect)))
    if field.kind is Kind.BOOLEAN:
        return double(fill(_BOOLEAN, dialect, x=cell))
    number = double(fill(_NUMBER, dialect, x=cell))
    return finite(number) if field.bits == 64 else _narrowed(number, field.bits)


def _composed(text: Sql, accented: str | None, dialect: str) -> Sql:
    """With each accented letter as one character. SQLite knows only those seen at fit."""
    if accented is not None and dialect in _COMPOSED:
        return fill(_COMPOSED, dialect, x=text)
    if not accented or dialect != "sqlite":
        return text
    parts = {letter: unicodedata.normalize("NFD", letter) for letter in accented}
    letters = sorted(parts, key=lambda letter: -len(parts[letter]))  # ệ before ẹ
    marks = "".join(sorted({part[-1] for part in parts.values()}))
    return fill(
        {dialect: _COMPOSED_IN_SQLITE},
        dialect,
        x=text,
        marks=literal(f"*[{marks}]*"),
        parts=literal("".join(parts[letter].ljust(4) for letter in letters)),
        letters=literal("".join(letters)),
    )


def _narrowed(value: Sql, bits: int) -> Sql:
    """The nearest float of so many bits, by Veltkamp's splitting, or NULL if there is none.

    SQLite has no such types to cast to, and in the others a cast fails outside the range.
    """
    info = np.finfo(f"float{bits}")
    return fill(
        "CASE WHEN ABS(:x) < :normal THEN (:x + :shift) - :shift "
        "WHEN ABS(:x) < :overflow THEN :x * :split - (:x * :split - :x) END",
        "postgres",
        x=value,
        normal=literal(2.0**info.minexp),
        # Doubles near it are as far apart as the subnormal narrow floats.
        shift=literal(1.5 * 2.0 ** (info.minexp - info.nmant + 52)),
        overflow=literal(2.0**info.maxexp - 2.0 ** (info.maxexp - info.nmant - 2)),
        split=literal(2.0 ** (52 - info.nmant) + 1),
    )


def _wall_seconds(field: Field, moment: Sql, dialect: str) -> Sql:
    if field.date_format == TIME_ALONE and field.timezone is None:
        moment = exp.Paren(this=fill(_ON_FIRST_DAY, dialect, x=moment))
    if field.timezone is None:
        naive = moment if dialect == "sqlite" else exp.cast(moment, "TIMESTAMP")
        return fill(_SECONDS, dialect, x=naive)
    zone = pd.Timestamp(0, tz=field.timezone).tzinfo
    if (fixed_offset := zone.utcoffset(None)) is not None:
        return fill(_SECONDS, dialect, x=moment) + literal(fixed_offset.total_seconds())
    if dialect == "sqlite":
        raise FetchError(
            f"Column {field.name!r} is read on the clock of {field.timezone}, but SQLite has no "
            "time zones. Fit on dates that are in UTC or have no zone."
        )
    return fill(_SECONDS, dialect, x=exp.AtTimeZone(this=moment, zone=literal(field.timezone)))
