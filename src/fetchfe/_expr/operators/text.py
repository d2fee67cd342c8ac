"""What can be read from a text. Each function sees one distinct text at a time."""

import re

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Role, Scene, operator
from fetchfe._table.values import Kind

# Shapes of a run of digits, points and commas with a point appended. With * for .* they are GLOBs.
_POINTS_GROUP = "[1-9].*[.][0-9][0-9][0-9][.,][0-9].*"
_COMMAS_GROUP = "[1-9].*,[0-9][0-9][0-9][.,].*"
_LISTED = ".*[.,].*[.,].*[.]"

# These have no groups, on which databases disagree.
_RUN = "[0-9][0-9.,]*[0-9]|[0-9]"
_NUMERAL = "^[0-9]+[.][0-9]+|^[0-9]+"


def number_in_sql(head: str, run: str, fits: str, number: str, wildcard: str = ".*") -> str:
    """`number_in`, from a dialect's ways to match a shape and to read the start of a text."""
    points, commas, listed = (
        fits.format(text=f"({run} || '.')", shape=shape.replace(".*", wildcard))
        for shape in (_POINTS_GROUP, _COMMAS_GROUP, _LISTED)
    )
    plain = (
        f"CASE WHEN {head} LIKE '% .' OR {head} LIKE '% -.' THEN '0.' || {run} "
        f"WHEN {points} THEN REPLACE(REPLACE({run}, '.', ''), ',', '.') "
        f"WHEN {commas} THEN REPLACE({run}, ',', '') "
        f"WHEN {listed} THEN {run} ELSE REPLACE({run}, ',', '.') END"
    )
    sign = f"CASE WHEN {head} LIKE '% -' OR {head} LIKE '% -.' THEN -1 ELSE 1 END"
    return f"{number.format(text=plain)} * {sign}"


@operator(
    Role.TEXT,
    discrete=True,
    prior=12.0,
    many_levels=True,
    complexity=0.5,
    sentence="the first number in {0}",
    missing="the text is missing or has no digit",
    sql=number_in_sql(
        head="REGEXP_SUBSTR(' ' || REPLACE({0}, '−', '-'), '^[^0-9]*')",
        run=f"NULLIF(REGEXP_SUBSTR({{0}}, '{_RUN}'), '')",
        fits="LENGTH(REGEXP_SUBSTR({text}, '^{shape}$')) > 0",
        number=f"CAST(REGEXP_SUBSTR({{text}}, '{_NUMERAL}') AS DOUBLE PRECISION)",
    ),
)
def number_in(text: str) -> float:
    found = re.match(f"([^0-9]*)({_RUN})", " " + text.replace("−", "-"))
    if not found:
        return np.nan
    head, run = found.groups()
    # A sign or a leading point must start a word: "A-12" has a hyphen, and "No.5" a full stop.
    if head.endswith((" .", " -.")):
        run = "0." + run
    elif re.fullmatch(_POINTS_GROUP, run + "."):
        run = run.replace(".", "").replace(",", ".")
    elif re.fullmatch(_COMMAS_GROUP, run + "."):
        run = run.replace(",", "")
    elif not re.fullmatch(_LISTED, run + "."):
        run = run.replace(",", ".")
    number = float(re.findall(_NUMERAL, run)[0])
    return -number if head.endswith((" -", " -.")) else number


@operator(
    Role.TEXT,
    output=Kind.TEXT,
    discrete=True,
    prior=2.0,
    many_levels=True,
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


@operator(
    Role.TEXT,
    discrete=True,
    prior=2.0,
    complete=_free_text,
    sentence="the number of characters in {0}",
    sql="LENGTH({0})",
)
def length(text: str) -> float:
    return len(text)
