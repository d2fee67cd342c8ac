"""Finding the table among the rows of a text file or a sheet."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError, FetchWarning
from fetchfe._report.wording import counted

Row = tuple[int, list[str]]  # its line in the file, and its cells

_SAMPLED_ROWS = 100


class Grid:
    """A header and the rows under it. A row is read, refused, or skipped with a warning.

    `ragged` says that rows leave out their last cells where those are empty, as in a sheet.
    """

    def __init__(
        self, path: Path, read_rows: Callable[[], Iterator[Row]], options: ReadOptions, ragged: bool
    ) -> None:
        self._path, self._read_rows, self._options, self._ragged = path, read_rows, options, ragged
        sample = list(islice((row for row in read_rows() if _filled(row[1])), _SAMPLED_ROWS))
        if not sample:
            raise FetchError(f"{path} holds no table: it has no header.")
        titles = _count_titles([cells for _, cells in sample]) if options.skip_rows is None else 0
        self._header_line, self._header = sample[titles]
        if titles:
            self._warn(
                f"Took line {self._header_line} of {path} as the header, and skipped the text "
                "above it. If that is wrong, set --skip-rows."
            )
        if ragged:
            self._header += [""] * (max(len(cells) for _, cells in sample) - len(self._header))
        # Margins and trailing delimiters leave columns with neither a name nor a value.
        used = {i for _, cells in sample[titles:] for i, cell in enumerate(cells) if cell.strip()}
        self._positions = [i for i in range(len(self._header)) if i in used]
        self._margins = [i for i in range(len(self._header)) if i not in used]
        self.names = [
            self._header[i] if self._header[i].strip() else f"Unnamed: {i}" for i in self._positions
        ]

    def batches(self, size: int) -> Iterator[pa.Table]:
        rows = map(self._checked, _without_last(self._body(), self._options.skip_footer or 0))
        while batch := list(islice(rows, size)):
            columns = list(zip(*batch, strict=True))
            yield pa.table([pa.array(columns[i], pa.string()) for i in self._positions], self.names)

    def _body(self) -> Iterator[Row]:
        rows = (row for row in self._read_rows() if row[0] > self._header_line)
        skipped = pending = 0  # empty lines at the very end were never rows
        for row in islice(rows, self._options.header_rows - 1, None):
            if any(map(str.strip, row[1])):
                skipped, pending = skipped + pending, 0
                yield row
            elif len(row[1]) > 1 and not self._ragged:
                skipped += 1
            else:
                pending += 1
        if skipped:
            self._warn(f"Skipped {counted(skipped, 'empty row')} in {self._path}.")

    def _checked(self, row: Row) -> list[str]:
        """The row's cells, as many as the header has."""
        line, cells = row
        width = len(self._header)
        if len(cells) == width and not self._margins:
            return cells
        too_short = len(cells) <= self._positions[-1] and not self._ragged
        if too_short or _filled(cells[width:]):
            raise FetchError(
                f"Line {line} of {self._path} has {counted(len(cells), 'cell')}, but the header "
                f"in line {self._header_line} has {width}. Correct the line, or see --delimiter, "
                "--skip-rows and --skip-footer."
            )
        cells = list(islice(chain(cells, [""] * width), width))
        for i in self._margins:
            if cells[i].strip():
                raise FetchError(
                    f"Line {line} of {self._path} has {cells[i]!r} in column {i + 1}, "
                    "which has no name. Name the column, or empty the cell."
                )
        return cells

    @staticmethod
    def _warn(message: str) -> None:
        warnings.warn(message, FetchWarning, stacklevel=1)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _count_titles(rows: Sequence[list[str]]) -> int:
    """Titles fill at most half of the table's width. A header may leave its corner empty."""
    width = max(map(_filled, rows))
    return next(
        i
        for i, cells in enumerate(rows)
        if 2 * _filled(cells) > width or (len(cells) == width and all(cells[1:]) and not cells[0])
    )


def _without_last(rows: Iterable[Row], count: int) -> Iterator[Row]:
    held: deque[Row] = deque()
    for row in rows:
        held.append(row)
        if len(held) > count:
            yield held.popleft()
