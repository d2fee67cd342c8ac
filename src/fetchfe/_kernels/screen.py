"""The residual screen: how much of each signal a column explains when taken alone.

A column is cut into 32 quantile bins, and one more for NaN and infinities. With S_b the sum of a
channel over the n_b rows of bin b, and B the number of bins that are not empty,

    gain = (sum_b S_b^2 / n_b - S^2 / n - (B - 1) * mean square of the channel) / n,

the variance explained less what chance would give. Edges come from the first rows, so rows must
be in random order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.binning import place_edges
from fetchfe._kernels.binning_sums import LANES, add_lanes, load_lanes
from fetchfe._kernels.formulas import ITSELF, Floats, Integers, Operands, compiled, compute
from fetchfe._kernels.lanes import WIDTH, float_bits, kernel, load, pick, splat, store, where

# Four rows a bin: sorting twice as many would add a fifth to the time on 4,096 rows.
SAMPLE_ROWS = 128
N_EDGES = 31

_UNDEFINED = N_EDGES + 1
_HISTOGRAM_SIZE = (_UNDEFINED + 1) * LANES
# A block stays in the first-level cache, and is short enough to sum in float32.
_BLOCK_ROWS = 2048
# Neighbouring rows go to different copies of the histogram, so tied values do not queue on a bin.
_COPIES = 4
_EXPONENT = 0x7F80_0000  # all of these bits are set in NaN and the infinities
_EDGE_AT_NODE = np.array(
    [0, *(e for gap in (32, 16, 8, 4, 2) for e in range(gap // 2 - 1, N_EDGES, gap))]
)


def screen_columns(columns: Floats, signals: Floats) -> NDArray[np.float64]:
    """Return the gains [n, channels] of `columns` [n, rows] on centred `signals` [rows, channels].

    Only the first `len(signals)` rows of `columns` are read.
    """
    each = np.arange(len(columns))
    candidates = np.column_stack([np.full_like(each, ITSELF), each, each])
    return screen(Operands.of_numbers(columns), candidates, signals)


def screen(operands: Operands, candidates: Integers, signals: Floats) -> NDArray[np.float64]:
    """Equals `screen_columns` on the candidates' values, of which it holds one at a time."""
    rows, channels = signals.shape
    candidates = operands.checked(candidates, rows)
    gains = np.zeros((len(candidates), channels))
    if rows == 0:
        return gains

    # Each row adds (1, *signals) to its bin, LANES at a time; rows of zeros fill the last round.
    groups = channels // LANES + 1
    addends = np.zeros((groups, rows + -rows % _COPIES, LANES), np.float32)
    addends[0, :rows, 0] = 1
    mean_square = np.empty(channels)
    for channel, signal in enumerate(signals.T):
        group, lane = divmod(channel + 1, LANES)
        addends[group, :rows, lane] = signal
        mean_square[channel] = np.square(signal, dtype=np.float64).mean()

    _fill_gains(operands, candidates, rows, addends, mean_square, gains)
    return gains


@compiled
def _fill_gains(
    operands: Operands,
    candidates: Integers,
    rows: int,
    addends: Floats,
    mean_square: NDArray[np.float64],
    gains: NDArray[np.float64],
) -> None:
    values = np.zeros(rows + WIDTH, np.float32)  # bins are located a register at a time
    tree = np.zeros(N_EDGES + 1, np.float32)
    finite = np.empty(SAMPLE_ROWS, np.float32)
    ordered = np.empty(SAMPLE_ROWS, np.float32)
    ranks = np.empty(SAMPLE_ROWS, np.uint32)
    edges = np.empty(N_EDGES, np.float32)
    partial = np.empty(_COPIES * _HISTOGRAM_SIZE, np.float32)
    offsets = np.zeros(_BLOCK_ROWS, np.int32)
    sums = np.empty((len(addends), _HISTOGRAM_SIZE), np.float64)
    for candidate in range(len(candidates)):
        compute(operands, candidates[candidate], values[:rows])
        size = _sort_finite(values[: min(rows, SAMPLE_ROWS)], finite, ranks, ordered)
        edges[place_edges(ordered[:size], edges) :] = np.inf
        for node in range(1, len(tree)):
            tree[node] = edges[_EDGE_AT_NODE[node]]
        sums[:] = 0
        for start in range(0, rows, _BLOCK_ROWS):
            _locate_bins(values[start:], min(_BLOCK_ROWS, rows - start), tree, offsets)
            for group in range(len(addends)):
                block_addends = addends[group, start : start + _BLOCK_ROWS]
                _accumulate(offsets, block_addends, partial, sums[group])
        _explained_variance(sums, rows, mean_square, gains[candidate])


