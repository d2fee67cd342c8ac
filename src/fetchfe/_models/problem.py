"""From a user's table and options to checked, typed inputs for the search."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit, check_cv

from fetchfe._errors import FetchError
from fetchfe._expr.computing import Split
from fetchfe._expr.nodes import Column
from fetchfe._expr.parsing import parse
from fetchfe._expr.small_groups import MIN_GROUP_SIZE
from fetchfe._history.inference import infer_links
from fetchfe._history.linking import link
from fetchfe._history.related import Related, checked_related
from fetchfe._history.schema import HISTORY, Schema
from fetchfe._history.spans import read_horizon
from fetchfe._history.sweeps import Past
from fetchfe._history.times import with_unit
from fetchfe._models import metrics
from fetchfe._models.models import Model, resolve_model
from fetchfe._plan.layout import LAYOUTS, NUMERIC, Layout
from fetchfe._plan.tables import checked_tables
from fetchfe._rows.names import read_names
from fetchfe._rows.protected import Protected, locate, protect
from fetchfe._rows.sample import NO_INPUTS, FeatureSet, Sample
from fetchfe._rows.splits import Splitter
from fetchfe._rows.structure import read_order, read_splitter, with_copies, with_entities
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_field, infer_fields
from fetchfe._table.schema import Field, Name
from fetchfe._table.target import Target, read_target, read_vector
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
    frame: Frame
    fields: list[Field]
    sample: Sample
    given_folds: Sequence[Split] | None  # the user's folds, or the paper's
    model: Model
    metric: metrics.Metric
    evaluation: Evaluation
    output: str
    protected: Mapping[Name, Protected]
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
        return tuple(Column(field.label, field.kind) for field in self.fields) or (NO_INPUTS,)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {field.label: field.kind for field in self.fields}

    @property
    def schema(self) -> Schema:
        return self.sample.past.schema if self.sample.past else Schema()


def read_problem(
    X: Any,
    y: Any,
    *,
    model: Any,
    evaluation: Evaluation = HELD_OUT,
    task: str | None = None,
    metric: Any = None,
    cv: Any = None,
    categorical: Any = None,
    date_format: str | Mapping[Name, str] | None = None,
    exclude: Any = None,
    protected: Any = None,
    min_group_size: int | None = None,
    time_order: Any = None,
    horizon: Any = None,
    history: Any = None,
    related: Any = None,
    tables: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    output: str = "all",
    formulas: Sequence[str] = (),
) -> Problem:
    frame = Frame(X)
    check_size(frame)
    rows = len(frame)
    if task is None and hasattr(model, "__sklearn_tags__"):
        tasks = {"classifier": "classification", "regressor": "regression"}
        task = tasks.get(model.__sklearn_tags__().estimator_type)
    target = read_target(y, rows, task, sample_weight)
    declared = read_names(frame, "categorical", categorical)
    related, earlier = _with_tables(related, tables)
    protected = locate(frame, protected, related)
    excluded = [*read_names(frame, "exclude", exclude), *(n for t, n in protected if t is None)]
    fields = infer_fields(frame, declared, date_format, excluded)
    if as_text := _dates_used_as_text(fields, formulas):
        fields = infer_fields(frame, [*declared, *as_text], date_format, excluded)
    if not fields and not related and history is None:
        raise FetchError("Every column is excluded, so there is nothing to build on.")

    if related:
        said = None if time_order is None else read_order(frame, time_order, date_format)
        hidden = [*protected, *((name, target.name) for name in related)]
        needs_time = history is not None or horizon is not None
        related, found, _ = infer_links(
            related, frame, time=said, needs_time=needs_time, fields=fields, hidden=hidden
        )
        time_order = found if time_order is None else time_order
    if time_order is None and isinstance(cv, TimeSeriesSplit):
        time_order = True
    order = read_order(frame, time_order, date_format)
    clock = with_unit(frame, order) if horizon is not None and isinstance(order, Field) else None
    wait = None if horizon is None else read_horizon(horizon, clock)
    splitter = read_splitter(frame, target, groups, order, wait)
    index = None
    if history is not None or related:
        known = _target_column(target, read_vector(y, "y", rows))
        index = link(frame, fields, order, wait, known, history, related, earlier)
    index, protection = protect(frame, index, protected, declared, date_format)
    columns, past = frame.read(fields), Past(index) if index and index.schema.tables else None
    if evaluation.held_out:
        splitter = with_copies(splitter, columns, target, order, linked=past is not None)
    splitter = with_entities(splitter, past.index) if past else splitter
    sample = Sample(columns, target, splitter, past, min_group_size or MIN_GROUP_SIZE)
    return replace(
        pose(frame, fields, sample, model, metric, cv, evaluation, output, protection),
        order=order.name if isinstance(order, Field) else order,
        horizon=None if wait is None else wait.written_for(clock),
        related=related or None,
    )


def _with_tables(related: Any, tables: Any) -> tuple[dict[str, Related], Any]:
    """The related tables with the rows that `tables` has for them, and its history if any."""
    related = checked_related(related)
    tables = checked_tables(tables, list(related))
    newer = {name: replace(related[name], frame=tables[name]) for name in related.keys() & tables}
    return {**related, **newer}, tables.get(HISTORY)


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
    protected: Mapping[Name, Protected] | None = None,
) -> Problem:
    """Settle the model, the metric and the folds for these rows."""
    columns, target = sample.columns, sample.target
    categories = (columns[f.label] for f in fields if f.kind in (Kind.TEXT, Kind.CODE))
    indicators = sum(min(len(as_keys(values).levels), NUMERIC.most_levels) for values in categories)
    resolved = resolve_model(model, target, evaluation.forest, indicators, len(fields))
    resolved = resolved.taking(LAYOUTS[output]) if output in LAYOUTS else resolved
    return Problem(
        frame,
        fields,
        sample,
        _given_splits(cv, frame.native, target, sample.splitter, evaluation.folds),
        resolved,
        _metric(metric, target, resolved, evaluation),
        evaluation,
        output,
        protected or {},
    )


def _dates_used_as_text(fields: Sequence[Field], formulas: Sequence[str]) -> list[Name]:
    """Text such as "06:00" is a time, unless one of the user's formulas takes it for a label."""
    kinds = {field.label: field.kind for field in fields}

    def parses(formula: str, kinds: Mapping[str, Kind]) -> bool:
        with suppress(FetchError):
            return parse(formula, kinds) is not None
        return False

    refused = [formula for formula in formulas if not parses(formula, kinds)]
    return [
        field.name
        for field in fields
        if field.date_format and any(parses(f, kinds | {field.label: Kind.TEXT}) for f in refused)
    ]


def _target_column(target: Target, y: pd.Series) -> tuple[Field, pd.Series]:
    """As a column of the history. The mean of two numbered classes is a rate; of more, nothing."""
    field = infer_field(target.name, y, declared=target.task == "multiclass")
    return field if target.classes else Field(target.name, Kind.NUMBER), y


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
        return splitter.unshuffled_folds(count)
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
        return metrics.from_scorer(given, target)
    if not target.classes:
        return evaluation.regression
    unfit = evaluation.classification is metrics.LOG_LOSS and not model.gives_probabilities
    return metrics.ACCURACY if unfit else evaluation.classification
