"""Matching the rows of two tables by their keys, on plain arrays. The Python export copies this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._kernels.windows import grouped
from fetchfe._table.values import LEAST_INEXACT, LONG_KEYS, Floats, Indices, Keys, Values

MOST_JOINED_ROWS = 200_000_000


class Events(NamedTuple):
    """A table's rows in order of key and time, and the key of each row that asks about them."""

    rows: Indices
    times: Floats
    offsets: Indices  # where each key's events begin, and then their end
    keys: Indices


def linked(asking: Sequence[Values], keys: Sequence[Values], times: Floats) -> Events:
    """The events of the keys that ask. The last key is the missing one, which has no events."""
    asked, own, count = key_codes(asking, keys)
    return Events(*grouped(own, times, count + 1), np.where(asked < 0, count, asked))


def through(
    parents: Events, asking: Sequence[Values], keys: Sequence[Values], times: Floats, name: str
) -> Events:
    """The children that events have in the table `name`. A child is known once its parent is."""
    children = linked([values[parents.rows] for values in asking], keys, times)
    sizes = np.diff(children.offsets)[children.keys]
    if sizes.sum() > MOST_JOINED_ROWS:
        raise FetchError(
            f"Joining {name!r} to its parent makes {sizes.sum():,} rows; the limit is "
            f"{MOST_JOINED_ROWS:,}. Check the keys."
        )
    places, count = ranges(children.offsets[children.keys], sizes), len(parents.offsets) - 1
    owners = np.arange(count).repeat(np.diff(parents.offsets)).repeat(sizes)
    known = np.maximum(parents.times.repeat(sizes), children.times[places])
    order, known, offsets = grouped(owners, known, count)
    return Events(children.rows[places[order]], known, offsets, parents.keys)


def rows_in_lookup(asking: Sequence[Values], keys: Sequence[Values], name: str) -> Indices:
    """For each row that asks, its row in the lookup `name`, or -1."""
    own, found, count = key_codes(keys, asking)
    rows = np.flatnonzero(own >= 0)
    if count < len(rows):
        raise FetchError(
            f"{name!r} is a lookup, but its key repeats, first in row "
            f"{rows[pd.Index(own[rows]).duplicated().argmax()] + 1}. Keep one row a key."
        )
    return np.append(rows, -1)[found]


def at_rows(values: Values, rows: Indices) -> Values:
    """The values of those rows, and a missing value for the row -1."""
    if isinstance(values, Keys):
        return Keys(np.append(values.codes, -1)[rows], values.levels)
    return np.append(values, np.nan)[rows]


def as_floats(values: Values) -> Floats:
    """A text becomes its code. Levels are sorted, so the greatest text has the greatest code."""
    return values.spread(np.arange(len(values.levels))) if isinstance(values, Keys) else values


def key_codes(ours: Sequence[Values], theirs: Sequence[Values]) -> tuple[Indices, Indices, int]:
    """Both sides' keys as positions among our distinct ones, in order of appearance, and their
    number. A key with a missing part, or one of theirs that we lack, is -1."""
    left, right, count = _column_codes(ours[0], theirs[0])
    for pair in zip(ours[1:], theirs[1:], strict=True):
        *parts, size = _column_codes(*pair)
        joint = (
            np.where((before < 0) | (part < 0), np.nan, before * float(size) + part)
            for before, part in zip((left, right), parts, strict=True)
        )
        left, right, count = _column_codes(*joint)
    return left, right, count


def _column_codes(ours: Any, theirs: Any) -> tuple[Indices, Indices, int]:
    if isinstance(ours, Keys):
        known, asked = (pd.Index(keys.levels, dtype=object) for keys in (ours, theirs))
        ours, theirs = as_floats(ours), theirs.spread(known.get_indexer(asked))
    codes, levels = pd.factorize(ours)
    found = pd.Index(levels).get_indexer(theirs)
    if (inexact := np.abs(levels) >= LEAST_INEXACT).any() and inexact[found[found >= 0]].any():
        raise FetchError(LONG_KEYS)
    return codes.astype(np.int64, copy=False), found.astype(np.int64, copy=False), len(levels)


def count_repeats(keys: Sequence[Values]) -> int:
    """The number of rows whose key an earlier row has."""
    codes, _, distinct = key_codes(keys, [each[:0] for each in keys])
    return int(np.count_nonzero(codes >= 0)) - distinct


def ranges(starts: Indices, sizes: Indices) -> Indices:
    """So many positions from each start, end to end."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
