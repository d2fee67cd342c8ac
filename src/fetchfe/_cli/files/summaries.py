"""Rows that describe a table and are not part of it, which a model must not learn from."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files.numerals import holds_numerals, is_text, tidy
from fetchfe._errors import FetchError, warn
from fetchfe._report.wording import counted

_TOTAL = r"(grand |sub-? ?)?totals?"
_SUMMARY = rf"{_TOTAL}|sums?|average|mean|summe|gesamt|totale|totaal|somme|suma|合计|итого"
_LAST_ROWS = 3
_FEWEST_TERMS = 3


def refuse_units(table: pa.Table, path: Path) -> None:
    """Refuse a first row that has text above columns of numbers, and no number.

    One such text among other filled cells is more likely a bad cell, and is refused as one later.
    """
    columns = [tidy(column[:1000]) for column in table.columns if is_text(column)]
    heads = [cells[:1] for cells in columns if holds_numerals(cells[1:]) and cells[0].is_valid]
    filled = sum(cells[0].is_valid for cells in columns)
    if len(heads) >= min(filled, 2) > 0 and not any(map(holds_numerals, heads)):
        raise FetchError(
            f"The first row of {path} has text such as {heads[0][0].as_py()!r} above columns of "
            "numbers. If it holds units or a second header, pass --header-rows 2."
        )


def refuse_totals(table: pa.Table, path: Path) -> None:
    """Refuse a total at either end of the table, and subtotals that its numbers bear out."""
    rows = len(table)
    texts = {name: table[name] for name in table.column_names if is_text(table[name])}
    numbers = [column for column in table.columns if pa.types.is_floating(column.type)]
    for row in [*range(max(rows - _LAST_ROWS, 1), rows), *range(min(rows, 1))]:
        sign = total_label(texts, row) or _sum(numbers, row)
        if sign:
            remedy = f"--skip-footer {rows - row}" if row else "--header-rows 2"
            raise FetchError(
                f"Data row {row + 1:,} of {path} looks like a total: {sign}. Leave it out with "
                f"{remedy}, or keep it with --skip-footer 0."
            )
    for name, column in texts.items():
        labelled = np.flatnonzero(_matches(column, _TOTAL).fill_null(False).to_numpy())
        if not len(labelled):
            continue
        found = f"Column {name!r} says 'total' or 'subtotal' in {counted(len(labelled), 'row')}"
        if any(_add_up(each.to_numpy(), labelled) for each in numbers):
            raise FetchError(
                f"{found} of {path}, from data row {labelled[0] + 1:,}, whose numbers add up "
                "other rows. Remove them, or keep them with --skip-footer 0."
            )
        warn(f"{found}. Remove rows that add up other rows.")


def _add_up(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether most of these rows hold the sum of those up to the previous one, or to the next."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    blocks = np.split(values, np.column_stack([rows, rows + 1]).ravel())[::2]
    with np.errstate(all="ignore"):
        sums = np.array([b.sum() if np.count_nonzero(b) > 1 else np.nan for b in blocks])
        hits = (np.isclose(side, values[rows], 1e-4, 0).sum() for side in (sums[:-1], sums[1:]))
        return bool(2 * max(hits) > len(rows))


def _matches(column: pa.ChunkedArray, words: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, rf"^\s*({words})[\s:]*$", ignore_case=True)


def total_label(texts: dict[str, pa.ChunkedArray], row: int) -> str | None:
    """A word such as "average" that other rows have too is a category."""
    for name, column in texts.items():
        labelled = _matches(column[row : row + 1], _SUMMARY)[0].as_py()
        if labelled and pc.sum(pc.equal(column, column[row])).as_py() == 1:
            return f"its {name!r} is {column[row].as_py()!r}"
    return None


def _sum(numbers: list[pa.ChunkedArray], row: int) -> str | None:
    """Terms of both signs can add up to an ordinary value by chance, so one such sum is no sign."""
    filled = [column for column in numbers if column[row].as_py()]
    largest: list[bool] = []  # for each sum, whether it exceeds its terms
    for column in filled:
        terms = np.nan_to_num((column[:row] if row else column[1:]).to_numpy(), posinf=0, neginf=0)
        total, enough = column[row].as_py(), np.count_nonzero(terms) >= _FEWEST_TERMS
        with np.errstate(all="ignore"):
            if enough and math.isclose(terms.sum(), total, rel_tol=1e-4):
                largest.append(abs(total) > np.abs(terms).max())
    found = (any(largest) or len(largest) > 1) and 2 * len(largest) >= len(filled)
    return "its numbers add up the other rows" if found else None
