"""Giving types to columns of text that are bound for Parquet or Excel, where that loses nothing."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files.numerals import PLAIN, Column, as_floats, fits, tidy
from fetchfe._cli.files.source import Source

Conversion = Callable[[Column], Column]  # raises ValueError where it would lose something

# Leading zeros, a phone number's plus, or more digits than a float keeps.
_NOT_A_QUANTITY = r"^(\+\d+|-?0\d.*|-?\d{16,}|-?[0.,]*[1-9](\D?\d){17}.*)$"


def choose_conversions(
    source: Source, batches: Iterable[pa.Table], numbers: Collection[str], texts: Collection[str]
) -> dict[str, Conversion]:
    """For each column, the first conversion that all of its rows allow.

    `numbers` are known to hold numbers, perhaps with separators, and `texts` to hold text.
    """
    numerals = source.numerals(numbers)
    numbers_read = partial(_floats, lambda: numerals.decimal)
    plain = partial(_floats, lambda: "," if numerals.mark == "," else PLAIN)
    choices: dict[str, list[Conversion]] = {
        name: [_integers, numbers_read] if name in numbers else [_integers, plain, *_OTHERS]
        for name in source.names
        if name not in texts
    }
    filled = set(numbers)
    for batch in batches:
        numerals.settle({name: source.with_gaps(batch[name]) for name in numbers})
        for name in choices:
            column = source.with_gaps(batch[name], numerals.decimal)
            choices[name] = [convert for convert in choices[name] if _allows(column, convert)]
            if tidy(column).null_count < len(column):
                filled.add(name)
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


def _moments(column: Column) -> Column:
    return pc.ascii_upper(tidy(column)).cast(pa.timestamp("us"))


_integers = partial(_exactly, pa.int64())
_OTHERS = (partial(_exactly, pa.bool_()), partial(_exactly, pa.date32()), _moments)
