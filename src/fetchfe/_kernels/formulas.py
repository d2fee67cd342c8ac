"""Candidate formulas as rows of integers, and their values.

A row is (operation, left, right). `left` indexes the numbers. `right` indexes them too, or the
keys for a statistic of a group. An undefined result is NaN or infinite.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inner_kernel, kernel

Floats = NDArray[np.float32]
Integers = NDArray[np.signedinteger]

_UNARY: dict[str, Callable[[Floats], Floats]] = {
    "itself": lambda a: a,
    "abs": np.abs,
    "square": np.square,
    "power3": lambda a: a * a * a,
    "inverse": np.reciprocal,
    "log": np.log,
    "sqrt": np.sqrt,
}
_BINARY: dict[str, Callable[[Floats, Floats], Floats]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "abs_diff": lambda a, b: np.abs(a - b),
    "multiply_square": lambda a, b: a * (b * b),
    "divide_square": lambda a, b: a / (b * b),
    "add_squares": lambda a, b: a * a + b * b,
}
_MEAN, _STD, _MAX = range(3)
# Each takes the numbers, and a function that gives every row a statistic of its group.
_BY_GROUP: dict[str, Callable[[Floats, Callable[[Floats, int], Floats]], Floats]] = {
    "group_mean": lambda a, statistic: statistic(a, _MEAN),
    "group_diff": lambda a, statistic: a - statistic(a, _MEAN),
    "group_ratio": lambda a, statistic: a / statistic(a, _MEAN),
    "group_std": lambda a, statistic: statistic(a, _STD),
    "group_min": lambda a, statistic: -statistic(-a, _MAX),
    "group_max": lambda a, statistic: statistic(a, _MAX),
}
# The actions that are computed in bulk. Any other is built as an expression, which is slower.
OPERATIONS = (*_UNARY, *_BINARY, *_BY_GROUP)
ITSELF = OPERATIONS.index("itself")

_BATCH_CELLS = 2**16  # few enough to stay in the processor's cache
SMALLEST_GROUP = 3  # as in the operators, whose values these must equal
_GROUP = np.dtype([(name, float) for name in ("count", "total", "squares", "highest", "statistic")])


class Operands(NamedTuple):
    """The columns that candidates are made of."""

    numbers: Floats  # [column, row]
    keys: Integers  # [column, row]: 0 where missing, and levels from 1
    levels: Integers  # [column]: one more than its largest key

    @classmethod
    def of_numbers(cls, numbers: Floats) -> "Operands":
        numbers = np.ascontiguousarray(numbers, np.float32)
        return cls(numbers, np.zeros(numbers.shape, np.int32), np.ones(len(numbers), np.int32))

    def checked(self, candidates: Integers, rows: int) -> Integers:
        """The kernels check no bounds, and rely on this."""
        candidates = np.ascontiguousarray(candidates, np.int32)
        columns, available = self.numbers.shape
        if rows > available:
            raise ValueError(f"{rows} rows are wanted, but the columns have {available}.")
        limits = (len(OPERATIONS), columns, columns)
        if candidates.shape[1:] != (3,) or ((candidates < 0) | (candidates >= limits)).any():
            raise ValueError(f"A candidate must be three whole numbers below {limits}.")
        return candidates


def computed(
    operands: Operands, candidates: Integers, rows: int
) -> Iterator[tuple[Integers, Floats]]:
    """Yield the indices of a few candidates at a time, and their values on the first `rows`."""
    operations, left, right = operands.checked(candidates, rows).T
    size = 1 + _BATCH_CELLS // max(rows, 1)
    for operation in np.unique(operations):
        alike = np.flatnonzero(operations == operation)
        for start in range(0, len(alike), size):
            batch = alike[start : start + size]
            yield batch, _apply(OPERATIONS[operation], operands, left[batch], right[batch], rows)


@np.errstate(all="ignore")
def _apply(name: str, operands: Operands, left: Integers, right: Integers, rows: int) -> Floats:
    def statistic(numbers: Floats, which: int) -> Floats:
        keys, levels = operands.keys[right, :rows], operands.levels[right]
        result = np.empty_like(numbers)
        _fill_statistic(which, numbers, keys, levels, np.empty(levels.max(), _GROUP), result)
        return result

    a = operands.numbers[left, :rows]
    if name in _BINARY:
        return _BINARY[name](a, operands.numbers[right, :rows])
    return _UNARY[name](a) if name in _UNARY else _BY_GROUP[name](a, statistic)


@kernel
def _fill_statistic(
    which: int, numbers: Floats, keys: Integers, levels: Integers, groups: Any, result: Floats
) -> None:
    """Level 0 stands for all rows. It serves where a key is missing or its group too small."""
    for index in range(len(numbers)):
        for level in range(levels[index]):
            group = groups[level]
            group.count, group.total, group.squares, group.highest = 0, 0, 0, -np.inf
        for row in range(numbers.shape[1]):
            x, own = np.float64(numbers[index, row]), np.uint32(keys[index, row])
            if own and x == x:
                _add_to_group(groups[own], 1.0, x, x * x, x)
        for level in range(1, levels[index]):
            group = groups[level]
            _add_to_group(groups[0], group.count, group.total, group.squares, group.highest)
        for level in range(levels[index]):
            group = groups[level if groups[level].count >= SMALLEST_GROUP else 0]
            mean = group.total / group.count
            if which == _STD:
                variance = group.squares / group.count - mean * mean
                groups[level].statistic = 0.0 if variance < 0 else np.sqrt(variance)
            else:
                groups[level].statistic = mean if which == _MEAN else group.highest
        for row in range(numbers.shape[1]):
            result[index, row] = groups[np.uint32(keys[index, row])].statistic


@inner_kernel
def _add_to_group(group: Any, count: float, total: float, squares: float, highest: float) -> None:
    group.count += count
    group.total += total
    group.squares += squares
    group.highest = highest if highest > group.highest else group.highest


def standard_scores(operands: Operands, candidates: Integers, rows: int) -> Floats:
    """Return [candidate, row] with a mean of 0 and a variance of 1 or 0. Missing values get 0."""
    scores = np.empty((len(candidates), rows), np.float32)
    for batch, values in computed(operands, candidates, rows):
        scores[batch] = values
    _standardise(scores)
    return scores


@kernel
def _standardise(scores: Floats) -> None:
    for index in range(len(scores)):
        values = scores[index]
        # Sums are taken about a value of the column, so that a large offset costs no digits.
        origin = np.float32(0)
        for value in values:
            if abs(value) < np.inf:
                origin = value
                break
        count = total = squares = 0.0
        for value in values:
            known = abs(value) < np.inf
            shifted = np.float64(value - origin) if known else 0.0
            count, total, squares = count + known, total + shifted, squares + shifted * shifted
        shift = total / max(count, 1.0)
        variance = (squares - shift * total) / len(values)
        mean = np.float32(origin + shift)
        scale = np.float32(variance**-0.5 if 1e-70 < variance < 1e70 else 0.0)
        for row in range(len(values)):
            score = (values[row] - mean) * scale
            values[row] = score if abs(score) < np.inf else 0
