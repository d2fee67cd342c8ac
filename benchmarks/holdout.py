"""Measure what a tool's features are worth on rows that it never saw.

The tool learns from three quarters of a table. A fixed downstream model is trained on those rows
twice, on the raw columns and on the tool's output, and scored on the last quarter by log loss or
RMSE. The gain is the share of the raw error that the tool removes. Times are CPU seconds.
"""

import os
import warnings
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.ledger import Ledger
from benchmarks.tables import Table

ROWS_FOR_ONE_SPLIT = 5_000  # smaller tables get three splits, as one would be mostly noise
FEWEST_UNSEEN, MOST_UNSEEN = 3_500, 10_000  # rows that are scored in a quiet split
LARGEST_VALUE = 1e37  # anything beyond counts as missing: it nears the end of float32
_RARE_LEVELS = {"min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 2, "cat_l2": 1}
TUNINGS: list[dict[str, Any]] = [
    {},
    {"num_leaves": 6, "feature_fraction": 0.5},
    {"num_leaves": 12, "min_data_in_leaf": 5, "lambda_l2": 5, "max_cat_to_onehot": 1000},
    _RARE_LEVELS | {"extra_trees": True},
    _RARE_LEVELS | {"num_leaves": 80, "feature_fraction": 0.4},
]


class Tool(Protocol):
    def fit_transform(self, X: pd.DataFrame, y: np.ndarray, /) -> pd.DataFrame: ...

    def transform(self, X: pd.DataFrame, /) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Split:
    seed: int
    classify: bool
    train: pd.DataFrame
    test: pd.DataFrame
    y_train: np.ndarray
    y_test: np.ndarray


@dataclass(frozen=True)
class Score:
    """The downstream model's test error, and the time that it took to train and predict."""

    error: float
    seconds: float


@dataclass(frozen=True)
class Engineered:
    """A tool's version of both parts of a split."""

    train: pd.DataFrame
    test: pd.DataFrame
    fit_seconds: float


@dataclass(frozen=True)
class Outcome:
    gain_percent: float
    new_features: int
    fit_seconds: float
    error: float
    raw_error: float
    train_seconds: float
    raw_train_seconds: float


def splits(table: Table, first_seed: int = 0) -> list[Split]:
    """Draw the table's 75/25 splits, stratified when it has classes."""
    count = 1 if len(table.target) >= ROWS_FOR_ONE_SPLIT else 3
    strata = table.target if table.classify else None

    def draw(seed: int) -> Split:
        parts = train_test_split(
            table.features, table.target, test_size=0.25, random_state=seed, stratify=strata
        )
        return Split(seed, table.classify, *parts)

    return [draw(first_seed + offset) for offset in range(count)]


def quiet_split(table: Table, rows: int, seed: int) -> Split | None:
    """So many rows to learn from and thousands to score, which makes the gain far less noisy.

    None if the table is too small for that.
    """
    unseen = min(len(table.target) - rows, MOST_UNSEEN)
    if unseen < FEWEST_UNSEEN:
        return None
    parts = train_test_split(
        table.features,
        table.target,
        train_size=rows,
        test_size=unseen,
        random_state=seed,
        stratify=table.target if table.classify else None,
    )
    return Split(seed, table.classify, *parts)


def engineer(tool: Tool, split: Split) -> Engineered:
    """Fit a fresh tool on a split."""
    start = cpu_seconds()
    train = tool.fit_transform(split.train.copy(), split.y_train.copy())
    fit_seconds = cpu_seconds() - start
    test = tool.transform(split.test.copy())
    # A row's features must not depend on the rows that arrive with it.
    few = tool.transform(split.test.head().copy())
    pd.testing.assert_frame_equal(
        few.astype(object), test.head().astype(object), obj="Rows transformed on their own"
    )
    return Engineered(train, test, fit_seconds)


def compare(engineered: Engineered, raw: Score, split: Split, model: str) -> Outcome:
    """Score a tool's output and set it against the raw columns' score."""
    new = score(engineered.train, engineered.test, split, model)
    return Outcome(
        gain_percent=100 * (1 - new.error / raw.error),
        new_features=len(set(engineered.train.columns) - set(split.train.columns)),
        fit_seconds=engineered.fit_seconds,
        error=new.error,
        raw_error=raw.error,
        train_seconds=new.seconds,
        raw_train_seconds=raw.seconds,
    )


def score(train: pd.DataFrame, test: pd.DataFrame, split: Split, model: str) -> Score:
    """Train a downstream model on these columns of the split's rows, and test it."""
    with warnings.catch_warnings(action="ignore"):
        inputs = encode(train, like=train), encode(test, like=train)
        start = cpu_seconds()
        predicted = MODELS[model](*inputs, split.y_train, split.classify)
        seconds = cpu_seconds() - start
    if split.classify:
        error = log_loss(split.y_test, predicted, labels=np.unique(split.y_train))
    else:
        error = root_mean_squared_error(split.y_test, predicted)
    return Score(float(error), seconds)


def raw_score(table: Table, split: Split, model: str, cache: Path) -> Score:
    """Score the raw columns, or read that score from the model's cache."""
    ledger = Ledger(cache, ["table", "seed"], ["error", "seconds"])
    key = {"table": table.name, "seed": split.seed}
    if row := ledger.find(key):
        return Score(float(row["error"]), float(row["seconds"]))
    raw = score(split.train, split.test, split, model)
    ledger.append(key | asdict(raw))
    return raw


def cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished children."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def encode(frame: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """Give a model only floats and category codes, under names that it accepts."""
    pairs = zip(frame.items(), like.items(), strict=True)
    columns = [_encode_column(column, seen) for (_, column), (_, seen) in pairs]
    return pd.DataFrame({f"c{position}": values for position, values in enumerate(columns)})


def _encode_column(column: pd.Series, seen: pd.Series) -> Any:
    if pd.api.types.is_datetime64_any_dtype(seen):
        return (column - seen.min()).dt.total_seconds().to_numpy()
    if pd.api.types.is_numeric_dtype(seen):
        numbers = column.to_numpy(float, na_value=np.nan)
        return np.where(abs(numbers) < LARGEST_VALUE, numbers, np.nan)
    known = pd.Index(sorted(set(seen.dropna()), key=str), dtype=object)
    return pd.Categorical.from_codes(known.get_indexer(column.astype(object)), range(len(known)))


def _boosted_trees(
    tunings: list[dict[str, Any]],
    train: pd.DataFrame,
    test: pd.DataFrame,
    y: np.ndarray,
    classify: bool,
) -> np.ndarray:
    """Predict with the mean of three LightGBM models, under the tuning that does best on their
    inner folds."""
    fits = (_cross_validated(train, y, classify, tuning) for tuning in tunings)
    _, models = min(fits, key=lambda fit: fit[0])
    return np.mean(models.predict(test, num_iteration=models.best_iteration), axis=0)


def _cross_validated(
    train: pd.DataFrame, y: np.ndarray, classify: bool, tuning: dict[str, Any]
) -> tuple[float, Any]:
    """The loss at which they stopped early, and the models."""
    settings: dict[str, Any] = {
        "objective": "regression",
        "learning_rate": 0.05,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "feature_fraction": 0.7,
        "force_col_wise": True,
        "deterministic": True,
        "verbosity": -1,
    } | tuning
    if classify:
        classes = len(np.unique(y))
        many = {"objective": "multiclass", "num_class": classes}
        settings |= many if classes > 2 else {"objective": "binary"}
    splitter = StratifiedKFold if classify else KFold
    history: dict[str, Any] = lightgbm.cv(
        settings,
        lightgbm.Dataset(train, y, params=settings),
        num_boost_round=2_000,
        folds=list(splitter(3, shuffle=True, random_state=0).split(train, y)),
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
        return_cvbooster=True,
    )
    (losses,) = (values for name, values in history.items() if name.endswith("-mean"))
    return losses[-1], history["cvbooster"]


def _linear(train: pd.DataFrame, test: pd.DataFrame, y: np.ndarray, classify: bool) -> np.ndarray:
    """Predict with logistic or ridge regression on scaled numbers and one-hot categories."""
    categories = list(train.select_dtypes("category"))
    numbers = list(train.select_dtypes(exclude="category"))
    scale = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=50)
    prepare = ColumnTransformer(
        [("numbers", scale, numbers), ("categories", one_hot, categories)], sparse_threshold=0
    )
    estimator = LogisticRegression(max_iter=500) if classify else RidgeCV(np.logspace(-2, 4, 7))
    fitted = make_pipeline(prepare, estimator).fit(train, y)
    return fitted.predict_proba(test) if classify else fitted.predict(test)


MODELS = {
    "lightgbm": partial(_boosted_trees, TUNINGS[:1]),
    "tuned": partial(_boosted_trees, TUNINGS),
    "linear": _linear,
}
