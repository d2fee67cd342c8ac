"""A scikit-learn scorer as a metric.

A scorer wants an estimator, so it is handed one that repeats stored predictions.
"""

import warnings
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.utils.metadata_routing import get_routing_for_object

from fetchfe._errors import FetchError, unknown, warn
from fetchfe._models.metrics import Metric
from fetchfe._rows.fingerprints import without_addresses
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_NEARLY_ZERO = 1e-300
_PROBED_ROWS = 200
_FAR, _HALVINGS = 1e3, 60  # in sizes of the target; halving so often leaves only rounding
_INSIDE = 0.01  # of the way from a limit to the mean target


def from_scorer(scorer: Any, target: Target) -> Metric:
    """It is tried on the target at once, so that a mismatch fails early."""
    if isinstance(scorer, str) and scorer not in get_scorer_names():
        raise unknown("metric", scorer, get_scorer_names())
    if not isinstance(scorer, str) and not callable(scorer):
        raise FetchError(f"metric must be one scorer, or the name of one, not {scorer!r}.")
    name = scorer if isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer))
    name = without_addresses(name)  # the name is saved, so it must not vary between runs
    perfect = target.values[:, None]
    if target.classes:
        perfect = (perfect == np.arange(len(target.classes))).astype(float)
    else:
        perfect = np.where(perfect == 0, _NEARLY_ZERO, perfect)  # a deviance refuses zero
    try:
        score = _Score(scorer, target)
        best = score.adapt(name, target, perfect)
    except Exception as error:
        raise FetchError(
            f"The metric {name} cannot score this {target.task} task: {error}"
        ) from error
    if not np.isfinite(best):
        raise FetchError(f"The metric {name} must be finite for perfect predictions, not {best}.")
    if not target.classes:
        score.confine(target, perfect)
    return Metric(name, score, best)


def labels_of(target: Target) -> np.ndarray:
    """The user's labels, or 0, 1, 2 and so on if scikit-learn would not take those for classes."""
    labels = np.array(target.originals.tolist())
    whole = labels.dtype.kind == "f" and (labels % 1 == 0).all() and (abs(labels) < 2**53).all()
    is_taken = labels.ndim == 1 and (whole or labels.dtype.kind in "biuU")
    return labels if is_taken else np.arange(len(labels))


class _Score:
    def __init__(self, scorer: Any, target: Target) -> None:
        self._scorer = check_scoring(scoring=scorer)
        self._labels = labels_of(target) if target.classes else np.empty(0)
        requests = get_routing_for_object(self._scorer).score.requests
        self._weighted = requests.get("sample_weight") is not False
        # The limits of the predictions that the scorer takes, each with a stand-in for any past it.
        self._low, self._high = (-np.inf, 0.0), (np.inf, 0.0)

    def __call__(self, target: Target, predicted: Floats) -> float:
        if not target.classes:
            (low, for_low), (high, for_high) = self._low, self._high
            inside = np.select([predicted < low, predicted > high], [for_low, for_high], predicted)
            return self._score(_Regressor(inside), target.values, target.weight)
        try:
            return self._among(np.arange(len(target.classes)), target, predicted)
        except ValueError:
            # Scorers of probabilities refuse rows that lack a class, as a rare one makes likely.
            present = np.unique(target.values).astype(int)
            if len(present) in (1, len(target.classes)):
                raise
            shares = np.maximum(predicted, _NEARLY_ZERO)
            return self._among(present, target, shares / shares[:, present].sum(axis=1)[:, None])

    def adapt(self, name: str, target: Target, perfect: Floats) -> float:
        """Go without weights, or the user's labels, if the scorer refuses them. The best score."""
        try:
            return self(target, perfect)
        except TypeError:
            if not self._weighted:
                raise
            self._weighted, change = False, "takes no sample_weight, so it counts every row alike."
        except ValueError:
            # Unless told otherwise, a scorer such as f1 looks for the class 1.
            lacks_one = target.task == "binary" and 1 not in self._labels.tolist()
            if not lacks_one or "pos_label" in repr(self._scorer):
                raise
            self._labels = self._labels.argsort().argsort()
            change = (
                f"takes {target.classes[self._labels.argmax()]!r} for the positive class. To name "
                "the class, give make_scorer(..., pos_label=...) as the metric."
            )
        best = self.adapt(name, target, perfect)  # which raises if the change did not help
        warn(f"The metric {name} {change}")
        return best

    def confine(self, target: Target, perfect: Floats) -> None:
        """Find the limits once, by trial, so that every score of a fit follows one rule."""
        weighed = np.flatnonzero(target.weight)
        values, mean = target.values[weighed], np.average(target.values, weights=target.weight)
        # A spread of rows. The largest target's is varied, as a deviance may ignore a row of zero.
        rows = weighed[np.argsort(-values)[:: -(-len(values) // _PROBED_ROWS)]]

        def accepts(value: float) -> bool:
            predicted = perfect[rows]
            predicted[0] = value
            try:
                return bool(np.isfinite(self(target[rows], predicted)))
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
            self._low, self._high = side(values.min(), -reach), side(values.max(), reach)

    def _among(self, classes: Indices, target: Target, predicted: Floats) -> float:
        # Scorers take the classes to be sorted, as an estimator's are.
        classes = classes[self._labels[classes].argsort()]
        replay = _Classifier(predicted[:, classes], self._labels[classes])
        return self._score(replay, self._labels[target.values.astype(int)], target.weight)

    def _score(self, replay: BaseEstimator, y: Any, weight: Floats) -> float:
        weights = {"sample_weight": weight} if self._weighted and (weight != 1).any() else {}
        return float(self._scorer(replay, np.zeros((len(y), 1)), y, **weights))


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
        shares = np.clip(self.predicted, _NEARLY_ZERO, np.nextafter(1, 0))
        return logit(shares[:, 1]) if len(self.classes_) == 2 else np.log(shares)
