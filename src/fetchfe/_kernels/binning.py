"""Cut a numeric column into quantile bins, one byte a row."""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import inner_kernel, kernel

N_BINS = 64
MISSING = 0

_MAX_EDGES = N_BINS - 2
_SAMPLE_ROWS = 2048

Doubles = NDArray[np.float64]


def quantile_edges(values: Doubles) -> Doubles:
    """Return at most 62 increasing edges, each the inclusive upper end of a bin.

    A column with at most 63 distinct values gets a bin for each, however rare.
    """
    values = np.asarray(values, np.float64)
    sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
    if len(sample) < len(values) and len(known := np.unique(sample[~np.isnan(sample)])) < N_BINS:
        # There are bins to spare for values that the sample missed.
        sample = np.concatenate([sample, values[~np.isin(values, known)]])
    (edges,) = edges_of_each(sample[None], _MAX_EDGES)
    return edges[~np.isnan(edges)]


def edges_of_each(samples: NDArray[np.floating], capacity: int) -> NDArray[np.floating]:
    """Return [column, edge] for `samples` [column, row], in their precision. Spare ones are NaN."""
    edges = np.full((len(samples), capacity), np.nan)
    _place_edges(np.sort(samples).astype(float, order="C"), samples.dtype == np.float32, edges)
    return edges.astype(samples.dtype)


def bin_codes(values: Doubles, edges: Doubles) -> NDArray[np.uint8]:
    """Return 0 for NaN, and otherwise one more than the number of edges below the value."""
    if len(edges) > _MAX_EDGES:
        raise ValueError(f"{N_BINS} bins allow at most {_MAX_EDGES} edges, not {len(edges)}.")
    padded = np.full(_MAX_EDGES, np.inf)
    padded[: len(edges)] = edges
    codes = np.empty(len(values), np.uint8)
    _fill_codes(np.require(values, np.float64, ["C", "W"]), padded, codes)
    return codes


@kernel
def _place_edges(ordered: Doubles, single: bool, edges: Doubles) -> None:
    """Fill the start of each column's `edges` from its sorted sample, which ends in its NaNs.

    If the values are in `single` precision, so are the edges.

    A heavy value, one that would fill over two bins, is fenced on both sides, which parts it even
    from values that the sample lacks. The other values share the remaining edges evenly.
    """
    capacity = edges.shape[1]
    for column in range(len(ordered)):
        size = ordered.shape[1]
        while size and np.isnan(ordered[column, size - 1]):
            size -= 1
        heavy_above = 2 * size // (capacity + 1) or 1
        spare = light_bins = capacity + 1
        light_rows, start = size, 0
        while start < size:
            stop = _end_of_run(ordered, column, start)
            spare -= 1
            if stop - start > heavy_above:
                light_bins -= 2
                light_rows -= stop - start
            start = stop

        bin_each = spare >= 0
        placed = progress = start = 0
        while start < size and placed < capacity:
            stop = _end_of_run(ordered, column, start)
            value = ordered[column, start]
            heavy = stop - start > heavy_above
            if not heavy:
                progress += (stop - start) * light_bins
            elif not bin_each or spare > 1:
                below = np.nextafter(value, -np.inf)
                if single:
                    below = np.nextafter(np.float32(value), np.float32(-np.inf))
                if below < value and (placed == 0 or edges[column, placed - 1] < below):
                    edges[column, placed] = below
                    placed += 1
                    spare -= 1
            if placed < capacity and (bin_each or heavy or progress >= light_rows > 0):
                edges[column, placed] = value
                placed += 1
                progress %= light_rows or 1
            start = stop


@inner_kernel
def _end_of_run(ordered: Doubles, column: int, start: int) -> int:
    stop = start + 1
    while stop < ordered.shape[1] and ordered[column, stop] == ordered[column, start]:
        stop += 1
    return stop


@kernel
def _fill_codes(values: Doubles, padded: Doubles, codes: NDArray[np.uint8]) -> None:
    """The count over edges unrolls and rows vectorise, which beats a binary search."""
    for row in range(len(values)):
        value = values[row]
        code = 1
        for edge in range(_MAX_EDGES):
            code += padded[edge] < value
        codes[row] = MISSING if np.isnan(value) else code
