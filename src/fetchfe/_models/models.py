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
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from fetchfe._errors import FetchError, unknown
from fetchfe._models.designs import MOST_DENSE_TERMS, Design, design
from fetchfe._models.estimators import fit_predict
from fetchfe._models.families import LIGHTGBM, Family, family_of, layout_of
from fetchfe._models.metadata import takes_weights
from fetchfe._models.wrappers import last_step, models, spelled_out
from fetchfe._plan.layout import CATEGORICAL, CODES, NUMERIC, Layout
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
    family: Family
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
    model: Any, target: Target, forest: Mapping[str, int], indicators: int, columns: int = 0
) -> Model:
    """`forest` are the settings of that model, and `indicators` counts the categories' levels."""
    if not isinstance(model, str):
        return _users_model(model, target)
    classify = bool(target.classes)
    if model not in NAMES:
        raise unknown("model", model, NAMES)
    if model in _EXTRAS and importlib.util.find_spec(model) is None:
        raise FetchError(f"model={model!r} needs the {model} package: install fetchfe[{model}].")
    if model == "lightgbm":
        return Model(model, "boosting", LIGHTGBM)
    if model == "linear" and indicators > MOST_DENSE_TERMS:
        linear = LogisticRegression(max_iter=300) if classify else Ridge(alpha=10.0)
        return Model(model, "linear", NUMERIC, linear, is_sparse=True)
    if model == "linear":
        linear = LogisticRegression(max_iter=300) if classify else RidgeCV(np.logspace(-2, 4, 7))
        return Model(model, "linear", NUMERIC, linear)
    # These cannot be stopped halfway, so on a wide table each split looks at a share of it.
    share = _WIDE / 2 / columns if columns > _WIDE else 1.0
    if model == "forest" and classify:
        return Model(model, "forest", CODES, RandomForestClassifier(**forest))
    if model == "forest":
        trees = RandomForestRegressor(**forest, max_features=share)
        return Model(model, "forest", CODES, trees)
    booster = _booster(model, len(target.classes), share)
    return Model(model, "boosting", layout_of(booster), booster)


def _booster(name: str, classes: int, share: float) -> Any:
    library = importlib.import_module(name)
    kind = "Classifier" if classes else "Regressor"
    if name == "xgboost":
        thin = {"colsample_bytree": share, "max_bin": _WIDE_BINS} if share < 1 else {}
        booster = getattr(library, f"XGB{kind}")
        return booster(n_estimators=100, learning_rate=0.1, max_depth=5, **thin)
    # Its time goes by columns, bins and classes, however few the rows.
    thin = {"rsm": share, "border_count": _WIDE_BINS} if share < 1 or classes > 2 else {}
    return getattr(library, f"CatBoost{kind}")(iterations=150, learning_rate=0.12, **thin)


def _users_model(given: Any, target: Target) -> Model:
    estimator = spelled_out(given)
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        raise FetchError(f"model must be one of {NAMES} or an estimator, not {given!r}.")
    name = type(last_step(estimator)).__name__
    if is_classifier(estimator) != bool(target.classes):
        raise FetchError(f"{name} does not suit the task, which is {target.task}.")
    if any(isinstance(model, FrozenEstimator) for model in models(estimator)):
        raise FetchError("A FrozenEstimator cannot learn from new features. Give the model itself.")
    if (target.weight != 1).any() and not takes_weights(estimator):
        raise FetchError(f"{name} does not take sample_weight.")
    return Model(name, family_of(estimator), layout_of(estimator), estimator)
