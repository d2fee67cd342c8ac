"""Writing batches of columns in the format that a file's name asks for."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fetchfe._cli.files import apostrophes, excel
from fetchfe._cli.files.compression import compressing, plain_suffix
from fetchfe._cli.files.source import PARQUET
from fetchfe._errors import FetchError
from fetchfe._files import replacing

_TEXT = (".csv", ".tsv", ".txt")
_TYPED = (*PARQUET, ".xlsx")


def check_format(path: Path) -> None:
    if not is_typed(path) and (plain_suffix(path) not in _TEXT or path.suffix.lower() == ".zip"):
        raise FetchError(
            f"Cannot tell which format to write {path} in. End its name with .csv, .tsv, "
            ".parquet or .xlsx; text may add .gz, .bz2, .xz or .zst."
        )


def is_typed(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in _TYPED


def check_exact(path: Path, table: pa.Table) -> None:
    """Refuse a text file for a database, whose loader would keep the apostrophe in a key."""
    for column in () if is_typed(path) else table.columns:
        cells = column.cast(pa.string())
        if len(formulas := cells.filter(apostrophes.is_formula(cells))):
            raise FetchError(
                f"Cannot write {path}: a spreadsheet would run {formulas[0].as_py()!r} as a "
                "formula, and with an apostrophe it would match nothing. Write Parquet."
            )


def choose_delimiter(path: Path | None, source_delimiter: str | None) -> str:
    """A CSV keeps its source's delimiter, so that the program that saved one opens the other."""
    suffix = plain_suffix(path) if path else ""
    if suffix == ".tsv":
        return "\t"
    if source_delimiter is None or (source_delimiter.isspace() and suffix == ".csv"):
        return ","
    return source_delimiter


def write_file(path: Path, batches: Iterator[pa.Table], delimiter: str) -> None:
    """If a batch or the disk fails, a file already at `path` stays whole."""
    with replacing(path) as draft:
        if path.suffix.lower() in PARQUET:
            first = next(batches)
            with pq.ParquetWriter(draft, first.schema) as writer:
                for batch in chain([first], batches):
                    writer.write_table(batch)
        elif is_typed(path):
            excel.write(draft, batches, path)
        else:
            with compressing(draft, path) as stream:
                write_text(stream, batches, delimiter)


def write_text(stream: IO[bytes], batches: Iterable[pa.Table], delimiter: str) -> None:
    for position, batch in enumerate(batches):
        lines: list[str] = []
        # Only with its own line end, CR LF, does the writer quote every cell that has a CR.
        writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter)
        if position == 0:
            writer.writerow(_cells(pa.chunked_array([batch.column_names], pa.string())))
        writer.writerows(zip(*map(_cells, batch.columns), strict=True))
        stream.write("".join(line[:-2] + "\n" for line in lines).encode())


def _cells(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_duration(column.type):  # in seconds, as a plan reads it
        second = pa.scalar(1, pa.duration("s")).cast(column.type).value
        column = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), second)
    try:
        cells = column.cast(pa.string())
    except pa.ArrowException:  # lists, records and bytes, which Python can print
        return column.to_pylist()
    return (cells if pa.types.is_primitive(column.type) else apostrophes.added(cells)).to_pylist()
