"""Numbers saved as text, with a decimal point or comma and perhaps with grouped digits."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._errors import FetchError
from fetchfe._table.cells import MISSING_MARKS

Column: TypeAlias = pa.ChunkedArray

PLAIN = "plain"  # a decimal point, and no grouping

_SPACERS = "'\u2019 \u00a0\u2009\u202f"


def _numeral(point: str, grouped: str = "") -> str:
    return rf"^[+-]?(((\d+{grouped})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$"


_PATTERNS = {
    PLAIN: _numeral(r"\."),
    ".": _numeral(r"\.", rf"|[1-9]\d{{0,2}}([,{_SPACERS}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"),
    ",": _numeral(",", rf"|[1-9]\d{{0,2}}([.{_SPACERS}]\d{{3}})+"),
}


class Numerals:
    """Reads every batch of one file with the same decimal mark.

    The first batch that has a point or a comma settles the mark. If its cells allow both, the
    rest of the `file` is searched for one that does not, and then the `fallback` holds. A later
    cell that contradicts the mark is an error, so that 1.234 never means two things in one file.
    """

    def __init__(
        self,
        mark: str | None,
        point_is_usual: bool,
        fallback: str | None = None,
        file: Callable[[], Iterable[Mapping[str, Column]]] = tuple,
    ) -> None:
        self.mark = mark
        self._point_is_usual, self._fallback, self._file = point_is_usual, fallback, file
        self._rows = 0

    def read(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """The next batch of these columns of text, as floats."""
        self.settle(columns)
        mark = self.decimal
        numbers = {}
        for name, column in columns.items():
            cells = tidy(column)
            if (row := pc.index(fits(cells, mark), False).as_py()) >= 0:
                raise self._refusal(name, columns[name][row].as_py(), self._rows + row + 1)
            numbers[name] = as_floats(cells, mark)
        self._rows += max(map(len, columns.values()), default=0)
        return numbers

    @property
    def decimal(self) -> str:
        """The mark by which to read the batches settled so far."""
        return self.mark or "."

    def settle(self, columns: Mapping[str, Column]) -> None:
        """Learn the mark from these columns of numbers, unless it is known."""
        self.mark = self.mark or self._infer(columns)

    def _infer(self, columns: Mapping[str, Column]) -> str | None:
        examples = _examples(columns)
        if not examples:
            return None
        batches = iter(self._file())
        while not examples.keys() & {".", ","} and (batch := next(batches, None)) is not None:
            examples = _examples(batch) | examples
        if "." in examples and "," in examples:
            raise FetchError(
                f"The file mixes decimal marks: column {examples['.']}, and column "
                f"{examples[',']}. Correct one, or name it in --categorical or --exclude."
            )
        if proven := examples.keys() & {".", ","}:
            return proven.pop()
        if self._fallback:
            return self._fallback
        if "either comma" in examples or not self._point_is_usual:
            doubt = examples.get("either comma") or examples["either"]
            raise FetchError(
                f"Column {doubt}, where the mark could be a decimal one or group thousands. "
                "Name the file's decimal mark with --decimal . or --decimal ,"
            )
        return "."

    def _refusal(self, name: str, cell: str, row: int) -> FetchError:
        problem = f"Column {name!r} holds numbers, but has {cell!r} in data row {row:,}."
        if holds_numerals(tidy(pa.chunked_array([[cell]]))):
            return FetchError(f"{problem} Correct it, or name the decimal mark with --decimal.")
        return FetchError(f"{problem} Correct or empty that cell, or name it in --missing.")


def _examples(columns: Mapping[str, Column]) -> dict[str, str]:
    """Of a cell that only a point, only a comma, or either explains."""
    examples: dict[str, str] = {}
    for name, column in columns.items():
        marked = tidy(column.filter(pc.match_substring_regex(column, "[.,]")))
        point, comma = fits(marked, "."), fits(marked, ",")
        either = pc.and_(point, comma)
        for reading, found in {
            ".": pc.and_not(point, comma),
            ",": pc.and_not(comma, point),
            "either comma": pc.and_(either, pc.match_substring(marked, ",")),
            "either": either,
        }.items():
            if (row := pc.index(found, True).as_py()) >= 0:
                examples.setdefault(reading, f"{name!r} has {marked[row].as_py()!r}")
    return examples


def is_text(column: Column) -> bool:
    return column.type in (pa.string(), pa.large_string())


def tidy(column: Column) -> Column:
    """Trimmed and in lower case, with null for the usual marks of a missing number."""
    cells = pc.replace_substring(pc.ascii_lower(pc.utf8_trim_whitespace(column)), "−", "-")
    return pc.if_else(pc.is_in(cells, pa.array(MISSING_MARKS)), None, cells)


def fits(cells: Column, mark: str) -> Column:
    return pc.match_substring_regex(cells, _PATTERNS[mark])


def holds_numerals(cells: Column) -> bool:
    return any(pc.all(fits(cells, mark)).as_py() for mark in ".,")


def holds_codes(cells: Column) -> bool:
    """Whether reading these digits as numbers would lose leading zeros, or the end of every id."""
    padded = pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py()
    return bool(padded or pc.all(pc.match_substring_regex(cells, r"^\d{16,}$")).as_py())


def equals_any(column: Column, numerals: Iterable[str], mark: str) -> Column:
    """Which cells are the same number as one of `numerals`, which may also have a plain point."""
    given = pa.chunked_array([list(numerals)], pa.string())
    numbers = pc.coalesce(_quantities(given, mark), _quantities(given, PLAIN)).drop_null()
    if not len(numbers):
        return pa.repeat(False, len(column))
    found = _quantities(column, mark)
    return reduce(pc.or_, (pc.equal(found, number) for number in numbers)).fill_null(False)


def _quantities(column: Column, mark: str) -> Column:
    """Floats, with null for words, and for codes that a float would confuse with others."""
    cells = tidy(column)
    exact = pc.and_not(fits(cells, mark), pc.match_substring_regex(cells, r"^[+-]?(0\d|\d{16})"))
    return as_floats(pc.if_else(exact, cells, None), mark)


def as_floats(cells: Column, mark: str) -> Column:
    if mark != PLAIN:
        grouping = "." if mark == "," else ","
        cells = pc.replace_substring_regex(cells, f"[{grouping}{_SPACERS}]", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())
