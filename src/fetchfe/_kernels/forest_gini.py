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
    LEAST_GAIN,
    SMALL_NODE,
    SMALL_SHIFT,
    best_key,
    compare_pairs,
    scan_histogram,
)
from fetchfe._kernels.forest_random import random_below
from fetchfe._kernels.lanes import (
    WIDTH,
    aligned_zeros,
    inner_kernel,
    keep_loops_rolled,
    lane_sum,
    load,
    lowest_bit,
    splat,
    store,
    take_flags,
    to_float32,
    where,
)


class GiniSpace(NamedTuple):
    """What the search reads, and its scratch arrays. Classes are padded to whole lanes."""

    codes: NDArray[np.uint8]  # [column, row]
    columns: NDArray[np.uint64]  # a permutation, reshuffled as columns are drawn
    n_drawn: int  # columns tried at each node
    packed: NDArray[np.int64]  # [position in node]: its weight, and if of the first row's class
    keys: NDArray[np.int32]  # [draw]: the column's best candidate
    # For nodes with two classes:
    highest: NDArray[np.uint8]  # [column]: its highest code
    packed_histogram: NDArray[np.int64]  # [code * WIDTH + lane], all zero between uses
    small_codes: NDArray[np.int32]  # [position in node * WIDTH + lane]
    small_packed: NDArray[np.int32]  # [position in node]
    # For targets with more than two classes:
    labels: NDArray[np.uint32]  # [position in node]
    weights: NDArray[np.int32]  # [position in node]
    classes: NDArray[np.int32]  # [class]: its own index
    totals: NDArray[np.int32]  # [class]
    shares: NDArray[np.float32]  # [class]
    left: NDArray[np.int32]  # [class]
    histogram: NDArray[np.int32]  # [code, class], all zero between uses
    seen: NDArray[np.uint8]  # [code], all zero between uses


