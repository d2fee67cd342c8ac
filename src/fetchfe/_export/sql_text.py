"""Pieces of SQL as text. Every query is written for PostgreSQL, and `sql_writer` translates it.

Users' text enters only through `identifier` and `literal`. A function that returns a value puts
it in brackets where that is needed for it to be an operand.
"""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal

from fetchfe._errors import FetchError

Sql = str
Parts = dict[str, Sql]  # of a WITH, by their names


def identifier(name: object) -> Sql:
    return _quoted(str(name), '"')


def column(name: object, table: str = "r") -> Sql:
    """Always with its table, since SQLite takes a lone quoted name that it lacks for a text.

    Every SELECT calls its first table `r`.
    """
    return f"{table}.{identifier(name)}"


def literal(value: float | str) -> Sql:
    """A text or a double, except that PostgreSQL needs `double` around a number on its own."""
    if isinstance(value, str):
        return _quoted(value, "'")
    if not math.isfinite(value):
        return "NULL"
    digits = repr(value).removesuffix(".0")
    # SQLite can round the wrong way when the digits lie nearly midway between two doubles.
    if abs(Decimal(digits) - Decimal(value)) > 0.49 * math.ulp(value):
        digits = f"{value:.17e}"
    # Without an exponent, a number would be an integer or a decimal. The space keeps its sign
    # apart from a minus before it, with which it would start a comment.
    return f" {digits}" if "e" in digits else f" {digits}e0"


def level(value: float | str) -> Sql:
    """A literal to compare with cells, which are read without the spaces around them.

    One that ends in a space thus equals no cell. It gets another in front, so that it still does
    not where the shorter of two texts is padded.
    """
    return literal(f" {value}" if isinstance(value, str) and value.endswith(" ") else value)


def _quoted(text: str, quote: str) -> Sql:
    if "\0" in text:
        raise FetchError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, quote * 2) + quote


def form(template: str, /, *operands: Sql, **parts: Sql) -> Sql:
    """A dialect's own text, which is not translated, with values in place of its {names}."""
    if template[1:-1] in parts:
        return parts[template[1:-1]]
    used = {name: part for name, part in parts.items() if f"{{{name}}}" in template}
    values = [*operands, *used.values()]
    slots = [f"{{{i}}}" for i in range(len(values))]
    numbered = template.format(*slots, **dict(zip(used, slots[len(operands) :], strict=True)))
    return f"FORM({', '.join([f'$form${numbered}$form$', *values])})"


def double(value: Sql) -> Sql:
    return f"CAST({value} AS DOUBLE PRECISION)"


def without(value: Sql, marks: Iterable[float | str]) -> Sql:
    """NULL in place of each of the marks."""
    for mark in marks:
        value = f"NULLIF({value}, {literal(mark)})"
    return value


def total(terms: Iterable[Sql]) -> Sql:
    """Added from the left, as NumPy does, and with no brackets to fill SQLite's parser stack."""
    return f"({' + '.join(terms)})"


def among(value: Sql, choices: Iterable[float | str]) -> Sql:
    return f"{value} IN ({', '.join(map(literal, choices))})"


def all_of(conditions: Iterable[Sql]) -> Sql:
    return " AND ".join(conditions) or "1 = 1"


def where(conditions: Iterable[Sql]) -> Sql:
    """The clause, or nothing if there is no condition."""
    joined = " AND ".join(conditions)
    return joined and f"WHERE {joined}"


def named(values: Mapping[str, Sql]) -> Sql:
    """The columns of a SELECT."""
    return ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
