"""The screen for crossed keys: how well the other rows of its cell predict each row's signal.

With S the sum of a channel over a cell of n rows, a row's guess is (S − its own) / (n − 1 + λ).
The gain is the squared covariance of guess and signal over the guess's variance, or zero if they
disagree. It is also zero if too many rows lie in small cells.
"""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.formulas import Floats, Integers, Operands, compiled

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
    _fill_gains(operands, candidates, signals, smallest, share, gains)
    return gains


@compiled
def _fill_gains(
    operands: Operands,
    candidates: Integers,
    signals: Floats,
    smallest: int,
    share: float,
    gains: NDArray[np.float64],
) -> None:
    rows, channels = signals.shape
    for index in range(len(candidates)):
        left, right = candidates[index, 1], candidates[index, 2]
        width = np.int64(operands.levels[right])
        cells = operands.levels[left] * width
        if cells > _CELLS_PER_ROW * rows:
            continue
        count = np.zeros(cells, np.int32)
        sums = np.zeros((cells, channels, 2), np.float32)
        for row in range(rows):
            i, j = operands.keys[left, row], operands.keys[right, row]
            if i and j:
                cell = np.uint64(i * width + j)
                count[cell] += 1
                for channel in range(channels):
                    signal = signals[row, channel]
                    sums[cell, channel, 0] += signal
                    sums[cell, channel, 1] += signal * signal
        known = in_large = 0
        for n in count:
            known, in_large = known + n, in_large + n * (n >= smallest)
        if in_large < share * known:
            continue
        for channel in range(channels):
            covariance = variance = 0.0
            for place in range(cells):
                if count[place] > 1:
                    total, squares = np.float64(sums[place, channel, 0]), sums[place, channel, 1]
                    weight = 1 / (count[place] - 1 + SHRINKAGE)
                    covariance += weight * (total * total - squares)
                    variance += weight * weight * ((count[place] - 2) * total * total + squares)
            if covariance > 0:
                gains[index, channel] = covariance * covariance / variance / rows
