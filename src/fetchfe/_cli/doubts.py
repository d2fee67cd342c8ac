"""Warnings of rows and cells that are read as they stand, but were probably meant otherwise."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files.numerals import Column, holds_numerals, tidy
from fetchfe._cli.files.summaries import total_label
from fetchfe._errors import warn

_NAMES_A_DATE = re.compile(r"(?i:(?<![a-z])(date|datum|day|time|timestamp)(?![a-z]))|Date|_at$")
_SERIAL_DAYS = 25_569, 58_440  # the years 1970 to 2059


def watch_ends(batches: Iterable[pa.Table], path: Path) -> Iterator[pa.Table]:
    """Pass on a file's batches of text, and warn of units at its start or a total at its end."""
    for position, batch in enumerate(batches):
        if position == 0:
            warn_of_units(batch)
        yield batch
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    if len(batch) and (label := total_label(columns, len(batch) - 1)):
        warn(f"The last row of {path} looks like a total. See --skip-footer.", f"There, {label}.")


def warn_of_units(rows: pa.Table) -> None:
    heads = [column[:1] for column in rows.columns if holds_numerals(tidy(column[1:100]))]
    written = sum(bool(head[0].as_py().strip()) for head in heads)
    if written > 1 and not any(holds_numerals(tidy(head)) for head in heads):
        warn(
            "The first row has no number above the columns of numbers. If it holds units, leave "
            "it out with --header-rows 2."
        )


def warn_of_serial_dates(name: str, numbers: pd.Series) -> None:
    first, last = _SERIAL_DAYS
    if _NAMES_A_DATE.search(name) and first <= numbers.min() <= numbers.max() <= last:
        warn(
            f"Column {name!r} is read as numbers, but each may be a spreadsheet's "
            "count of days. If so, format the column as dates and save the file again."
        )


def fitted_levels(states: Mapping[str, Any], name: str) -> list[str]:
    """The categories that a plan's statistics of this column have stored."""
    keys = (getattr(state, "keys", None) for call, state in states.items() if name in call)
    stored = (key for each in keys if isinstance(each, np.ndarray) for key in each.ravel().tolist())
    return [key for key in stored if isinstance(key, str)]


def warn_of_spelling(name: str, column: Column, levels: Iterable[str] = ()) -> bool:
    """Whether a cell is a known or repeated category but for its case, width or a full stop."""
    cells = pc.utf8_trim_whitespace(column.drop_null().cast(pa.string()))
    counted = cells.value_counts().sort("descending", by="counts")
    values = pc.utf8_normalize(counted.field("values"), "NFD")
    known = pc.utf8_normalize(pa.array(levels, pa.string()), "NFD")
    usual = pa.concat_arrays([known, values.filter(pc.greater(counted.field("counts"), 1))])
    values = values.filter(pc.invert(pc.is_in(values, known)))
    meant = usual.take(pc.index_in(_folded(values), _folded(usual)))
    if (row := pc.index(pc.not_equal(values, meant), True).as_py()) >= 0:
        warn(
            f"Column {name!r} has categories that differ only in letter case, width or a full "
            "stop. If they are the same, spell them alike.",
            quoting=f"It has {values[row].as_py()!r}, which counts as another category than "
            f"{meant[row].as_py()!r}.",
        )
    return row >= 0


def _folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKD")), ".")
