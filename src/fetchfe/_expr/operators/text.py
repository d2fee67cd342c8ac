"""What can be read from a text. Each function sees one distinct text at a time."""

import re
from functools import reduce

import numpy as np

from fetchfe._expr.operator import Role, each, operator
from fetchfe._table.values import Kind

_NUMBER = r"(?:^-)?[0-9]+(?:\.[0-9]+)?"  # a minus counts only at the start: "A-12" has a hyphen
_NO_COMMAS = "REPLACE({0}, ',', '')"


def _number_in_sqlite() -> str:
    """With no regular expressions: trim all that precedes a digit, and let CAST read the rest."""
    no_digits = reduce(lambda rest, digit: f"REPLACE({rest}, '{digit}', '')", range(10), "{0}")
    no_exponent = f"REPLACE(UPPER(NULLIF(LTRIM({_NO_COMMAS}, {no_digits}), '')), 'E', ' ')"
    sign = f"CASE WHEN {_NO_COMMAS} GLOB '-[0-9]*' THEN -1 ELSE 1 END"
    return f"CAST({no_exponent} AS REAL) * {sign}"


@operator(
    Role.TEXT,
    discrete=True,
    openers=each(Role.TEXT),
    sentence="the first number in {0}",
    missing="the text is missing or has no digit",
    sql={
        "duckdb": f"CAST(NULLIF(REGEXP_EXTRACT({_NO_COMMAS}, '{_NUMBER}'), '') AS DOUBLE)",
        "postgres": f"CAST(SUBSTRING({_NO_COMMAS}, '{_NUMBER}') AS DOUBLE PRECISION)",
        "sqlite": _number_in_sqlite(),
    },
)
def number_in(text: str) -> float:
    found = re.search(_NUMBER, text.replace(",", ""))
    return float(found.group()) if found else np.nan


@operator(
    Role.TEXT,
    output=Kind.TEXT,
    discrete=True,
    openers=each(Role.TEXT),
    sentence="first word of {0}",
    missing="the text is missing or all spaces",
    sql="SUBSTRING(LTRIM({0}, ' '), 1, STRPOS(LTRIM({0}, ' ') || ' ', ' ') - 1)",
)
def first_word(text: str) -> str:
    return text.lstrip(" ").partition(" ")[0]


@operator(
    Role.TEXT,
    discrete=True,
    openers=each(Role.TEXT),
    sentence="the number of characters in {0}",
    sql="LENGTH({0})",
)
def length(text: str) -> float:
    return len(text)
