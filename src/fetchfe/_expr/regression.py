"""The small ridge or logistic regression behind the `linear` operator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fetchfe._expr.small_groups import Floor
from fetchfe._expr.states import LinearModel, Lookup, Slope
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Keys, Values

_MOST_ROWS = 12_000
_MOST_LEVELS = 24
_PENALTY = 3.0
_NEWTON_STEPS = 5


def fit_linear_model(target: Target, *operands: Values, floor: Floor) -> LinearModel:
    """One model per channel: least squares for a number, log odds for a class."""
    rows = np.linspace(0, len(target) - 1, min(_MOST_ROWS, len(target))).astype(int)
    target, floor = target[rows], floor.on(rows)
    encoders = [
        _Levels(o[rows], floor) if isinstance(o, Keys) else NumberEncoder(o[rows], floor)
        for o in operands
    ]
    design = np.vstack([np.ones(len(rows)), *(each.design for each in encoders)], dtype=np.float32)
    solve = fit_logistic if target.classes else fit_ridge
    weights = np.column_stack([solve(design, y, target.weight) for y in target.channels.T])
    shift, terms = as_terms(encoders, weights[1:])
    return LinearModel(weights[0] - shift, terms)


def as_terms(encoders: Sequence[Any], weights: Floats) -> tuple[Floats, list[Any]]:
    """What centring the numbers added to the intercept, and each operand's term."""
    ends = np.cumsum([encoder.design.shape[0] for encoder in encoders])
    parts = list(zip(encoders, np.split(weights, ends[:-1]), strict=True))
    shifts = (each.shift(part) for each, part in parts if isinstance(each, NumberEncoder))
    return sum(shifts, np.zeros(weights.shape[1])), [each.term(part) for each, part in parts]


def _step(design: np.ndarray, curvature: Floats, gradient: Floats, weights: Floats) -> Floats:
    """One Newton step. The first row of the design is the intercept, barely penalised."""
    penalty = np.append(1e-6, np.full(len(design) - 1, _PENALTY))
    scaled = design * np.sqrt(curvature, dtype=np.float32)
    hessian = scaled @ scaled.T + np.diag(penalty)
    slope = design @ gradient.astype(np.float32) - penalty * weights
    return weights + np.linalg.solve(hessian, slope)


def fit_ridge(design: np.ndarray, y: Floats, weight: Floats) -> Floats:
    centre, scale = y.mean(), y.std() or 1.0
    weights = scale * _step(design, weight, weight * (y - centre) / scale, np.zeros(len(design)))
    weights[0] += centre
    return weights


def fit_logistic(design: np.ndarray, y: Floats, weight: Floats) -> Floats:
    weights = np.zeros(len(design))
    for _ in range(_NEWTON_STEPS):
        p = 0.5 + 0.5 * np.tanh(weights.astype(np.float32) @ design / 2)
        weights = _step(design, weight * np.maximum(p * (1 - p), 1e-3), weight * (y - p), weights)
    return weights


class NumberEncoder:
    """A standardised number, held within its central range, and a flag for missing values."""

    def __init__(self, x: Floats, floor: Floor) -> None:
        missing, known = np.isnan(x), np.clip(floor.ordered(x), -1e100, 1e100)
        known = known if len(known) else np.zeros(1)
        # Each bound is the mean of a few rows, so that it is no row's value.
        ends = (each[len(known) // 500 :][: floor.fewest] for each in (known, known[::-1]))
        self.low, self.high = sorted(end.mean() for end in ends)
        known = np.clip(known, self.low, self.high)
        self.centre, self.scale = known.mean(), max(known.std(), 1e-100)
        if self.low == self.high:  # the mean of equal numbers can differ from them by rounding
            self.centre, self.scale = self.low, 1.0
        scaled = np.where(missing, 0, (np.clip(x, self.low, self.high) - self.centre) / self.scale)
        flagged = np.count_nonzero(missing & floor.counted) >= floor.fewest
        self.design = np.array([scaled, missing] if flagged else [scaled])
        self.priors = np.ones(len(self.design))  # the variances of its weights

    def shift(self, weights: Floats) -> Floats:
        return weights[0] / self.scale * self.centre

    def term(self, weights: Floats) -> Slope:
        if_missing = self.shift(weights) + weights[1:].sum(axis=0)
        return Slope(float(self.low), float(self.high), weights[0] / self.scale, if_missing)


class _Levels:
    """An indicator for each of the commonest levels."""

    def __init__(self, key: Keys, floor: Floor) -> None:
        common = floor.commonest(key, _MOST_LEVELS)
        self.levels, self.design = key.levels[common], common[:, None] == key.codes

    def term(self, weights: Floats) -> Lookup:
        return Lookup(self.levels, weights, np.zeros(weights.shape[1]))
