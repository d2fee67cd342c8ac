"""One view of a data file in any format."""

import os
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fetchfe._cli.files import delimited, excel
from fetchfe._cli.files.compression import plain_suffix
from fetchfe._cli.files.grid import Grid
from fetchfe._cli.files.numerals import PLAIN, Numerals, equals_any, is_text
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Name

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm")
MAX_LOADED_BYTES = 4 * 2**30
BATCH_CELLS = 250_000
_FEWEST_BATCH_ROWS = 1_000
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".pkl", ".tar")


class Source:
    """A file's columns as they were saved: typed from Parquet, and otherwise as text.

    `usual_decimal` is the decimal mark where neither the options nor the cells settle it.
    """

    def __init__(self, path: Path, options: ReadOptions, usual_decimal: str | None = None) -> None:
        _check_readable(path)
        self.path, self.options, self._usual_decimal = path, options, usual_decimal
        self.delimiter: str | None = None
        self._grid: Grid | None = None
        if plain_suffix(path) in PARQUET:
            self._schema = _parquet_schema(path)
        else:
            if plain_suffix(path) in EXCEL:
                read_rows = partial(excel.read_rows, path, options)
            else:
                self.delimiter = delimited.find_delimiter(path, options)
                read_rows = partial(delimited.read_rows, path, options, self.delimiter)
            self._grid = Grid(path, read_rows, options, ragged=self.delimiter is None)
            self._schema = pa.schema([(name, pa.string()) for name in self._grid.names])
        self.names: list[str] = self._schema.names
        Frame(self._schema.empty_table().to_pandas())  # refuses repeated names

    @property
    def typed(self) -> bool:
        return self._grid is None

    def find(self, name: Name) -> str:
        """The file's spelling of a column's name, which may differ by spaces around it."""
        name = str(name)
        near = [other for other in self.names if other.strip() == name.strip()]
        return near[0] if len(near) == 1 else name

    def numerals(self, witnesses: Collection[str] = ()) -> Numerals:
        """A new reader of numbers held as text. Any row of `witnesses` can settle their mark."""

        def file() -> Iterator[dict[str, pa.ChunkedArray]]:
            for batch in self.batches() if witnesses else ():
                yield {name: self.with_gaps(batch[name]) for name in witnesses}

        # A sheet's true numbers are spelt with a point, which says nothing about its text cells.
        mark = self.options.decimal or (None if self.delimiter else PLAIN)
        return Numerals(mark, self.delimiter != ";", self._usual_decimal, file)

    def batches(self, cells: int = BATCH_CELLS) -> Iterator[pa.Table]:
        """All rows, in at least one batch."""
        size = max(cells // max(len(self.names), 1), _FEWEST_BATCH_ROWS)
        batches = self._grid.batches(size) if self._grid else _parquet_batches(self.path, size)
        yield next(batches, self._schema.empty_table())
        yield from batches

    def load(self) -> pa.Table:
        """The whole table. Its size is counted as it is read, since a file may be compressed."""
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

    def with_gaps(self, column: pa.ChunkedArray, decimal: str | None = None) -> pa.ChunkedArray:
        """The column with null for empty text and for the marks of --missing.

        Once the file's `decimal` mark is known, a number also matches its other spellings.
        """
        marks = [mark.strip() for mark in self.options.missing]
        if is_text(column):
            cells = pc.utf8_trim_whitespace(column)
        elif marks and (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            cells, decimal = column.cast(pa.string()), PLAIN
        else:
            return column
        gaps = pc.is_in(cells, pa.array(["", *marks]))
        if marks and decimal:
            gaps = pc.or_(gaps, equals_any(cells, marks, decimal))
        return pc.if_else(gaps, None, column)


def _check_readable(path: Path) -> None:
    if not path.exists():
        raise FetchError(f"Cannot read {path}: there is no such file.")
    if not path.is_file():
        raise FetchError(f"Cannot read {path}: it is a folder or a pipe, not a regular file.")
    if not os.access(path, os.R_OK):
        raise FetchError(f"Cannot read {path}: permission denied.")
    if plain_suffix(path) in _OTHER_FORMATS:
        raise FetchError(
            f"Cannot read {plain_suffix(path)} files. Save {path} as CSV, Parquet or .xlsx."
        )


def _parquet_schema(path: Path) -> pa.Schema:
    try:
        return pq.read_schema(path).remove_metadata()
    except (pa.ArrowException, OSError) as error:
        raise _damaged(path, error) from None


def _parquet_batches(path: Path, size: int) -> Iterator[pa.Table]:
    try:
        with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(size, use_threads=False):
                yield pa.Table.from_batches([batch]).replace_schema_metadata()
    except (pa.ArrowException, OSError) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, error: Exception) -> FetchError:
    return FetchError(f"{path} is not a usable Parquet file: {error}")
