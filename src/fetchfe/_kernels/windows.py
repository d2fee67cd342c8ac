"""Statistics of windows over events that are sorted by key and time.

`offsets` bound each key's events. The rows that ask are sorted in the same way, so one sweep serves
them all. A window's `start` or `stop` moves back only at a month's end or a change of clocks.

A running total is a pair of doubles, the second holding the rounding error of the first. So a
window's sum is exact to the last digit, however large the values before it were.

NumPy allocates what is as long as the events, as it asks for large pages and Numba does not.
"""

from typing import Any

import numba
import numpy as np

from fetchfe._kernels.caching import cached

_kernel = cached(nogil=True)
_inline = numba.njit(inline="always")

Pair = tuple[float, float]

_FEW_EVENTS = 200
_SPLITTER = 2.0**27 + 1
_ROUNDING = 1e-30  # of a running total


def grouped(keys: np.ndarray, times: np.ndarray, count: int) -> tuple[Any, Any, Any]:
    """The rows in order of key and time, their times, and the offsets of `count` keys.

    Rows with a negative key or no time are left out.
    """
    rows, ordered = np.empty(len(keys), np.int64), np.empty(len(keys))
    offsets = _group(keys, times, count, rows, ordered)
    return rows[: offsets[-1]], ordered[: offsets[-1]], offsets


@_kernel
def _group(
    keys: np.ndarray, times: np.ndarray, count: int, rows: np.ndarray, ordered: np.ndarray
) -> np.ndarray:
    offsets = np.zeros(count + 1, np.int64)
    for row in range(len(keys)):
        if keys[row] >= 0 and not np.isnan(times[row]):
            offsets[keys[row] + 1] += 1
    offsets = np.cumsum(offsets)
    free = offsets.copy()
    for row in range(len(keys)):
        if keys[row] >= 0 and not np.isnan(times[row]):
            rows[free[keys[row]]], ordered[free[keys[row]]] = row, times[row]
            free[keys[row]] += 1
    for key in range(count):
        own = slice(offsets[key], offsets[key + 1])
        if _is_sorted(ordered[own]):
            continue
        if offsets[key + 1] - offsets[key] <= _FEW_EVENTS:
            _sort_few(ordered[own], rows[own])
        else:
            order = np.argsort(ordered[own])
            rows[own], ordered[own] = rows[own][order], ordered[own][order]
    return offsets


@_kernel
def _sort_few(times: np.ndarray, rows: np.ndarray) -> None:
    """By counting the earlier of each, which has no branch for the processor to guess."""
    given, their_rows = times.copy(), rows.copy()
    for i in range(len(given)):
        place, time = 0, given[i]
        for j in range(len(given)):
            place += (given[j] < time) | ((given[j] == time) & (j < i))
        times[place], rows[place] = time, their_rows[i]


@_kernel
def _is_sorted(values: np.ndarray) -> bool:
    position = 1
    while position < len(values) and values[position - 1] <= values[position]:
        position += 1
    return position >= len(values)


