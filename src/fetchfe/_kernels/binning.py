"""Cut a numeric column into quantile bins, one byte a row."""

import numpy as np
from numpy.typing import NDArray

from fetchfe._kernels.caching import cached

N_BINS = 64
MISSING = 0

_MAX_EDGES = N_BINS - 2
_SAMPLE_ROWS = 2048


def quantile_edges(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return at most 62 increasing edges, each the inclusive upper end of a bin.

    A column with at most 63 distinct values gets a bin for each, however rare.
    """
    values = np.asarray(values, np.float64)
    stride = max(1, len(values) // _SAMPLE_ROWS)
    sample = _sorted_present(values[::stride])
    if stride > 1 and _count_distinct(sample) < N_BINS:
        # There are bins to spare for values that the sample missed.
        missed = _absent_from(np.unique(sample), np.ascontiguousarray(values))
        sample = _sorted_present(np.concatenate([sample, values[missed]]))
    edges = np.empty(_MAX_EDGES)
    return edges[: place_edges(sample, edges)]


def bin_codes(values: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Return 0 for NaN, and otherwise one more than the number of edges below the value."""
    if len(edges) > _MAX_EDGES:
        raise ValueError(f"{N_BINS} bins allow at most {_MAX_EDGES} edges, not {len(edges)}.")
    padded = np.full(_MAX_EDGES, np.inf)
    padded[: len(edges)] = edges
    codes = np.empty(len(values), np.uint8)
    _fill_codes(np.ascontiguousarray(values, np.float64), padded, codes)
    return codes


def _sorted_present(values: NDArray[np.float64]) -> NDArray[np.float64]:
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(np.nan)]


@cached(nogil=True, error_model="numpy")
def place_edges(ordered: NDArray[np.floating], edges: NDArray[np.floating]) -> int:
    """Fill the start of `edges` from a sorted sample without NaN; return how many were placed.

    A heavy value, one that would fill over two bins, is fenced on both sides, which parts it even
    from values that the sample lacks. The other values share the remaining edges evenly.
    """
    size, capacity = len(ordered), len(edges)
    heavy_above = max(1, 2 * size // (capacity + 1))
    heavy_values = heavy_rows = start = 0
    while start < size:
        stop = _end_of_run(ordered, start)
        if stop - start > heavy_above:
            heavy_values += 1
            heavy_rows += stop - start
        start = stop

    spare = capacity + 1 - _count_distinct(ordered)
    bin_each = spare >= 0
    light_bins, light_rows = capacity + 1 - 2 * heavy_values, size - heavy_rows
    placed = progress = start = 0
    while start < size and placed < capacity:
        stop = _end_of_run(ordered, start)
        value = ordered[start]
        heavy = stop - start > heavy_above
        if not heavy:
            progress += (stop - start) * light_bins
        elif not bin_each or spare > 1:
            edges[placed] = -np.inf  # Stored first to get an infinity of the edges' own type.
            below = np.nextafter(value, edges[placed])
            if below < value and (placed == 0 or edges[placed - 1] < below):
                edges[placed] = below
                placed += 1
                spare -= 1
        if placed < capacity and (bin_each or heavy or progress >= light_rows > 0):
            edges[placed] = value
            placed += 1
            progress %= max(light_rows, 1)
        start = stop
    return placed


@cached(nogil=True, error_model="numpy", inline="always")
def _end_of_run(ordered: NDArray[np.floating], start: int) -> int:
    stop = start + 1
    while stop < len(ordered) and ordered[np.uintp(stop)] == ordered[np.uintp(start)]:
        stop += 1
    return stop


@cached(nogil=True, error_model="numpy")
def _count_distinct(ordered: NDArray[np.floating]) -> int:
    count = min(1, len(ordered))
    for row in range(len(ordered) - 1):
        count += ordered[row] != ordered[row + 1]
    return count


@cached(nogil=True, error_model="numpy")
def _absent_from(known: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.bool_]:
    absent = np.empty(len(values), np.bool_)
    for row in range(len(values)):
        absent[row] = not np.isnan(values[row])
    for place in range(len(known)):
        value = known[place]
        for row in range(len(values)):
            absent[row] &= values[row] != value
    return absent


@cached(nogil=True, error_model="numpy")
def _fill_codes(
    values: NDArray[np.float64], padded: NDArray[np.float64], codes: NDArray[np.uint8]
) -> None:
    """The count over edges unrolls and rows vectorise, which beats a binary search."""
    for row in range(len(values)):
        value = values[row]
        code = 1
        for edge in range(_MAX_EDGES):
            code += padded[edge] < value
        codes[row] = MISSING if np.isnan(value) else code
