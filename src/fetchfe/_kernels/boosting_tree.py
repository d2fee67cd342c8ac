"""Grow one boosting tree, carrying the training and the test rows down it together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.binning_sums import LANES
from fetchfe._kernels.boosting_split import (
    COLUMN_BATCH,
    COUNT,
    FIRST_GRADIENT,
    GROUP_SIZE,
    HESSIAN,
    L2,
    Scratch,
    allocate_scratch,
    best_split,
    build_histogram,
    subtract_histogram,
)
from fetchfe._kernels.lanes import aligned_zeros, inner_kernel

MIN_LEAF_ROWS = 10
LEAF = -1

_TRAIN, _TEST = range(2)
_START, _STOP = range(2)
_GRADIENT, _HESSIAN = range(2)

Doubles = NDArray[np.float64]


class Sample(NamedTuple):
    """The training or the test rows, and the model's state on them."""

    codes: NDArray[np.uint8]  # [columns, rows]
    target: Doubles  # [rows]
    weight: Doubles  # [rows]
    score: Doubles  # [rows, outputs] values or logits
    gradient: Doubles  # [rows, outputs] weighted, as is the hessian
    hessian: Doubles
    order: NDArray[np.uint32]  # [rows] arranged so that each node's rows are a slice


class Tree(NamedTuple):
    """Space for one tree, reused every round. Children are neighbours, and follow their parent."""

    column: NDArray[np.int64]  # [nodes] the column split on, or LEAF
    child: NDArray[np.int64]  # [nodes] the left child
    level: NDArray[np.int64]  # [nodes]
    span: NDArray[np.int64]  # [nodes, train or test, start or stop] slices of Sample.order
    sums: Doubles  # [nodes, train or test, gradient or hessian, outputs]
    value: Doubles  # [nodes, outputs]
    pending: NDArray[np.int64]  # [depth + 1] a stack of nodes yet to split
    histograms: NDArray[np.float32]  # [depth + 1, slots, groups, GROUP_SIZE] of those nodes
    addends: NDArray[np.float32]  # [groups, rows, LANES] what each row adds to a histogram
    spill: NDArray[np.uint32]  # [rows] for partitioning
    scratch: Scratch
    depth: int
    min_leaf: int


