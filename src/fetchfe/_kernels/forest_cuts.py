"""The cut that most lowers a node's squared error, for eight columns at a time.

With W the node's weight and m its mean target, a cut that sends weight w and weighted target sum s
to the left lowers the squared error in proportion to (s − w·m)² / (w · (W − w)).

A row's weighted target is an integer packed above its weight, so one addition updates both s and
w. A candidate is a key: the bits of its gain, with the lowest byte replaced by the highest code
that goes left. The largest key thus names the best cut, and zero means that there is none.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inner_kernel
from fetchfe._kernels.forest_random import random_below
from fetchfe._kernels.lanes import (
    WIDTH,
    float_bits,
    keep_loops_rolled,
    load,
    splat,
    store,
    to_float32,
    to_int32,
    where,
)

# Up to this weight, comparing all pairs of rows costs less than a pass over the bins.
SMALL_NODE = 40
# The bits that hold the weight: in an int32 for small nodes, and in an int64 for large ones.
SMALL_SHIFT, LARGE_SHIFT = 8, 32
# Added to every gain, so that a useless cut beats no cut at all, as it does in scikit-learn.
LEAST_GAIN = np.float32(1e-30)


@inner_kernel
def _keep_better(
    best: Any, left_sum: Any, left: Any, code: Any, weight: int, mean: np.float32
) -> Any:
    """Return, lane by lane, the larger of the key `best` and the key of a cut after `code`."""
    left_weight = to_float32(left)
    excess = to_float32(left_sum) - left_weight * mean
    balance = left_weight * (splat(np.float32(weight)) - left_weight)
    gain = excess * excess / balance + LEAST_GAIN
    key = where(float_bits(balance) > 0, (float_bits(gain) & -256) | code, 0)
    return where(key > best, key, best)


@inner_kernel
def compare_pairs(
    codes: NDArray[np.int32], packed: NDArray[np.int32], size: int, weight: int, mean: np.float32
) -> Any:
    """Return the lanes' best keys for the first `size` rows of `codes[row, lane]`.

    Each row's code is tried as the cut: to the left of row i go all j with code[j] ≤ code[i].
    """
    keep_loops_rolled()
    best = splat(np.int32(0))
    # Two cuts share each pass over the rows. With an odd size, the last row stands twice.
    for i in range(0, size, 2):
        cut_a, cut_b = load(codes, i * WIDTH), load(codes, min(i + 1, size - 1) * WIDTH)
        a = b = splat(np.int32(0))
        for j in range(size):
            code = load(codes, j * WIDTH)
            a = where(code <= cut_a, a + packed[j], a)
            b = where(code <= cut_b, b + packed[j], b)
        best = _keep_better(best, a >> SMALL_SHIFT, a & 255, cut_a, weight, mean)
        best = _keep_better(best, b >> SMALL_SHIFT, b & 255, cut_b, weight, mean)
    return best


@inner_kernel
def scan_histogram(histogram: NDArray[np.int64], bins: int, weight: int, mean: np.float32) -> Any:
    """Return the lanes' best keys from the packed sums `histogram[code, lane]`, and clear those."""
    keep_loops_rolled()
    best, cut, left = splat(np.int32(0)), splat(np.int32(0)), splat(np.int64(0))
    for code in range(bins):
        left += load(histogram, code * WIDTH)
        store(histogram, code * WIDTH, 0)
        best = _keep_better(best, to_int32(left >> LARGE_SHIFT), to_int32(left), cut, weight, mean)
        cut += 1
    return best


@inner_kernel
def best_key(keys: NDArray[np.int32], state: NDArray[np.uint64]) -> tuple[int, int]:
    """Return the index and code of the key with the highest gain; the index is −1 without one.

    Ties are the rule in small nodes, so a salted hash of the index settles them fairly.
    """
    keep_loops_rolled()
    salt = random_below(state, 2**32)
    best = 0
    for index in range(len(keys)):
        # Products of 32 bits take half the time of 64-bit ones.
        mixed = np.uint32(np.uint32(index) * np.uint32(0x9E3779B1) + np.uint32(salt))
        luck = np.int64(np.uint32((mixed ^ mixed >> np.uint32(15)) * np.uint32(0x2C1B3C6D))) >> 16
        best = max(best, (keys[index] >> 8 << 40) | (luck << 24) | index)
    index = best & 0xFFFFFF
    return (index, keys[index] & 255) if best >> 40 else (-1, 0)
