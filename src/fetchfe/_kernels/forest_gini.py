"""The best classification split of a node, among a random few of the columns.

With W the node's weight and p_k its share of class k, a split that sends weight w, of which w_k
is in class k, to the left lowers the Gini impurity by Σ_k (w_k − w·p_k)² / (w · (W − w)).

Only the codes that occur in the node are visited, and each visit covers eight classes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.forest_lanes import (
    WIDTH,
    kernel,
    lane_sum,
    load,
    lowest_bit,
    splat,
    store,
    take_flags,
    to_float32,
)
from fetchfe._kernels.forest_random import random_below


class GiniSpace(NamedTuple):
    """What the search reads, and its scratch arrays. Classes are padded to whole lanes."""

    codes: NDArray[np.uint8]  # [column, row]
    columns: NDArray[np.int64]  # a permutation, reshuffled as columns are drawn
    n_drawn: int  # columns tried at each node
    labels: NDArray[np.uint32]  # [position in node]
    weights: NDArray[np.int32]  # [position in node]
    totals: NDArray[np.int32]  # [class]
    shares: NDArray[np.float32]  # [class]
    left: NDArray[np.int32]  # [class]
    histogram: NDArray[np.int32]  # [code, class], all zero between uses
    seen: NDArray[np.uint8]  # [code], all zero between uses


def gini_space(codes: NDArray[np.uint8], n_train: int, n_classes: int) -> GiniSpace:
    """Allocate for `codes[columns, rows]` and nodes of up to `n_train` rows."""
    padded = -(-n_classes // WIDTH) * WIDTH
    return GiniSpace(
        codes=codes,
        columns=np.arange(len(codes)),
        n_drawn=math.isqrt(len(codes)),
        labels=np.empty(n_train, np.uint32),
        weights=np.empty(n_train, np.int32),
        totals=np.empty(padded, np.int32),
        shares=np.zeros(padded, np.float32),
        left=np.empty(padded, np.int32),
        histogram=np.zeros((256, padded), np.int32),
        seen=np.zeros(256, np.uint8),
    )


@kernel
def gini_split(
    space: GiniSpace,
    rows: NDArray[np.uint32],
    counts: NDArray[np.int32],
    target: NDArray[np.float64],
    state: NDArray[np.uint64],
    value: NDArray[np.float64],
) -> tuple[int, int]:
    """Return the best column, or −1 for a leaf, and the highest code that goes left.

    The node's class shares go to `value`. As in scikit-learn, a column that is constant in the
    node uses up a draw, but drawing goes on until one that is not has come up.
    """
    for first in range(0, len(space.totals), WIDTH):
        store(space.totals, first, 0)
    weight = 0
    for i, row in enumerate(rows):
        space.labels[i] = label = np.uint32(np.int32(target[row]))
        space.weights[i] = counts[row]
        space.totals[label] += counts[row]
        weight += counts[row]
    for k in range(len(value)):
        space.shares[k] = value[k] = space.totals[k] / weight
    if space.totals[space.labels[0]] == weight:
        return -1, 0

    columns = space.columns
    best_gain, best_column, best_code = np.float32(-1), -1, 0
    for drawn in range(len(columns)):
        if drawn >= space.n_drawn and best_column >= 0:
            break
        pick = drawn + random_below(state, len(columns) - drawn)
        columns[drawn], columns[pick] = columns[pick], columns[drawn]
        gain, code = _best_cut(space, space.codes[columns[drawn]], rows, weight)
        if gain > best_gain:
            best_gain, best_column, best_code = gain, columns[drawn], code
    return best_column, best_code


@kernel
def _best_cut(
    space: GiniSpace, codes: NDArray[np.uint8], rows: NDArray[np.uint32], weight: int
) -> tuple[np.float32, int]:
    """Return one column's highest gain, or −1 if it is constant, and the code that gives it."""
    histogram, padded = space.histogram, len(space.totals)
    for i in range(len(rows)):
        code = codes[rows[i]]
        histogram[code, space.labels[i]] += space.weights[i]
        space.seen[code] = 1

    for first in range(WIDTH, padded, WIDTH):
        store(space.left, first, 0)
    # The first eight classes stay in registers; only further ones go through `space.left`.
    left, shares = splat(np.int32(0)), load(space.shares, 0)
    best_gain, best_code = np.float32(-1), 0
    for base in range(0, 256, 64):
        occupied = take_flags(space.seen, base)
        while occupied:
            code = base + lowest_bit(occupied)
            occupied &= occupied - 1
            left += load(histogram, code * padded)
            store(histogram, code * padded, 0)
            left_weights = left
            for first in range(WIDTH, padded, WIDTH):
                more = load(space.left, first) + load(histogram, code * padded + first)
                store(space.left, first, more)
                store(histogram, code * padded + first, 0)
                left_weights += more
            left_weight = np.float32(lane_sum(left_weights))

            excess = to_float32(left) - shares * left_weight
            squares = excess * excess
            for first in range(WIDTH, padded, WIDTH):
                expected = load(space.shares, first) * left_weight
                excess = to_float32(load(space.left, first)) - expected
                squares += excess * excess
            balance = left_weight * (np.float32(weight) - left_weight)
            gain = lane_sum(squares) / balance
            better = (gain > best_gain) & (balance > 0)
            best_gain = gain if better else best_gain
            best_code = code if better else best_code
    return best_gain, best_code
