"""The user's real model: a named one with fixed settings, or any scikit-learn estimator."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from fetchfe._errors import FetchError, unknown
from fetchfe._models import families, metadata, wrappers
from fetchfe._models.designs import MOST_DENSE_TERMS, Design, design
from fetchfe._models.estimators import fit_predict
from fetchfe._plan.layout import CATEGORICAL, NUMERIC, Layout
from fetchfe._rows.sample import FeatureSet, Fold
from fetchfe._table.target import Target
from fetchfe._table.values import Floats

NAMES = ("lightgbm", "xgboost", "catboost", "forest", "linear")

_EXTRAS = ("xgboost", "catboost")
_FEWEST_ROUNDS, _MOST_ROUNDS = 40, 400
_PATIENCE = 20
_WIDE, _WIDE_BINS = 200, 63  # columns, past which a tree model saves time
_STOPPING_ONE_IN = 6


@dataclass(frozen=True)
class Model:
    """`family` picks the proxy. Without an `estimator` the model is early-stopped LightGBM."""

    name: str
    family: str  # "boosting", "forest" or "linear"
    layout: Layout
    estimator: Any = None
    is_sparse: bool = False  # it gets its many indicators in a sparse matrix

    def taking(self, layout: Layout) -> "Model":
        """The model on a table of that layout, if it takes one, and else on its own."""
        if layout == CATEGORICAL and self.name == "xgboost":
            estimator = clone(self.estimator).set_params(enable_categorical=True)
            return replace(self, layout=layout, estimator=estimator)
        takes = layout == NUMERIC or layout.inputs == self.layout.inputs == "categories"
        return replace(self, layout=layout) if takes else self

    def design(self, fold: Fold, features: FeatureSet) -> Design:
        return design(self.layout, fold, features, self.is_sparse)

    @property
    def gives_probabilities(self) -> bool:
        return self.estimator is None or hasattr(self.estimator, "predict_proba")

    def predict(
        self, fold: Fold, features: FeatureSet, seed: int, late: Callable[[], bool] = bool
    ) -> Floats:
        """Train on one side of the fold and predict the other.

        Once it is `late`, LightGBM makes do with the trees that it has.
        """
        target = fold.train_target
        table = self.design(fold, features) if features and np.ptp(target.values) else None
        if table is None or not table.train.shape[1]:
            return constant_prediction(target, len(fold.test))
        if self.estimator is None:
            return _lightgbm(table, fold, seed, late)
        return fit_predict(self.estimator, table, target, seed, fold.splitter.groups)


@contextmanager
def quiet_fits() -> Iterator[None]:
    """Hundreds of trial fits would repeat these warnings. A rare class gets one of ours."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
        yield


def constant_prediction(target: Target, rows: int) -> Floats:
    """The best guess that ignores every column."""
    total = max(target.weight.sum(), 1e-300)
    if not target.classes:
        return np.full((rows, 1), target.values @ target.weight / total)
    shares = np.bincount(target.values.astype(int), target.weight, len(target.classes)) / total
    return np.tile(shares, (rows, 1))


