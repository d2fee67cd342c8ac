"""Each candidate's own credit, from the screen, by successive halving over the rows."""

from collections.abc import Sequence

import numpy as np

from fetchfe._expr.nodes import Call, Expr
from fetchfe._scoring.screen import RESIDUAL, TARGET, BinnedScreen, Map
from fetchfe._search.drafting import unwrapped
from fetchfe._table.values import Floats, Kind

_PROMOTED_SHARE = 0.15
_PROMOTED_COSTLY = 2
_TARGET_VIEW_WEIGHT = 0.6
_COST_PER_OPERATION = 0.04


class Creditor:
    """Screens run from few rows to all. Gains are remembered for the life of the residuals."""

    def __init__(self, screens: Sequence[BinnedScreen], parallel: Map) -> None:
        self.screens, self._parallel = screens, parallel
        self._gains: list[dict[Expr, Floats]] = [{} for _ in screens]

    def gains(self, exprs: Sequence[Expr], rung: int = 0) -> Floats:
        known = self._gains[rung]
        new = [expr for expr in dict.fromkeys(exprs) if expr not in known]
        known.update(zip(new, self.screens[rung].gains(new, self._parallel), strict=True))
        return np.array([known[expr] for expr in exprs]).reshape(-1, 2)

    def credits(
        self, exprs: Sequence[Expr], parents: Sequence[Sequence[Expr]], halve: bool = True
    ) -> Floats:
        """The logarithm of how clearly each candidate beats the columns it was made from."""
        credits = np.zeros(len(exprs))
        alive = list(range(len(exprs)))
        for rung in range(len(self.screens)):
            if rung and halve:
                alive = _promoted(exprs, credits)
            survivors = [exprs[i] for i in alive], [parents[i] for i in alive]
            credits[alive] = self._credits(*survivors, rung)
        return np.maximum(credits, 0)

    def excess(
        self, exprs: Sequence[Expr], parents: Sequence[Sequence[Expr]], rung: int = 0
    ) -> Floats:
        """[candidate, view]: its share of the variance that the best of its parents leaves."""
        if not exprs:
            return np.empty((0, 2))
        own = self.gains(exprs, rung)
        flat = [parent for group in parents for parent in group]
        # Text and dates hide their content from a model, so there is nothing in them to beat.
        visible = np.array([[parent.kind not in (Kind.TEXT, Kind.DATE), True] for parent in flat])
        starts = np.cumsum([0, *map(len, parents[:-1])])
        inherited = np.maximum(np.maximum.reduceat(self.gains(flat, rung) * visible, starts), 0)
        excess = (own - inherited) / (1.02 - np.minimum(inherited, 1))
        # Any sum of effects explains more of the target than its parts, which shows nothing new.
        excess[:, TARGET] *= [not (expr.reads_target or _is_key(expr)) for expr in exprs]
        return excess

    def _credits(
        self, exprs: Sequence[Expr], parents: Sequence[Sequence[Expr]], rung: int
    ) -> Floats:
        clarity = self.excess(exprs, parents, rung) / self.screens[rung].noise
        clarity = np.log1p(np.maximum(clarity - 1, 0)) + 1e-3 * np.tanh(clarity)
        credit = clarity[:, RESIDUAL] + _TARGET_VIEW_WEIGHT * clarity[:, TARGET]
        return credit * (1 - _COST_PER_OPERATION) ** np.array([expr.size for expr in exprs])


def _is_key(expr: Expr) -> bool:
    return expr.kind is Kind.CODE


def is_costly(expr: Expr) -> bool:
    core = unwrapped(expr)
    return isinstance(core, Call) and core.operator.costly


def _promoted(exprs: Sequence[Expr], credits: Floats) -> list[int]:
    """The best share, and all plain arithmetic, which costs too little to be worth halving."""
    order = np.argsort(-credits, kind="stable").tolist()
    costly = [i for i in order if is_costly(exprs[i])]
    cheap = [i for i in order if not is_costly(exprs[i])]
    best = cheap[: int(_PROMOTED_SHARE * len(cheap)) + 1] + costly[:_PROMOTED_COSTLY]
    return sorted({*best, *(i for i in cheap if exprs[i].symbol)})
