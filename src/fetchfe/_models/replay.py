"""A scorer wants an estimator, so it is handed one that repeats stored predictions."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from fetchfe._errors import FetchWarning
from fetchfe._models.labels import class_ranks, own_labels
from fetchfe._models.metadata import WEIGHT, request
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

NEARLY_ZERO = 1e-300


@dataclass(frozen=True, eq=False)
class Replayed:
    scorer: Any
    labels: Any  # what the scorer calls each class
    weighted: bool

    def __call__(self, target: Target, predicted: Floats) -> float:
        if not target.classes:
            return self._score(_Regressor(predicted), target.values, target.weight)
        try:
            return self._among(np.arange(len(target.classes)), target, predicted)
        except ValueError:
            # Scorers of probabilities refuse rows that lack a class, as a rare one makes likely.
            present = np.unique(target.values).astype(int)
            if len(present) in (1, len(target.classes)):
                raise
            shares = np.maximum(predicted, NEARLY_ZERO)
            return self._among(present, target, shares / shares[:, present].sum(axis=1)[:, None])

    def _among(self, classes: Indices, target: Target, predicted: Floats) -> float:
        # Scorers take the classes to be sorted, as an estimator's are.
        classes = classes[self.labels[classes].argsort()]
        replay = _Classifier(predicted[:, classes], self.labels[classes])
        return self._score(replay, self.labels[target.values.astype(int)], target.weight)

    def _score(self, replay: BaseEstimator, y: Any, weight: Floats) -> float:
        weights = {WEIGHT: weight} if self.weighted and (weight != 1).any() else {}
        return float(self.scorer(replay, np.zeros((len(y), 1)), y, **weights))


def replayed(scorer: Any, name: str, target: Target, perfect: Floats) -> tuple[Replayed, float]:
    """The scorer, given the user's labels and weights if it takes them, and its best score."""
    own = own_labels(target) if target.classes else None
    labels = class_ranks(target) if target.classes and own is None else own
    score = Replayed(check_scoring(scoring=scorer), labels, request(scorer, "score") is not False)
    while True:
        try:
            return score, score(target, perfect)
        except TypeError as error:
            if not score.weighted or WEIGHT not in str(error):
                raise
            score = replace(score, weighted=False)
            change = "takes no sample_weight, so it counts every row alike."
        except ValueError as error:
            # Unless told otherwise, a scorer such as f1 looks for the class 1.
            binary = score.labels is own and target.task == "binary"
            if not binary or "pos_label" not in str(error) or "pos_label" in repr(scorer):
                raise
            score = replace(score, labels=class_ranks(target))
            change = (
                f"takes {target.classes[score.labels.argmax()]!r} for the positive class. To name "
                "the class, give make_scorer(..., pos_label=...) as the metric."
            )
        warnings.warn(f"The metric {name} {change}", FetchWarning, stacklevel=2)


class _Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, predicted: Floats) -> None:
        self.predicted = predicted

    def predict(self, X: Any) -> Floats:
        return self.predicted[:, 0]


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, predicted: Floats, classes_: Any) -> None:
        self.predicted, self.classes_ = predicted, classes_

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predicted.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        return self.predicted

    def decision_function(self, X: Any) -> Floats:
        shares = np.clip(self.predicted, NEARLY_ZERO, np.nextafter(1, 0))
        return logit(shares[:, 1]) if len(self.classes_) == 2 else np.log(shares)