def allocate_tree(rows: int, test_rows: int, columns: int, outputs: int, depth: int) -> Tree:
    """Return space for trees that each see `columns` columns."""
    min_leaf = min(MIN_LEAF_ROWS, max(1, rows // 10))
    depth = min(depth, rows // min_leaf)
    nodes = 2 * min(2**depth, rows // min_leaf)
    groups = -(-(FIRST_GRADIENT + outputs) // LANES)
    slots = columns + -columns % COLUMN_BATCH
    addends = np.zeros((groups, rows, LANES), np.float32)
    addends[0, :, COUNT] = 1
    return Tree(
        column=np.empty(nodes, np.int64),
        child=np.empty(nodes, np.int64),
        level=np.zeros(nodes, np.int64),
        span=np.full((nodes, 2, 2), [[0, rows], [0, test_rows]], np.int64),
        sums=np.empty((nodes, 2, 2, outputs)),
        value=np.empty((nodes, outputs)),
        pending=np.empty(depth + 1, np.int64),
        histograms=aligned_zeros((depth + 1, slots, groups, GROUP_SIZE), np.float32),
        addends=addends,
        spill=np.empty(max(rows, test_rows), np.uint32),
        scratch=allocate_scratch(groups),
        depth=depth,
        min_leaf=min_leaf,
    )


@inner_kernel
def grow(
    tree: Tree,
    train: Sample,
    test: Sample,
    columns: NDArray[np.int64],
    categorical: NDArray[np.bool_],
) -> int:
    """Choose the splits, depth first, and return the number of nodes."""
    span, pending, histograms = tree.span, tree.pending, tree.histograms
    _pack_addends(train.gradient, train.hessian, tree.addends)
    for order in (train.order, test.order):
        for row in range(len(order)):
            order[row] = row
    build_histogram(train.codes, columns, train.order, tree.addends, histograms[0])
    pending[0], tree.column[0] = 0, LEAF
    top, nodes = 0, 1
    while top >= 0:
        node = pending[top]
        column, mask = best_split(
            histograms[top], columns, categorical, tree.min_leaf, tree.scratch
        )
        if column == LEAF:
            top -= 1
            continue
        left, right = nodes, nodes + 1
        nodes += 2
        tree.column[node], tree.child[node] = column, left
        tree.column[left] = tree.column[right] = LEAF
        tree.level[left] = tree.level[right] = tree.level[node] + 1
        for side in range(2):
            codes, order = (test.codes, test.order) if side == _TEST else (train.codes, train.order)
            start, stop = span[node, side, _START], span[node, side, _STOP]
            middle = start + _partition(codes[column], mask, order[start:stop], tree.spill)
            span[left, side, _START], span[left, side, _STOP] = start, middle
            span[right, side, _START], span[right, side, _STOP] = middle, stop

        left_rows = span[left, _TRAIN, _STOP] - span[left, _TRAIN, _START]
        right_rows = span[right, _TRAIN, _STOP] - span[right, _TRAIN, _START]
        if tree.level[left] == tree.depth or max(left_rows, right_rows) < 2 * tree.min_leaf:
            top -= 1
            continue
        # Only the smaller child is summed; the larger takes over what is left of its parent.
        small, large = (left, right) if left_rows <= right_rows else (right, left)
        rows = train.order[span[small, _TRAIN, _START] : span[small, _TRAIN, _STOP]]
        build_histogram(train.codes, columns, rows, tree.addends, histograms[top + 1])
        subtract_histogram(histograms[top], histograms[top + 1])
        pending[top], pending[top + 1] = large, small
        top += len(rows) >= 2 * tree.min_leaf
    return nodes


@inner_kernel
def fit_values(
    tree: Tree, nodes: int, train: Sample, test: Sample, learning_rate: float, max_step: float
) -> None:
    """Give every node its shrunken Newton step, and add those of the leaves to the scores."""
    span, sums, value = tree.span, tree.sums, tree.value
    for node in range(nodes - 1, -1, -1):
        is_leaf, left = tree.column[node] == LEAF, tree.child[node]
        for side in range(2):
            sample = test if side == _TEST else train
            rows = sample.order[span[node, side, _START] : span[node, side, _STOP]]
            for output in range(value.shape[1]):
                gradient = hessian = 0.0
                if is_leaf:
                    for place in range(len(rows)):
                        gradient += sample.gradient[rows[place], output]
                        hessian += sample.hessian[rows[place], output]
                else:
                    for child in range(left, left + 2):
                        gradient += sums[child, side, _GRADIENT, output]
                        hessian += sums[child, side, _HESSIAN, output]
                sums[node, side, _GRADIENT, output] = gradient
                sums[node, side, _HESSIAN, output] = hessian
                if side == _TRAIN:
                    step = min(max(-gradient / (hessian + L2), -max_step), max_step)
                    value[node, output] = learning_rate * step
                if is_leaf:
                    shift = value[node, output]
                    for place in range(len(rows)):
                        sample.score[rows[place], output] += shift


@inner_kernel
def credit_splits(tree: Tree, nodes: int, importance: Doubles) -> None:
    """Add to each split's column the drop in test loss from its children's values over its own.

    To second order, giving a node's rows the value v changes their loss by G v + H v^2 / 2.
    """
    for node in range(nodes):
        if tree.column[node] == LEAF:
            continue
        for child in range(tree.child[node], tree.child[node] + 2):
            for output in range(tree.value.shape[1]):
                before, after = tree.value[node, output], tree.value[child, output]
                gradient = tree.sums[child, _TEST, _GRADIENT, output]
                hessian = tree.sums[child, _TEST, _HESSIAN, output]
                slope = gradient + hessian * (before + after) / 2
                importance[tree.column[node]] += slope * (before - after)


@inner_kernel
def _pack_addends(gradient: Doubles, hessian: Doubles, addends: NDArray[np.float32]) -> None:
    rows, outputs = gradient.shape
    share = 1 / outputs
    for row in range(rows):
        total = 0.0
        for output in range(outputs):
            lane = FIRST_GRADIENT + output
            addends[lane // LANES, row, lane % LANES] = gradient[row, output]
            total += hessian[row, output]
        addends[0, row, HESSIAN] = total * share


@inner_kernel
def _partition(
    codes: NDArray[np.uint8], mask: int, rows: NDArray[np.uint32], spill: NDArray[np.uint32]
) -> int:
    """Move the rows that go left to the front, stably and without branching; count them."""
    left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[np.uintp(left)] = spill[np.uintp(place - left)] = row
        left += mask >> codes[row] & 1
    for place in range(len(rows) - left):
        rows[np.uintp(left + place)] = spill[place]
    return left
