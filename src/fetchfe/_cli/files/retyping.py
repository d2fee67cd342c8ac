"""Giving types to columns of text that are bound for Parquet or Excel, where that loses nothing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files.numerals import PLAIN, Column, as_floats, fits, tidy
from fetchfe._cli.files.source import Source
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind

Conversion = Callable[[Column], Column]  # raises ValueError where it would lose something

# Leading zeros, a phone number's plus, or more digits than a float keeps.
_NOT_A_QUANTITY = r"^(\+\d+|-?0\d.*|-?\d{16,}|-?[0.,]*[1-9](\D?\d){17}.*)$"
_OR_CODE = r"|^\d+e\d+$"  # a program that means a number writes 1.2e4 or 12e+03
_DECIMALS = r"^[+-]?\d*[.,](?P<decimals>\d+)$"


class Retyping:
    """Gives each column the first type that all of its rows allow, so it needs all `batches`.

    A plan's `fields` say which hold numbers, perhaps with separators, and which hold text.
    """

    def __init__(
        self, source: Source, batches: Iterable[pa.Table], decimal: str, fields: Collection[Field]
    ) -> None:
        self._source, self._decimal = source, decimal
        self._marks = {field.label: field.missing for field in fields}
        self._conversions = self._choose(batches, {field.label: field.kind for field in fields})

    def apply(self, name: str, column: Column) -> Column:
        if name in self._conversions:
            return self._conversions[name](self._unmarked(name, column))
        return pc.if_else(pc.equal(column, ""), None, column)

    def _unmarked(self, name: str, column: Column) -> Column:
        return tidy(self._source.with_nulls(column, self._decimal, self._marks.get(name, ())))

    def _choose(
        self, batches: Iterable[pa.Table], kinds: Mapping[str, Kind]
    ) -> dict[str, Conversion]:
        grouped = partial(_floats, self._decimal, _NOT_A_QUANTITY)
        plain = partial(_floats, "," if self._decimal == "," else PLAIN, _NOT_A_QUANTITY + _OR_CODE)
        filled = {name for name, kind in kinds.items() if kind is Kind.NUMBER}
        choices: dict[str, list[Conversion]] = {
            name: [_integers, grouped] if name in filled else [_integers, plain, *_OTHERS]
            for name in self._source.names
            if kinds.get(name) is not Kind.TEXT
        }
        decimals: dict[str, set[str]] = defaultdict(set)
        for batch in batches:
            for name in choices:
                cells = self._unmarked(name, batch[name])
                choices[name] = [convert for convert in choices[name] if _allows(cells, convert)]
                if cells.null_count < len(cells):
                    filled.add(name)
                if plain in choices[name]:
                    decimals[name] |= _decimal_shapes(cells)
                    if _zeros_matter(decimals[name]):
                        choices[name].remove(plain)
        return {name: left[0] for name, left in choices.items() if left and name in filled}


def _allows(cells: Column, convert: Conversion) -> bool:
    try:
        convert(cells)
    except ValueError:
        return False
    return True


def _exactly(kind: pa.DataType, cells: Column) -> Column:
    """Convert cells that would be printed back as they are."""
    values = cells.cast(kind)
    if not values.cast(cells.type).equals(cells):
        raise ValueError
    return values


def _floats(mark: str, inexact: str, cells: Column) -> Column:
    exact = pc.and_not(fits(cells, mark), pc.match_substring_regex(cells, inexact))
    if not pc.all(exact, min_count=0).as_py():
        raise ValueError
    return as_floats(cells, mark)


def _decimal_shapes(cells: Column) -> set[str]:
    """What follows the mark, with x for each digit but a final zero: "xx" and "x0" for cents."""
    decimals = pc.struct_field(pc.extract_regex(cells, _DECIMALS), 0).drop_null()
    return set(pc.replace_substring_regex(decimals, r"[1-9]|0\B", "x").unique().to_pylist())


def _zeros_matter(shapes: set[str]) -> bool:
    """Beside 1.25, 1.10 is only padded. Beside 1.9, it may be a version that 1.1 is not."""
    return len(set(map(len, shapes))) > 1 and any(shape.endswith("x0") for shape in shapes)


def _moments(cells: Column) -> Column:
    return pc.ascii_upper(cells).cast(pa.timestamp("us"))


_integers = partial(_exactly, pa.int64())
_OTHERS = (partial(_exactly, pa.bool_()), partial(_exactly, pa.date32()), _moments)
