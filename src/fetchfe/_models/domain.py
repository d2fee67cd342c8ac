"""The predictions on which a metric is defined, and what stands in for the others."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fetchfe._table.target import Target
from fetchfe._table.values import Floats

Score = Callable[[Target, Floats], float]

_PROBED_ROWS = 200
_FAR, _HALVINGS = 1e3, 60  # in sizes of the target; halving so often leaves only rounding
_INSIDE = 0.01


@dataclass(frozen=True)
class Confined:
    """A score of predictions, of which those past `low` or `high` count as their stand-ins."""

    score: Score
    low: float
    high: float
    for_low: float
    for_high: float

    def __call__(self, target: Target, predicted: Floats) -> float:
        inside = np.where(predicted > self.high, self.for_high, predicted)
        return self.score(target, np.where(predicted < self.low, self.for_low, inside))


def confined(score: Score, target: Target, perfect: Floats) -> Confined:
    """The limits are found once, by trial, so that every score of a fit follows one rule."""
    weighed = np.flatnonzero(target.weight)
    values, mean = target.values[weighed], np.average(target.values, weights=target.weight)
    # A spread of rows. The largest target's is varied, as a deviance may ignore a row of zero.
    rows = weighed[np.argsort(-values)[:: -(-len(values) // _PROBED_ROWS)]]

    def accepts(value: float) -> bool:
        predicted = perfect[rows]
        predicted[0] = value
        try:
            return bool(np.isfinite(score(target[rows], predicted)))
        except Exception:  # the user's metric may raise anything
            return False

    def side(extreme: float, far: float) -> tuple[float, float]:
        if accepts(far):
            return far * np.inf, extreme
        limit = mean
        for _ in range(_HALVINGS):
            middle = (limit + far) / 2
            limit, far = (middle, far) if accepts(middle) else (limit, middle)
        return limit, extreme if accepts(extreme) else limit + _INSIDE * (mean - limit)

    reach = _FAR * max(np.abs(values).max(), 1)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        low, for_low = side(values.min(), -reach)
        high, for_high = side(values.max(), reach)
    return Confined(score, low, high, for_low, for_high)
