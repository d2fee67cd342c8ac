"""Writing batches of columns in the format that a file's name asks for."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fetchfe._cli.files import apostrophes, delimited, excel
from fetchfe._cli.files.delimited import plain_suffix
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
            with delimited.compressing(draft, path) as stream:
                delimited.write(stream, batches, delimiter)
