"""Warnings about a table that will give good scores for a bad reason."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.stats import rankdata

from fetchfe._errors import listing, warn
from fetchfe._expr.nodes import Call, Column, Expr, variables
from fetchfe._expr.operators.text import number_in
from fetchfe._plan.contents import Gain
from fetchfe._rows.sample import FeatureSet, Sample, as_numbers
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Kind

_FEWEST_ROWS = 30
_FEWEST_KNOWN = 100
_MOST_ROWS = 5_000
_RARE_CLASS = 5
_UNEXPLAINED = 0.015  # of a number's variance: noise of an eighth of its spread
_MISTAKEN = 0.02  # of the rows, for classes
_OF_CHANCE = 0.3  # so that a rare class is not taken for predicted by ignoring it
_TOO_GOOD = 90.0  # percent of the error removed
_BULK = 0.9  # of the formulas' importance
_ADVICE = "is known only after the target, or is computed from it, exclude it."


class Leaks:
    """Finds what predicts the target too well. The rows must be in random order."""

    def __init__(self, sample: Sample) -> None:
        # A row is always next to its copy, which says nothing.
        self._sample = sample[np.sort(sample.splitter.originals()[0])[:_MOST_ROWS]]
        self._fitter, self._named = self._sample.fitter(0), set[Expr]()

    def among_inputs(self, inputs: FeatureSet) -> list[str]:
        """Copies of the target, also partial, noisy or rescaled, and row numbers that sort it."""
        found = [column for column in inputs if any(map(self._determines, _readings(column)))]
        self._named.update(found)
        return [
            f"Column {name!r} alone all but determines the target. If it is a copy of the target, "
            "or a row number in a sorted table, exclude it."
            for name in _names(found)
        ]

    def among_formulas(self, importance: Mapping[Expr, float], gain: Gain | None) -> list[str]:
        """One formula that all but determines the target, or several with too good a gain."""
        ranked = sorted(importance, key=lambda expr: -importance[expr])
        if culprits := [expr for expr in ranked if self._determines(expr)][:1]:
            finding = f"{culprits[0].text} all but determines the target"
        elif ranked and gain is not None and gain.estimate >= _TOO_GOOD:
            totals = np.cumsum([max(importance[expr], 0.0) for expr in ranked])
            culprits = ranked[: totals.searchsorted(_BULK * totals[-1]) + 1]
            finding = f"The new features remove {gain.estimate:.0f}% of the error"
        else:
            return []
        if self._named.intersection(columns := list(variables(culprits))):
            return []
        return [f"{finding}. That may be a leak: if any of {listing(_names(columns))} {_ADVICE}"]

    def _determines(self, expr: Expr) -> bool:
        """On all rows, or on those that are not missing, or without a value that was imputed."""
        values, target = as_numbers(self._fitter.values(expr)), self._sample.target
        known = ~np.isnan(values)
        levels, sizes = np.unique(values[known], return_counts=True)
        unfilled = known & (values != levels[sizes.argmax()]) if known.any() else known
        fewest = max(_FEWEST_KNOWN, len(values) // 10)
        parts = [np.ones_like(known), *(p for p in (known, unfilled) if fewest <= p.sum() < len(p))]
        return any(_follows(target.values[p], values[p], bool(target.classes)) for p in parts)


def _readings(column: Expr) -> list[Expr]:
    return [column, Call(number_in, [column])] if column.kind is Kind.TEXT else [column]


def _names(columns: Iterable[Expr]) -> list[str]:
    return [expr.name if isinstance(expr, Column) else expr.text for expr in columns]


def _follows(y: Floats, values: Floats, classes: bool) -> bool:
    """Whether the target hardly changes from row to row, once they are sorted by the values."""
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0:
        return False

    def roughness(series: Floats, order: np.ndarray) -> float:
        steps = np.diff(series[order])
        return float(np.mean(steps != 0 if classes else steps**2))

    orders = np.argsort(values, kind="stable"), np.argsort(y), np.arange(len(y))
    # Noise scrambles the ranks of a skewed target, and an outlier swamps its values.
    for series in [y] if classes else [rankdata(y), np.clip(y, *np.quantile(y, [0.01, 0.99]))]:
        own, ideal, chance = (roughness(series, order) for order in orders)
        allowed = 2 * _MISTAKEN if classes else _UNEXPLAINED * chance
        if own < min(1.5 * ideal + allowed, _OF_CHANCE * chance):
            return True
    return False


def warn_of_rare_classes(target: Target) -> None:
    if not target.classes:
        return
    sizes = np.bincount(target.values.astype(int), minlength=len(target.classes))
    rare = [label for label, size in zip(target.classes, sizes, strict=True) if size < _RARE_CLASS]
    if rare:
        message = f"Little can be learned of a class with under {_RARE_CLASS} rows."
        warn(message, quoting=f"Rare classes: {listing(rare)}.")
