"""Grow one boosting tree, carrying the training and the test rows down it together."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.binning import Doubles
from fetchfe._kernels.boosting_split import (
    COLUMN_BATCH,
    COUNT,
    FIRST_GRADIENT,
    GROUP_SIZE,
    L2,
    MEAN_HESSIAN,
    Floats,
    Scratch,
    best_split,
    build_histogram,
    subtract_histogram,
)
from fetchfe._kernels.caching import inlined, inner_kernel
from fetchfe._kernels.lanes import QUAD, aligned_zeros, keep_loops_rolled

MIN_LEAF_ROWS = 10
GRADIENT, HESSIAN = range(2)

_LEAF = -1
# A node's rows are order[start:stop], and the first `size` of them are training rows. Children
# are neighbours and follow their parent; `child` is the left one.
_NODE = np.dtype([(name, int) for name in ("column", "child", "level", "start", "size", "stop")])
# Of a node and an output: the sums over its rows, and the value that they would get in a leaf.
_STEP = np.dtype(
    [(name, float) for name in ("gradient", "hessian", "test_gradient", "test_hessian", "value")]
)

Order = NDArray[np.uint32]


class Rows(NamedTuple):
    """The training rows followed by the test rows, and the model's state on them."""

    n_train: int
    codes: NDArray[np.uint8]  # [column, row]
    target: Doubles
    weight: Doubles
    score: Doubles  # [row, output]: values or logits
    derivatives: Doubles  # [row, output, gradient or hessian], weighted


class Tree(NamedTuple):
    """Space for one tree, reused every round."""

    nodes: Any  # [node] of _NODE
    steps: Any  # [node, output] of _STEP
    order: Order  # the rows, arranged so that each node's are a slice
    spill: Order  # for partitioning
    pending: NDArray[np.int64]  # a stack of nodes yet to split
    histograms: Floats  # [place in that stack, slot, group, GROUP_SIZE]
    addends: Floats  # [group, row, lane]: what each training row adds to a histogram
    scratch: Scratch
    categorical: NDArray[np.bool_]
    depth: int
    min_leaf: int


