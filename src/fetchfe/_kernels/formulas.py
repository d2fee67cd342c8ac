"""Candidate formulas as rows of integers, and their values.

A row is (operation, left, right). `left` indexes the numbers. `right` indexes them too, or the
keys for a statistic of a group. An undefined result is NaN or infinite.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import cached

Floats = NDArray[np.float32]
Integers = NDArray[np.signedinteger]

# The actions that are compiled, by name. Any other is built as an expression, which is slower.
OPERATIONS = (
    *("itself", "abs", "square", "power3", "inverse", "log", "sqrt"),
    *("add", "subtract", "multiply", "divide", "min", "max", "abs_diff"),
    *("multiply_square", "divide_square", "add_squares"),
    *("group_mean", "group_diff", "group_ratio", "group_std", "group_min", "group_max"),
)
ITSELF, _ABS, _SQUARE, _POWER3, _INVERSE, _LOG, _SQRT = range(7)
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MIN, _MAX, _ABS_DIFF = range(7, 14)
_MULTIPLY_SQUARE, _DIVIDE_SQUARE, _ADD_SQUARES = range(14, 17)
_GROUP_MEAN, _GROUP_DIFF, _GROUP_RATIO, _GROUP_STD, _GROUP_MIN, _GROUP_MAX = range(17, 23)

SMALLEST_GROUP = 3  # as in the operators, whose values these must equal

compiled = cached(nogil=True, error_model="numpy")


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


def standard_scores(operands: Operands, candidates: Integers, rows: int) -> Floats:
    """Return [candidate, row] with a mean of 0, a variance of 1 or 0, and gaps at the mean."""
    scores = np.empty((len(candidates), rows), np.float32)
    _fill_scores(operands, operands.checked(candidates, rows), scores)
    return scores


@compiled
def _fill_scores(operands: Operands, candidates: Integers, scores: Floats) -> None:
    for index in range(len(candidates)):
        values = scores[index]
        compute(operands, candidates[index], values)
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


@compiled
def compute(operands: Operands, candidate: Integers, values: Floats) -> None:
    """Fill `values` with the candidate's, on as many leading rows."""
    operation, left, right = candidate[0], candidate[1], candidate[2]
    a = operands.numbers[left, : len(values)]
    if operation >= _GROUP_MEAN:
        _by_group(operation, a, operands.keys[right], operands.levels[right], values)
    elif operation >= _ADD:
        _binary(operation, a, operands.numbers[right], values)
    else:
        _unary(operation, a, values)


@compiled
def _unary(operation: int, a: Floats, values: Floats) -> None:
    for row in range(len(values)):
        x = a[row]
        if operation == _ABS:
            x = abs(x)
        elif operation == _SQUARE:
            x = x * x
        elif operation == _POWER3:
            x = x * x * x
        elif operation == _INVERSE:
            x = np.float32(1) / x
        elif operation == _LOG:
            x = np.log(x)
        elif operation == _SQRT:
            x = np.sqrt(x)
        values[row] = x


@compiled
def _binary(operation: int, a: Floats, b: Floats, values: Floats) -> None:
    """A loop for each operation, so that each is vectorised."""
    rows = len(values)
    if operation == _ADD:
        for row in range(rows):
            values[row] = a[row] + b[row]
    elif operation == _SUBTRACT:
        for row in range(rows):
            values[row] = a[row] - b[row]
    elif operation == _MULTIPLY:
        for row in range(rows):
            values[row] = a[row] * b[row]
    elif operation == _DIVIDE:
        for row in range(rows):
            values[row] = a[row] / b[row]
    elif operation == _MIN:
        for row in range(rows):
            values[row] = np.minimum(a[row], b[row])
    elif operation == _MAX:
        for row in range(rows):
            values[row] = np.maximum(a[row], b[row])
    elif operation == _ABS_DIFF:
        for row in range(rows):
            values[row] = abs(a[row] - b[row])
    elif operation == _MULTIPLY_SQUARE:
        for row in range(rows):
            values[row] = a[row] * (b[row] * b[row])
    elif operation == _DIVIDE_SQUARE:
        for row in range(rows):
            values[row] = a[row] / (b[row] * b[row])
    else:
        for row in range(rows):
            values[row] = a[row] * a[row] + b[row] * b[row]


@compiled
def _by_group(operation: int, a: Floats, key: Integers, levels: int, values: Floats) -> None:
    """Level 0 stands for all rows. It serves where a key is missing or its group too small."""
    extreme = operation >= _GROUP_MIN
    sign = -1.0 if operation == _GROUP_MIN else 1.0
    count, total = np.zeros(levels), np.zeros(levels)
    other = np.full(levels, -np.inf if extreme else 0.0)  # the extreme, or the sum of squares
    for row in range(len(values)):
        x, own = np.float64(a[row]), np.uint32(key[row])
        if own and x == x:
            count[own] += 1
            total[own] += x
            other[own] = max(other[own], sign * x) if extreme else other[own] + x * x
    for level in range(1, levels):
        count[0] += count[level]
        total[0] += total[level]
        other[0] = max(other[0], other[level]) if extreme else other[0] + other[level]
    statistic = np.empty(levels, np.float32)
    for level in range(levels):
        source = level if count[level] >= SMALLEST_GROUP else 0
        mean = total[source] / count[source]
        if operation == _GROUP_STD:
            statistic[level] = np.sqrt(max(other[source] / count[source] - mean * mean, 0.0))
        else:
            statistic[level] = sign * other[source] if extreme else mean
    for row in range(len(values)):
        values[row] = statistic[np.uint32(key[row])]
    if operation in (_GROUP_DIFF, _GROUP_RATIO):
        for row in range(len(values)):
            values[row] = a[row] - values[row] if operation == _GROUP_DIFF else a[row] / values[row]
