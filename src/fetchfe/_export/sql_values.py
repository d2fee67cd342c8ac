"""Single values in SQL: literals, and input columns read as their fields prescribe."""

import math
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache

import pandas as pd
import sqlglot
from sqlglot import exp

from fetchfe._errors import FetchError
from fetchfe._table.schema import Field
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
        return nonempty(exp.Trim(this=exp.cast(cell, "TEXT"), expression=literal(" ")))
    if field.kind is Kind.DATE:
        return finite(double(_wall_seconds(field, cell, dialect)))
    if field.kind is Kind.BOOLEAN:
        return double(fill(_BOOLEAN, dialect, x=cell))
    number = double(fill(_NUMBER, dialect, x=cell))
    return _single(number) if field.single_precision else finite(number)


def _single(value: Sql) -> Sql:
    """The nearest 32-bit float, by Veltkamp's splitting, or NULL if there is none.

    SQLite has no such type to cast to, and in the others a cast fails outside its range.
    """
    return fill(
        "CASE WHEN ABS(:x) < :normal THEN (:x + :shift) - :shift "
        "WHEN ABS(:x) < :overflow THEN :x * :split - (:x * :split - :x) END",
        "postgres",
        x=value,
        normal=literal(2.0**-126),
        shift=literal(1.5 * 2.0**-97),  # doubles near it are as far apart as subnormal singles
        overflow=literal(2.0**128 - 2.0**103),
        split=literal(2.0**29 + 1),
    )


def _wall_seconds(field: Field, moment: Sql, dialect: str) -> Sql:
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
