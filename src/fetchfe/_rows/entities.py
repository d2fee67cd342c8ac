"""Columns that seem to mark an entity with several rows, such as a customer."""

from collections.abc import Mapping

import numpy as np

from fetchfe._table.values import Indices

_PAIRS = 300
_MOST_KEYS = 60
_FEWEST_ENTITIES = 10
_RECURRING = 0.1  # share of the rows that repeat an earlier row's value
_CLOSE = 0.12  # how far apart an entity's rows lie in a column of its own, against any two rows
_EVIDENCE = 8  # pairs that would differ in a column by chance. A rare flag agrees in any pair.
_TELLING = np.log(8)  # what an entity's columns say of it: as much as one of eight values
ALIKE = 0.95  # correlation


def recurs(codes: Indices) -> bool:
    """Whether many rows repeat a value, besides the commonest, which may stand for "none".

    Codes count the levels from 0, in their order, and are -1 for a missing value.
    """
    repeats = np.sort(np.bincount(codes[codes >= 0])) - 1
    return len(repeats) >= _FEWEST_ENTITIES and repeats[:-1].sum() >= _RECURRING * len(codes)


def most_telling(keys: Mapping[str, Indices], inputs: Mapping[str, Indices]) -> list[str]:
    """The key whose value says most of the inputs, and then those. Of equals, the first wins.

    The rows must be in random order.
    """
    table = np.array(list(inputs.values()), np.float32).T
    steps = np.abs(np.diff(table, axis=0))
    spread, differing = steps.mean(axis=0), (steps > 0).mean(axis=0)
    surprise = -np.log(np.maximum(1 - differing, 1 / len(table)))
    best, most = list[str](), _TELLING
    finest = sorted(keys, key=lambda key: -keys[key].max())
    considered = {*[key for key in finest if recurs(keys[key])][:_MOST_KEYS]}
    for key in filter(considered.__contains__, keys):
        first, second = _pairs(keys[key])
        close = np.abs(table[first] - table[second]).mean(axis=0) < _CLOSE * spread
        fixed = np.flatnonzero(close & (differing * len(first) >= _EVIDENCE))
        # The key itself, in any unit, says nothing.
        fixed = fixed[np.abs(correlations(keys[key][first], table[first][:, fixed])) <= ALIKE]
        if (told := surprise[fixed].sum()) > 1.05 * most:
            best, most = [key, *np.array(list(inputs))[fixed].tolist()], told
    return best


def correlations(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """With each column; 0 for a constant."""
    values, columns = values - values.mean(), columns - columns.mean(axis=0)
    norms = np.linalg.norm(values) * np.linalg.norm(columns, axis=0)
    return values @ columns / np.where(norms > 0, norms, 1)


def _pairs(codes: Indices) -> tuple[Indices, Indices]:
    """Rows that share a value. Each value gives one pair, so that a common one does not decide."""
    order = np.argsort(codes, kind="stable")
    starts = np.unique(codes[order], return_index=True)[1]
    starts = starts[starts + 1 < len(codes)]
    first, second = order[starts], order[starts + 1]
    shared = np.flatnonzero((codes[first] == codes[second]) & (codes[first] >= 0))
    shared = shared[:: len(shared) // _PAIRS + 1]
    return first[shared], second[shared]
