"""Finding the rows that are copies of one another, as a join or oversampling leaves them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fetchfe._table.values import Indices, Keys, Values

_BEYOND_CHANCE = 3.0  # times as many repeats as coincidence would give a row
_COMMON = 0.1  # of the table: so frequent a row is a default, which new rows will have too
_GLANCE = 1_000


def find_copies(columns: Sequence[Values | Indices]) -> Indices | None:
    """A code for each row, which its copies share. None if there are no copies.

    On a few coarse columns, independent rows also come out equal, and new rows will too. Such a
    table shows itself by rows that differ in a single column, which say how many repeats to expect.
    """
    whole = reduce(np.add, (_hashes(values, i) for i, values in enumerate(columns)))
    codes = pd.factorize(whole)[0]
    sizes = np.bincount(codes)[codes]
    repeated = np.flatnonzero((sizes > 1) & (sizes <= _COMMON * len(whole)))
    if not len(repeated):
        return None
    by_chance = np.zeros(len(repeated))
    for i, values in enumerate(columns):
        own = _hashes(values, i)
        near = (_sizes(whole - own) - sizes)[repeated]
        alike = _sizes(own)[repeated]
        odds = (alike - sizes[repeated]) / np.maximum(len(whole) - alike, 1)
        by_chance = np.maximum(by_chance, near * odds)
    copied = repeated[sizes[repeated] - 1 > _BEYOND_CHANCE * by_chance]
    if not len(copied):
        return None
    result = np.arange(len(whole))
    result[copied] = np.unique(codes, return_index=True)[1][codes[copied]]
    return result


def is_row_label(values: Values) -> bool:
    """A text or whole number of its own in each row, which a copy is often given afresh."""
    labels = values.codes if isinstance(values, Keys) else values
    parts = (labels[:_GLANCE], labels)
    return all(not (part % 1).any() and pd.Index(part).is_unique for part in parts)


def _hashes(values: Values | Indices, position: int) -> NDArray[np.uint64]:
    numbers = (values.codes if isinstance(values, Keys) else values) + 0.0
    hashes = pd.util.hash_array(np.where(np.isnan(numbers), np.inf, numbers))
    return pd.util.hash_array(hashes + np.uint64(position))


def _sizes(hashes: NDArray[np.uint64]) -> Indices:
    """How many rows have each row's hash."""
    codes = pd.factorize(hashes)[0]
    return np.bincount(codes)[codes]
