"""CSV and TSV files as rows of text, through the compression that their names end with.

The standard library parses them, because it refuses a quote left open, where pandas and Arrow
swallow the rows that follow.
"""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice, starmap
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import pyarrow as pa

from fetchfe._cli.files import apostrophes
from fetchfe._cli.files.grid import SAMPLED_ROWS, Row
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError

MAX_CELL_CHARACTERS = 2**24
_DELIMITERS = "\t;|,"  # a tie goes to the first, as the less likely to be part of a cell


def _open_zstandard(file: Path | IO[bytes], mode: str) -> Any:
    return (pa.input_stream if mode == "rb" else pa.output_stream)(file, compression="zstd")


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # an open member outlives its archive
        files = [n for n in archive.namelist() if not (n.startswith("__MACOSX/") or n[-1] == "/")]
        if len(files) != 1:
            raise FetchError(f"{path} holds {len(files)} files. Unpack the one that you mean.")
        return archive.open(files[0])


_OPENERS: dict[str, Callable[[Any, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,  # for reading only
}


def plain_suffix(path: Path) -> str:
    """The suffix that tells the format: ".csv" for "Data.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def find_dialect(path: Path, options: ReadOptions) -> tuple[str, bool]:
    """The delimiter, and whether runs of spaces align the columns rather than enclose empty cells.

    The delimiter is the one that reads the most lines as a table. Sniffers go by the commonest
    character instead, so decimal commas and lists in cells mislead them.
    """
    given = options.delimiter or ("\t" if plain_suffix(path) == ".tsv" else None)
    samples = {delimiter: _sample(path, options, delimiter) for delimiter in given or _DELIMITERS}
    lines = {delimiter: _table_lines(rows) for delimiter, rows in samples.items()}
    delimiter = max(lines, key=lines.__getitem__) if any(lines.values()) else given or ","
    return delimiter, delimiter == " " and len(set(map(len, samples[" "]))) > 1


def _sample(path: Path, options: ReadOptions, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(FetchError):  # a true fault shows again when the table is read
        filled = (cells for _, cells in read_rows(path, options, delimiter) if any(cells))
        rows.extend(islice(filled, SAMPLED_ROWS))
    return rows


def _table_lines(rows: list[list[str]]) -> int:
    """The lines in the longest run of rows that have the same several cells."""
    runs = (run for width, run in groupby(rows, len) if width > 1)
    return max((sum(1 + "".join(cells).count("\n") for cells in run) for run in runs), default=0)


def read_rows(
    path: Path, options: ReadOptions, delimiter: str, aligned: bool = False
) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    first_line = line = (options.skip_rows or 0) + 1
    opener = _OPENERS.get(path.suffix.lower(), open)
    mark = re.escape(delimiter)
    quoted = re.compile(rf'(?<![^{mark}]) *+("(?:[^"]++|"")*+(?:"|\Z)) *+(?![^{mark}\r\n])')

    def unpadded(number: int, text: str) -> str:
        """Without spaces around quoted cells. `skipinitialspace` would change bare cells too."""
        text = text.removeprefix("\ufeff") if number == 1 else text  # the byte-order mark
        if delimiter == " " or not (' "' in text or '" ' in text):
            return text
        opened = '"' * (number > line)  # a row goes on only within quotes
        return quoted.sub(r"\1", opened + text).removeprefix(opened)

    try:
        with io.TextIOWrapper(opener(path, "rb"), options.encoding, newline="") as text:
            lines = starmap(unpadded, islice(enumerate(text, 1), first_line - 1, None))
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=aligned, strict=True)
            for cells in reader:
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


def compressing(stream: IO[bytes], path: Path) -> IO[bytes]:
    """The stream, behind the compression that `path` asks for."""
    opener = _OPENERS.get(path.suffix.lower())
    return opener(stream, "wb") if opener else stream


def write(stream: IO[bytes], batches: Iterable[pa.Table], delimiter: str) -> None:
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
        column = pa.array(column.to_pandas().dt.total_seconds())
    try:
        cells = column.cast(pa.string())
    except pa.ArrowException:  # lists, records and bytes, which Python can print
        return column.to_pylist()
    return (cells if pa.types.is_primitive(column.type) else apostrophes.added(cells)).to_pylist()
