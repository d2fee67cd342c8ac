"""Reading a sheet as text, and writing one in which text stays text."""

import re
import sys
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element

import openpyxl
import pyarrow as pa
from openpyxl.cell.cell import WriteOnlyCell
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.datetime import to_excel
from openpyxl.xml.functions import iterparse

from fetchfe._cli.files.grid import Row, Unreadable
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError, listing, unknown, warn
from fetchfe._files import on_sigterm

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
_DIGITS = 15  # that a spreadsheet keeps of a number
_HEADER_LINES = 20
_MINUTES_AND_SECONDS = re.compile(r"mm?:ss(\.0+)?(;@)?", re.IGNORECASE)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_rows(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Cells as a CSV would hold them. A formula gives its saved value, also one like #DIV/0!."""
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    with closing(book):
        sheet = _choose_sheet(path, book, options.sheet)
        elements = _elements(sheet)  # one for each cell that is not EMPTY_CELL, in order
        unsaved = (None, "", "0") if _is_uncomputed(path) else (None, "")

        def text(cell: Any) -> str:
            element = next(elements)
            saved = element.findtext("{*}v")
            is_empty_text = saved == "" and element.get("t") == "str"
            if element.find("{*}f") is not None and saved in unsaved and not is_empty_text:
                return Unreadable(
                    f"Cell {cell.coordinate} of {path} has a formula without a saved value. "
                    "Open the workbook in a spreadsheet program, recalculate it and save it."
                )
            return _as_text(cell, saved or "", options.decimal or ".")

        rows = ([text(c) if c is not EMPTY_CELL else "" for c in row] for row in sheet.iter_rows())
        yield from islice(enumerate(rows, 1), options.skip_rows or 0, None)


def _elements(sheet: Any) -> Iterator[Element]:
    """Each cell's XML, since openpyxl does not say which were formulas, nor a float's digits."""
    with sheet._get_source() as xml:
        for _, element in iterparse(xml):
            if element.tag.endswith("}row"):
                yield from element
                element.clear()


def _is_uncomputed(path: Path) -> bool:
    """Programs that compute nothing save 0 for each formula, and ask Excel to compute them all."""
    with zipfile.ZipFile(path) as archive:
        parts = (archive.read(n) for n in archive.namelist() if n.endswith("/workbook.xml"))
        return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)


def _as_text(cell: Any, saved: str, decimal: str) -> str:
    """A duration is its seconds."""
    value = cell.value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, time | datetime) and _MINUTES_AND_SECONDS.fullmatch(cell.number_format):
        value = round(to_excel(value) * 86_400, 3)
    elif isinstance(value, float) and abs(value) >= 10**_DIGITS:
        exact = Decimal(saved)
        if len(exact.as_tuple().digits) > exact.adjusted():  # every digit is spelt out
            return re.sub(r"\.0*$", "", f"{exact:f}").replace(".", decimal)
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _choose_sheet(path: Path, book: Any, name: str | None) -> Any:
    """Without a name, the first that is visible and filled, unless another has the same table."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs record too few rows
    if name is None:
        headers = {
            n: _header(sheet) for n, sheet in sheets.items() if sheet.sheet_state == "visible"
        }
        name, *others = [n for n, header in headers.items() if header] or [next(iter(sheets))]
        if alike := [other for other in others if headers[other] == headers[name]]:
            raise FetchError(
                f"The sheets {listing([name, *alike])} of {path} have the same columns. Choose "
                "one with --sheet, or gather their rows in one."
            )
        if others:
            warn(f"{path} has the sheets {listing([name, *others])}. Read the first; see --sheet.")
    if name not in sheets:
        raise unknown("sheet", name, sheets)
    return sheets[name]


def _header(sheet: Any) -> set[Any]:
    """The fullest of the first rows, which is near enough to tell two sheets apart."""
    rows = (set(row) - {None} for row in sheet.iter_rows(values_only=True))
    return max(islice(filter(None, rows), _HEADER_LINES), key=len, default=set())


# openpyxl keeps the rows in a temporary file, which it removes only on an orderly exit.
@on_sigterm(lambda number: sys.exit(128 + number))
def write(draft: IO[bytes], batches: Iterable[pa.Table], path: Path) -> None:
    def refusal(cause: str) -> FetchError:
        return FetchError(f"Cannot write {path}: {cause}. Write CSV or Parquet.")

    def typed(text: str, data_type: str) -> Any:
        written = WriteOnlyCell(sheet, text)
        written.data_type = data_type
        return written

    def cell(value: Any) -> Any:
        """The value itself where Excel can hold it, and otherwise a cell of text."""
        if isinstance(value, float):
            if isfinite(value):  # openpyxl writes 16 digits, and some floats need 17
                return value if float(f"{value:.16g}") == value else typed(repr(value), "n")
            return None if value != value else cell(str(value))
        if isinstance(value, int | Decimal) and _is_too_long(Decimal(value)):
            return cell(f"{Decimal(value):f}")
        zoned = getattr(value, "tzinfo", None) is not None
        if not (zoned or isinstance(value, str | bytes | list | dict)):
            return value
        if len(text := str(value)) > MAX_CELL_CHARACTERS or _NOT_XML.search(text):
            raise refusal(f"the text {text[:40]!r} is too long or has a control character")
        return typed(text, "s")  # or "=1+1" would become a formula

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


def _is_too_long(number: Decimal) -> bool:
    return abs(number) >= 10**_DIGITS or Decimal(f"{number:.{_DIGITS}g}") != number
