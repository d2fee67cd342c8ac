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
    source: Source,
    batches: Iterable[pa.Table],
    decimal: str,
    numbers: Collection[str],
    texts: Collection[str],
) -> dict[str, Conversion]:
    """For each column, the first conversion that all of its rows allow.

    `numbers` are known to hold numbers, perhaps with separators, and `texts` to hold text.
    """
    grouped = partial(_floats, decimal, _NOT_A_QUANTITY)
    plain = partial(_floats, "," if decimal == "," else PLAIN, f"{_NOT_A_QUANTITY}|{_CODE}")
    choices: dict[str, list[Conversion]] = {
        name: [_integers, grouped] if name in numbers else [_integers, plain, *_OTHERS]
        for name in source.names
        if name not in texts
    }
    filled = set(numbers)
    decimals: dict[str, set[str]] = defaultdict(set)
    for batch in batches:
        for name in choices:
            column = source.with_nulls(batch[name], decimal)
            choices[name] = [convert for convert in choices[name] if _allows(column, convert)]
            if tidy(column).null_count < len(column):
                filled.add(name)
            if plain in choices[name]:
                decimals[name] |= _decimal_shapes(column)
                if _zeros_matter(decimals[name]):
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


def _floats(mark: str, inexact: str, column: Column) -> Column:
    cells = tidy(column)
    exact = pc.and_not(fits(cells, mark), pc.match_substring_regex(cells, inexact))
    if not pc.all(exact, min_count=0).as_py():
        raise ValueError
    return as_floats(cells, mark)


def _decimal_shapes(column: Column) -> set[str]:
    """What follows the mark, with x for each digit but a final zero: "xx" and "x0" for cents."""
    decimals = pc.struct_field(pc.extract_regex(tidy(column), _DECIMALS), 0).drop_null()
    return set(pc.replace_substring_regex(decimals, r"[1-9]|0\B", "x").unique().to_pylist())


def _zeros_matter(shapes: set[str]) -> bool:
    """Beside 1.25, 1.10 is only padded. Beside 1.9, it may be a version that 1.1 is not."""
    return len(set(map(len, shapes))) > 1 and any(shape.endswith("x0") for shape in shapes)


def _moments(column: Column) -> Column:
    return pc.ascii_upper(tidy(column)).cast(pa.timestamp("us"))


_integers = partial(_exactly, pa.int64())
_OTHERS = (partial(_exactly, pa.bool_()), partial(_exactly, pa.date32()), _moments)
