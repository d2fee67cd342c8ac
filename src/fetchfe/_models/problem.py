"""What a search is asked: typed rows, with the model, metric and folds that judge its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit, check_cv

from fetchfe._errors import FetchError
from fetchfe._expr.computing import Split
from fetchfe._expr.nodes import Column
from fetchfe._history.related import Related
from fetchfe._history.schema import Schema
from fetchfe._models import metrics
from fetchfe._models.custom_metric import from_scorer
from fetchfe._models.models import Model, resolve_model
from fetchfe._plan.layout import LAYOUTS, NUMERIC, Layout
from fetchfe._rows.protected import Protected
from fetchfe._rows.sample import NO_INPUTS, FeatureSet, Sample
from fetchfe._rows.splits import Splitter
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.target import Target
from fetchfe._table.values import Kind, as_keys

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Evaluation:
    """How a preset judges feature sets, where the user does not say."""

    held_out: bool
    """Whether outer folds test the search on rows that it did not see."""
    folds: int | None
    """If set, scikit-learn's unshuffled folds."""
    regression: metrics.Metric
    classification: metrics.Metric
    forest: Mapping[str, int]


HELD_OUT = Evaluation(True, None, metrics.RMSE, metrics.LOG_LOSS, {"n_estimators": 50})
SEARCHED_FOLDS = Evaluation(
    False, 5, metrics.ONE_MINUS_RAE, metrics.MICRO_F1, {"n_estimators": 10, "random_state": 0}
)


@dataclass(frozen=True, eq=False)
class Problem:
    """All that the user gave to a fit, read and checked."""

    frame: Frame
    fields: list[Field]
    sample: Sample
    given_folds: Sequence[Split] | None  # the user's folds, or the paper's
    model: Model
    metric: metrics.Metric
    evaluation: Evaluation
    output: str
    protected: Mapping[Name, Protected] = field(default_factory=dict)
    # As the user stated them or as they were inferred, for the record.
    order: Name | bool = False
    horizon: str | None = None
    related: Mapping[str, Related] | None = None

    @property
    def layout(self) -> Layout:
        """Of the output. If the model does not take that, it is measured on its own."""
        return LAYOUTS.get(self.output, self.model.layout)

    @property
    def inputs(self) -> FeatureSet:
        return tuple(Column(each.label, each.kind) for each in self.fields) or (NO_INPUTS,)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {each.label: each.kind for each in self.fields}

    @property
    def schema(self) -> Schema:
        return self.sample.past.schema if self.sample.past else Schema()


def check_size(frame: Frame) -> None:
    rows = len(frame)
    if not frame.names:
        raise FetchError(
            f"The table has 0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required."
        )
    if rows < FEWEST_ROWS:
        raise FetchError(
            f"The table is too small: it has {rows} sample(s), and at least {FEWEST_ROWS} rows "
            "are needed."
        )


def pose(
    frame: Frame,
    fields: list[Field],
    sample: Sample,
    model: Any,
    metric: Any,
    cv: Any,
    evaluation: Evaluation,
    output: str,
) -> Problem:
    """Settle the model, the metric and the folds for these rows."""
    columns, target = sample.columns, sample.target
    categories = (columns[f.label] for f in fields if f.kind in (Kind.TEXT, Kind.CODE))
    indicators = sum(min(len(as_keys(values).levels), NUMERIC.most_levels) for values in categories)
    resolved = resolve_model(model, target, evaluation.forest, indicators, len(fields))
    resolved = resolved.taking(LAYOUTS[output]) if output in LAYOUTS else resolved
    folds = _given_splits(cv, frame.native, target, sample.splitter, evaluation.folds)
    metric = _metric(metric, target, resolved, evaluation)
    return Problem(frame, fields, sample, folds, resolved, metric, evaluation, output)


def _given_splits(
    cv: Any, X: Any, target: Target, splitter: Splitter, unshuffled: int | None
) -> list[Split] | None:
    cv = unshuffled if cv is None else cv
    if cv is None:
        return None
    if isinstance(cv, Integral):
        count = int(cv)
        if not 2 <= count <= len(target):
            raise FetchError(f"cv must be from 2 to the number of rows, not {cv}.")
        too_rare = target.classes and np.bincount(target.values.astype(int)).max() < count
        if not unshuffled or not splitter.independent or too_rare:
            return splitter.folds(count, seed=0)
        folds = check_cv(count, splitter.classes, classifier=bool(target.classes))
        return list(folds.split(splitter.rows, splitter.classes))
    y = target.originals[target.values.astype(int)] if target.classes else target.values
    if target.classes and y.dtype.kind == "f":
        y = target.values.astype(int)  # a splitter would take 0.5 and 1.5 for a regression
    try:
        folds = check_cv(cv, y, classifier=bool(target.classes))
        rows = splitter.rows  # indexing by it takes masks too, and refuses rows that are not there
        if isinstance(cv, TimeSeriesSplit) and splitter.times is not None:
            rows = np.argsort(splitter.times, kind="stable")
        splits = [(rows[train], rows[test]) for train, test in folds.split(X, y, splitter.groups)]
    except (ValueError, IndexError, TypeError) as error:
        raise FetchError(f"cv cannot split this table: {error}") from error
    _check_splits(splits, splitter)
    return splits


def _check_splits(splits: Sequence[Split], splitter: Splitter) -> None:
    groups, times = splitter.groups, splitter.times
    if not splits or not all(side.ndim == 1 and len(side) for split in splits for side in split):
        raise FetchError("cv must give folds that each have both training and test rows.")
    for train, test in splits:
        if np.isin(test, train).any():
            raise FetchError("cv puts one row on both sides of a fold.")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise FetchError(
                "cv puts one group on both sides of a fold. Leave cv unset, or use GroupKFold."
            )
        if times is not None and times[train].max() > times[test].min():
            raise FetchError(
                "cv trains on later rows than it tests. Leave cv unset, or use TimeSeriesSplit."
            )


def _metric(given: Any, target: Target, model: Model, evaluation: Evaluation) -> metrics.Metric:
    if given is not None:
        return from_scorer(given, target)
    if not target.classes:
        return evaluation.regression
    unfit = evaluation.classification is metrics.LOG_LOSS and not model.gives_probabilities
    return metrics.ACCURACY if unfit else evaluation.classification
