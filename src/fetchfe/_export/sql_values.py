"""Small trees of SQL that are the same in every dialect: names, literals and templates."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache, reduce

import sqlglot
from sqlglot import exp

from fetchfe._errors import FetchError

Sql = exp.Expr

ROW = "r"


def fill(template: str, /, **parts: Sql) -> Sql:
    """Put trees in place of a template's :names, so that users' text is never parsed as SQL."""
    return _parsed(template).transform(
        lambda node: parts[node.name].copy() if isinstance(node, exp.Placeholder) else node
    )


@cache
def _parsed(template: str) -> Sql:
    return sqlglot.parse_one(template, dialect="postgres")


def identifier(name: object) -> exp.Identifier:
    return exp.Identifier(this=_storable(str(name)), quoted=True)


def table_named(name: str | Sequence[str], spell: Callable[[str], str] = str) -> exp.Table:
    """In a single text, dots set off the schema."""
    if not isinstance(name, str | Sequence):
        raise FetchError(f"SQL takes a table's name in the database, not a {type(name).__name__}.")
    parts = name.split(".") if isinstance(name, str) else name
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise FetchError(f"Expected a table's name, as in 'orders' or 'shop.orders', not {name!r}.")
    table, schema, catalog = [*(identifier(spell(p)) for p in parts[::-1]), None, None][:3]
    return exp.Table(this=table, db=schema, catalog=catalog)


def column(table: str, name: object) -> exp.Column:
    """Always with its table, since SQLite takes a lone quoted name that it lacks for a text."""
    return exp.Column(this=identifier(name), table=exp.to_identifier(table))


def all_columns() -> exp.Column:
    return exp.Column(this=exp.Star(), table=exp.to_identifier(ROW))


def named(values: Mapping[str, Sql]) -> list[Sql]:
    return [value.as_(identifier(name)) for name, value in values.items()]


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


def level(value: float | str) -> Sql:
    """A literal to compare with cells, which are read without the spaces around them.

    One that ends in a space thus equals no cell. It gets another in front, so that it still does
    not where the shorter of two texts is padded.
    """
    return literal(f" {value}" if isinstance(value, str) and value.endswith(" ") else value)


def _storable(text: str) -> str:
    if "\0" in text:
        raise FetchError(f"SQL cannot hold the NUL character in {text!r}.")
    return text


def double(value: Sql) -> Sql:
    return exp.cast(value, "DOUBLE", copy=False)


def trimmed(text: Sql) -> Sql:
    return exp.Trim(this=text, expression=literal(" "))


def without(value: Sql, marks: Iterable[float | str]) -> Sql:
    """NULL in place of each of the marks."""
    return reduce(lambda x, mark: exp.Nullif(this=x, expression=literal(mark)), marks, value)


def total(terms: Sequence[Sql]) -> Sql:
    """Added from the left, as NumPy does, and with no brackets to fill SQLite's parser stack."""
    return exp.Paren(this=reduce(lambda a, b: exp.Add(this=a, expression=b), terms))
