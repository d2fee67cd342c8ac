"""Training a copy of a scikit-learn estimator, however it is wrapped."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fetchfe._scoring.designs import Design
from fetchfe._table.target import Target
from fetchfe._table.values import Floats


def fit_predict(prototype: Any, design: Design, target: Target, seed: int) -> Floats:
    estimator = clone(prototype)
    for name, value in estimator.get_params().items():
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: seed})
        elif name.endswith("n_jobs") and (value is not None or is_booster(estimator)):
            estimator.set_params(**{name: 1})  # folds already run side by side
    weights = {} if (target.weight == 1).all() else {_weight_argument(estimator): target.weight}
    if not target.classes:
        estimator.fit(design.train, target.values, **weights)
        return np.reshape(estimator.predict(design.test), (-1, 1)).astype(float)

    seen, y = np.unique(target.values.astype(int), return_inverse=True)
    if _names_classes(estimator):
        y = target.originals[seen][y]
        seen = seen[np.argsort(target.originals[seen], kind="stable")]
    estimator.fit(design.train, y, **weights)
    predicted = np.zeros((design.test.shape[0], len(target.classes)))
    predicted[:, seen] = _probabilities(estimator, design.test)
    return predicted


def _probabilities(classifier: Any, X: Floats) -> Floats:
    """Or scores in the same order, from a classifier that has none."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(X)
    if hasattr(classifier, "decision_function"):
        margin = classifier.decision_function(X)
        return softmax(np.column_stack([0 * margin, margin]) if margin.ndim == 1 else margin, 1)
    return classifier.predict(X)[:, None] == classifier.classes_


def _names_classes(estimator: Any) -> bool:
    return any(
        name.endswith("class_weight") and isinstance(value, dict)
        for name, value in estimator.get_params().items()
    )


def last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _weight_argument(estimator: Any) -> str:
    prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    return f"{prefix}sample_weight"


def is_booster(estimator: Any) -> bool:
    homes = ("lightgbm", "xgboost", "catboost")
    return any(kind.__module__.startswith(homes) for kind in type(last_step(estimator)).mro())
