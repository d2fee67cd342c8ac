"""How the target moves with each feature: its mean in groups of rows, from low values to high.

A fit keeps these groups for its plots, and none of the rows behind them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fetchfe._expr.operator import rounded
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_MOST_GROUPS = 12
_FEWEST_ROWS = 25  # in a group, on average; smaller groups show mostly noise


@dataclass(frozen=True)
class Profile:
    """An entry per group. Rows where the feature is missing form a last group, at NaN."""

    positions: Floats  # the value that the group's rows share, or about their median
    rows: Indices
    means: Floats  # weighted; a column per channel of the target
    overall: Floats  # the same over all rows
    exact: bool  # whether each group holds a single value

    @property
    def known(self) -> int:
        """How many groups have a value."""
        return int(np.isfinite(self.positions).sum())


@dataclass(frozen=True)
class Profiles:
    rows: int  # that were grouped
    classes: int  # of the target; 0 for regression
    labels: tuple[str, ...]  # the classes whose shares are plotted
    features: dict[str, Profile]  # without those that have no group of enough rows


def profiles(features: Mapping[str, Floats], target: Target, smallest: int) -> Profiles:
    """A class of under `smallest` rows is not named, and a group of so few is left out."""
    if target.classes:
        sizes = np.bincount(target.values.astype(int), minlength=len(target.classes))
        common = np.flatnonzero(sizes >= smallest).tolist()
        followed = [each for each in target.followed if each in common] or common[:1]
        if not followed:
            return Profiles(len(target), len(target.classes), (), {})
        target = replace(target, followed=tuple(followed))
    found = {name: profile(values, target, smallest) for name, values in features.items()}
    return Profiles(
        len(target),
        len(target.classes),
        tuple(target.classes[each] for each in target.followed),
        {name: groups for name, groups in found.items() if len(groups.rows)},
    )


def profile(values: Floats, target: Target, smallest: int = 1) -> Profile:
    """A group of under `smallest` rows is left out."""
    weighted = target.weight > 0
    values, target = values[weighted], target[weighted]
    known = np.isfinite(values)
    _, codes, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    groups = int(np.clip(known.sum() // max(_FEWEST_ROWS, 2 * smallest), 2, _MOST_GROUPS))
    exact = bool(len(sizes) <= 2 * groups and 2 * sizes[sizes < smallest].sum() <= sizes.sum())
    if not exact:
        # Grouping by middle rank keeps ties together, and rare values apart from a common one.
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        codes = (middles * groups).astype(int)[codes]
    members = [np.flatnonzero(known)[codes == code] for code in np.unique(codes)]
    members = [rows for rows in members if len(rows) >= smallest]
    if exact:
        positions = [values[rows[0]] for rows in members]
    else:
        positions = _coarse([_middle(values[rows], smallest) for rows in members])
    if (~known).sum() >= smallest:
        members.append(np.flatnonzero(~known))
        positions.append(np.nan)
    counts, means = list(map(len, members)), [_mean(target[rows]) for rows in members]
    return Profile(np.array(positions), np.array(counts), np.array(means), _mean(target), exact)


def _middle(values: Floats, count: int) -> float:
    """The mean of at least `count` middle values, since a median is one row's value."""
    outer = (len(values) - count) // 2
    middle = np.sort(values)[outer : len(values) - outer]
    return float((middle / len(middle)).sum())  # dividing first cannot overflow


def _coarse(positions: list[float]) -> list[float]:
    """With four digits, or as many more as tell the groups apart."""
    choices = ([rounded(each, digits) for each in positions] for digits in range(4, 18))
    return next(choice for choice in choices if len(set(choice)) == len(set(positions)))


def _mean(target: Target) -> Floats:
    return np.average(target.channels, axis=0, weights=target.weight)
