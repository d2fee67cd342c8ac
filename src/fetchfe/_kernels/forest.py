"""A compiled stand-in for scikit-learn's ten-tree random forest, for ranking candidate tables.

It follows scikit-learn's defaults: bootstrap samples, fully grown trees, thresholds midway
between neighbours, squared error over all columns for regression, and Gini impurity over
√columns for classification. It differs in reading each column as at most 256 ordered codes.
"""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import kernel
from fetchfe._kernels.forest_classes import Classes
from fetchfe._kernels.forest_split import Search
from fetchfe._kernels.forest_trees import N_TREES, grow_forest, tree_space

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
    _assign_codes(columns, np.argsort(columns), codes)
    return codes.reshape(np.shape(values))


@kernel
def _assign_codes(
    columns: NDArray[np.float64], orders: NDArray[np.intp], codes: NDArray[np.uint8]
) -> None:
    rows = columns.shape[1]
    levels = min(max(rows // _ROWS_PER_CODE, _FEWEST_CODES), 256)
    for column in range(len(columns)):
        values, order = columns[column], orders[column]
        distinct = 1
        for i in range(1, rows):
            distinct += values[order[i]] != values[order[i - 1]]
        exact = distinct <= min(max(levels, rows // _ROWS_PER_CATEGORY), 256)
        per_row, per_value = levels / 2 / rows, levels / 2 / distinct
        code = rank = last_bin = 0
        for i in range(rows):
            if i and values[order[i]] != values[order[i - 1]]:
                rank += 1
                this_bin = rank if exact else int(i * per_row + rank * per_value)
                code, last_bin = code + (this_bin != last_bin), this_bin
            codes[column, order[i]] = code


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
        # A read-only array is another type to Numba, which would compile again.
        codes = np.require(codes, np.uint8, ["C", "W"])
        self._target = target = np.require(target, np.float64, ["C", "W"])
        if codes.ndim != 2 or target.shape != codes.shape[1:]:
            raise ValueError(f"codes {codes.shape} must be [columns, rows] for {target.shape}")
        if weight is not None and weight.shape != target.shape:
            raise ValueError(f"weight {weight.shape} must have the shape of target {target.shape}")
        self._n_classes, self._weight = n_classes, weight
        self._search = Search.allocate(codes, classify=n_classes > 0)
        self._classes = Classes.allocate(len(target), n_classes) if n_classes else None
        self._tree = tree_space(len(target), max(n_classes, 1))

    def predict(
        self, train: NDArray[np.int64], test: NDArray[np.int64], seed: int
    ) -> NDArray[np.float64]:
        """Return a column of values, or of probabilities for each class, for the rows `test`."""
        target, search, tree = self._target, self._search, self._tree
        train, test = np.require(train, np.int64, ["C", "W"]), np.asarray(test, np.int64)
        self._check(train, test)
        cumulative = np.empty(0) if self._weight is None else _cumulative(self._weight[train])
        search.columns.sort()  # or one fold's draws would change the next one's
        states = np.array([[int(seed) % 2**64], [~int(seed) % 2**64]], np.uint64)
        sums = np.zeros((len(target), len(tree.value)))
        tested = np.flatnonzero(np.bincount(test))  # each row once
        grow_forest(search, self._classes, tree, target, train, cumulative, tested, states, sums)
        return sums[test] / N_TREES

    def _check(self, train: NDArray[np.int64], test: NDArray[np.int64]) -> None:
        """The kernels check no bounds, and rely on this."""
        if len(train) == 0:
            raise ValueError("the forest needs at least one training row")
        rows = np.concatenate([train, test])
        if rows.min() < 0 or rows.max() >= len(self._target):
            raise ValueError("train and test must hold row numbers from 0 to rows − 1")
        learned = self._target[train]
        low, high = learned.min(), learned.max()
        if not -np.inf < low <= high < np.inf:
            raise ValueError("the target must be finite in every training row")
        if self._n_classes and not 0 <= low <= high < self._n_classes:
            raise ValueError("the target must hold class indices from 0 to n_classes − 1")


def _cumulative(weight: NDArray[np.float64]) -> NDArray[np.float64]:
    cumulative = weight.cumsum(dtype=np.float64)
    if weight.min() < 0 or not 0 < cumulative[-1] < np.inf:
        raise ValueError("the training rows' weights must be finite, not negative and not all zero")
    return cumulative
