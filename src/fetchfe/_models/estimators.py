"""Training a copy of a scikit-learn estimator, and reading its predictions."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from fetchfe._models.custom_metric import labels_of
from fetchfe._models.designs import Design
from fetchfe._models.metadata import fit_with
from fetchfe._models.wrappers import BOOSTERS, comes_from, everything, settings
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_THREADS = {"n_jobs", "num_threads", "num_thread", "nthreads", "nthread"}


def fit_predict(
    prototype: Any, design: Design, target: Target, seed: int, groups: Indices | None
) -> Floats:
    """One column of predictions, or a share for each of the target's classes."""
    estimator = _trial_copy(prototype, seed)
    train, test = design.frames() if design.levels else (design.train, design.test)
    if not target.classes:
        fit_with(estimator, train, target.values, target.weight, groups)
        return np.reshape(estimator.predict(test), (-1, 1)).astype(float)

    # Settings such as `class_weight` name the user's labels. XGBoost takes only 0, 1, 2 and so on.
    labels, codes = labels_of(target), target.values.astype(int)
    if any(comes_from(part, "xgboost") for part in everything(estimator)):
        seen = np.unique(labels[codes])
        labels = np.where(np.isin(labels, seen), seen.searchsorted(labels), -1)
    fit_with(estimator, train, labels[codes], target.weight, groups)
    # Classes are sorted, unless a setting such as CatBoost's `class_names` orders them.
    classes = np.asarray(getattr(estimator, "classes_", np.unique(labels[codes])))
    is_label = classes.astype(object)[:, None] == labels.astype(object)
    return _probabilities(estimator, test, classes).astype(float) @ is_label


def _trial_copy(prototype: Any, seed: int) -> Any:
    """Seeded, silent, and on one thread, as folds already run side by side."""
    estimator = clone(prototype)
    for part in everything(estimator):
        given = settings(part)
        for name, value in given.items():
            if name.endswith("random_state") and value is None:
                part.set_params(**{name: seed})
            elif name in _THREADS and (value is not None or comes_from(part, *BOOSTERS)):
                part.set_params(**{name: 1})
            elif name == "cv" and getattr(value, "random_state", seed) is None:
                value.random_state = seed
        if comes_from(part, "lightgbm") and not given.keys() & {"verbose", "verbosity"}:
            part.set_params(verbosity=-1)
    return estimator


def _probabilities(classifier: Any, X: Floats, classes: np.ndarray) -> Floats:
    """Or scores in the same order, from a classifier that has none."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X))
    if hasattr(classifier, "decision_function"):
        margin = classifier.decision_function(X)
        return softmax(np.column_stack([0 * margin, margin]) if margin.ndim == 1 else margin, 1)
    return np.reshape(classifier.predict(X), (-1, 1)) == classes
