"""Gradient histograms of one tree node, and the best split in them.

Each row adds (1, hessian, *gradients) to its bin, in groups of four. The outputs share one
hessian here, so a split's gain is |G_left|^2 / (H_left + l2) + |G_right|^2 / (H_right + l2) less
the same for the whole node. Histograms are cumulative over bins: a threshold reads its left side
directly, and a sibling's histogram is still the parent's minus the other child's.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from fetchfe._kernels.binning import N_BINS
from fetchfe._kernels.caching import inlined, inner_kernel
from fetchfe._kernels.lanes import (
    QUAD,
    add_to,
    borrowed,
    keep_loops_rolled,
    load_quad,
    store,
    zero_quad,
)

L2 = 1.0
CATEGORY_L2 = 10.0
CATEGORY_SMOOTHING = 10.0

COUNT, MEAN_HESSIAN, FIRST_GRADIENT = range(3)
GROUP_SIZE = N_BINS * QUAD
# Columns are summed a few at once, which shares a row's loads and keeps tied codes from queueing.
COLUMN_BATCH = 4

_LAST_BIN = GROUP_SIZE - QUAD

Floats = NDArray[np.float32]


class Scratch(NamedTuple):
    """Working space of the split search."""

    left_square: Floats  # [N_BINS] |G_left|^2 over the groups after the first
    right_square: Floats
    ratio: Floats  # [N_BINS] each level's sort key
    rank: NDArray[np.int64]  # [N_BINS] each level's place in that order

    @classmethod
    def allocate(cls) -> "Scratch":
        left_square, right_square, ratio = np.zeros((3, N_BINS), np.float32)
        return cls(left_square, right_square, ratio, np.zeros(N_BINS, np.int64))


# Inlined, its loop would share registers with the whole tree's.
@register_jitable(error_model="numpy")
def build_histogram(
    codes: NDArray[np.uint8],
    columns: NDArray[np.int64],
    rows: NDArray[np.uint32],
    addends: Floats,
    histogram: Floats,
) -> None:
    """Sum `addends` [groups, n, QUAD] over `rows` into `histogram` [slots, groups, GROUP_SIZE].

    Slot i belongs to `columns[i]`. Spare slots round their number up to whole batches, and one
    more, the last, is working space for a column whose levels are sorted.
    """
    keep_loops_rolled()
    codes, columns, rows, addends, histogram = borrowed((codes, columns, rows, addends, histogram))
    groups, last = len(addends), len(columns) - 1
    stride = groups * GROUP_SIZE
    for slot in range(0, len(columns), COLUMN_BATCH):
        for place in range(COLUMN_BATCH * stride):
            histogram.flat[slot * stride + place] = 0
        batch = (
            codes[columns[slot]],
            codes[columns[min(slot + 1, last)]],
            codes[columns[min(slot + 2, last)]],
            codes[columns[min(slot + 3, last)]],
        )
        for group in range(groups):
            base = slot * stride + group * GROUP_SIZE
            _add_rows(batch, rows, addends[group], histogram[slot, group], stride)
            # The batch's running sums are taken together, so that their additions overlap.
            first = second = third = fourth = zero_quad()
            for offset in range(base, base + GROUP_SIZE, QUAD):
                first = add_to(histogram, offset, first)
                second = add_to(histogram, offset + stride, second)
                third = add_to(histogram, offset + 2 * stride, third)
                fourth = add_to(histogram, offset + 3 * stride, fourth)


@inner_kernel
def _add_rows(
    batch: Any, rows: NDArray[np.uint32], addends: Floats, bins: Floats, stride: int
) -> None:
    """Add each row to its bin in each of a batch's columns, whose bins lie `stride` apart."""
    for place in range(len(rows)):
        row = rows[place]
        lanes = load_quad(addends, row * QUAD)
        for member in range(COLUMN_BATCH):
            add_to(bins, member * stride + batch[member][row] * QUAD, lanes)


@inner_kernel
def subtract_histogram(whole: Floats, part: Floats) -> None:
    """Take `part` out of `whole`, in place."""
    for place in range(whole.size):
        whole.flat[place] -= part.flat[place]


@inlined
def best_split(
    histogram: Floats,
    columns: NDArray[np.int64],
    categorical: NDArray[np.bool_],
    min_leaf: int,
    scratch: Scratch,
) -> tuple[int, int]:
    """Return the best column, or -1, and a mask whose bit c is set if code c goes left."""
    left_square, right_square, ratio, rank = scratch
    best_gain, best_column, best_mask = 0, -1, 0
    for slot in range(len(columns)):
        column = columns[slot]
        by_level = categorical[column]
        if by_level:
            _sort_levels(histogram, slot, min_leaf, ratio, rank)
        source = len(histogram) - 1 if by_level else slot
        l2 = L2 + CATEGORY_L2 * by_level
        has_missing = not by_level and histogram[slot, 0, COUNT] > 0
        for missing_right in range(1 + has_missing):
            gain, threshold = _best_threshold(
                histogram, source, missing_right, min_leaf, l2, left_square, right_square
            )
            if gain > best_gain:
                best_gain, best_column, best_mask = gain, column, 0
                for code in range(N_BINS):
                    order = rank[code] if by_level else code
                    best_mask |= (missing_right <= order <= threshold) << code
    return best_column, best_mask


