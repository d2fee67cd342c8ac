"""A compiled stand-in for scikit-learn's ten-tree random forest, for ranking candidate tables.

It follows scikit-learn's defaults: bootstrap samples, fully grown trees, thresholds midway
between neighbours, squared error over all columns for regression, and Gini impurity over
√columns for classification. It differs in reading each column as at most 256 ordered codes.
"""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.forest_gini import GiniSpace, gini_space
from fetchfe._kernels.forest_trees import N_TREES, grow_forest, tree_space
from fetchfe._kernels.forest_variance import variance_space
from fetchfe._kernels.lanes import kernel

# A large node scans every code of a column, which in a small table would cost more than its rows.
_ROWS_PER_CODE, _FEWEST_CODES = 16, 64
_ROWS_PER_CATEGORY = 8  # values that repeat this often may be categories, so are kept apart


def forest_codes(values: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Bin a column, or `values[columns, rows]`, into ordered codes. NaN counts as the lowest value.

    There are 64 to 256 codes, by the number of rows. If the distinct values are more, a bin's size
    is measured half in rows and half in values, so that crowded ranges and long tails stay sharp.
    """
    columns = np.fmax(np.atleast_2d(values), -np.inf, dtype=np.float64, order="C")
    codes = np.empty(columns.shape, np.uint8)
    _assign_each(columns, np.sort(columns), np.empty(256), codes)
    return codes.reshape(np.shape(values))


@kernel
def _assign_each(
    columns: NDArray[np.float64],
    ordered: NDArray[np.float64],
    edges: NDArray[np.float64],
    codes: NDArray[np.uint8],
) -> None:
    for column in range(len(columns)):
        _assign_codes(columns[column], ordered[column], edges, codes[column])


@kernel
def _assign_codes(
    values: NDArray[np.float64],
    ordered: NDArray[np.float64],
    edges: NDArray[np.float64],
    codes: NDArray[np.uint8],
) -> None:
    """Set `edges[code]` to the lowest value of each bin, then look each value up."""
    distinct = 1
    for i in range(1, len(ordered)):
        distinct += ordered[i] != ordered[i - 1]
    levels = min(max(len(ordered) // _ROWS_PER_CODE, _FEWEST_CODES), 256)
    exact = distinct <= min(max(levels, len(ordered) // _ROWS_PER_CATEGORY), 256)
    per_row, per_value = levels / 2 / len(ordered), levels / 2 / distinct
    for code in range(256):
        edges[code] = np.nan  # No value reaches an edge that stays unused.
    highest = rank = last_bin = 0
    for i in range(1, len(ordered)):
        rank += ordered[i] != ordered[i - 1]
        this_bin = rank if exact else int(i * per_row + rank * per_value)
        if (this_bin != last_bin) & (ordered[i] != ordered[i - 1]):
            highest, last_bin = highest + 1, this_bin
            edges[highest] = ordered[i]

    # All rows bisect in step, one bit at a time, which leaves no chain of dependent loads.
    for row in range(len(values)):
        codes[row] = 0
    for bit in range(7, -1, -1):
        if highest >> bit:
            for row in range(len(values)):
                codes[row] |= (values[row] >= edges[np.uint8(codes[row] | 1 << bit)]) << bit


class Forest:
    """Fits and predicts on any rows of `codes[columns, rows]`, with one set of scratch arrays.

    With `n_classes` zero, `target` holds values, and otherwise class indices. `weight` makes rows
    more or less likely to be drawn into a bootstrap sample. Each thread needs its own instance.
    """

    def __init__(
        self,
        codes: NDArray[np.uint8],
        target: NDArray[np.float64],
        n_classes: int,
        weight: NDArray[np.float64] | None = None,
    ) -> None:
        self._codes = codes = np.ascontiguousarray(codes, np.uint8)
        self._target = target = np.ascontiguousarray(target, np.float64)
        if codes.ndim != 2 or target.shape != codes.shape[1:]:
            raise ValueError(f"codes {codes.shape} must be [columns, rows] for {target.shape}")
        if weight is not None and weight.shape != target.shape:
            raise ValueError(f"weight {weight.shape} must have the shape of target {target.shape}")
        self._n_classes, self._weight = n_classes, weight
        self._search = gini_space(codes, n_classes) if n_classes else variance_space(codes)
        self._tree = tree_space(len(target), max(n_classes, 1))

    def predict(
        self, train: NDArray[np.int64], test: NDArray[np.int64], seed: int
    ) -> NDArray[np.float64]:
        """Return a column of values, or of probabilities for each class, for the rows `test`."""
        codes, target, tree = self._codes, self._target, self._tree
        train, test = np.ascontiguousarray(train, np.int64), np.ascontiguousarray(test, np.int64)
        if problem := _find_problem(target, self._n_classes, train, test):
            raise ValueError(_PROBLEMS[problem])
        cumulative = np.empty(0) if self._weight is None else _cumulative(self._weight[train])
        if isinstance(self._search, GiniSpace):
            self._search.columns.sort()  # or one fold's draws would change the next one's
        states = np.array([[int(seed) % 2**64], [~int(seed) % 2**64]], np.uint64)
        sums = np.zeros((len(test), len(tree.value)))
        grow_forest(self._search, tree, codes, target, train, cumulative, test, states, sums)
        return sums / N_TREES


_PROBLEMS = {
    1: "the forest needs at least one training row",
    2: "train and test must hold row numbers from 0 to rows − 1",
    3: "the target must be finite in every training row",
    4: "the target must hold class indices from 0 to n_classes − 1",
    5: "test must not hold more rows than the table",
}


@kernel
def _find_problem(
    target: NDArray[np.float64], n_classes: int, train: NDArray[np.int64], test: NDArray[np.int64]
) -> int:
    """Return a key of `_PROBLEMS`, or zero. The kernels check no bounds, and rely on this."""
    if len(train) == 0:
        return 1
    if len(test) > len(target):
        return 5
    for row in test:
        if not 0 <= row < len(target):
            return 2
    for row in train:
        if not 0 <= row < len(target):
            return 2
        if not np.isfinite(target[row]):
            return 3
        if n_classes and not 0 <= target[row] < n_classes:
            return 4
    return 0


def _cumulative(weight: NDArray[np.float64]) -> NDArray[np.float64]:
    cumulative = weight.cumsum(dtype=np.float64)
    if weight.min() < 0 or not 0 < cumulative[-1] < np.inf:
        raise ValueError("the training rows' weights must be finite, not negative and not all zero")
    return cumulative