def gini_space(codes: NDArray[np.uint8], n_classes: int) -> GiniSpace:
    """Allocate for `codes[columns, rows]`."""
    padded = -(-n_classes // WIDTH) * WIDTH
    return GiniSpace(
        codes=codes,
        columns=np.arange(len(codes), dtype=np.uint64),
        n_drawn=math.isqrt(len(codes)),
        labels=np.empty(codes.shape[1], np.uint32),
        weights=np.empty(codes.shape[1], np.int32),
        classes=np.arange(padded, dtype=np.int32),
        totals=np.empty(padded, np.int32),
        shares=np.zeros(padded, np.float32),
        left=np.empty(padded, np.int32),
        histogram=aligned_zeros((256, padded), np.int32),
        seen=np.zeros(256, np.uint8),
        highest=codes.max(axis=1),
        packed=np.empty(codes.shape[1], np.int64),
        packed_histogram=aligned_zeros(256 * WIDTH, np.int64),
        small_codes=aligned_zeros(SMALL_NODE * WIDTH, np.int32),
        small_packed=np.empty(SMALL_NODE, np.int32),
        keys=np.empty(len(codes) + WIDTH, np.int32),
    )


@inner_kernel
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
    # Most nodes hold one class or two, which the first row's class against the rest tells apart.
    label, packed_total = target[rows[0]], 0
    for i, row in enumerate(rows):
        space.packed[i] = packed = counts[row] * (
            (np.int64(target[row] == label) << LARGE_SHIFT) + 1
        )
        packed_total += packed
    hits, weight = packed_total >> LARGE_SHIFT, packed_total & 0xFFFFFFFF
    share, present = hits / weight, 1 + (hits < weight)
    if present == 1 or len(value) == 2:
        for k in range(len(value)):
            value[k] = share if k == label else 1 - share
    else:
        present = _count_classes(space, rows, target, weight, value)
    if present == 1:
        return -1, 0

    columns = space.columns
    start, stop = 0, space.n_drawn
    while start < len(columns):
        for draw in range(start, stop):
            here, pick = np.uint64(draw), np.uint64(draw + random_below(state, len(columns) - draw))
            columns[here], columns[pick] = columns[pick], columns[here]
        drawn = columns[start:stop]
        if present == 2:
            _two_class_keys(space, drawn, rows, weight, np.float32(share))
        else:
            for draw, column in enumerate(drawn):
                space.keys[draw] = _many_class_key(space, space.codes[column], rows, weight)
        draw, code = best_key(space.keys[: len(drawn)], state)
        if draw >= 0:
            return int(np.int64(drawn[draw])), code
        start, stop = stop, stop + 1
    return -1, 0


@inner_kernel
def _count_classes(
    space: GiniSpace,
    rows: NDArray[np.uint32],
    target: NDArray[np.float64],
    weight: int,
    value: NDArray[np.float64],
) -> int:
    """Note each row's class and weight, and each class's share. Return how many occur."""
    keep_loops_rolled()
    for i, row in enumerate(rows):
        space.labels[i], space.weights[i] = np.int32(target[row]), space.packed[i] & 0xFFFFFFFF
    for first in range(0, len(space.totals), WIDTH):
        classes, totals = load(space.classes, first), splat(np.int32(0))
        for i in range(len(rows)):
            totals = where(classes == space.labels[i], totals + space.weights[i], totals)
        store(space.totals, first, totals)
    present = 0
    for k in range(len(value)):
        space.shares[k] = value[k] = space.totals[k] / weight
        present += space.totals[k] > 0
    return present


@inner_kernel
def _two_class_keys(
    space: GiniSpace,
    columns: NDArray[np.uint64],
    rows: NDArray[np.uint32],
    weight: int,
    mean: np.float32,
) -> None:
    """Fill `space.keys` for `columns`. The target is 1 for the first row's class, and else 0."""
    keep_loops_rolled()
    small, codes, small_codes = weight <= SMALL_NODE, space.codes, space.small_codes
    for first in range(0, len(columns), WIDTH):
        bins = 0
        # Four columns share each pass over the rows. The last one fills up the final pass.
        last = len(columns) - 1
        for lane in range(0, min(WIDTH, len(columns) - first), 4):
            at = first + lane
            a, b = columns[at], columns[min(at + 1, last)]
            c, d = columns[min(at + 2, last)], columns[min(at + 3, last)]
            if small:
                # Indices that cannot be negative spare Numba's check for counting from the end.
                slots = small_codes[lane:]
                for i in range(len(rows)):
                    row, packed, cell = rows[i], space.packed[i], i * WIDTH
                    space.small_packed[i] = (packed >> (LARGE_SHIFT - SMALL_SHIFT)) + (packed & 255)
                    slots[np.uint64(cell)] = codes[a, row]
                    slots[np.uint64(cell + 1)] = codes[b, row]
                    slots[np.uint64(cell + 2)] = codes[c, row]
                    slots[np.uint64(cell + 3)] = codes[d, row]
            else:
                highest = space.highest
                bins = max(bins, max(highest[a], highest[b], highest[c], highest[d]) + 1)
                cells = space.packed_histogram[lane:]
                for i, row in enumerate(rows):
                    addend = space.packed[i]
                    cells[np.int64(codes[a, row]) * WIDTH] += addend
                    cells[np.int64(codes[b, row]) * WIDTH + 1] += addend
                    cells[np.int64(codes[c, row]) * WIDTH + 2] += addend
                    cells[np.int64(codes[d, row]) * WIDTH + 3] += addend
        if small:
            keys = compare_pairs(space.small_codes, space.small_packed, len(rows), weight, mean)
        else:
            keys = scan_histogram(space.packed_histogram, bins, weight, mean)
        store(space.keys, first, keys)


@inner_kernel
def _many_class_key(
    space: GiniSpace, codes: NDArray[np.uint8], rows: NDArray[np.uint32], weight: int
) -> int:
    """Return the key of one column's best cut, visiting only the codes that occur in the node."""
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
    best = 0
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
            gain = np.float32(lane_sum(squares) / balance + LEAST_GAIN)
            best = max(best, (gain.view(np.int32) & -256 | code) * (balance > 0))
    return best
