"""The words of a column's texts, cut once however many folds and formulas read them.

Every subset of a column's rows shares its array of levels, so an index lives as long as that array.
"""

import threading
import weakref
from array import array
from collections import defaultdict
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from fetchfe._expr.words import words_of
from fetchfe._table.values import Indices, Keys

_MOST_INDEXED = 1_000_000  # distinct words, past which the index starts anew, to bound its memory


class Bags(NamedTuple):
    """Row i has the words whose `ids` lie from `starts[i]` to `starts[i + 1]`, in its own order."""

    ids: np.ndarray
    starts: Indices
    words: list[str]  # by id. Ids follow the order of the calls, so no result may depend on them.


class _Index:
    def __init__(self, size: int) -> None:
        self.ids: dict[str, int] = defaultdict(count().__next__)
        self.words: list[str] = []
        self.packed = np.full(size + 1, b"", object)  # each level's ids; the last is for missing
        self.lengths = np.append(np.full(size, -1), 0)
        self.lock = threading.Lock()

    def bags(self, text: Keys) -> Bags:
        with self.lock:
            for code in np.unique(text.codes[self.lengths[text.codes] < 0]).tolist():
                ids = array("i", map(self.ids.__getitem__, words_of(text.levels[code])))
                self.packed[code], self.lengths[code] = ids.tobytes(), len(ids)
            self.words += [*islice(reversed(self.ids), len(self.ids) - len(self.words))][::-1]
        starts = np.append(0, self.lengths[text.codes].cumsum())
        return Bags(np.frombuffer(b"".join(self.packed[text.codes]), np.intc), starts, self.words)


_INDEXES: dict[int, _Index] = {}


def characters(text: Keys) -> float:
    """In a row, on average over a few hundred rows."""
    codes = text.codes[:: len(text) // 200 + 1]
    return sum(map(len, text.levels[codes[codes >= 0]])) / max(len(codes), 1)


def bags_of(text: Keys) -> Bags:
    index = _INDEXES.get(key := id(text.levels))
    if index is None or len(index.words) > _MOST_INDEXED:
        index = _INDEXES[key] = _Index(len(text.levels))
        weakref.finalize(text.levels, _INDEXES.pop, key, None)
    return index.bags(text)
