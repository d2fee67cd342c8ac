"""What can be read from a text. Each function sees one distinct text at a time."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Scene, Slot, operator
from fetchfe._table.values import Kind

# Shapes are GLOB patterns, which Python, SQLite and regular expressions can all match.
# Of a run of digits, points and commas, with a point appended:
_POINTS_GROUP = "[1-9]*[.][0-9][0-9][0-9][.,][0-9]*"
_COMMAS_GROUP = "[1-9]*,[0-9][0-9][0-9][.,]*"
_LISTED = "*[.,]*[.,]*[.]"
# Of the text before the run, with a space in front and 0 for the run. A sign or a leading point
# must start a word or touch a currency mark: "A-12" has a hyphen, and "No.5" a full stop.
_CURRENCY = "$€£¥₹₩₽₺₪₫₱₴₦฿"
_MINUS = "[-−\N{EN DASH}]"
_FRACTION = [f"*[ {_CURRENCY}]{sign}[.]0" for sign in ("", _MINUS)]
_NEGATIVE = [f"*[ {_CURRENCY}]{_MINUS}{point}0" for point in ("", "[.]")] + [
    f"* {_MINUS}{'[A-Za-z]' * letters}[{_CURRENCY}]{between}0"
    for letters in range(3)  # as in R$ and US$
    for between in ("", "[ \xa0.]")
]
# Of the whole text without spaces, with 0 for the run and a point appended. Without a currency
# mark, brackets may as well hold a year or an area code.
_BRACKETED = [
    shape.replace("$", f"[{_CURRENCY}]") + "[.]"
    for shape in ("[(]$0[)]", "$[(]0[)]", "[(]0$[)]", "[(]0[)]$")
]

# These have no groups, on which databases disagree.
_RUN = "[0-9][0-9.,]*[0-9]|[0-9]"
_NUMERAL = "^[0-9]+[.][0-9]+|^[0-9]+"


def first_number_sql(
    text: str, head: str, run: str, fits: Callable[[str, list[str]], str], number: str
) -> str:
    """`number_in`, from a dialect's ways to match any of some shapes and to read a numeral."""
    points, commas, listed = (
        fits(f"({run} || '.')", [shape]) for shape in (_POINTS_GROUP, _COMMAS_GROUP, _LISTED)
    )
    fraction, negative = (fits(f"({head} || '0')", shapes) for shapes in (_FRACTION, _NEGATIVE))
    bracketed = fits(f"(REPLACE(REPLACE({text}, {run}, '0'), ' ', '') || '.')", _BRACKETED)
    plain = (
        f"CASE WHEN {fraction} THEN '0.' || {run} "
        f"WHEN {points} THEN REPLACE(REPLACE({run}, '.', ''), ',', '.') "
        f"WHEN {commas} THEN REPLACE({run}, ',', '') "
        f"WHEN {listed} THEN {run} ELSE REPLACE({run}, ',', '.') END"
    )
    return f"{number.format(text=plain)} * CASE WHEN {negative} OR {bracketed} THEN -1 ELSE 1 END"


def _fits_in_sql(text: str, shapes: list[str]) -> str:
    """A shape that starts with a wildcard gets no anchor, as a wildcard stops at a line break."""
    patterns = (f"^{shape}$".removeprefix("^*").replace("*", ".*") for shape in shapes)
    return f"LENGTH(REGEXP_SUBSTR({text}, '{'|'.join(patterns)}')) > 0"


def _fits(text: str, *shapes: str) -> bool:
    return any(fnmatchcase(text, shape) for shape in shapes)


NUMBER_IN_SQL = first_number_sql(
    text="{0}",
    head="REGEXP_SUBSTR(' ' || {0}, '^[^0-9]*')",
    run=f"NULLIF(REGEXP_SUBSTR({{0}}, '{_RUN}'), '')",
    fits=_fits_in_sql,
    number=f"CAST(REGEXP_SUBSTR({{text}}, '{_NUMERAL}') AS DOUBLE PRECISION)",
)
from_text = partial(operator, Slot.TEXT, discrete=True, many_levels=True, positional=True)


@from_text(
    prior=12.0,
    complexity=0.5,
    sentence="the first number in {0}",
    missing="the text is missing or has no digit",
    sql=NUMBER_IN_SQL,
)
def number_in(text: str) -> float:
    found = re.match(f"([^0-9]*)({_RUN})", " " + text)
    if not found:
        return np.nan
    head, run = found.groups()
    bracketed = "(" in head and _fits(text.replace(run, "0").replace(" ", "") + ".", *_BRACKETED)
    # The search reads every distinct text, and most have no sign.
    negative = bracketed or (re.search(_MINUS, head) and _fits(head + "0", *_NEGATIVE))
    if head.endswith(".") and _fits(head + "0", *_FRACTION):
        run = "0." + run
    elif _fits(run + ".", _POINTS_GROUP):
        run = run.replace(".", "").replace(",", ".")
    elif _fits(run + ".", _COMMAS_GROUP):
        run = run.replace(",", "")
    elif not _fits(run + ".", _LISTED):
        run = run.replace(",", ".")
    number = float(re.findall(_NUMERAL, run)[0])
    return -number if negative else number


@from_text(
    output=Kind.TEXT,
    prior=2.0,
    sentence="first word of {0}",
    missing="the text is missing or all spaces",
    sql="SUBSTRING({0}, 1, STRPOS({0} || ' ', ' ') - 1)",  # texts arrive trimmed
)
def first_word(text: str) -> str:
    return text.lstrip(" ").partition(" ")[0]


def _free_text(scene: Scene, text: Expr) -> Draft:
    """The length of a label that many rows share is only an arbitrary code for it."""
    sizes = scene.values(text).compact().sizes()
    if sizes.sum() > 1.2 * len(sizes):
        raise FetchError("The column holds labels.")
    return [text], {}


@from_text(
    prior=2.0,
    many_levels=False,
    complete=_free_text,
    sentence="the number of characters in {0}",
    sql="LENGTH({0})",
)
def length(text: str) -> float:
    return len(text)
