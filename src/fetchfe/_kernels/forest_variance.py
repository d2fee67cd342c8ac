"""The best regression split of a node, found for eight columns at a time.

With W the node's weight and S its weighted sum of targets, a split that sends weight w and sum s
to the left lowers the squared error by (s − w·S/W)² · W / (w · (W − w)).

Each row's weighted target is rounded to an integer and packed above its weight, so that one
integer addition updates both s and w. A candidate is a key: the bits of its gain, with the lowest
byte replaced by its code. The largest key thus names the best cut, and zero means there is none.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.forest_lanes import (
    WIDTH,
    float_bits,
    kernel,
    load,
    splat,
    store,
    to_float32,
    to_int32,
    where,
)
from fetchfe._kernels.forest_random import random_below

# Up to this weight, comparing all pairs of rows costs less than a pass over the bins.
SMALL_NODE = 56


class VarianceSpace(NamedTuple):
    """What the search reads, and its scratch arrays. A block is `WIDTH` columns."""

    blocks: NDArray[np.uint8]  # [block, row, lane]: codes, padded with constant columns
    bins: NDArray[np.int64]  # [block]: one more than its highest code
    packed: NDArray[np.int64]  # [position in node]
    histogram: NDArray[np.int64]  # [code * WIDTH + lane], all zero between uses
    small_codes: NDArray[np.int32]  # [position in node * WIDTH + lane]
    small_packed: NDArray[np.int32]  # [position in node]
    keys: NDArray[np.int32]  # [column]: its best candidate


def variance_space(codes: NDArray[np.uint8], n_train: int) -> VarianceSpace:
    """Allocate for `codes[columns, rows]` and nodes of up to `n_train` rows."""
    n_blocks = -(-len(codes) // WIDTH)
    space = VarianceSpace(
        blocks=np.zeros((n_blocks, codes.shape[1], WIDTH), np.uint8),
        bins=np.zeros(n_blocks, np.int64),
        packed=np.empty(n_train, np.int64),
        histogram=np.zeros(256 * WIDTH, np.int64),
        small_codes=np.zeros((SMALL_NODE + 1) * WIDTH, np.int32),
        small_packed=np.empty(SMALL_NODE, np.int32),
        keys=np.empty(n_blocks * WIDTH, np.int32),
    )
    _interleave(codes, space.blocks, space.bins)
    return space


@kernel
def _interleave(
    codes: NDArray[np.uint8], blocks: NDArray[np.uint8], bins: NDArray[np.int64]
) -> None:
    for column in range(len(codes)):
        block, lane = column // WIDTH, column % WIDTH
        highest = 0
        for row in range(codes.shape[1]):
            blocks[block, row, lane] = codes[column, row]
            highest = max(highest, codes[column, row])
        bins[block] = max(bins[block], highest + 1)


@kernel
def variance_split(
    space: VarianceSpace,
    rows: NDArray[np.uint32],
    counts: NDArray[np.int32],
    target: NDArray[np.float64],
    state: NDArray[np.uint64],
    value: NDArray[np.float64],
) -> tuple[int, int]:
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
    if low >= high:
        return -1, 0

    # The scale keeps every partial sum within the bits above the weight.
    small = weight <= SMALL_NODE
    scale = (2.0**23 if small else 2.0**31) / (weight * (high - low))
    rounded_total = 0
    for i, row in enumerate(rows):
        rounded = np.int64(counts[row] * (target[row] - mean) * scale)
        rounded_total += rounded
        if small:
            space.small_packed[i] = (rounded << 8) + counts[row]
        else:
            space.packed[i] = (rounded << 32) + counts[row]

    rounded_mean = np.float32(rounded_total / weight)
    if small:
        _compare_pairs(space, rows, weight, rounded_mean)
    else:
        _scan_histograms(space, rows, weight, rounded_mean)
    return _best_column(space.keys, state)


@kernel
def _keep_better(best: Any, left_sum: Any, left: Any, code: Any, weight: int, mean: float) -> Any:
    """Return, lane by lane, the larger of the key `best` and the key of a cut after `code`."""
    left_weight = to_float32(left)
    excess = to_float32(left_sum) - left_weight * mean
    balance = left_weight * (splat(np.float32(weight)) - left_weight)
    # Adding one lets a cut without gain beat no cut at all, as it does in scikit-learn.
    gain = excess * excess / balance + np.float32(1)
    key = where(float_bits(balance) > 0, (float_bits(gain) & -256) | code, 0)
    return where(key > best, key, best)


@kernel
def _compare_pairs(
    space: VarianceSpace, rows: NDArray[np.uint32], weight: int, mean: float
) -> None:
    """Try each row's code as the cut: left of row i are the rows j with code[j] ≤ code[i]."""
    codes, packed = space.small_codes, space.small_packed
    for block in range(len(space.blocks)):
        for i, row in enumerate(rows):
            first = (block * space.blocks.shape[1] + row) * WIDTH
            store(codes, i * WIDTH, to_int32(load(space.blocks, first)))
        best = splat(np.int32(0))
        # Two cuts share each pass over the rows. With an odd count, the last row stands twice.
        for i in range(0, len(rows), 2):
            cut_a = load(codes, i * WIDTH)
            cut_b = load(codes, min(i + 1, len(rows) - 1) * WIDTH)
            left_a = left_b = splat(np.int32(0))
            for j in range(len(rows)):
                code = load(codes, j * WIDTH)
                left_a = where(code <= cut_a, left_a + packed[j], left_a)
                left_b = where(code <= cut_b, left_b + packed[j], left_b)
            best = _keep_better(best, left_a >> 8, left_a & 255, cut_a, weight, mean)
            best = _keep_better(best, left_b >> 8, left_b & 255, cut_b, weight, mean)
        store(space.keys, block * WIDTH, best)


@kernel
def _scan_histograms(
    space: VarianceSpace, rows: NDArray[np.uint32], weight: int, mean: float
) -> None:
    """Sum the rows by code, then try every code as the cut."""
    histogram = space.histogram
    for block in range(len(space.blocks)):
        codes = space.blocks[block]
        for i, row in enumerate(rows):
            packed = space.packed[i]
            for lane in range(WIDTH):
                histogram[np.int64(codes[row, lane]) * WIDTH + lane] += packed
        best, left = splat(np.int32(0)), splat(np.int64(0))
        for code in range(space.bins[block]):
            left += load(histogram, code * WIDTH)
            store(histogram, code * WIDTH, 0)
            cut = splat(np.int32(code))
            best = _keep_better(best, to_int32(left >> 32), to_int32(left), cut, weight, mean)
        store(space.keys, block * WIDTH, best)


@kernel
def _best_column(keys: NDArray[np.int32], state: NDArray[np.uint64]) -> tuple[int, int]:
    """Pick the highest gain. Ties are the rule in small nodes, so a hash settles them fairly."""
    salt = random_below(state, 2**32)
    best = 0
    for column in range(len(keys)):
        mixed = (column * 0x9E3779B1 + salt) & 0xFFFFFFFF
        luck = ((mixed ^ (mixed >> 15)) * 0x2C1B3C6D >> 16) & 0xFFFF
        best = max(best, (keys[column] >> 8 << 40) | (luck << 24) | column)
    column = best & 0xFFFFFF
    return (column, keys[column] & 255) if keys[column] else (-1, 0)
