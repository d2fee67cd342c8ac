"""Reading a sheet as text, and writing one in which text stays text."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from math import isfinite
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl
import pyarrow as pa
from openpyxl.cell.cell import WriteOnlyCell

from fetchfe._cli.files.grid import Row
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError, FetchWarning, listing, unknown

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
_FIRST_INEXACT_INTEGER = 10**15
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_rows(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Cells as a CSV would hold them. A formula gives its saved value, also one like #DIV/0!."""
    first_line = (options.skip_rows or 0) + 1
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            sheet = _choose_sheet(path, book, options.sheet)
            sheet.reset_dimensions()  # some programs record too few rows
            rows = sheet.iter_rows(min_row=first_line, values_only=True)
            for line, cells in enumerate(rows, first_line):
                yield line, [_as_text(cell, options.decimal or ".") for cell in cells]
    except (zipfile.BadZipFile, KeyError, ParseError) as error:
        raise FetchError(f"{path} is not a usable Excel workbook: {error}") from None


def _choose_sheet(path: Path, book: Any, name: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is None:
        name = next(iter(sheets))
        if len(sheets) > 1:
            message = f"{path} has the sheets {listing(sheets)}. Read the first; see --sheet."
            warnings.warn(message, FetchWarning, stacklevel=1)
    if name not in sheets:
        raise unknown("sheet", name, sheets)
    return sheets[name]


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return "" if cell is None else str(cell)


def write(draft: Path, batches: Iterable[pa.Table], path: Path) -> None:
    def refusal(cause: str) -> FetchError:
        return FetchError(f"Cannot write {path}: {cause}. Write CSV or Parquet.")

    def cell(value: Any) -> Any:
        """The value itself where Excel can hold it, and otherwise a cell of text."""
        if isinstance(value, float) and not isfinite(value):
            return None if value != value else cell(str(value))
        too_long = isinstance(value, int) and abs(value) >= _FIRST_INEXACT_INTEGER
        zoned = getattr(value, "tzinfo", None) is not None
        if not (too_long or zoned or isinstance(value, str | bytes | list | dict)):
            return value
        if len(text := str(value)) > MAX_CELL_CHARACTERS or _NOT_XML.search(text):
            raise refusal(f"the text {text[:40]!r} is too long or has a control character")
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # or "=1+1" would become a formula
        return written

    book, rows = openpyxl.Workbook(write_only=True), 1
    with closing(book.create_sheet()) as sheet:
        for position, batch in enumerate(batches):
            rows += len(batch)
            if rows > MAX_ROWS or batch.num_columns > MAX_COLUMNS:
                raise refusal(f"a sheet has {MAX_COLUMNS:,} columns and {MAX_ROWS:,} rows at most")
            if position == 0:
                sheet.append(list(map(cell, batch.column_names)))
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                sheet.append(list(map(cell, values)))
    book.save(draft)
