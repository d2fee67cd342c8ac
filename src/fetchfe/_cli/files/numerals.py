"""Numbers saved as text, with a decimal point or comma and perhaps with grouped digits."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._errors import FetchError
from fetchfe._table.cells import MISSING_MARKS, NUMERALS, SPACERS, numeral_pattern

Column: TypeAlias = pa.ChunkedArray

PLAIN = "plain"  # a decimal point, and no grouping

_PATTERNS = {PLAIN: numeral_pattern(r"\."), **NUMERALS}
_ACCOUNTED = r"^(?:\((\d.*)\)|(\d.*)-)$"


def find_mark(
    batches: Iterable[Mapping[str, Column]], point_is_usual: bool, fallback: str | None = None
) -> str | None:
    """The decimal mark that a cell proves, or else the `fallback`. None if no cell has a mark."""
    examples: dict[str, str] = {}
    for batch in batches:
        examples = _examples(batch) | examples
        if "." in examples and "," in examples:
            raise FetchError(
                f"The file mixes decimal marks: column {examples['.']}, and column "
                f"{examples[',']}. Correct one, or name it in --categorical or --exclude."
            )
        if proven := examples.keys() & {".", ","}:
            return proven.pop()
    if examples and not fallback and ("either comma" in examples or not point_is_usual):
        raise FetchError(
            f"Column {examples.get('either comma') or examples['either']}, where the mark could be "
            "a decimal one or group thousands. Name the file's with --decimal . or --decimal ,"
        )
    return (fallback or ".") if examples else None


def read_numbers(name: str, column: Column, mark: str, rows_before: int = 0) -> Column:
    """A cell that contradicts the mark is an error, so that 1.234 means one thing in a file."""
    cells = _signed(tidy(column))
    if (row := pc.index(fits(cells, mark), False).as_py()) >= 0:
        remedy = "the decimal mark with --decimal"
        raise FetchError(
            f"Column {name!r} holds numbers, but has {column[row].as_py()!r} in data row "
            f"{rows_before + row + 1:,}. Correct or empty that cell, or name "
            f"{remedy if holds_numerals(cells[row : row + 1]) else 'it in --missing'}."
        )
    return as_floats(cells, mark)


def _examples(columns: Mapping[str, Column]) -> dict[str, str]:
    """Of a cell that only a point, only a comma, or either explains."""
    examples: dict[str, str] = {}
    for name, column in columns.items():
        marked = _signed(tidy(column.filter(pc.match_substring_regex(column, "[.,]"))))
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
    return any(_all(cells, pattern) for pattern in NUMERALS.values())


def holds_quantities(column: Column) -> bool:
    """Whether a column of text is one of numbers, which labels such as (1), codes with leading
    zeros and ids of more digits than a float keeps are not."""
    cells = tidy(column)
    if _all(cells, _ACCOUNTED) or _all(cells, r"^\d{16,}$") or _any(cells, r"^0\d+$"):
        return False
    return holds_numerals(_signed(cells))


def holds_long_ids(column: Column) -> bool:
    """Whether it is text of whole numbers, of which a float would round some."""
    return is_text(column) and _any(column, r"^\d{16}") and _all(column, r"^\d*$")


def _all(cells: Column, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _any(cells: Column, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _signed(cells: Column) -> Column:
    """Accountants write (5) or 5- for -5."""
    if not pc.any(pc.or_(pc.ends_with(cells, ")"), pc.ends_with(cells, "-"))).as_py():
        return cells
    return pc.replace_substring_regex(cells, _ACCOUNTED, r"-\1\2")


def equals_any(column: Column, numerals: Iterable[str], mark: str) -> Column:
    """Which cells are the same number as one of `numerals`, which may also have a plain point."""
    given = pa.chunked_array([list(numerals)], pa.string())
    numbers = pc.coalesce(_quantities(given, mark), _quantities(given, PLAIN)).drop_null()
    return pc.is_in(_quantities(column, mark), numbers)


def _quantities(column: Column, mark: str) -> Column:
    """Floats, with null for words, and for codes that a float would confuse with others."""
    cells = tidy(column)
    exact = pc.and_not(fits(cells, mark), pc.match_substring_regex(cells, r"^[+-]?(0\d|\d{16})"))
    return pc.add(as_floats(pc.if_else(exact, cells, None), mark), 0.0)  # which makes -0 into 0


def as_floats(cells: Column, mark: str) -> Column:
    if mark != PLAIN:
        grouping = "." if mark == "," else ","
        cells = pc.replace_substring_regex(cells, f"[{grouping}{SPACERS}]", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())
