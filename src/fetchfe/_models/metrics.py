"""Scores of predictions, and their standard errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_SMALLEST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Metric:
    """`score` takes a target and predictions: one column, or a probability per class.

    Higher is better, up to `best`.
    """

    name: str
    score: Callable[[Target, Floats], float]
    best: float = 0.0
    negated: bool = False  # it is an error, which users know without its minus

    def in_own_unit(self, target: Target, predicted: Floats) -> float:
        score = float(self.score(target, predicted))
        return abs(score) if self.negated else score


def _mean(values: Any, target: Target) -> float:
    return float(values @ target.weight / max(target.weight.sum(), 1e-300))


def _rmse(target: Target, predicted: Floats) -> float:
    return -np.sqrt(_mean((predicted[:, 0] - target.values) ** 2, target))


def _log_loss(target: Target, predicted: Floats) -> float:
    right = predicted[np.arange(len(target)), target.values.astype(int)]
    return _mean(np.log(np.maximum(right, _SMALLEST_PROBABILITY)), target)


def _accuracy(target: Target, predicted: Floats) -> float:
    return _mean(predicted.argmax(axis=1) == target.values, target)


def _one_minus_rae(target: Target, predicted: Floats) -> float:
    spread = _mean(np.abs(target.values - _mean(target.values, target)), target)
    return 1 + _mae(target, predicted) / spread if spread else 0.0


def _mae(target: Target, predicted: Floats) -> float:
    return -_mean(np.abs(predicted[:, 0] - target.values), target)


def _r2(target: Target, predicted: Floats) -> float:
    return r2_score(target.values, predicted[:, 0], sample_weight=target.weight)


def _auc(target: Target, predicted: Floats) -> float:
    """With more than two classes, the mean of each against the rest."""
    members = target.values[:, None] == np.arange(len(target.classes))
    present = members.any(axis=0)
    return roc_auc_score(members[:, present], predicted[:, present], sample_weight=target.weight)


RMSE = Metric("RMSE", _rmse, negated=True)
LOG_LOSS = Metric("log loss", _log_loss, negated=True)
ACCURACY = Metric("accuracy", _accuracy, best=1.0)
MICRO_F1 = Metric("micro F1", _accuracy, best=1.0)  # the same number, under the paper's name
ONE_MINUS_RAE = Metric("1 - relative absolute error", _one_minus_rae, best=1.0)


def usual(target: Target, probabilities: bool) -> list[Metric]:
    """What a reviewer expects to see for the task."""
    if not target.classes:
        return [RMSE, Metric("MAE", _mae, negated=True), Metric("R²", _r2, best=1.0)]
    return [LOG_LOSS, Metric("AUC", _auc, best=1.0), ACCURACY] if probabilities else [ACCURACY]


def jackknife(statistic: Callable[[Any], float], blocks: Indices) -> tuple[float, float, int]:
    """A statistic of all rows, its standard error, and the number of blocks behind that.

    One block of rows is left out at a time, which works for any metric and keeps groups and
    periods whole.
    """

    def of(rows: Any) -> float:
        try:
            return statistic(rows)
        except ValueError:  # some scorers refuse rows that lack a class
            return np.nan

    whole, labels = of(slice(None)), np.unique(blocks)
    others = np.array([of(blocks != block) for block in labels if len(labels) > 1])
    known = others[np.isfinite(others)]
    if len(known) < 2 or not np.isfinite(whole):
        return 0.0, np.inf, len(known)
    return float(whole), float(np.sqrt((len(known) - 1) * known.var())), len(known)
