"""Training a copy of a scikit-learn estimator, and reading its predictions."""

from typing import Any

import numpy as np
from scipy.special import softmax

from fetchfe._models.designs import Design
from fetchfe._models.habits import trial_copy
from fetchfe._models.labels import class_ranks, own_labels
from fetchfe._models.metadata import fit_with
from fetchfe._models.wrappers import comes_from, everything
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices


def fit_predict(
    prototype: Any, design: Design, target: Target, seed: int, groups: Indices | None = None
) -> Floats:
    """One column of predictions, or a share for each of the target's classes."""
    estimator = trial_copy(prototype, seed)
    train, test = design.frames() if design.levels else (design.train, design.test)
    if not target.classes:
        fit_with(estimator, train, target.values, target.weight, groups)
        return np.reshape(estimator.predict(test), (-1, 1)).astype(float)

    codes = target.values.astype(int)
    seen = np.unique(codes)
    seen = seen[class_ranks(target)[seen].argsort()]
    # Settings such as `class_weight` name the user's labels. XGBoost takes only 0, 1, 2 and so on.
    labels = own_labels(target)
    if labels is None or any(comes_from(part, "xgboost") for part in everything(estimator)):
        labels = np.zeros(len(target.classes), int)
        labels[seen] = np.arange(len(seen))
    fit_with(estimator, train, labels[codes], target.weight, groups)

    # Classes are sorted, unless a setting such as CatBoost's `class_names` orders them.
    code = dict(zip(labels[seen].tolist(), seen, strict=True))
    columns = np.asarray(getattr(estimator, "classes_", labels[seen])).tolist()
    predicted = np.zeros((test.shape[0], len(target.classes)))
    shares = _probabilities(estimator, test, columns)
    for label, share in zip(columns, shares.T, strict=True):
        if label in code:
            predicted[:, code[label]] = share
    return predicted


def _probabilities(classifier: Any, X: Floats, classes: list[Any]) -> Floats:
    """Or scores in the same order, from a classifier that has none."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X))
    if hasattr(classifier, "decision_function"):
        margin = classifier.decision_function(X)
        return softmax(np.column_stack([0 * margin, margin]) if margin.ndim == 1 else margin, 1)
    return np.reshape(classifier.predict(X), (-1, 1)) == np.array(classes)
