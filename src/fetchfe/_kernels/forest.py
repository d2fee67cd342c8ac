"""A compiled stand-in for scikit-learn's ten-tree random forest, for ranking candidate tables.

It follows scikit-learn's defaults: bootstrap samples, fully grown trees, thresholds midway
between neighbours, squared error over all columns for regression, and Gini impurity over
√columns for classification. It differs in reading each column as at most 256 ordered codes.
"""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.forest_gini import gini_space
from fetchfe._kernels.forest_lanes import kernel
from fetchfe._kernels.forest_trees import N_TREES, grow_forest, tree_space
from fetchfe._kernels.forest_variance import variance_space


def forest_codes(values: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Bin one column into codes that keep its order. NaN counts as the lowest value.

    Up to 256 distinct values each get their own code. Beyond that, a bin's size is measured half
    in rows and half in distinct values, so that both crowded ranges and long tails stay sharp.
    """
    values = np.fmax(values, -np.inf, dtype=np.float64)
    codes = np.empty(len(values), np.uint8)
    _assign_codes(values, np.sort(values), np.empty(256), codes)
    return codes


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
    per_row, per_value = 128 / len(ordered), 128 / distinct
    for code in range(256):
        edges[code] = np.nan  # No value reaches an edge that stays unused.
    highest = rank = last_bin = 0
    for i in range(1, len(ordered)):
        rank += ordered[i] != ordered[i - 1]
        this_bin = rank if distinct <= 256 else int(i * per_row + rank * per_value)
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


def forest_predict(
    codes: NDArray[np.uint8],
    target: NDArray[np.float64],
    n_classes: int,
    train: NDArray[np.int64],
    test: NDArray[np.int64],
    seed: int,
    weight: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Fit on the rows `train` of `codes[columns, rows]`, and predict the rows `test`.

    With `n_classes` zero, the result is one column of predicted values. Otherwise `target` holds
    class indices, and the result has a column of probabilities for each class. `weight` makes
    rows more or less likely to be drawn into a bootstrap sample.

    The result depends on the arguments alone, and calls may run in parallel threads.
    """
    codes = np.ascontiguousarray(codes, np.uint8)
    target = np.ascontiguousarray(target, np.float64)
    train, test = np.ascontiguousarray(train, np.int64), np.ascontiguousarray(test, np.int64)
    if codes.ndim != 2 or target.shape != codes.shape[1:]:
        raise ValueError(f"codes {codes.shape} must be [columns, rows] for target {target.shape}")
    if problem := _find_problem(target, n_classes, train, test):
        raise ValueError(_PROBLEMS[problem])
    cumulative = np.empty(0) if weight is None else _cumulative_weight(weight, target, train)

    n_outputs = max(n_classes, 1)
    search = (
        gini_space(codes, len(train), n_classes) if n_classes else variance_space(codes, len(train))
    )
    tree = tree_space(len(target), len(train), len(test), n_outputs)
    states = np.array([[int(seed) % 2**64], [~int(seed) % 2**64]], np.uint64)
    sums = np.zeros((len(test), n_outputs))
    grow_forest(search, tree, codes, target, train, cumulative, test, states, sums)
    return sums / N_TREES


_PROBLEMS = {
    1: "the forest needs at least one training row",
    2: "train and test must hold row numbers from 0 to rows − 1",
    3: "the target must be finite in every training row",
    4: "the target must hold class indices from 0 to n_classes − 1",
}


@kernel
def _find_problem(
    target: NDArray[np.float64], n_classes: int, train: NDArray[np.int64], test: NDArray[np.int64]
) -> int:
    """Return a key of `_PROBLEMS`, or zero. The kernels check no bounds, and rely on this."""
    if len(train) == 0:
        return 1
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


def _cumulative_weight(
    weight: NDArray[np.float64], target: NDArray[np.float64], train: NDArray[np.int64]
) -> NDArray[np.float64]:
    if weight.shape != target.shape:
        raise ValueError(f"weight {weight.shape} must have the shape of target {target.shape}")
    train_weight = weight[train]
    cumulative = train_weight.cumsum(dtype=np.float64)
    if train_weight.min() < 0 or not 0 < cumulative[-1] < np.inf:
        raise ValueError("the training rows' weights must be finite, not negative and not all zero")
    return cumulative
