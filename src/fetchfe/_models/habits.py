"""Making a copy of an estimator fit for hundreds of trials: seeded, silent, and on one thread."""

from functools import cache
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from fetchfe._models.wrappers import comes_from, everything, fresh, settings

BOOSTERS = ("lightgbm", "xgboost", "catboost")

_THREADS = {"n_jobs", "num_threads", "num_thread", "nthreads", "nthread"}
_CATBOOST_SET = {"thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
_CATBOOST_UNSET = {"verbose", "silent", "verbose_eval", "metric_period", "save_snapshot"}
_CATBOOST_UNSET |= {"cat_features", "text_features"}  # every column arrives as numbers


def trial_copy(prototype: Any, seed: int) -> Any:
    estimator = fresh(prototype)
    for part in everything(estimator):
        if comes_from(part, "catboost"):
            _restrain_catboost(part, seed)
        elif changes := _changes(part, seed):
            part.set_params(**changes)
    return estimator


def _changes(estimator: Any, seed: int) -> dict[str, Any]:
    given, changes = settings(estimator), {}
    for name, value in given.items():
        if name.endswith("random_state") and value is None:
            changes[name] = seed
        elif name in _THREADS and (value is not None or comes_from(estimator, *BOOSTERS)):
            changes[name] = 1  # folds already run side by side
        elif name == "cv" and getattr(value, "random_state", seed) is None:
            value.random_state = seed
    if comes_from(estimator, "lightgbm") and not given.keys() & {"verbose", "verbosity"}:
        changes["verbosity"] = -1
    return changes


def _restrain_catboost(booster: Any, seed: int) -> None:
    """In place, since a wrapper holds it. `set_params` cannot unset, so it starts anew."""
    kept = {name: value for name, value in settings(booster).items() if name not in _CATBOOST_UNSET}
    if all(kept.get(name) is None for name in ("random_seed", "random_state")):
        kept["random_seed"] = seed
    score = ClassifierMixin.score if is_classifier(booster) else RegressorMixin.score
    booster.__class__ = _restrained(booster.__class__, score)
    booster.__init__(**kept | _CATBOOST_SET)


@cache
def _restrained(kind: Any, weighted_score: Any) -> Any:
    """CatBoost reads data and predicts on every core, whatever its `thread_count`."""
    from catboost import Pool

    class Restrained(kind, BaseEstimator):
        score = weighted_score

        def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
            super().fit(Pool(X, y, weight=sample_weight, thread_count=1))
            return self

        def predict(self, X: Any) -> Any:
            return super().predict(X, thread_count=1)

        if hasattr(kind, "predict_proba"):

            def predict_proba(self, X: Any) -> Any:
                return super().predict_proba(X, thread_count=1)

        def __sklearn_clone__(self) -> Any:
            cloned = type(self)(**self.get_params())
            cloned._metadata_request = self._get_metadata_request()
            return cloned

    Restrained.__name__ = kind.__name__
    return Restrained