@_kernel
def earlier(
    offsets: np.ndarray, times: np.ndarray, keys: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """For each row, the end of its key's events that lie before its bound."""
    ends, event = np.empty(len(keys), np.int64), 0
    for row in range(len(keys)):
        first, end = offsets[keys[row]], offsets[keys[row] + 1]
        event = max(event, first)
        while event < end and times[event] < bounds[row]:
            event += 1
        while event > first and times[event - 1] >= bounds[row]:
            event -= 1
        ends[row] = event
    return ends


@_inline
def _add(a: Pair, b: Pair) -> Pair:
    high = a[0] + b[0]
    part = high - a[0]
    low = (a[0] - (high - part)) + (b[0] - part) + a[1] + b[1]
    return high + low, low - (high + low - high)


@_inline
def _halves(x: float) -> Pair:
    high = x * _SPLITTER - (x * _SPLITTER - x)
    return high, x - high


@_inline
def _times(a: Pair, b: Pair) -> Pair:
    """Dekker's product."""
    (a1, a2), (b1, b2), high = _halves(a[0]), _halves(b[0]), a[0] * b[0]
    return high, a1 * b1 - high + a1 * b2 + a2 * b1 + a2 * b2 + (a[0] * b[1] + a[1] * b[0])


def totals(offsets: np.ndarray, a: np.ndarray, b: np.ndarray | None) -> np.ndarray:
    """[event, 2]: the total of `a`, or of `a * b`, up to each event. Each key starts afresh."""
    return _fill_totals(offsets, a, b, np.empty((len(a), 2)))


@_kernel
def _fill_totals(
    offsets: np.ndarray, a: np.ndarray, b: np.ndarray | None, result: np.ndarray
) -> np.ndarray:
    for key in range(len(offsets) - 1):
        high = low = 0.0
        for event in range(offsets[key], offsets[key + 1]):
            term = (a[event], 0.0) if b is None else _times((a[event], 0.0), (b[event], 0.0))
            before, high = high, high + term[0]
            part = high - before
            low += (before - (high - part)) + (term[0] - part) + term[1]
            result[event, 0], result[event, 1] = high, low
    return result


@_inline
def _between(running: np.ndarray, first: int, start: int, stop: int) -> Pair:
    before = (-running[start - 1, 0], -running[start - 1, 1]) if start > first else (0.0, 0.0)
    return _add((running[stop - 1, 0], running[stop - 1, 1]), before)


@_kernel
def sums(running: np.ndarray, first: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """`first` is the first event of each row's key."""
    result = np.zeros(len(first))
    for row in range(len(first)):
        if start[row] < stop[row]:
            result[row] = _between(running, first[row], start[row], stop[row])[0]
    return result


@_kernel
def comoments(
    a: np.ndarray,
    b: np.ndarray,
    ab: np.ndarray,
    first: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
) -> np.ndarray:
    """Σ(a − ā)(b − b̄) over each window, from the running totals of a, b and their product."""
    result = np.zeros(len(first))
    for row in range(len(first)):
        base, low, high = first[row], start[row], stop[row]
        count = float(high - low)
        if count > 1:
            apart = _times(_between(a, base, low, high), _between(b, base, low, high))
            together = _times(_between(ab, base, low, high), (count, 0.0))
            scaled = _add(together, (-apart[0], -apart[1]))[0]
            # Equal values must give exactly zero, or a tree would split on the rounding.
            is_rounding = abs(scaled) <= _ROUNDING * count**2 * abs(ab[high - 1, 0])
            result[row] = 0.0 if is_rounding else scaled / count
    return result


def extremes(values: np.ndarray, start: np.ndarray, stop: np.ndarray, sign: int) -> np.ndarray:
    """The highest in each window, or with a `sign` of -1 the lowest.

    The window is an old part, for which `best` holds the best from each event to the part's end,
    and a new part with a single best. When the old part runs out, the new one takes its place.
    """
    return _sweep_extremes(values, start, stop, sign, np.empty(len(values)))


@_kernel
def _sweep_extremes(
    values: np.ndarray, start: np.ndarray, stop: np.ndarray, sign: int, best: np.ndarray
) -> np.ndarray:
    result = np.full(len(start), np.nan)
    oldest, middle, read, newest = 0, 0, 0, -np.inf
    for row in range(len(start)):
        if start[row] >= stop[row]:
            continue
        if not oldest <= start[row] < middle or stop[row] < read:
            oldest, middle, read, newest, top = start[row], stop[row], stop[row], -np.inf, -np.inf
            for event in range(middle - 1, start[row] - 1, -1):
                best[event] = top = max(top, sign * values[event])
        while read < stop[row]:
            newest, read = max(newest, sign * values[read]), read + 1
        result[row] = sign * max(best[start[row]], newest)
    return result


@_kernel
def distinct(codes: np.ndarray, levels: int, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    result, held = np.zeros(len(start)), np.zeros(levels, np.int32)
    low = high = count = 0
    for row in range(len(start)):
        if start[row] < low or stop[row] < high:
            held[codes[low:high]] = 0
            low = high = count = 0
        for event in range(low, min(high, start[row])):
            held[codes[event]] -= 1
            count -= held[codes[event]] == 0
        for event in range(max(high, start[row]), stop[row]):
            count += held[codes[event]] == 0
            held[codes[event]] += 1
        low, high, result[row] = start[row], stop[row], count
    return result


@_kernel
def decayed(
    values: np.ndarray, clock: np.ndarray, half_life: float, first: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """The mean of all earlier events, with weights that halve as the clock goes back."""
    result, read, total, weight = np.full(len(stop), np.nan), 0, 0.0, 0.0
    for row in range(len(stop)):
        if read <= first[row] or read > stop[row]:
            read, total, weight = first[row], 0.0, 0.0
        while read < stop[row]:
            if weight and clock[read] > clock[read - 1]:
                kept = np.exp2((clock[read - 1] - clock[read]) / half_life)
                total, weight = total * kept, weight * kept
            total, weight, read = total + values[read], weight + 1, read + 1
        if weight:
            result[row] = total / weight
    return result
