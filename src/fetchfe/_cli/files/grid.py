"""Finding the table among the rows of a text file or a sheet."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median_low

import pyarrow as pa

from fetchfe._cli.files import apostrophes
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError, warn
from fetchfe._report.wording import counted

Row = tuple[int, list[str]]  # its line in the file, and its cells

SAMPLED_ROWS = 100
_NUMERAL = re.compile(r"\s*[-+]?[\d.,]+\s*")


class Unreadable(str):
    """Stands for a cell, and says what is wrong with it. Outside the table it does no harm."""


class Grid:
    """A header and the rows under it. A row is read, refused, or skipped with a warning.

    The rows of a sheet leave out their last cells where those are empty.
    """

    def __init__(
        self, path: Path, read: Callable[[], Iterator[Row]], options: ReadOptions, is_sheet: bool
    ) -> None:
        self._path, self._read, self._options, self._is_sheet = path, read, options, is_sheet
        self.sample = list(islice((row for row in read() if _filled(row[1])), SAMPLED_ROWS))
        rows = [cells for _, cells in self.sample]
        if not rows:
            raise FetchError(f"{path} holds no table: it has no header.")
        titles = _count_titles(rows, is_sheet) if options.skip_rows is None else 0
        self._header_line, header = self.sample[titles]
        if titles:
            warn(
                f"Took line {self._header_line} of {path} as the header, and skipped the text "
                "above it. If that is wrong, set --skip-rows."
            )
        self._width = max(map(len, rows)) if is_sheet else len(header)
        _refuse_unreadable(header)
        header = self._texts(self._padded(header)).to_pylist()
        # Margins and trailing delimiters leave columns with neither a name nor a value.
        used = {i for cells in rows[titles:] for i, cell in enumerate(cells) if cell.strip()}
        self._positions = [i for i in range(self._width) if i in used]
        self._margins = [i for i in range(self._width) if i not in used]
        self.names = [header[i] if header[i].strip() else f"Unnamed: {i}" for i in self._positions]

    def batches(self, size: int) -> Iterator[pa.Table]:
        rows = map(self._checked, self._body())
        while batch := list(islice(rows, size)):
            columns = list(zip(*batch, strict=True))
            yield pa.table([self._texts(columns[i]) for i in self._positions], self.names)

    def _texts(self, cells: Sequence[str]) -> pa.Array:
        texts = pa.array(cells, pa.string())
        return texts if self._is_sheet else apostrophes.removed(texts)

    def _body(self) -> Iterator[Row]:
        """Empty lines at the very end were never rows. In a single column, the others are missing
        values, as is a quoted empty cell anywhere."""
        rows = (row for row in self._read() if row[0] > self._header_line)
        held: deque[list[Row]] = deque()  # what may be the footer, each with its missing values
        empty: list[Row] = []
        skipped, is_single = 0, self._width == 1
        for line, cells in islice(rows, self._options.header_rows - 1, None):
            if any(map(str.strip, cells)) or (is_single and cells == [""] and not self._is_sheet):
                held.append([*empty, (line, cells)] if is_single else [(line, cells)])
                skipped, empty = skipped + (0 if is_single else len(empty)), []
                if len(held) > (self._options.skip_footer or 0):
                    yield from held.popleft()
            elif len(cells) > 1 and not self._is_sheet:
                skipped += 1
            else:
                empty.append((line, [""]))
        if skipped:
            warn(f"Skipped {counted(skipped, 'empty row')} in {self._path}.")

    def _checked(self, row: Row) -> list[str]:
        """The row's cells, as many as the header has."""
        line, cells = row
        if self._is_sheet:
            _refuse_unreadable(cells)
        if len(cells) != self._width:
            too_short = len(cells) <= self._positions[-1] and not self._is_sheet
            if too_short or _filled(cells[self._width :]):
                raise FetchError(
                    f"Line {line} of {self._path} has {counted(len(cells), 'cell')}, but the "
                    f"header in line {self._header_line} has {self._width}. Correct the line, or "
                    "see --delimiter, --skip-rows and --skip-footer."
                )
            cells = self._padded(cells)
        for i in self._margins:
            if cells[i].strip():
                raise FetchError(
                    f"Line {line} of {self._path} has {cells[i]!r} in column {i + 1}, "
                    "which has no name. Name the column, or empty the cell."
                )
        return cells

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * self._width)[: self._width]


def _refuse_unreadable(cells: Sequence[str]) -> None:
    for cell in cells:
        if isinstance(cell, Unreadable):
            raise FetchError(cell)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _count_titles(rows: Sequence[list[str]], is_sheet: bool) -> int:
    """A header fills over half of the table, or all but its corner. Above one that reaches across
    the table, a shorter line is a title too. Above numbers, it is a header that lacks a cell."""
    counts = list(map(_filled, rows))
    width, reach = max(counts), 0 if is_sheet else median_low(counts)
    full = [
        i
        for i, cells in enumerate(rows)
        if 2 * counts[i] > width or (len(cells) == width and all(cells[1:]) and not cells[0])
    ]
    across = next(i for i in full if len(rows[i]) >= reach)
    return full[0] if any(map(_NUMERAL.fullmatch, rows[across])) else across
