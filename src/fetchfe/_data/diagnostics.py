"""Warnings about a table that will give good scores for a bad reason."""

import numpy as np
from scipy.stats import rankdata

from fetchfe._errors import listing
from fetchfe._scoring.sample import Sample, as_numbers
from fetchfe._table.target import Target

_FEWEST_ROWS = 30
_MOST_ROWS = 5_000
_RARE_CLASS = 5


def suspected_leaks(sample: Sample) -> list[str]:
    """Columns that put the rows in the target's order, as a copy does, or a sorted row number.

    The rows must be in random order, so that ties in a column say nothing.
    """
    y = sample.target.values[:_MOST_ROWS]
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0:
        return []
    ranks = rankdata(y)

    def roughness(order: np.ndarray) -> float:
        steps = np.diff(ranks[order])
        return float(np.mean(steps != 0 if sample.target.classes else steps**2))

    ideal, chance = roughness(np.argsort(y)), roughness(np.arange(len(y)))
    limit = min(1.5 * ideal + 0.002 * chance, 0.2 * chance)
    return [
        f"Column {name!r} alone all but determines the target. If it is a copy of the target, or "
        "a row number in a sorted table, exclude it."
        for name, values in sample.columns.items()
        if roughness(np.argsort(as_numbers(values[:_MOST_ROWS]), kind="stable")) <= limit
    ]


def rare_classes(target: Target) -> list[str]:
    if not target.classes:
        return []
    sizes = np.bincount(target.values.astype(int), minlength=len(target.classes))
    rare = [label for label, size in zip(target.classes, sizes, strict=True) if size < _RARE_CLASS]
    if not rare:
        return []
    return [
        f"Rare class {listing(rare)}: with under {_RARE_CLASS} rows, little can be learned of it."
    ]
