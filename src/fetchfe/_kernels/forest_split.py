"""The best split of a node: by squared error among all columns, or by Gini among a random few.

Between two classes, Gini impurity is the squared error of a 0/1 target, so one search serves both.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inlined, inner_kernel
from fetchfe._kernels.forest_classes import Classes, count_classes, many_class_key
from fetchfe._kernels.forest_cuts import (
    LARGE_SHIFT,
    SMALL_NODE,
    SMALL_SHIFT,
    best_key,
    compare_pairs,
    scan_histogram,
)
from fetchfe._kernels.forest_random import random_below
from fetchfe._kernels.lanes import WIDTH, aligned_zeros, keep_loops_rolled, load, store, to_int32

_PAIR_DRAWS = 4
_BATCH = 4  # columns that share a pass over a node's rows


class Search(NamedTuple):
    """What the search reads, and its scratch arrays."""

    codes: NDArray[np.uint8]  # [column, row]; in regression, constant columns fill up the lanes
    by_row: NDArray[np.uint8]  # [row, column], or empty if columns are drawn at random
    highest: NDArray[np.uint8]  # [column]: its highest code
    columns: NDArray[np.uint64]  # a permutation, reshuffled as columns are drawn
    n_drawn: int  # columns tried at each node
    packed: NDArray[np.int64]  # [position in node]: the weighted target, above the weight
    histogram: NDArray[np.int64]  # [code, lane], all zero between uses
    small_codes: NDArray[np.int32]  # [position in node, lane]
    small_packed: NDArray[np.int32]  # [position in node]
    keys: NDArray[np.int32]  # [draw]: the column's best cut

    @classmethod
    def allocate(cls, codes: NDArray[np.uint8], classify: bool) -> "Search":
        n_columns, n_rows = codes.shape
        if not classify:
            codes = np.vstack([codes, np.zeros((-n_columns % WIDTH, n_rows), np.uint8)])
        return cls(
            codes=codes,
            by_row=np.empty((0, 0), np.uint8) if classify else np.ascontiguousarray(codes.T),
            highest=codes.max(axis=1),
            columns=np.arange(len(codes), dtype=np.uint64),
            n_drawn=math.isqrt(n_columns),
            packed=np.empty(n_rows, np.int64),
            histogram=aligned_zeros((256, WIDTH), np.int64),
            small_codes=aligned_zeros((SMALL_NODE, WIDTH), np.int32),
            small_packed=np.empty(SMALL_NODE, np.int32),
            keys=np.empty(len(codes) + WIDTH, np.int32),
        )


@inlined
def variance_split(
    search: Search,
    rows: NDArray[np.uint32],
    counts: NDArray[np.int32],
    target: NDArray[np.float64],
    state: NDArray[np.uint64],
    value: NDArray[np.float64],
) -> tuple[Any, Any]:
    """Return the best column, or −1 for a leaf, and the highest code that goes left.

    The node's mean target goes to `value[0]`.
    """
    weight, total, low, high = 0, 0.0, np.inf, -np.inf
    for row in rows:
        weight += counts[row]
        total += counts[row] * target[row]
        low = target[row] if target[row] < low else low
        high = target[row] if target[row] > high else high
    value[0] = mean = total / weight

    # Targets become integers, scaled so that every partial sum fits in the bits above the weight.
    scale = (2.0**23 if weight <= SMALL_NODE else 2.0**31) / (weight * (high - low))
    if not (0 < scale < np.inf and np.isfinite(mean) and len(search.columns)):
        return -1, 0  # The targets are all equal, or their sums leave the range of floats.
    # Any column that parts two rows is a best one, so a few draws mostly spare the search.
    for _ in range(_PAIR_DRAWS if len(rows) == 2 else 0):
        column = random_below(state, len(search.columns))
        a, b = search.by_row[rows[0], column], search.by_row[rows[1], column]
        if a != b:
            return column, np.int64(a if a < b else b)
    rounded_total = 0
    for i, row in enumerate(rows):
        rounded = int(counts[row] * (target[row] - mean) * scale)
        rounded_total += rounded
        search.packed[i] = (rounded << LARGE_SHIFT) + counts[row]
    _fill_keys(search, search.columns, rows, weight, np.float32(rounded_total / weight))
    return best_key(search.keys[: len(search.columns)], state)


@inlined
def gini_split(
    search: Search,
    classes: Classes,
    rows: NDArray[np.uint32],
    counts: NDArray[np.int32],
    target: NDArray[np.float64],
    state: NDArray[np.uint64],
    value: NDArray[np.float64],
) -> tuple[Any, Any]:
    """As `variance_split`, with the node's class shares in `value`.

    As in scikit-learn, a column that is constant in the node uses up a draw, but drawing goes on
    until one that is not has come up.
    """
    # Most nodes hold one class or two, which the first row's class against the rest tells apart.
    label, total = target[rows[0]], 0
    for i, row in enumerate(rows):
        search.packed[i] = counts[row] * ((np.int64(target[row] == label) << LARGE_SHIFT) + 1)
        total += search.packed[i]
    hits, weight = total >> LARGE_SHIFT, total & 0xFFFFFFFF
    share, present = hits / weight, 1 + (hits < weight)
    if present == 1 or len(value) == 2:
        for k in range(len(value)):
            value[k] = share if k == label else 1 - share
    else:
        present = count_classes(classes, rows, counts, target, weight, value)

    columns, start, stop = search.columns, 0, search.n_drawn
    while present > 1 and start < len(columns):
        for draw in range(start, stop):
            here, pick = np.uint64(draw), np.uint64(draw + random_below(state, len(columns) - draw))
            columns[here], columns[pick] = columns[pick], columns[here]
        drawn = columns[start:stop]
        if present == 2:
            _fill_keys(search, drawn, rows, weight, np.float32(share))
        else:
            for draw, column in enumerate(drawn):
                search.keys[draw] = many_class_key(classes, search.codes[column], rows, weight)
        draw, code = best_key(search.keys[: len(drawn)], state)
        if draw >= 0:
            return np.int64(drawn[draw]), code
        start, stop = stop, stop + 1
    return -1, 0


@inner_kernel
def _fill_keys(
    search: Search,
    columns: NDArray[np.uint64],
    rows: NDArray[np.uint32],
    weight: int,
    mean: np.float32,
) -> None:
    """Find the best cut of each of `columns`, eight at a time, for the targets in `packed`."""
    keep_loops_rolled()
    codes, by_row, highest, _, _, packed, histogram, small_codes, small_packed, keys = search
    small, last = weight <= SMALL_NODE, len(columns) - 1
    for i in range(len(rows) if small else 0):
        small_packed[i] = (packed[i] >> (LARGE_SHIFT - SMALL_SHIFT)) + (packed[i] & 255)
    for first in range(0, len(columns), WIDTH):
        bins = 0
        if small and len(by_row):
            for i, row in enumerate(rows):
                store(small_codes, i * WIDTH, to_int32(load(by_row, row * len(columns) + first)))
        else:
            for at in range(first, min(first + WIDTH, len(columns)), _BATCH):
                # The last column fills up the final batch.
                a, b = columns[at], columns[min(at + 1, last)]
                c, d = columns[min(at + 2, last)], columns[min(at + 3, last)]
                lane = np.uint32(at - first)
                if small:
                    _gather(codes, (a, b, c, d), rows, small_codes, lane)
                else:
                    bins = max(bins, max(highest[a], highest[b], highest[c], highest[d]) + 1)
                    _sum_by_code(codes, (a, b, c, d), rows, packed, histogram, lane)
        if small:
            store(keys, first, compare_pairs(small_codes, small_packed, len(rows), weight, mean))
        else:
            store(keys, first, scan_histogram(histogram, bins, weight, mean))


@inner_kernel
def _gather(
    codes: NDArray[np.uint8],
    batch: tuple[np.uint64, ...],
    rows: NDArray[np.uint32],
    small_codes: NDArray[np.int32],
    lane: np.uint32,
) -> None:
    for i, row in enumerate(rows):
        for member in range(_BATCH):
            small_codes.flat[np.uintp(i * WIDTH + lane + member)] = codes[batch[member], row]


@inner_kernel
def _sum_by_code(
    codes: NDArray[np.uint8],
    batch: tuple[np.uint64, ...],
    rows: NDArray[np.uint32],
    packed: NDArray[np.int64],
    histogram: NDArray[np.int64],
    lane: np.uint32,
) -> None:
    for i, row in enumerate(rows):
        addend = packed[i]
        for member in range(_BATCH):
            histogram.flat[np.int64(codes[batch[member], row]) * WIDTH + lane + member] += addend