@inner_kernel
def _best_threshold(
    histogram: Floats,
    slot: int,
    missing_right: int,
    min_leaf: int,
    l2: float,
    left_square: Floats,
    right_square: Floats,
) -> tuple[Any, Any]:
    """Return the best gain, as an integer that sorts like it, and the last bin on the left."""
    moved = np.float32(missing_right)
    if histogram.shape[1] > 1:
        for code in range(N_BINS):
            left_square[code] = right_square[code] = 0
    whole_square = np.float32(0)
    for group in range(1, histogram.shape[1]):
        for lane in range(QUAD):
            missing = moved * histogram[slot, group, lane]
            whole = histogram[slot, group, _LAST_BIN + lane]
            whole_square += whole * whole
            for code in range(N_BINS):
                left = histogram[slot, group, code * QUAD + lane] - missing
                left_square[code] += left * left
                right_square[code] += (whole - left) * (whole - left)

    missing_count, missing_hessian, missing_first, missing_second = _bin(histogram, slot, 0)
    count, hessian, first, second = _bin(histogram, slot, N_BINS - 1)
    penalty, fewest = np.float32(l2), np.float32(min_leaf)
    unsplit = (whole_square + first * first + second * second) / (hessian + penalty)
    best = np.int32(0)
    for code in range(N_BINS):
        left_count, left_hessian, left_first, left_second = _bin(histogram, slot, code)
        left_count -= moved * missing_count
        left_hessian -= moved * missing_hessian
        left_first -= moved * missing_first
        left_second -= moved * missing_second
        right_first, right_second = first - left_first, second - left_second
        left = left_square[code] + left_first * left_first + left_second * left_second
        right = right_square[code] + right_first * right_first + right_second * right_second
        gain = left / (left_hessian + penalty) + right / (hessian - left_hessian + penalty)
        allowed = (left_count >= fewest) & (count - left_count >= fewest)
        # Positive floats sort as their bits do. With the bin in the lowest bits, the search is
        # an integer maximum, which vectorises where an argmax of floats would not.
        bits = np.float32(gain - unsplit).view(np.int32)
        key = np.int32((bits & -N_BINS | N_BINS - 1 - code) * allowed)
        best = max(best, key)
    return best // N_BINS, N_BINS - 1 - best % N_BINS


@inner_kernel
def _bin(histogram: Floats, slot: int, code: int) -> tuple[Any, Any, Any, Any]:
    """The sums up to a bin of the first group: count, hessian and the first two gradients."""
    sums, at = histogram[slot, 0], code * QUAD
    return sums[at], sums[at + 1], sums[at + 2], sums[at + 3]


@inner_kernel
def _sort_levels(
    histogram: Floats, slot: int, min_leaf: int, ratio: Floats, rank: NDArray[np.int64]
) -> None:
    """Copy a slot to the last, its levels sorted by gradient ratio where that differs most.

    The ratio is taken about the node's own, so rare and unseen levels sit with the average ones.
    """
    groups, reordered = histogram.shape[1], histogram[-1]
    widest = -1.0
    for output in range(FIRST_GRADIENT, groups * QUAD):
        group, lane = output // QUAD, output % QUAD
        whole = histogram[slot, group, _LAST_BIN + lane]
        if whole == 0 and output > FIRST_GRADIENT:
            continue  # A lane that only pads its group.
        mean = whole / (histogram[slot, 0, _LAST_BIN + MEAN_HESSIAN] + L2)
        spread = count_before = hessian_before = gradient_before = 0.0
        for code in range(N_BINS):
            count = histogram[slot, 0, code * QUAD + COUNT] - count_before
            hessian = histogram[slot, 0, code * QUAD + MEAN_HESSIAN] - hessian_before
            gradient = histogram[slot, group, code * QUAD + lane] - gradient_before
            count_before += count
            hessian_before += hessian
            gradient_before += gradient
            excess = (gradient - mean * hessian) * (count >= min_leaf)
            reordered[0, code] = excess / (hessian + CATEGORY_SMOOTHING)
            spread += excess * reordered[0, code]
        if spread > widest:
            widest = spread
            for code in range(N_BINS):
                ratio[code] = reordered[0, code]

    for code in range(N_BINS):
        below = np.int32(0)
        for other in range(N_BINS):
            tied = (ratio[other] == ratio[code]) & (np.int32(other) < np.int32(code))
            below = np.int32(below + ((ratio[other] < ratio[code]) | tied))
        rank[code] = below
    for group in range(groups):
        base = (slot * groups + group) * GROUP_SIZE
        before = zero_quad()
        for code in range(N_BINS):
            through = load_quad(histogram, base + code * QUAD)
            store(reordered, group * GROUP_SIZE + rank[code] * QUAD, through - before)
            before = through
        running = zero_quad()
        for code in range(N_BINS):
            running = add_to(reordered, group * GROUP_SIZE + code * QUAD, running)
