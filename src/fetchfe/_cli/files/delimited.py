"""The rows of a CSV or TSV file, as text.

The standard library reads them, because it takes any encoding, counts lines, and refuses a quote
left open where other readers swallow what follows.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from pathlib import Path

from fetchfe._cli.files.compression import DAMAGE, open_bytes, plain_suffix
from fetchfe._cli.files.grid import NUMERAL, SAMPLED_ROWS, Row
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
    if _spaced_lines(path, options) > max(lines.values()):
        return " "
    return max(lines, key=lines.__getitem__) if any(lines.values()) else ","


def _spaced_lines(path: Path, options: ReadOptions) -> int:
    """Text has spaces too, so they count only if they split every line alike, and off a number."""
    try:
        rows = [cells for _, cells in islice(read_rows(path, options, " "), SAMPLED_ROWS) if cells]
    except FetchError:
        return 0
    if len(set(map(len, rows))) != 1 or len(rows[0]) < 2:
        return 0
    return len(rows) if any(map(NUMERAL.fullmatch, chain(*rows[1:]))) else 0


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
    rows = _split_rows(path, options, delimiter)
    if delimiter == " ":  # two spaces enclose an empty cell, unless they serve to align columns
        first = list(islice(rows, SAMPLED_ROWS))
        filled, rows = [cells for _, cells in first if cells], chain(first, rows)
        if filled and (len(set(map(len, filled))) > 1 or "" in filled[0][1:]):
            rows = ((line, list(filter(None, cells))) for line, cells in rows)
    return rows


def _split_rows(path: Path, options: ReadOptions, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    first_line = line = (options.skip_rows or 0) + 1
    mark = re.escape(delimiter)
    quoted = re.compile(rf'(?<![^{mark}]) *+("(?:[^"]++|"")*+(?:"|\Z)) *+(?![^{mark}\r\n])')

    def unpadded(lines: Iterable[str]) -> Iterator[str]:
        """Without spaces around quoted cells. `skipinitialspace` would change bare cells too."""
        for number, text in enumerate(lines, first_line):
            if delimiter != " " and (' "' in text or '" ' in text):
                opened = '"' * (number > line)  # a row goes on only within quotes
                text = quoted.sub(r"\1", opened + text).removeprefix(opened)
            yield text

    try:
        with io.TextIOWrapper(open_bytes(path), options.codec, newline="") as text:
            lines = unpadded(islice(text, first_line - 1, None))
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
