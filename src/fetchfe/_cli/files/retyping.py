"""Giving types to columns of text that are bound for Parquet or Excel, where that loses nothing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files.numerals import PLAIN, Column, as_floats, fits, tidy
from fetchfe._cli.files.source import Source

Conversion = Callable[[Column], Column]  # raises ValueError where it would lose something

# Leading zeros, a phone number's plus, or more digits than a float keeps.
_NOT_A_QUANTITY = r"^(\+\d+|-?0\d.*|-?\d{16,}|-?[0.,]*[1-9](\D?\d){17}.*)$"
_CODE = r"^\d+e\d+$"  # a program that means a number writes 1.2e4 or 12e+03
_DECIMALS = r"^[+-]?\d*[.,](?P<decimals>\d+)$"


def choose_conversions(
    source: Source, batches: Iterable[pa.Table], numbers: Collection[str], texts: Collection[str]
) -> dict[str, Conversion]:
    """For each column, the first conversion that all of its rows allow.

    `numbers` are known to hold numbers, perhaps with separators, and `texts` to hold text.
    """
    numerals = source.numerals(numbers)
    numbers_read = partial(_floats, lambda: numerals.decimal)
    plain = partial(_unknown_floats, lambda: "," if numerals.mark == "," else PLAIN)
    choices: dict[str, list[Conversion]] = {
        name: [_integers, numbers_read] if name in numbers else [_integers, plain, *_OTHERS]
        for name in source.names
        if name not in texts
    }
    filled = set(numbers)
    widths: dict[str, set[tuple[int, bool]]] = defaultdict(set)
    for batch in batches:
        numerals.settle({name: source.with_gaps(batch[name]) for name in numbers})
        for name in choices:
            column = source.with_gaps(batch[name], numerals.decimal)
            choices[name] = [convert for convert in choices[name] if _allows(column, convert)]
            if tidy(column).null_count < len(column):
                filled.add(name)
            if plain in choices[name]:
                widths[name] |= _widths(column)
                if _zeros_matter(widths[name]):
                    choices[name].remove(plain)
    return {name: left[0] for name, left in choices.items() if left and name in filled}


def _allows(column: Column, convert: Conversion) -> bool:
    try:
        convert(column)
    except ValueError:
        return False
    return True


def _exactly(kind: pa.DataType, column: Column) -> Column:
    """Convert cells that would be printed back as they are."""
    cells = tidy(column)
    values = cells.cast(kind)
    if not values.cast(cells.type).equals(cells):
        raise ValueError
    return values


def _floats(mark: Callable[[], str], column: Column) -> Column:
    cells = tidy(column)
    inexact = pc.any(pc.match_substring_regex(cells, _NOT_A_QUANTITY)).as_py()
    if inexact or not pc.all(fits(cells, mark()), min_count=0).as_py():
        raise ValueError
    return as_floats(cells, mark())


def _unknown_floats(mark: Callable[[], str], column: Column) -> Column:
    if pc.any(pc.match_substring_regex(tidy(column), _CODE)).as_py():
        raise ValueError
    return _floats(mark, column)


def _widths(column: Column) -> set[tuple[int, bool]]:
    """Each number of decimals that occurs, and whether the last of them is a zero."""
    decimals = pc.struct_field(pc.extract_regex(tidy(column), _DECIMALS), 0).drop_null()
    lengths, zero = pc.utf8_length(decimals), pc.ends_with(decimals, "0")
    return {
        (length, padded)
        for padded in (False, True)
        for length in lengths.filter(pc.equal(zero, padded)).unique().to_pylist()
    }


def _zeros_matter(widths: set[tuple[int, bool]]) -> bool:
    """Beside 1.25, 1.10 is only padded. Beside 1.9, it may be a version that 1.1 is not."""
    uneven = len({length for length, _ in widths}) > 1
    return uneven and any(padded and length > 1 for length, padded in widths)


def _moments(column: Column) -> Column:
    return pc.ascii_upper(tidy(column)).cast(pa.timestamp("us"))


_integers = partial(_exactly, pa.int64())
_OTHERS = (partial(_exactly, pa.bool_()), partial(_exactly, pa.date32()), _moments)
