"""Finding the rows that are copies of one another, as a join or oversampling leaves them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fetchfe._table.values import Indices, Keys, Values

Hashes = NDArray[np.uint64]

_BEYOND_CHANCE = 3.0  # times as many repeats as coincidence would give a row
_COMMON = 0.1  # of the table: so frequent a row is a default, which new rows will have too
_MOST_REPEATS = 10  # of a typical row. With more, the inputs only name a few cells.
_GLANCE = 1_000


def find_copies(inputs: Sequence[Values], facts: Iterable[Values | Indices]) -> Indices | None:
    """For each row, the first row that it is a copy of, or itself. None if there are no copies.

    Copies also agree in `facts`, of which the target is the first. On coarse columns, independent
    rows come out equal too, and so will new rows. Such a table shows itself by rows that differ in
    a single column, which say how many repeats to expect.
    """
    if (cells := _cells(inputs)) is None:
        return None
    target, *others = (_hashes(values, len(inputs) + i) for i, values in enumerate(facts))
    whole = sum(others, cells + target)
    sizes = _sizes(whole)
    rows = np.flatnonzero((sizes > 1) & (sizes <= _COMMON * len(whole)))
    if not len(rows):
        return None
    by_chance, equal = _coincidences(cells + target, _sizes(cells + target), target), _sizes(cells)
    for i, values in enumerate(inputs):
        by_chance = np.maximum(by_chance, _coincidences(cells, equal, _hashes(values, i)))
    copied = rows[sizes[rows] - 1 > _BEYOND_CHANCE * by_chance[rows]]
    if not len(copied):
        return None
    codes, result = pd.factorize(whole)[0], np.arange(len(whole))
    result[copied] = np.unique(codes, return_index=True)[1][codes[copied]]
    return result


def equal_rows(inputs: Sequence[Values]) -> Indices | None:
    """A code for each row, which rows with the same inputs share, be they copies or not."""
    return None if (cells := _cells(inputs)) is None else pd.factorize(cells)[0]


def is_row_label(values: Values) -> bool:
    """A text or whole number of its own in each row, which a copy is often given afresh."""
    labels = values.codes if isinstance(values, Keys) else values
    parts = (labels[:_GLANCE], labels)
    return all(not (part % 1).any() and pd.Index(part).is_unique for part in parts)


def _cells(inputs: Sequence[Values]) -> Hashes | None:
    """Of each row's inputs. None if no row repeats, or if the inputs cannot tell rows apart."""
    if not inputs:
        return None
    cells = sum((_hashes(each, i) for i, each in enumerate(inputs[1:], 1)), _hashes(inputs[0], 0))
    sizes = np.bincount(pd.factorize(cells)[0])
    return cells if sizes.max() > 1 and np.median(sizes) <= _MOST_REPEATS else None


def _coincidences(whole: Hashes, sizes: Indices, column: Hashes) -> NDArray[np.float64]:
    """How many rows would agree with a row in this column too, of those that do in the others."""
    alike = _sizes(column)
    return (_sizes(whole - column) - sizes) * (alike - sizes) / np.maximum(len(whole) - alike, 1)


def _hashes(values: Values | Indices, position: int) -> Hashes:
    """They add up to a row's, from which a column can then be taken out again."""
    numbers = (values.codes if isinstance(values, Keys) else values) + 0.0
    hashes = pd.util.hash_array(np.where(np.isnan(numbers), np.inf, numbers))
    return pd.util.hash_array(hashes + np.uint64(position))


def _sizes(hashes: Hashes) -> Indices:
    """How many rows have each row's hash."""
    codes = pd.factorize(hashes)[0]
    return np.bincount(codes)[codes]
