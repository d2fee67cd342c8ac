"""CatBoost as a well-behaved scikit-learn estimator.

CatBoost itself cannot be cloned with a list among its settings, takes no part in metadata routing,
prints, writes files, and reads data and predicts on every core whatever its `thread_count`.
"""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

_FORCED = {"thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
_IGNORED = {"verbose", "silent", "verbose_eval", "metric_period", "save_snapshot"}
_IGNORED |= {"cat_features", "text_features"}  # every column arrives as numbers


def rebuilt(booster: Any) -> Any:
    return type(booster)(**booster.get_params())


def adapted(booster: Any) -> Any:
    settings = {"random_state": None} | booster.get_params()  # for each trial to set
    adapter = _Classifier if is_classifier(booster) else _Regressor
    return adapter(booster_class=type(booster), **settings)


class _Adapter(BaseEstimator):
    def __init__(self, **settings: Any) -> None:
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._settings)

    def set_params(self, **settings: Any) -> Self:
        self._settings |= settings
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from catboost import Pool

        settings = {name: value for name, value in self._settings.items() if name not in _IGNORED}
        if "random_seed" in settings:  # the user's seed, under its other name
            del settings["random_state"]
        self.booster_ = settings.pop("booster_class")(**settings | _FORCED)
        self.booster_.fit(Pool(X, y, weight=sample_weight, thread_count=1))
        self.classes_ = self.booster_.classes_
        self.feature_importances_ = self.booster_.feature_importances_
        return self

    def predict(self, X: Any) -> Any:
        return self.booster_.predict(X, thread_count=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class _Regressor(RegressorMixin, _Adapter):
    pass


class _Classifier(ClassifierMixin, _Adapter):
    def predict_proba(self, X: Any) -> Any:
        return self.booster_.predict_proba(X, thread_count=1)
