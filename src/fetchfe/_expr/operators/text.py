"""What can be read from a text. Each function sees one distinct text at a time."""

import re

import numpy as np

from fetchfe._expr.operator import Role, each, operator
from fetchfe._table.values import Kind


@operator(
    Role.TEXT,
    discrete=True,
    openers=each(Role.TEXT),
    sentence="the first number in {0}",
    missing="the text is missing or has no digit",
    sql="{number}",
)
def number_in(text: str) -> float:
    # A minus counts only at the start, since in "A-12" it is a hyphen.
    found = re.search(r"(?:^-)?[0-9]+(?:\.[0-9]+)?", text.replace(",", ""))
    return float(found.group()) if found else np.nan


@operator(
    Role.TEXT,
    output=Kind.TEXT,
    discrete=True,
    openers=each(Role.TEXT),
    sentence="first word of {0}",
    missing="the text is missing or all spaces",
    sql="{word}",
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