@kernel
def _sort_finite(sample: Floats, finite: Floats, ranks: NDArray[np.uint32], ordered: Floats) -> int:
    """Sort the finite values into the start of `ordered`, and return their number.

    Comparing all pairs vectorises, and at this size beats a sort that branches.
    """
    size = 0
    finite[:] = np.inf
    for row in range(len(sample)):
        if abs(sample[row]) < np.inf:
            finite[np.uintp(size)] = sample[row]
            size += 1
    for place in range(0, SAMPLE_ROWS, 2 * WIDTH):
        first, second = load(finite, place), load(finite, place + WIDTH)
        first_rank = second_rank = splat(np.int32(0))
        for other in range(size):
            first_rank = where(first > finite[other], first_rank + 1, first_rank)
            second_rank = where(second > finite[other], second_rank + 1, second_rank)
        store(ranks, place, first_rank)
        store(ranks, place + WIDTH, second_rank)
    ordered[:] = -np.inf
    for place in range(size):
        ordered[ranks[place]] = finite[place]
    # Tied values share a rank, which leaves gaps after it.
    highest = ordered[0]
    for place in range(size):
        ordered[place] = highest = ordered[place] if ordered[place] > highest else highest
    return size


@kernel
def _locate_bins(values: Floats, rows: int, tree: Floats, offsets: NDArray[np.int32]) -> None:
    """Find each value's offset in a histogram, by bisecting the edges for eight rows at once.

    Node n of `tree` has the children 2n and 2n + 1, so each level fits in one or two registers.
    """
    top, fourth = load(tree, 0), load(tree, WIDTH)
    fifth_low, fifth_high = load(tree, 2 * WIDTH), load(tree, 3 * WIDTH)
    for row in range(0, rows, WIDTH):
        value = load(values, row)
        node = where(value > tree[1], splat(np.int32(3)), 2)
        node = _descend(node, value, pick(top, node))
        node = _descend(node, value, pick(top, node))
        node = _descend(node, value, pick(fourth, node))
        edge = where(node > 3 * WIDTH - 1, pick(fifth_high, node), pick(fifth_low, node))
        code = _descend(node, value, edge) - (N_EDGES + 1)
        undefined = float_bits(value) & _EXPONENT == _EXPONENT
        store(offsets, row, where(undefined, splat(np.int32(_UNDEFINED)), code) * LANES)


@kernel
def _descend(node: Any, value: Any, edge: Any) -> Any:
    return where(value > edge, node + node + 1, node + node)


@kernel
def _accumulate(
    offsets: NDArray[np.int32], addends: Floats, partial: Floats, sums: NDArray[np.float64]
) -> None:
    partial[:] = 0
    for turn in range(len(addends) // _COPIES):
        for copy in range(_COPIES):
            row = turn * _COPIES + copy
            lanes = load_lanes(addends, row * LANES)
            add_lanes(partial, copy * _HISTOGRAM_SIZE + offsets[row], lanes)
    for place in range(_HISTOGRAM_SIZE):
        total = np.float32(0)
        for copy in range(_COPIES):
            total += partial[copy * _HISTOGRAM_SIZE + place]
        sums[place] += total


@kernel
def _explained_variance(
    sums: NDArray[np.float64],
    rows: int,
    mean_square: NDArray[np.float64],
    gains: NDArray[np.float64],
) -> None:
    for channel in range(len(gains)):
        group, lane = (channel + 1) // LANES, (channel + 1) % LANES
        explained = total = 0.0
        filled = 0
        for offset in range(0, _HISTOGRAM_SIZE, LANES):
            count, signal = sums[0, offset], sums[group, offset + lane]
            explained += signal * signal / max(count, 1.0)
            total += signal
            filled += count > 0
        chance = (filled - 1) * mean_square[channel]
        gains[channel] = (explained - total * total / rows - chance) / rows
