"""What the outer folds agree on. Formulas that the model cannot tell apart count as one."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.stats import rankdata

from fetchfe._confirm.state import FoldResult
from fetchfe._expr.nodes import Expr
from fetchfe._models.scorers import Scorers
from fetchfe._rows.sample import FeatureSet, as_numbers
from fetchfe._table.values import Floats

_ALIKE = 0.95  # a correlation: of ranks for trees, and of values for a linear model
_COMPARED_ROWS = 2_000
_MOST_CANDIDATES = 24


class Agreement:
    def __init__(self, folds: Sequence[FoldResult], scorers: Scorers) -> None:
        self._folds, self._scorers = folds, scorers
        self._direction = cache(self._unit_vector)

    def count(self, formula: Expr) -> int:
        """How many folds found it, or its like."""
        return sum(
            formula in fold.formulas or any(self._are_alike(formula, e) for e in fold.formulas)
            for fold in self._folds
        )

    def start(self) -> tuple[FeatureSet, FeatureSet]:
        """For the final search: what most folds found, and then other finds and near misses."""
        found = Counter(expr for fold in self._folds for expr in fold.formulas)
        ranked = sorted(found, key=lambda expr: (-self.count(expr), -found[expr], expr.size))
        agreed: list[Expr] = []
        for expr in ranked:
            # Formulas that one plan holds side by side differ in a way that matters.
            alternatives = (
                e for e in agreed if not any({e, expr} <= {*f.formulas} for f in self._folds)
            )
            is_new = not any(self._are_alike(expr, other) for other in alternatives)
            if is_new and 2 * self.count(expr) > len(self._folds):
                agreed.append(expr)
        close = Counter[Expr]()
        for fold in self._folds:
            close.update({expr: 1 / (2 + place) for place, expr in enumerate(fold.candidates)})
        others = dict.fromkeys([*ranked, *(expr for expr, _ in close.most_common())])
        return tuple(agreed), tuple(e for e in others if e not in agreed)[:_MOST_CANDIDATES]

    def _are_alike(self, one: Expr, other: Expr) -> bool:
        return bool(abs(self._direction(one) @ self._direction(other)) >= _ALIKE)

    def _unit_vector(self, formula: Expr) -> Floats:
        values = as_numbers(self._scorers.fitter.values(formula))[:_COMPARED_ROWS]
        known, centred = np.isfinite(values), np.zeros(len(values))
        if known.any():
            own = values[known] if self._scorers.linear else rankdata(values[known])
            centred[known] = own - own.mean()
        return centred / (np.linalg.norm(centred) or 1.0)
