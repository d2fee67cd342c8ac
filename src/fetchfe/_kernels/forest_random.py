"""The forest's random numbers. Their state is one uint64 in an array that the caller owns."""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inner_kernel


@inner_kernel
def random_below(state: NDArray[np.uint64], bound: int) -> int:
    """Draw an integer in [0, bound), for a bound of at most 2³², with SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@inner_kernel
def bootstrap(
    train: NDArray[np.int64],
    cumulative: NDArray[np.float64],
    state: NDArray[np.uint64],
    counts: NDArray[np.int32],
    rows: NDArray[np.uint32],
) -> int:
    """Draw len(train) rows with replacement, and return how many distinct ones came up.

    Those go to the front of `rows`, and `counts[row]` is how often each was drawn. `cumulative`
    is the running sum of the training rows' weights, or empty when all are equally likely.
    """
    for row in train:
        counts[np.uint64(row)] = 0
    distinct = 0
    for _ in range(len(train)):
        if len(cumulative):
            drawn = _first_above(cumulative, random_below(state, 2**32) / 2**32 * cumulative[-1])
        else:
            drawn = random_below(state, len(train))
        counts[np.uint64(train[np.uint64(drawn)])] += 1
    # Negating a count marks its row as listed, in case `train` holds that row again.
    for row in train:
        count = counts[np.uint64(row)]
        rows[np.uint64(distinct)] = row
        distinct += count > 0
        counts[np.uint64(row)] = -abs(count)
    for row in rows[:distinct]:
        counts[row] = -counts[row]
    return distinct


@inner_kernel
def _first_above(ascending: NDArray[np.float64], value: float) -> int:
    """Bisect. `np.searchsorted` does the same, but takes far longer to compile."""
    low, size = 0, len(ascending)
    while size > 1:
        half = size // 2
        low += half * (ascending[low + half - 1] <= value)
        size -= half
    return low