def _lightgbm(design: Design, fold: Fold, seed: int, late: Callable[[], bool]) -> Floats:
    target = fold.train_target
    classes = len(target.classes)
    split = fold.splitter.set_aside(_STOPPING_ONE_IN, seed)
    sides = [(design.train[rows], target[rows]) for rows in split]
    if not (rows := len(sides[0][1])):
        return constant_prediction(target, len(fold.test))
    params = {
        "objective": {"regression": "l2"}.get(target.task, target.task),
        "num_class": classes if classes > 2 else 1,
        "learning_rate": 0.1,
        "feature_fraction": 0.7,
        "bagging_fraction": 0.8 if rows > 50 else 1.0,
        "bagging_freq": 1,
        "min_data_in_leaf": int(np.clip(rows // 10, 1, 20)),
        "max_bin": 255 if design.train.shape[1] <= _WIDE else _WIDE_BINS,
        "seed": seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    # Labels are single precision inside LightGBM, so give it a standard score.
    centre, scale = (0.0, 1.0) if classes else (target.values.mean(), target.values.std())
    grown, stopping = (
        lightgbm.Dataset(
            columns,
            (side.values - centre) / scale,
            weight=side.weight,
            categorical_feature=list(range(len(design.levels))),
            params=params,
        )
        for columns, side in sides
    )

    def watch_clock(progress: Any) -> None:
        if progress.iteration >= _FEWEST_ROUNDS and late():
            raise lightgbm.EarlyStopException(progress.iteration, progress.evaluation_result_list)

    callbacks: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False), watch_clock]
    booster = lightgbm.train(params, grown, _MOST_ROUNDS, [stopping], callbacks=callbacks)
    predicted = np.asarray(booster.predict(design.test, num_threads=1))
    if classes == 2:
        return np.column_stack([1 - predicted, predicted])
    return predicted.reshape(len(design.test), -1) * scale + centre


def resolve_model(
    model: Any, target: Target, forest: Mapping[str, int], indicators: int, columns: int
) -> Model:
    """`forest` are the settings of that model, and `indicators` counts the categories' levels."""
    if not isinstance(model, str):
        return _users_model(model, target)
    if model not in NAMES:
        raise unknown("model", model, NAMES)
    if model in _EXTRAS and importlib.util.find_spec(model) is None:
        raise FetchError(f"model={model!r} needs the {model} package: install fetchfe[{model}].")
    if model == "lightgbm":
        return Model(model, "boosting", families.LIGHTGBM)
    if model == "linear":
        from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

        is_sparse = indicators > MOST_DENSE_TERMS
        ridge = Ridge(alpha=10.0) if is_sparse else RidgeCV(np.logspace(-2, 4, 7))
        linear = LogisticRegression(max_iter=300) if target.classes else ridge
        return Model(model, "linear", NUMERIC, linear, is_sparse)
    return replace(_users_model(_trees(model, target, forest, columns), target), name=model)


def _trees(name: str, target: Target, forest: Mapping[str, int], columns: int) -> Any:
    # These cannot be stopped halfway, so on a wide table each split looks at a share of it.
    share = _WIDE / 2 / columns if columns > _WIDE else 1.0
    library = importlib.import_module("sklearn.ensemble" if name == "forest" else name)
    kind = "Classifier" if target.classes else "Regressor"
    if name == "forest":
        thin = {} if target.classes else {"max_features": share}
        return getattr(library, f"RandomForest{kind}")(**forest, **thin)
    if name == "xgboost":
        thin = {"colsample_bytree": share, "max_bin": _WIDE_BINS} if share < 1 else {}
        booster = getattr(library, f"XGB{kind}")
        return booster(n_estimators=100, learning_rate=0.1, max_depth=5, **thin)
    # CatBoost's time goes by columns, bins and classes, however few the rows.
    is_slow = share < 1 or len(target.classes) > 2
    thin = {"rsm": share, "border_count": _WIDE_BINS} if is_slow else {}
    return getattr(library, f"CatBoost{kind}")(iterations=150, learning_rate=0.12, **thin)


def _users_model(given: Any, target: Target) -> Model:
    estimator = wrappers.prototype_of(given)
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        raise FetchError(f"model must be one of {NAMES} or an estimator, not {given!r}.")
    name = type(wrappers.last_step(given)).__name__
    if is_classifier(estimator) != bool(target.classes):
        raise FetchError(f"{name} does not suit the task, which is {target.task}.")
    if any(isinstance(model, FrozenEstimator) for model in wrappers.models(estimator)):
        raise FetchError("A FrozenEstimator cannot learn from new features. Give the model itself.")
    if (target.weight != 1).any() and not metadata.takes_weights(estimator):
        raise FetchError(f"{name} does not take sample_weight.")
    return Model(name, families.family_of(estimator), families.layout_of(estimator), estimator)
