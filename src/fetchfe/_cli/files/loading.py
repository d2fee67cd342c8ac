"""A whole file as a frame, with its numbers read as numbers."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa

from fetchfe._cli.files import summaries
from fetchfe._cli.files.numerals import holds_codes, holds_numerals, is_text, read_numbers, tidy
from fetchfe._cli.files.source import Source
from fetchfe._table.frame import as_pandas


def as_frame(
    source: Source, saved: pa.Table, as_text: Collection[str], known: Collection[str] = ()
) -> tuple[pd.DataFrame, str | None]:
    """The frame and the file's decimal mark. The library infers the types other than numbers.

    The `known` columns held numbers at fit, so any other cell in them is an error.
    """
    columns = {name: source.with_gaps(saved[name]) for name in source.names}
    texts = {name: cells for name, cells in columns.items() if is_text(cells)}
    numbers = [n for n in texts if n in known or (n not in as_text and _is_numeric(texts[n]))]
    mark = source.find_decimal(numbers, [saved])
    if source.options.missing:
        columns = {name: source.with_gaps(cells, mark or ".") for name, cells in columns.items()}
    table = pa.table(columns | {n: read_numbers(n, columns[n], mark or ".") for n in numbers})
    if not source.typed:
        summaries.refuse_units(pa.table(texts), source.path)
        if source.options.skip_footer != 0:
            summaries.refuse_totals(table, source.path)
    return pd.DataFrame({name: as_pandas(table[name]) for name in source.names}, copy=False), mark


def _is_numeric(column: pa.ChunkedArray) -> bool:
    cells = tidy(column)
    return holds_numerals(cells) and not holds_codes(cells)
