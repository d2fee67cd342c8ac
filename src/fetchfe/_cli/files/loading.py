"""A whole file as a frame, with its numbers read as numbers."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa

from fetchfe._cli.files import summaries
from fetchfe._cli.files.numerals import Numerals, holds_codes, holds_numerals, is_text, tidy
from fetchfe._cli.files.source import Source
from fetchfe._table.frame import as_pandas


def as_frame(
    source: Source, saved: pa.Table, numerals: Numerals, as_text: Collection[str]
) -> pd.DataFrame:
    """Convert the columns of text that hold only numbers. The library infers the other types."""
    columns = {name: source.with_gaps(saved[name]) for name in source.names}
    texts = {name: cells for name, cells in columns.items() if is_text(cells)}
    numbers = {n: cells for n, cells in texts.items() if n not in as_text and _is_numeric(cells)}
    if source.options.missing:
        numerals.settle(numbers)
        columns = {n: source.with_gaps(cells, numerals.decimal) for n, cells in columns.items()}
    table = pa.table(columns | numerals.read({name: columns[name] for name in numbers}))
    if not source.typed:
        summaries.refuse_units(pa.table(texts), source.path)
        if source.options.skip_footer != 0:
            summaries.refuse_totals(table, source.path)
    return pd.DataFrame({name: as_pandas(table[name]) for name in table.column_names}, copy=False)


def _is_numeric(column: pa.ChunkedArray) -> bool:
    cells = tidy(column)
    return holds_numerals(cells) and not holds_codes(cells)
