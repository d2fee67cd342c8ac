"""The screen for crossed keys: how well the other rows of its cell predict each row's signal.

With S the sum of a channel over a cell of n rows, a row's guess is (S − its own) / (n − 1 + λ).
The gain is the squared covariance of guess and signal over the guess's variance, or zero if they
disagree. It is also zero if too many rows lie in small cells.
"""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import kernel
from fetchfe._kernels.formulas import Floats, Integers, Operands
from fetchfe._kernels.lanes import keep_loops_rolled

SHRINKAGE = 10.0  # λ
_CELLS_PER_ROW = 4  # of a table of cells, past which nearly all would be small


def screen_cells(
    operands: Operands, candidates: Integers, signals: Floats, smallest: int, share: float
) -> NDArray[np.float64]:
    """Return the gains [candidate, channel] of crossing each candidate's left and right keys.

    `share` of the rows that have both keys must lie in cells of at least `smallest` rows.
    """
    gains = np.zeros((len(candidates), signals.shape[1]))
    candidates = operands.checked(candidates, len(signals))
    signals = np.ascontiguousarray(signals, np.float32)
    sums = np.zeros((_CELLS_PER_ROW * len(signals), 1 + 2 * signals.shape[1]), np.float32)
    _fill_gains(operands.keys, operands.levels, candidates, signals, smallest, share, sums, gains)
    return gains


@kernel
def _fill_gains(
    keys: Integers,
    levels: Integers,
    candidates: Integers,
    signals: Floats,
    smallest: int,
    share: float,
    sums: Floats,
    gains: NDArray[np.float64],
) -> None:
    """`sums[cell]` holds its count, and then each channel's total and sum of squares."""
    keep_loops_rolled()
    rows, channels = signals.shape
    for index in range(len(candidates)):
        left, right = candidates[index, 1], candidates[index, 2]
        width = np.int64(levels[right])
        cells = levels[left] * width
        if cells > len(sums):
            continue
        for place in range(cells * sums.shape[1]):
            sums.flat[place] = 0
        for row in range(rows):
            i, j = keys[left, row], keys[right, row]
            if i and j:
                cell = np.uint64(i * width + j)
                sums[cell, 0] += np.float32(1)
                for channel in range(channels):
                    signal = signals[row, channel]
                    sums[cell, 2 * channel + 1] += signal
                    sums[cell, 2 * channel + 2] += signal * signal
        known = in_large = 0.0
        for place in range(cells):
            known += sums[place, 0]
            in_large += sums[place, 0] * (sums[place, 0] >= smallest)
        if in_large < share * known:
            continue
        for channel in range(channels):
            covariance = variance = 0.0
            for place in range(cells):
                count, total = np.float64(sums[place, 0]), np.float64(sums[place, 2 * channel + 1])
                if count > 1:
                    weight, squares = 1 / (count - 1 + SHRINKAGE), sums[place, 2 * channel + 2]
                    covariance += weight * (total * total - squares)
                    variance += weight * weight * ((count - 2) * total * total + squares)
            if covariance > 0:
                gains[index, channel] = covariance * covariance / variance / rows
