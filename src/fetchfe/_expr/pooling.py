"""Pooling nearby training rows into the small cells that `neighbours` stores in their place."""

import numpy as np

from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_SLACK = 2.0  # of the search for near points: an exact one is several times slower on wide tables


def distinct_points(points: Floats) -> Indices:
    """A code for each row, which the rows at one position share."""
    order = np.lexsort(points.T)
    ordered, codes = points[order], np.zeros(len(points), np.int64)
    codes[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return codes


def cells_of(points: Floats, codes: Indices, target: Target, fewest: int) -> Indices:
    """Each row's cell of `fewest` rows or more, counted from 0. It is -1 for rows left over.

    A position that so many rows share is a cell already.
    """
    shared = np.bincount(codes) >= fewest
    cells = np.where(shared, np.cumsum(shared) - 1, -1)[codes]
    if len(rest := np.flatnonzero(cells < 0)) >= fewest:
        # A cell that mixes unlike targets blurs them. So the target is one more axis, scaled to the
        # spacing of the points, at which it only decides among rows that are near anyway.
        spacing = len(points) ** (-1 / points.shape[1])
        points = np.hstack([points, 2 * spacing * _as_axes(target)])
        cells[rest] = shared.sum() + _clusters(points[rest], fewest)
    return cells


def _as_axes(target: Target) -> Floats:
    """[row, axis], with a total variance of 1. A class stands as the bits of its number."""
    values = np.clip(target.values.reshape(len(target), -1), -1e100, 1e100)
    if target.classes:
        values = values.astype(int) >> np.arange((len(target.classes) - 1).bit_length()) & 1
    values = values - values.mean(axis=0)
    return values / (np.sqrt(values.var(axis=0).sum()) or 1.0)


def _clusters(points: Floats, size: int) -> Indices:
    """Each point's cluster. Sets of `size` neighbours are taken tightest first, and a point that
    none has taken joins the nearest.

    The leaves of a k-d tree would be quicker, but in many dimensions they part close rows, whose
    targets say the most.
    """
    seeds, around = points[:: (size + 1) // 2], min(2 * size, len(points))
    distance, nearest = _nearest(points, seeds, around)
    taken, sets = [False] * len(points), []
    for near in nearest[np.argsort(distance[:, :size].sum(axis=1), kind="stable")].tolist():
        if not taken[near[0]] and len(free := [i for i in near if not taken[i]]) >= size:
            sets.append(free[:size])
            for i in free[:size]:
                taken[i] = True
    clusters, members, left = np.empty(len(points), np.int64), np.array(sets), ~np.array(taken)
    clusters[members] = np.arange(len(members))[:, None]
    clusters[left] = _nearest(points[members].mean(axis=1), points[left], 1)[1]
    return clusters


def _nearest(points: Floats, to: Floats, count: int) -> tuple[Floats, Indices]:
    from scipy.spatial import KDTree  # only plans with neighbours pay for this import

    return KDTree(points, balanced_tree=False).query(to, count, eps=_SLACK)