def allocate_tree(rows: Rows, categorical: NDArray[np.bool_], columns: int, depth: int) -> Tree:
    """Return space for trees that each see `columns` columns."""
    n_train, (n_rows, outputs) = rows.n_train, rows.score.shape
    min_leaf = min(MIN_LEAF_ROWS, max(1, n_train // 10))
    depth = min(depth, n_train // min_leaf)
    nodes = np.zeros(2 * min(2**depth, n_train // min_leaf), _NODE)
    nodes[0]["size"], nodes[0]["stop"] = n_train, n_rows
    groups = -(-(FIRST_GRADIENT + outputs) // QUAD)
    slots = columns + -columns % COLUMN_BATCH + 1
    return Tree(
        nodes=nodes,
        steps=np.empty((len(nodes), outputs), _STEP),
        order=np.empty(n_rows, np.uint32),
        spill=np.empty(n_rows, np.uint32),
        pending=np.empty(depth + 1, np.int64),
        histograms=aligned_zeros((depth + 1, slots, groups, GROUP_SIZE), np.float32),
        addends=np.zeros((groups, n_train, QUAD), np.float32),
        scratch=Scratch.allocate(),
        categorical=categorical,
        depth=depth,
        min_leaf=min_leaf,
    )


@inlined
def grow(
    tree: Tree, codes: NDArray[np.uint8], derivatives: Doubles, columns: NDArray[np.int64]
) -> int:
    """Choose the splits, depth first, and return the number of nodes."""
    nodes, _, order, spill, pending, histograms, addends, scratch, categorical, depth, fewest = tree
    _start_tree(derivatives, addends, order)
    build_histogram(codes, columns, order[: nodes[0].size], addends, histograms[0])
    pending[0], top, count = 0, 0, 1
    while top >= 0:
        node, histogram = nodes[pending[top]], histograms[top]
        node.column, mask = best_split(histogram, columns, categorical, fewest, scratch)
        top -= 1
        if node.column == _LEAF:
            continue
        node.child, left, right = count, nodes[count], nodes[count + 1]
        count += 2
        _partition(node, left, right, codes[node.column], mask, order, spill)
        if left.level == depth or (left.size < 2 * fewest and right.size < 2 * fewest):
            continue
        # Only the smaller child is summed; the larger takes over what is left of its parent.
        right_is_small = right.size < left.size
        pending[top + 1], pending[top + 2] = count - 1 - right_is_small, count - 2 + right_is_small
        small, part = nodes[pending[top + 2]], histograms[top + 2]
        build_histogram(
            codes, columns, order[small.start : small.start + small.size], addends, part
        )
        subtract_histogram(histogram, part)
        top += 1 + (small.size >= 2 * fewest)
    return count


@inner_kernel
def _start_tree(derivatives: Doubles, addends: Floats, order: Order) -> None:
    """Put all rows in the root, and give each its addends: 1, the mean hessian, the gradients."""
    keep_loops_rolled()
    for row in range(len(order)):
        order[row] = row
    outputs = derivatives.shape[1]
    share = 1 / outputs
    for row in range(addends.shape[1]):
        total = 0.0
        for output in range(outputs):
            group, lane = divmod(FIRST_GRADIENT + output, QUAD)
            addends[group, row, lane] = derivatives[row, output, GRADIENT]
            total += derivatives[row, output, HESSIAN]
        addends[0, row, COUNT], addends[0, row, MEAN_HESSIAN] = 1, total * share


@inner_kernel
def _partition(
    node: Any,
    left: Any,
    right: Any,
    codes: NDArray[np.uint8],
    mask: int,
    order: Order,
    spill: Order,
) -> None:
    """Share a node's rows between two new leaves, stably and without branching."""
    keep_loops_rolled()
    middle, spilt, trained, first_tested = node.start, 0, 0, node.start + node.size
    for place in range(node.start, node.stop):
        row = order[np.uintp(place)]
        order[np.uintp(middle)] = spill[np.uintp(spilt)] = row
        goes_left = mask >> codes[row] & 1
        middle += goes_left
        spilt += 1 - goes_left
        trained += goes_left & (place < first_tested)
    for place in range(spilt):
        order[np.uintp(middle + place)] = spill[place]
    left.start, left.size, left.stop = node.start, trained, middle
    right.start, right.size, right.stop = middle, node.size - trained, node.stop
    left.level = right.level = node.level + 1
    left.column = right.column = _LEAF


@inner_kernel
def fit_values(
    nodes: Any,
    steps: Any,
    order: Order,
    derivatives: Doubles,
    learning_rate: float,
    max_step: float,
    score: Doubles,
    gains: Doubles,
) -> None:
    """Give every node its shrunken Newton step, and add those of the leaves to the scores.

    A split's column gains the drop in test loss from its children's values over its own. To second
    order, giving a node's rows the value v changes their loss by G v + H v^2 / 2.
    """
    keep_loops_rolled()
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        for output in range(score.shape[1]):
            step = steps[index, output]
            if node.column == _LEAF:
                middle = node.start + node.size
                step.gradient, step.hessian = _sum(derivatives, output, order[node.start : middle])
                tested = order[middle : node.stop]
                step.test_gradient, step.test_hessian = _sum(derivatives, output, tested)
            else:
                left, right = steps[node.child, output], steps[node.child + 1, output]
                step.gradient = left.gradient + right.gradient
                step.hessian = left.hessian + right.hessian
                step.test_gradient = left.test_gradient + right.test_gradient
                step.test_hessian = left.test_hessian + right.test_hessian
            newton = -step.gradient / (step.hessian + L2)
            step.value = value = learning_rate * min(max(newton, -max_step), max_step)
            if node.column == _LEAF:
                for place in range(node.start, node.stop):
                    score[order[np.uintp(place)], output] += value
                continue
            for side in range(2):
                child = steps[node.child + side, output]
                slope = child.test_gradient + child.test_hessian * (value + child.value) / 2
                gains[node.column] += slope * (value - child.value)


@inner_kernel
def _sum(derivatives: Doubles, output: int, rows: Order) -> tuple[float, float]:
    keep_loops_rolled()
    gradient = hessian = 0.0
    for place in range(len(rows)):
        gradient += derivatives[rows[place], output, GRADIENT]
        hessian += derivatives[rows[place], output, HESSIAN]
    return gradient, hessian
