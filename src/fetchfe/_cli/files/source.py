"""One view of a data file in any format."""

import lzma
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fetchfe._cli.files import delimited, excel
from fetchfe._cli.files.delimited import plain_suffix
from fetchfe._cli.files.grid import Grid
from fetchfe._cli.files.numerals import PLAIN, equals_any, find_mark, is_text
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError, unknown
from fetchfe._table.frame import as_pandas, match_names, refuse_repeats, respelt
from fetchfe._table.readers import read_date
from fetchfe._table.schema import Name

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm")
MAX_LOADED_BYTES = 4 * 2**30
BATCH_CELLS = 250_000
_FEWEST_BATCH_ROWS = 1_000
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".pkl", ".tar")
_DAMAGE = (OSError, EOFError, KeyError, ParseError, pa.ArrowException, zipfile.BadZipFile)


class Source:
    """A file's columns as they were saved: typed from Parquet, and otherwise as text.

    `usual_decimal` is the decimal mark where neither the options nor the cells settle it. A column
    whose name is another spelling of a `known` one takes that name, as it does in the library.
    `date_format` is that of this file's dates, by column or for all, if it is not the plan's.
    A `table` in memory stands for a Parquet file, and its `path` only names it in messages.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        usual_decimal: str | None = None,
        known: Collection[Name] = (),
        date_format: str | dict[str, str] | None = None,
        table: pa.Table | None = None,
    ) -> None:
        self.path, self.options, self.date_format = path, options, date_format
        self._usual_decimal, self._table = usual_decimal, table
        self.typed = table is not None or plain_suffix(path) in PARQUET
        self.delimiter: str | None = None
        self._grid: Grid | None = None
        with _reading(path):
            self._schema = self._open() if table is None else table.schema
        self.saved_names: list[str] = self._schema.names
        refuse_repeats(self.saved_names)
        self.names: list[str] = respelt(self.saved_names, known)

    def _open(self) -> pa.Schema:
        path, options, suffix = self.path, self.options, plain_suffix(self.path)
        if not path.is_file():
            cause = "it is not a regular file" if path.exists() else "there is no such file"
            raise FetchError(f"Cannot read {path}: {cause}.")
        if suffix in _OTHER_FORMATS:
            raise FetchError(f"Cannot read {suffix} files. Save {path} as CSV, Parquet or .xlsx.")
        if self.typed:
            return pq.read_schema(path).remove_metadata()
        if suffix in EXCEL:
            read_rows = partial(excel.read_rows, path, options)
        else:
            self.delimiter, aligned = delimited.find_dialect(path, options)
            read_rows = partial(delimited.read_rows, path, options, self.delimiter, aligned)
        self._grid = Grid(path, read_rows, options, is_sheet=suffix in EXCEL)
        return pa.schema([(name, pa.string()) for name in self._grid.names])

    def find(self, name: str) -> str | None:
        """The column that an option means."""
        return match_names([name], self.names).get(name)

    def column(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise FetchError(f"{unknown('column', name, self.names)}{self.header_hint(name)}")
        return found

    def header_hint(self, absent: Name) -> str:
        """A sentence for an error, if a title or a row of data may have passed for the header."""
        for line, cells in self._grid.sample if self._grid else ():
            if cells != self.saved_names and match_names([absent], cells):
                return f" If line {line} is the header, pass --skip-rows {line - 1}."
            if len(cells) == 1 and self.delimiter and match_names([absent], set(cells[0].split())):
                return ' If spaces separate the cells, pass --delimiter " ".'
        return ""

    def find_decimal(self, numbers: Collection[str], batches: Iterable[pa.Table]) -> str | None:
        """The decimal mark of these columns, from as many batches as it takes to prove one."""
        # A sheet's true numbers are spelt with a point, which says nothing about its text cells.
        if self.options.decimal or not self.delimiter:
            return self.options.decimal or PLAIN
        columns = ({name: self.with_nulls(batch[name]) for name in numbers} for batch in batches)
        return find_mark(columns if numbers else (), self.delimiter != ";", self._usual_decimal)

    def batches(self, cells: int | None = None) -> Iterator[pa.Table]:
        """All rows, in at least one batch."""
        size = max((cells or BATCH_CELLS) // max(len(self.names), 1), _FEWEST_BATCH_ROWS)
        batches = self._grid.batches(size) if self._grid else self._typed_batches(size)
        with _reading(self.path):
            for batch in chain([next(batches, self._schema.empty_table())], batches):
                yield batch.rename_columns(self.names)

    def _typed_batches(self, size: int) -> Iterator[pa.Table]:
        if self._table is not None:
            yield self._table
            return
        with pq.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(size, use_threads=False):
                yield pa.Table.from_batches([batch]).replace_schema_metadata()

    def load(self) -> pa.Table:
        """The whole table. Its size is counted as it is read, since a file may be compressed."""
        if self._table is not None:
            return self._table
        batches, size = [], 0
        for batch in self.batches():
            batches.append(batch)
            size += batch.nbytes
            if max(size, self.path.stat().st_size) > MAX_LOADED_BYTES:
                raise FetchError(
                    f"{self.path} holds over {MAX_LOADED_BYTES >> 30} GB, the limit for fit. "
                    "Fit on a sample of its rows; transform takes any size."
                )
        return pa.concat_tables(batches)

    def with_nulls(
        self, column: pa.ChunkedArray, decimal: str | None = None, marks: Iterable[str] = ()
    ) -> pa.ChunkedArray:
        """The column with null for empty text, for the marks of --missing and for these `marks`.

        Once the file's `decimal` mark is known, a number also matches its other spellings.
        """
        marks = [mark.strip() for mark in (*self.options.missing, *marks)]
        if is_text(column):
            cells = pc.utf8_trim_whitespace(column)
        elif marks and (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            cells, decimal = column.cast(pa.string()), PLAIN
        elif marks and (pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)):
            seconds = read_date("", as_pandas(column), missing=tuple(marks))
            return pc.if_else(pa.array(np.isnan(seconds)), None, column)
        else:
            return column
        is_missing = pc.is_in(cells, pa.array(["", *marks]))
        if marks and decimal:
            is_missing = pc.or_(is_missing, equals_any(cells, marks, decimal))
        return pc.if_else(is_missing, None, column)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, lzma.LZMAError, zlib.error) as error:
        raise FetchError(f"Cannot read {path} as a {path.suffix or 'text'} file: {error}") from None
