"""Counting values by a profile's edges, so that rounding moves none of them across one.

Edges are round numbers, and so are the values that many rows share. The slightest error would take
all of those rows to the other side, and look like a large shift.
"""

from collections.abc import Sequence

import numpy as np

from fetchfe._table.values import Floats, Indices

_NEAR = 0.01  # of the way to the next edge, or to zero
_NEGLIGIBLE = 1e-4  # of an edge's own size
_SINGLE_PRECISION = 2e-6  # some steps of it, as a value may have been through several operations


def ranks(ordered: Floats, edges: Sequence[float]) -> Indices:
    """How many values are below the first edge, and then up to each. Near one is at it."""
    cuts = np.array(edges, float)
    # The longer step counts, as an end that was rounded outward lies just beside its neighbour.
    steps = np.pad(np.diff(cuts), 1)
    room = np.minimum(np.abs(cuts), np.maximum(steps[:-1], steps[1:])[: len(cuts)])
    margins = room * _NEAR if len(cuts) > 1 else np.abs(cuts) * _NEGLIGIBLE
    margins = np.maximum(margins, _SINGLE_PRECISION * np.abs(cuts))
    below = ordered.searchsorted((cuts - margins)[:1])
    return np.concatenate([below, np.sort(ordered.searchsorted(cuts + margins, "right"))])


def with_zeros_as_before(ordered: Floats, edges: Sequence[float], zeros: float) -> Floats:
    """The values with those near zero on it, or off it, if that is nearer to so many `zeros`."""
    sizes, versions = sorted(edges, key=abs), [ordered]
    if sizes:
        versions.append(np.where(np.abs(ordered) < _NEAR * abs(sizes[0]), 0.0, ordered))
    if sizes[1:] and abs(sizes[0]) < _NEGLIGIBLE * abs(sizes[1]):  # that edge was a rounded zero
        versions.append(np.sort(np.where(ordered == 0, sizes[0], ordered)))
    return min(versions, key=lambda values: abs(np.sum(values == 0) - zeros))
