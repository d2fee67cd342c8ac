"""The residual screen: how much of each signal a column explains when taken alone.

A column is cut into 32 quantile bins, and one more for NaN and infinities. With S_b the sum of a
channel over the n_b rows of bin b, and B the number of bins that are not empty,

    gain = (sum_b S_b^2 / n_b - S^2 / n - (B - 1) * mean square of the channel) / n,

the variance explained less what chance would give. Edges come from the first rows, so rows must
be in random order.
"""

import numpy as np

from fetchfe._kernels.binning import Doubles, edges_of_each
from fetchfe._kernels.caching import inner_kernel, kernel
from fetchfe._kernels.formulas import Floats, Integers, Operands, computed
from fetchfe._kernels.lanes import QUAD, add_to, keep_loops_rolled, load_quad

# Four rows a bin: sorting twice as many would add a fifth to the time on 4,096 rows.
SAMPLE_ROWS = 128
N_EDGES = 31

_UNDEFINED = N_EDGES + 1
_HISTOGRAM_SIZE = (_UNDEFINED + 1) * QUAD
_BLOCK_ROWS = 2048  # few enough to sum in float32
# Neighbouring rows go to different copies of the histogram, so tied values do not queue on a bin.
_COPIES = 4


def screen(operands: Operands, candidates: Integers, signals: Floats) -> Doubles:
    """Return the gains [candidate, channel] on centred `signals` [row, channel].

    Only the first `len(signals)` rows of the operands are read.
    """
    rows, channels = signals.shape
    gains = np.zeros((len(candidates), channels))
    if rows == 0:
        return gains
    # Each row adds (1, *signals) to its bin, in groups of four.
    groups = channels // QUAD + 1
    addends = np.zeros((rows, groups * QUAD), np.float32)
    addends[:, 0], addends[:, 1 : channels + 1] = 1, signals
    mean_square = np.array([np.square(signal, dtype=float).mean() for signal in signals.T])
    bins, partial = np.empty(rows, np.int32), np.zeros((_COPIES, _HISTOGRAM_SIZE), np.float32)
    for batch, values in computed(operands, candidates, rows):
        sample = values[:, :SAMPLE_ROWS]
        edges = edges_of_each(np.where(np.isfinite(sample), sample, np.nan), N_EDGES)
        sums = np.zeros((len(batch), groups, _HISTOGRAM_SIZE))
        _sum_by_bin(values, edges, addends, bins, partial, sums)
        _fill_gains(batch, sums, rows, mean_square, gains)
    return gains


@kernel
def _sum_by_bin(
    values: Floats, edges: Floats, addends: Floats, bins: Integers, partial: Floats, sums: Doubles
) -> None:
    """Add `addends` [row, group and lane] to `sums` [candidate, group, bin and lane]."""
    rows, lanes = addends.shape
    for candidate in range(len(values)):
        _locate_bins(values[candidate], edges[candidate], bins)
        for group in range(lanes // QUAD):
            for start in range(0, rows, _BLOCK_ROWS):
                for row in range(start, min(start + _BLOCK_ROWS, rows)):
                    copy, code = row & _COPIES - 1, bins[np.uintp(row)]
                    quad = load_quad(addends, row * lanes + group * QUAD)
                    add_to(partial, copy * _HISTOGRAM_SIZE + code * QUAD, quad)
                for place in range(_HISTOGRAM_SIZE):
                    total = np.float32(0)
                    for copy in range(_COPIES):
                        total += partial[copy, place]
                        partial[copy, place] = 0
                    sums[candidate, group, place] += total


@inner_kernel
def _locate_bins(values: Floats, edges: Floats, bins: Integers) -> None:
    """The count over edges unrolls and rows vectorise, which beats a binary search."""
    for row in range(len(values)):
        value, below = values[row], np.int32(0)
        for edge in range(N_EDGES):
            below = np.int32(below + (edges[edge] < value))
        bins[row] = below if abs(value) < np.inf else np.int32(_UNDEFINED)


@kernel
def _fill_gains(
    batch: Integers, sums: Doubles, rows: int, mean_square: Doubles, gains: Doubles
) -> None:
    keep_loops_rolled()
    for index in range(len(batch)):
        for channel in range(len(mean_square)):
            group, lane = (channel + 1) // QUAD, (channel + 1) % QUAD
            explained = total = filled = 0.0
            for offset in range(0, _HISTOGRAM_SIZE, QUAD):
                count, signal = sums[index, 0, offset], sums[index, group, offset + lane]
                if count > 0:
                    explained += signal * signal / count
                    total += signal
                    filled += 1
            chance = (filled - 1) * mean_square[channel]
            gains[batch[index], channel] = (explained - total * total / rows - chance) / rows
