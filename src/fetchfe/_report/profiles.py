"""How the target moves with a feature: its mean in groups of rows, from low values to high."""

from dataclasses import dataclass, replace

import numpy as np

from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_MOST_GROUPS = 12
_FEWEST_ROWS = 25  # in a group, on average; smaller groups show mostly noise


@dataclass(frozen=True)
class Profile:
    """An entry per group. Rows where the feature is missing form a last group, at NaN."""

    positions: Floats  # the group's median value
    rows: Indices
    means: Floats  # weighted; a column per channel of the target
    overall: Floats  # the same over all rows
    exact: bool  # whether each group holds a single value

    @property
    def known(self) -> int:
        """How many groups have a value."""
        return int(np.isfinite(self.positions).sum())


def profile(values: Floats, target: Target, smallest: int = 1) -> Profile:
    """A group of under `smallest` rows is left out."""
    weighted = target.weight > 0
    values, target = values[weighted], target[weighted]
    known = np.isfinite(values)
    _, codes, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    groups = int(np.clip(known.sum() // max(_FEWEST_ROWS, 2 * smallest), 2, _MOST_GROUPS))
    exact = len(sizes) <= 2 * groups
    if not exact:
        # Grouping by middle rank keeps ties together, and rare values apart from a common one.
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        codes = (middles * groups).astype(int)[codes]
    members = [np.flatnonzero(known)[codes == code] for code in np.unique(codes)]
    positions = [np.quantile(values[rows], 0.5, method="lower") for rows in members]
    if not known.all():
        members.append(np.flatnonzero(~known))
        positions.append(np.nan)
    counts, means = np.array(list(map(len, members))), [_mean(target[rows]) for rows in members]
    if not (shown := counts >= smallest).any():  # only all rows together may be shown
        middle = np.median(values[known]) if known.any() else np.nan
        return replace(profile(np.full(len(target), middle), target), exact=False)
    return Profile(
        np.array(positions)[shown], counts[shown], np.array(means)[shown], _mean(target), exact
    )


def _mean(target: Target) -> Floats:
    return np.average(target.channels, axis=0, weights=target.weight)
