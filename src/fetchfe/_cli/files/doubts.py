"""Rows and cells that can be read as they stand, but were probably meant otherwise.

A model must not learn from a row of units or totals, so a fit refuses one. Other commands warn.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files.numerals import Column, holds_numerals, is_text, tidy
from fetchfe._cli.files.source import Source
from fetchfe._errors import FetchError, warn

_TOTAL = r"(grand |sub-? ?)?totals?"
_SUMMARY = rf"{_TOTAL}|sums?|average|mean|summe|gesamt|totale|totaal|somme|suma|合计|итого"
_LAST_ROWS = 3
_FEWEST_TERMS = 3
_CHECKED_SUBTOTALS = 20
_NAMES_A_DATE = re.compile(r"(?i:(?<![a-z])(date|datum|day|time|timestamp)(?![a-z]))|Date|_at$")
_SERIAL_DAYS = 25_569, 58_440  # the years 1970 to 2059


def watched_batches(source: Source, cells: int | None = None) -> Iterator[pa.Table]:
    """A file's batches, with a warning of units at its start or of a total at its end."""
    watched = not source.typed and source.options.skip_footer != 0
    for position, batch in enumerate(source.batches(cells)):
        heads = (source.with_nulls(column[:1000]) for column in batch.columns)
        if watched and position == 0 and _unit(list(heads)):
            warn(f"The first row of {source.path} looks like units. See --header-rows 2.")
        yield batch
    if watched and len(batch) and (label := _total_label(batch, len(batch) - 1)):
        warn(f"The last row of {source.path} looks like a total. See --skip-footer.", f"{label}.")


def refuse_units(source: Source, saved: pa.Table) -> None:
    if unit := _unit([tidy(source.with_nulls(column[:1000])) for column in saved.columns]):
        raise FetchError(
            f"The first row of {source.path} has text such as {unit!r} above columns of numbers. "
            "If it holds units or a second header, pass --header-rows 2."
        )


def _unit(columns: list[Column]) -> str | None:
    """A text in the first row above a column of numbers, if no such column starts with a number.

    One such text among other filled cells is more likely a bad cell, and is refused as one later.
    """
    filled = [column for column in columns if len(column) and column[0].is_valid]
    heads = [column[:1] for column in filled if holds_numerals(tidy(column[1:]))]
    if len(heads) < min(len(filled), 2) or any(holds_numerals(tidy(head)) for head in heads):
        return None
    return heads[0][0].as_py() if heads else None


def refuse_totals(source: Source, table: pa.Table) -> None:
    """Refuse a total at either end of the table, and subtotals that its numbers bear out."""
    rows, floats = len(table), (c for c in table.columns if pa.types.is_floating(c.type))
    numbers = [np.nan_to_num(column.to_numpy(), posinf=0, neginf=0) for column in floats]
    for row in [*range(max(rows - _LAST_ROWS, 1), rows), *range(min(rows, 1))]:
        if sign := _total_label(table, row) or _total_sum(numbers, row):
            remedy = f"--skip-footer {rows - row}" if row else "--header-rows 2"
            raise FetchError(
                f"Data row {row + 1:,} of {source.path} looks like a total. {sign}. Leave it out "
                f"with {remedy}, or keep it with --skip-footer 0."
            )
    for column in filter(is_text, table.columns):
        labelled = pc.indices_nonzero(_matches(column, _TOTAL).combine_chunks()).to_pylist()
        if labelled and any(_are_subtotals(values, labelled) for values in numbers):
            raise FetchError(
                f"{source.path} has subtotals, first in data row {labelled[0] + 1:,}, whose "
                "numbers add up other rows. Remove them, or keep them with --skip-footer 0."
            )


def _matches(column: Column, words: str) -> Column:
    return pc.match_substring_regex(column, rf"^\s*({words})[\s:]*$", ignore_case=True)


def _total_label(table: pa.Table, row: int) -> str | None:
    """A word such as "average" that other rows have too is a category."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        labelled = is_text(column) and _matches(column[row : row + 1], _SUMMARY)[0].as_py()
        if labelled and pc.sum(pc.equal(column, column[row])).as_py() == 1:
            return f"Its {name!r} is {column[row].as_py()!r}"
    return None


def _total_sum(numbers: list[np.ndarray], row: int) -> str | None:
    """Terms of both signs can add up to an ordinary value by chance, so one such sum is no sign."""
    filled = [(each[:row] if row else each[1:], each[row]) for each in numbers if each[row]]
    sums = [(terms, total) for terms, total in filled if _is_sum(terms, total, _FEWEST_TERMS)]
    is_clear = len(sums) > 1 or any(abs(total) > np.abs(terms).max() for terms, total in sums)
    return "Its numbers add up other rows" if is_clear and 2 * len(sums) >= len(filled) else None


def _are_subtotals(values: np.ndarray, rows: list[int]) -> bool:
    """Whether most of these rows hold the sum of those up to the previous one, or to the next."""
    edges = [-1, *rows, len(values)][: _CHECKED_SUBTOTALS + 2]
    blocks = [values[above + 1 : below] for above, below in pairwise(edges)]
    hits = [
        _is_sum(above, values[row]) or _is_sum(below, values[row])
        for row, (above, below) in zip(rows, pairwise(blocks), strict=False)
    ]
    return 2 * sum(hits) > len(hits)


@np.errstate(all="ignore")
def _is_sum(terms: np.ndarray, total: float, fewest: int = 2) -> bool:
    return int(np.count_nonzero(terms)) >= fewest and math.isclose(terms.sum(), total, rel_tol=1e-4)


def warn_of_serial_dates(name: str, numbers: pd.Series) -> None:
    first, last = _SERIAL_DAYS
    if _NAMES_A_DATE.search(name) and first <= numbers.min() <= numbers.max() <= last:
        warn(
            f"Column {name!r} is read as numbers, but each may be a spreadsheet's "
            "count of days. If so, format the column as dates and save the file again."
        )


def warn_of_spelling(name: str, column: Column, levels: Iterable[str] = ()) -> bool:
    """Whether a cell is a known or repeated category but for case, width, blanks or a full stop."""
    cells = pc.utf8_trim(column.drop_null().cast(pa.string()), " ")  # as the library trims them
    counted = cells.value_counts().sort("descending", by="counts")
    values = pc.utf8_normalize(counted.field("values"), "NFD")
    known = pc.utf8_normalize(pa.array(levels, pa.string()), "NFD")
    usual = pa.concat_arrays([known, values.filter(pc.greater(counted.field("counts"), 1))])
    values = values.filter(pc.invert(pc.is_in(values, known)))
    meant = usual.take(pc.index_in(_folded(values), _folded(usual)))
    if (row := pc.index(pc.not_equal(values, meant), True).as_py()) >= 0:
        warn(
            f"Column {name!r} has categories that differ only in letter case, width, blanks or a "
            "full stop. If they are the same, spell them alike.",
            quoting=f"It has {values[row].as_py()!r}, which counts as another category than "
            f"{meant[row].as_py()!r}.",
        )
    return row >= 0


def _folded(texts: pa.Array) -> pa.Array:
    plain = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    return pc.utf8_rtrim(pc.utf8_trim_whitespace(plain), ".")
