"""The rows of a CSV or TSV file, as text.

The standard library reads them, because it takes any encoding, counts lines, and refuses a quote
left open where other readers swallow what follows.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from fetchfe._cli.files.compression import DAMAGE, open_bytes, plain_suffix
from fetchfe._cli.files.grid import SAMPLED_ROWS, Row
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError

MAX_CELL_CHARACTERS = 2**24
_DELIMITERS = "\t;|,"  # a tie goes to the first, as the less likely to be part of a cell


def find_delimiter(path: Path, options: ReadOptions) -> str:
    """The one that reads the most lines as a table, whose header is as wide as its rows.

    Sniffers go by the commonest line instead, so decimal commas and lists in cells mislead them.
    """
    if options.delimiter or plain_suffix(path) == ".tsv":
        return options.delimiter or "\t"
    lines = {delimiter: _table_lines(path, options, delimiter) for delimiter in _DELIMITERS}
    return max(lines, key=lines.__getitem__) if any(lines.values()) else ","


def _table_lines(path: Path, options: ReadOptions, delimiter: str) -> int:
    """The longest stretch of the first lines in which all rows have the same several cells."""
    widths: list[int] = []  # for each line that holds a value, the width of its row
    with suppress(FetchError):  # a true fault shows again when the table is read
        for _, cells in read_rows(path, options, delimiter):
            lines = delimiter.join(cells).splitlines()
            widths += [len(cells) for line in lines if line.strip(' "' + _DELIMITERS)]
            if len(widths) >= SAMPLED_ROWS:
                break
    stretches = (len(list(run)) for width, run in groupby(widths[:SAMPLED_ROWS]) if width > 1)
    return max(stretches, default=0)


def read_rows(path: Path, options: ReadOptions, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    first_line = line = (options.skip_rows or 0) + 1
    try:
        with io.TextIOWrapper(open_bytes(path, "rb"), options.codec, newline="") as text:
            lines = islice(text, first_line - 1, None)
            for cells in (reader := csv.reader(lines, delimiter=delimiter, strict=True)):
                yield line, cells
                line = first_line + reader.line_num
    except csv.Error as error:
        raise FetchError(
            f"Line {line} of {path} has a quote that is left open or misplaced ({error}). "
            "Inside quotes, write a quote twice, or see --delimiter and --skip-rows."
        ) from None
    except UnicodeError:
        raise FetchError(
            f"{path} is not {options.encoding} text. Name its encoding with --encoding; "
            "Windows programs often save cp1252 or utf-16."
        ) from None
    except DAMAGE as error:
        raise FetchError(f"Cannot read {path}: {error}") from None
