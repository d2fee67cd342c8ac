"""The best classification split of a node, among a random few of the columns.

With W the node's weight and p_k its share of class k, a split that sends weight w, of which w_k
is in class k, to the left lowers the Gini impurity by Σ_k (w_k − w·p_k)² / (w · (W − w)).

Between two classes that is the squared error of a 0/1 target, which `forest_cuts` searches for
eight columns at a time. With more, columns take turns and the lanes hold eight classes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.forest_cuts import (
    LARGE_SHIFT,
    SMALL_NODE,
    SMALL_SHIFT,
    best_key,
    compare_pairs,
    scan_histogram,
)
from fetchfe._kernels.forest_lanes import (
    WIDTH,
    keep_loops_rolled,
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
    # For nodes with two classes:
    highest: NDArray[np.uint8]  # [column]: its highest code
    packed: NDArray[np.int64]  # [position in node]
    packed_histogram: NDArray[np.int64]  # [code * WIDTH + lane], all zero between uses
    small_codes: NDArray[np.int32]  # [position in node * WIDTH + lane]
    small_packed: NDArray[np.int32]  # [position in node]
    keys: NDArray[np.int32]  # [draw]: the column's best candidate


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
        highest=codes.max(axis=1),
        packed=np.empty(n_train, np.int64),
        packed_histogram=np.zeros(256 * WIDTH, np.int64),
        small_codes=np.zeros(SMALL_NODE * WIDTH, np.int32),
        small_packed=np.empty(SMALL_NODE, np.int32),
        keys=np.empty(len(codes) + WIDTH, np.int32),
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
    keep_loops_rolled()
    for first in range(0, len(space.totals), WIDTH):
        store(space.totals, first, 0)
    weight = 0
    for i, row in enumerate(rows):
        space.labels[i] = label = np.uint32(np.int32(target[row]))
        space.weights[i] = counts[row]
        space.totals[label] += counts[row]
        weight += counts[row]
    present = 0
    for k in range(len(value)):
        space.shares[k] = value[k] = space.totals[k] / weight
        present += space.totals[k] > 0
    if present == 1:
        return -1, 0

    columns = space.columns
    start, stop = 0, space.n_drawn
    while start < len(columns):
        for draw in range(start, stop):
            pick = draw + random_below(state, len(columns) - draw)
            columns[draw], columns[pick] = columns[pick], columns[draw]
        if present == 2:
            column, code = _split_two_classes(space, columns[start:stop], rows, weight, state)
        else:
            column, code = _split_many_classes(space, columns[start:stop], rows, weight)
        if column >= 0:
            return column, code
        start, stop = stop, stop + 1
    return -1, 0


@kernel
def _split_two_classes(
    space: GiniSpace,
    columns: NDArray[np.int64],
    rows: NDArray[np.uint32],
    weight: int,
    state: NDArray[np.uint64],
) -> tuple[int, int]:
    """Search `columns`, with the target 1 for the first row's class and 0 for the other."""
    keep_loops_rolled()
    small, label = weight <= SMALL_NODE, space.labels[0]
    for i in range(len(rows)):
        hits = space.weights[i] * (space.labels[i] == label)
        if small:
            space.small_packed[i] = (hits << SMALL_SHIFT) + space.weights[i]
        else:
            space.packed[i] = (hits << LARGE_SHIFT) + space.weights[i]

    mean = space.shares[label]
    for first in range(0, len(columns), WIDTH):
        bins = 0
        for lane in range(min(WIDTH, len(columns) - first)):
            column = columns[first + lane]
            codes, bins = space.codes[column], max(bins, space.highest[column] + 1)
            if small:
                for i in range(len(rows)):
                    space.small_codes[i * WIDTH + lane] = codes[rows[i]]
            else:
                for i in range(len(rows)):
                    cell = np.int64(codes[rows[i]]) * WIDTH + lane
                    space.packed_histogram[cell] += space.packed[i]
        if small:
            keys = compare_pairs(space.small_codes, space.small_packed, len(rows), weight, mean)
        else:
            keys = scan_histogram(space.packed_histogram, bins, weight, mean)
        store(space.keys, first, keys)
    draw, code = best_key(space.keys[: len(columns)], state)
    return (columns[draw] if draw >= 0 else -1), code


@kernel
def _split_many_classes(
    space: GiniSpace, columns: NDArray[np.int64], rows: NDArray[np.uint32], weight: int
) -> tuple[int, int]:
    """Search `columns` one by one. They come in random order, so the first may win a tie."""
    keep_loops_rolled()
    best_gain, best_column, best_code = np.float32(-1), -1, 0
    for column in columns:
        gain, code = _best_cut(space, space.codes[column], rows, weight)
        if gain > best_gain:
            best_gain, best_column, best_code = gain, column, code
    return best_column, best_code


@kernel
def _best_cut(
    space: GiniSpace, codes: NDArray[np.uint8], rows: NDArray[np.uint32], weight: int
) -> tuple[np.float32, int]:
    """Return one column's highest gain, or −1 if it is constant, and the code that gives it."""
    keep_loops_rolled()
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
