"""The residual screen: how much of each signal a column explains when taken alone.

A column is cut into 32 quantile bins, and one more for NaN and infinities. With S_b the sum of a
channel over the n_b rows of bin b, and B the number of bins that are not empty,

    gain = (sum_b S_b^2 / n_b - S^2 / n - (B - 1) * mean square of the channel) / n,

the variance explained less what chance would give. Edges come from the first rows, so rows must
be in random order.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fetchfe._kernels.binning import place_edges
from fetchfe._kernels.binning_sums import LANES, add_lanes, load_lanes
from fetchfe._kernels.lanes import WIDTH, float_bits, kernel, load, pick, splat, store, where

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _LEFT_ALONE = range(5)
ARITHMETIC = {"add": _ADD, "subtract": _SUBTRACT, "multiply": _MULTIPLY, "divide": _DIVIDE}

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

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def screen_columns(columns: Floats, signals: Floats) -> NDArray[np.float64]:
    """Return the gains [n, channels] of `columns` [n, rows] on centred `signals` [rows, channels].

    Only the first `len(signals)` rows of `columns` are read.
    """
    each = np.arange(len(columns), dtype=np.int64)
    return _screen(columns, np.full_like(each, _LEFT_ALONE), each, each, signals)


def screen_arithmetic(
    columns: Floats, operation: Indices, left: Indices, right: Indices, signals: Floats
) -> NDArray[np.float64]:
    """Return the gains [m, channels] of `columns[left] <operation> columns[right]`.

    Equals `screen_columns` on the results, which are never held whole. `operation` holds values
    of `ARITHMETIC`.
    """
    if not len(operation) == len(left) == len(right):
        raise ValueError("operation, left and right must have the same length.")
    operation, left, right = (np.array(part, np.int64) for part in (operation, left, right))
    if np.any((operation < _ADD) | (operation > _DIVIDE)):
        raise ValueError(f"operation must hold only the codes in {ARITHMETIC}.")
    if any(np.any((side < 0) | (side >= len(columns))) for side in (left, right)):
        raise ValueError(f"left and right must index the {len(columns)} columns.")
    return _screen(columns, operation, left, right, signals)


def _screen(
    columns: Floats, operation: Indices, left: Indices, right: Indices, signals: Floats
) -> NDArray[np.float64]:
    rows, channels = signals.shape
    if columns.shape[1] < rows:
        raise ValueError(f"signals has {rows} rows, but the columns only {columns.shape[1]}.")
    gains = np.zeros((len(operation), channels))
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

    columns = np.ascontiguousarray(columns, np.float32)
    _fill_gains(columns, operation, left, right, rows, addends, mean_square, gains)
    return gains


@njit(nogil=True, cache=True, error_model="numpy")
def _fill_gains(
    columns: Floats,
    operation: Indices,
    left: Indices,
    right: Indices,
    rows: int,
    addends: Floats,
    mean_square: NDArray[np.float64],
    gains: NDArray[np.float64],
) -> None:
    values = np.zeros(_BLOCK_ROWS, np.float32)
    tree = np.zeros(N_EDGES + 1, np.float32)
    finite = np.empty(SAMPLE_ROWS, np.float32)
    ordered = np.empty(SAMPLE_ROWS, np.float32)
    ranks = np.empty(SAMPLE_ROWS, np.uint32)
    edges = np.empty(N_EDGES, np.float32)
    partial = np.empty(_COPIES * _HISTOGRAM_SIZE, np.float32)
    offsets = np.zeros(_BLOCK_ROWS, np.int32)
    sums = np.empty((len(addends), _HISTOGRAM_SIZE), np.float64)
    for candidate in range(len(operation)):
        first, second = columns[left[candidate]], columns[right[candidate]]
        sums[:] = 0
        for start in range(0, rows, _BLOCK_ROWS):
            stop = min(start + _BLOCK_ROWS, rows)
            block = values[: stop - start]
            _evaluate(operation[candidate], first[start:stop], second[start:stop], block)
            if start == 0:
                size = _sort_finite(block[:SAMPLE_ROWS], finite, ranks, ordered)
                edges[place_edges(ordered[:size], edges) :] = np.inf
                for node in range(1, len(tree)):
                    tree[node] = edges[_EDGE_AT_NODE[node]]
            _locate_bins(values, len(block), tree, offsets)
            for group in range(len(addends)):
                block_addends = addends[group, start : start + _BLOCK_ROWS]
                _accumulate(offsets, block_addends, partial, sums[group])
        _explained_variance(sums, rows, mean_square, gains[candidate])


@kernel
def _evaluate(operation: int, first: Floats, second: Floats, values: Floats) -> None:
    rows = len(values)
    if operation == _ADD:
        for row in range(rows):
            values[row] = first[row] + second[row]
    elif operation == _SUBTRACT:
        for row in range(rows):
            values[row] = first[row] - second[row]
    elif operation == _MULTIPLY:
        for row in range(rows):
            values[row] = first[row] * second[row]
    elif operation == _DIVIDE:
        for row in range(rows):
            values[row] = first[row] / second[row]
    else:
        for row in range(rows):
            values[row] = first[row]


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
