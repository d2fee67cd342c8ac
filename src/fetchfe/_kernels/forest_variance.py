"""The best regression split of a node, among all columns."""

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
from fetchfe._kernels.forest_random import random_below
from fetchfe._kernels.lanes import (
    WIDTH,
    aligned_zeros,
    inner_kernel,
    keep_loops_rolled,
    kernel,
    load,
    store,
    to_int32,
)

_PAIR_DRAWS = 4


class VarianceSpace(NamedTuple):
    """What the search reads, and its scratch arrays. A block is `WIDTH` columns."""

    blocks: NDArray[np.uint8]  # [block, row, lane]: codes, padded with constant columns
    bins: NDArray[np.int64]  # [block]: one more than its highest code
    packed: NDArray[np.int64]  # [position in node]
    histogram: NDArray[np.int64]  # [code * WIDTH + lane], all zero between uses
    small_codes: NDArray[np.int32]  # [position in node * WIDTH + lane]
    small_packed: NDArray[np.int32]  # [position in node]
    keys: NDArray[np.int32]  # [column]: its best candidate


def variance_space(codes: NDArray[np.uint8]) -> VarianceSpace:
    """Allocate for `codes[columns, rows]`."""
    n_blocks = -(-len(codes) // WIDTH)
    space = VarianceSpace(
        blocks=np.zeros((n_blocks, codes.shape[1], WIDTH), np.uint8),
        bins=np.zeros(n_blocks, np.int64),
        packed=np.empty(codes.shape[1], np.int64),
        histogram=aligned_zeros(256 * WIDTH, np.int64),
        small_codes=aligned_zeros(SMALL_NODE * WIDTH, np.int32),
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


@inner_kernel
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
    keep_loops_rolled()
    weight, total, low, high = 0, 0.0, np.inf, -np.inf
    for row in rows:
        weight += counts[row]
        total += counts[row] * target[row]
        low = target[row] if target[row] < low else low
        high = target[row] if target[row] > high else high
    value[0] = mean = total / weight

    # Targets become integers, scaled so that every partial sum fits in the bits above the weight.
    small = weight <= SMALL_NODE
    scale = (2.0**23 if small else 2.0**31) / (weight * (high - low))
    if not (0 < scale < np.inf and np.isfinite(mean)):
        return -1, 0  # The targets are all equal, or their sums leave the range of floats.
    if len(rows) == 2 and len(space.keys):
        column, code = _part_pair(space, rows[0], rows[1], state)
        if column >= 0:
            return column, code
    rounded_total = 0
    for i, row in enumerate(rows):
        rounded = int(counts[row] * (target[row] - mean) * scale)
        rounded_total += rounded
        if small:
            space.small_packed[i] = (rounded << SMALL_SHIFT) + counts[row]
        else:
            space.packed[i] = (rounded << LARGE_SHIFT) + counts[row]
    rounded_mean = np.float32(rounded_total / weight)

    for block in range(len(space.blocks)):
        codes = space.blocks[block]
        if small:
            for i, row in enumerate(rows):
                store(space.small_codes, i * WIDTH, to_int32(load(codes, row * WIDTH)))
            keys = compare_pairs(
                space.small_codes, space.small_packed, len(rows), weight, rounded_mean
            )
        else:
            _fill_histogram(space.histogram, codes, rows, space.packed)
            keys = scan_histogram(space.histogram, space.bins[block], weight, rounded_mean)
        store(space.keys, block * WIDTH, keys)
    return best_key(space.keys, state)


@inner_kernel
def _part_pair(
    space: VarianceSpace, first: int, second: int, state: NDArray[np.uint64]
) -> tuple[int, int]:
    """Any column that parts two rows is a best one, so a few draws mostly spare the search."""
    for _ in range(_PAIR_DRAWS):
        column = random_below(state, len(space.keys))
        codes = space.blocks[column // WIDTH]
        a, b = codes[first, column % WIDTH], codes[second, column % WIDTH]
        if a != b:
            return column, int(np.int64(min(a, b)))
    return -1, 0


@inner_kernel
def _fill_histogram(
    histogram: NDArray[np.int64],
    codes: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    packed: NDArray[np.int64],
) -> None:
    """Add each row's packed value to `histogram[code, lane]`, for `codes[row, lane]`."""
    for i, row in enumerate(rows):
        addend = packed[i]
        for lane in range(WIDTH):
            histogram[np.int64(codes[row, lane]) * WIDTH + lane] += addend
