"""A column in which some cells are numbers and others are not."""

import re
from typing import Any

import numpy as np

from fetchfe._errors import FetchError, listing, warn
from fetchfe._table.cells import plain_marks
from fetchfe._table.values import Indices

_VARIED = 10  # distinct cells, unlike a scale such as 2, 3, 4 and "5 or more"
_FEWEST_MARKED = 3  # rows; a word in fewer is a slip, and a plan may not store it
_SEPARATED_NUMBER = re.compile(r"\s*[+-]?(\d{1,3}([,.' \xa0]\d{3})+([.,]\d+)?|\d+,\d+)\s*")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|##+)")
_CODE = re.compile(r"\d*[A-Z][A-Z\d_/-]*")


def marks_among_numbers(
    name: object, cells: list[Any], sizes: Indices, numeric: Any, remedy: str
) -> tuple[str, ...]:
    """The words that stand for a missing number, or none if the column is text.

    `cells` are the distinct ones, and `sizes` their numbers of rows. A column of numbers must not
    become a category because of a few cells, so those are an error.
    """
    texts = [str(cell).strip() for cell in cells]
    separated = np.array([bool(_SEPARATED_NUMBER.fullmatch(text)) for text in texts])
    bad = ~numeric & ~separated
    if not bad.any():
        raise FetchError(
            f"Column {name!r} has numbers with separators, such as {cells[numeric.argmin()]!r}. "
            f"Say which mark is the decimal point when reading the file (--decimal). {remedy}"
        )
    words = [texts[i] for i in np.flatnonzero(bad)]
    if bad.all() or _are_codes(words, [texts[i] for i in np.flatnonzero(~bad)]):
        return ()
    rows, varied = sizes[bad].sum(), (~bad).sum() >= _VARIED
    share, failed = rows / sizes.sum(), all(map(_SPREADSHEET_ERROR.fullmatch, words))
    repeated = len(words) <= 2 and sizes[bad].min() >= _FEWEST_MARKED
    is_plain = not failed and numeric[~bad].all() and not re.search(r"\d", "".join(words))
    if varied and repeated and is_plain:
        warn(
            f"Column {name!r} has a word in place of a number in {rows:,} rows, which is read as "
            f"a missing value. {remedy}",
            quoting=f"It has {listing(words)}.",
        )
        return plain_marks(sorted(words), None)
    if failed or share <= (0.1 if varied else 0.01) or (rows <= 2 and share <= 0.25):
        others = f" and {rows - 1:,} more" * int(rows > 1)
        raise FetchError(
            f"Column {name!r} holds numbers, except for the cell {words[0]!r}{others}. "
            f"Correct or empty that cell (or name it in --missing). {remedy}"
        )
    if varied and (share <= 0.5 or len(words) <= 2):
        warn(
            f"Column {name!r} mixes numbers with other cells, so it is read as text. If it should "
            f"hold numbers, correct or empty those cells (or name them in --missing). {remedy}",
            quoting=f"One is {words[0]!r}.",
        )
    return ()


def _are_codes(words: list[str], numerals: list[str]) -> bool:
    """Such as the invoices 536378 and C536379: digits alone, and many others with capitals."""
    coded = sum(bool(_CODE.fullmatch(word)) for word in words)
    return coded >= max(_VARIED, len(words) / 2) and all(map(str.isdigit, numerals))
