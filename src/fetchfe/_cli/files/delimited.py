"""The rows of a CSV or TSV file, as text.

DuckDB finds the delimiter, and the standard library reads the rows, because it takes any
encoding, counts lines, and refuses a quote left open where other readers swallow what follows.
"""

import csv
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import duckdb

from fetchfe._cli.files.compression import DAMAGE, open_bytes, plain_suffix
from fetchfe._cli.files.grid import Row
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError

MAX_CELL_CHARACTERS = 2**24
_SNIFFED_LINES = 200
# Without these settings, one title or footer line makes the whole file look like one column.
_SNIFF = """
    SELECT Delimiter FROM sniff_csv(
        ?, header = true, all_varchar = true, quote = '"', escape = '"', comment = '',
        ignore_errors = true, null_padding = true, max_line_size = 100_000_000
    )
"""


def find_delimiter(path: Path, options: ReadOptions) -> str:
    if options.delimiter:
        return options.delimiter
    if plain_suffix(path) == ".tsv":
        return "\t"
    with _opened(path, options) as text:
        sample = "".join(line.rstrip("\r\n") + "\n" for line in islice(text, _SNIFFED_LINES))
    if not sample.strip():
        return ","
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        copy = Path(folder, "sample.csv")
        copy.write_bytes(sample.encode())
        try:
            [(delimiter,)] = database.execute(_SNIFF, [str(copy)]).fetchall()
        except duckdb.Error:
            raise _unclear(path) from None
    # Decimal commas can outnumber the semicolons, and DuckDB prefers more columns.
    lines = sample.strip().splitlines()
    if delimiter == "," and "," not in lines[0] and all(";" in line for line in lines if line):
        return ";"
    # A stray quote makes DuckDB settle for one column, and so for a delimiter that is not there.
    if delimiter != "," and delimiter not in sample:
        raise _unclear(path)
    return delimiter


def _unclear(path: Path) -> FetchError:
    return FetchError(
        f"Cannot tell what separates the columns of {path}; a quote may be left open. "
        "Set --delimiter."
    )


def read_rows(path: Path, options: ReadOptions, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    first_line = line = (options.skip_rows or 0) + 1
    with _opened(path, options) as text:
        reader = csv.reader(text, delimiter=delimiter, strict=True)
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise FetchError(
                f"Line {line} of {path} has a quote that is left open or misplaced ({error}). "
                "Inside quotes, write a quote twice."
            ) from None


@contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[TextIO]:
    """The file's text, from the first line that is not skipped."""
    try:
        with io.TextIOWrapper(open_bytes(path, "rb"), options.codec, newline="") as text:
            for _ in islice(text, options.skip_rows or 0):
                pass
            yield text
    except UnicodeError:
        raise FetchError(
            f"{path} is not {options.encoding} text. Name its encoding with --encoding; "
            "Windows programs often save cp1252 or utf-16."
        ) from None
    except DAMAGE as error:
        raise FetchError(f"Cannot read {path}: {error}") from None
