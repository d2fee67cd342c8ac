"""The best cut of a column in a node with over two classes. The lanes hold eight classes.

With W the node's weight and p_k its share of class k, a cut that sends weight w, of which w_k
is in class k, to the left lowers the Gini impurity by Σ_k (w_k − w·p_k)² / (w · (W − w)).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inner_kernel
from fetchfe._kernels.forest_cuts import LEAST_GAIN
from fetchfe._kernels.lanes import (
    WIDTH,
    add_to,
    aligned_zeros,
    keep_loops_rolled,
    lane_sum,
    load,
    lowest_bit,
    splat,
    store,
    take_flags,
)


class Classes(NamedTuple):
    """Scratch arrays. Classes are padded to whole lanes, and the last three are zero when idle."""

    labels: NDArray[np.uint32]  # [position in node]
    weights: NDArray[np.int32]  # [position in node]
    shares: NDArray[np.float32]  # [class]
    left: NDArray[np.float32]  # [class]
    histogram: NDArray[np.float32]  # [code, class]
    sizes: NDArray[np.int32]  # [code]: its weight, exactly
    seen: NDArray[np.uint8]  # [code]

    @classmethod
    def allocate(cls, n_rows: int, n_classes: int) -> "Classes":
        padded = n_classes + -n_classes % WIDTH
        return cls(
            labels=np.empty(n_rows, np.uint32),
            weights=np.empty(n_rows, np.int32),
            shares=np.zeros(padded, np.float32),
            left=np.empty(padded, np.float32),
            histogram=aligned_zeros((256, padded), np.float32),
            sizes=np.zeros(256, np.int32),
            seen=np.zeros(256, np.uint8),
        )


@inner_kernel
def count_classes(
    classes: Classes,
    rows: NDArray[np.uint32],
    counts: NDArray[np.int32],
    target: NDArray[np.float64],
    weight: int,
    value: NDArray[np.float64],
) -> int:
    """Note each row's class and weight, and each class's share. Return how many occur."""
    keep_loops_rolled()
    labels, weights, shares, totals = classes[:4]
    for first in range(0, len(totals), WIDTH):
        store(totals, first, 0)
    for i, row in enumerate(rows):
        labels[i], weights[i] = np.int32(target[row]), counts[row]
        totals[labels[i]] += np.float32(weights[i])
    present = 0
    for k in range(len(value)):
        shares[k] = value[k] = totals[k] / weight
        present += totals[k] > 0
    return present


@inner_kernel
def many_class_key(
    classes: Classes, codes: NDArray[np.uint8], rows: NDArray[np.uint32], weight: int
) -> int:
    """Return the key of one column's best cut, visiting only the codes that occur in the node."""
    keep_loops_rolled()
    labels, weights, shares, left, histogram, sizes, seen = classes
    for i, row in enumerate(rows):
        code = codes[row]
        histogram[code, labels[i]] += np.float32(weights[i])
        sizes[code] += weights[i]
        seen[code] = 1
    for first in range(0, len(left), WIDTH):
        store(left, first, 0)
    best = left_weight = 0
    for base in range(0, 256, 64):
        occupied = take_flags(seen, base)
        while occupied:
            cut = np.uint32(base + lowest_bit(occupied))
            occupied &= occupied - 1
            left_weight += sizes[cut]
            sizes[cut], squares = 0, splat(np.float32(0))
            for first in range(0, len(left), WIDTH):
                passed = add_to(left, first, load(histogram, cut * len(left) + first))
                store(histogram, cut * len(left) + first, 0)
                excess = passed - load(shares, first) * np.float32(left_weight)
                squares += excess * excess
            balance = np.float32(left_weight) * np.float32(weight - left_weight)
            gain = np.float32(lane_sum(squares) / balance + LEAST_GAIN)
            key: Any = gain.view(np.int32) & -256 | cut
            best = max(best, key * (balance > 0))
    return best
