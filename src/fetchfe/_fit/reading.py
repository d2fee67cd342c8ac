"""From a user's table and options to checked, typed inputs for the search."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from fetchfe._errors import FetchError
from fetchfe._expr.parsing import parse
from fetchfe._expr.small_groups import MIN_GROUP_SIZE
from fetchfe._fit.given import read_given
from fetchfe._fit.options import Options
from fetchfe._history.inference import infer_links
from fetchfe._history.linking import link
from fetchfe._history.related import Related, checked_related
from fetchfe._history.schema import HISTORY
from fetchfe._history.spans import read_horizon
from fetchfe._history.sweeps import Past
from fetchfe._history.times import with_unit
from fetchfe._models.problem import Evaluation, Problem, check_size, pose
from fetchfe._plan.tables import checked_tables
from fetchfe._rows.names import read_names
from fetchfe._rows.protected import locate, protect
from fetchfe._rows.sample import Sample
from fetchfe._rows.structure import read_order, read_splitter, with_copies, with_entities
from fetchfe._search.config import PRESETS
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_field, infer_fields
from fetchfe._table.schema import Field, Name
from fetchfe._table.target import Target, read_target, read_vector
from fetchfe._table.values import Kind


def read_problem(
    X: Any,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    tables: Any = None,
    evaluation: Evaluation | None = None,
    **settings: Any,
) -> Problem:
    """The `settings` are `Options`. Without an `evaluation`, it is the preset's."""
    options, frame = Options(**settings), Frame(X)
    preset, date_format, history = PRESETS[options.preset], options.date_format, options.history
    evaluation = evaluation or preset.evaluation
    model = preset.model if options.model is None else options.model
    check_size(frame)
    task = _task_of(model) if options.task is None else options.task
    target = read_target(y, len(frame), task, sample_weight)

    # The types of the columns.
    declared = read_names(frame, "categorical", options.categorical)
    related, earlier = _with_tables(options.related, tables)
    protected = locate(frame, options.protected, related)
    excluded = read_names(frame, "exclude", options.exclude)
    excluded += [name for table, name in protected if table is None]
    fields = infer_fields(frame, declared, date_format, excluded)
    if as_text := _dates_used_as_text(fields, read_given(options.required, options.formulas).texts):
        fields = infer_fields(frame, [*declared, *as_text], date_format, excluded)
    if not fields and not related and history is None:
        raise FetchError("Every column is excluded, so there is nothing to build on.")

    # The time, and the linked tables.
    time_order, horizon = options.time_order, options.horizon
    if related:
        said = None if time_order is None else read_order(frame, time_order, date_format)
        hidden = [*protected, *((name, target.name) for name in related)]
        needs_time = history is not None or horizon is not None
        related, found = infer_links(
            related, frame, time=said, needs_time=needs_time, fields=fields, hidden=hidden
        )
        time_order = found if time_order is None else time_order
    if time_order is None and isinstance(options.cv, TimeSeriesSplit):
        time_order = True
    order = read_order(frame, time_order, date_format)
    clock = with_unit(frame, order) if horizon is not None and isinstance(order, Field) else None
    wait = None if horizon is None else read_horizon(horizon, clock)
    splitter = read_splitter(frame, target, groups, order, wait)
    index = None
    if history is not None or related:
        known = _target_column(target, read_vector(y, "y", len(frame)))
        index = link(frame, fields, order, wait, known, history, related, earlier)
    index, protection = protect(frame, index, protected, declared, date_format)

    # The rows, and which of them no split may part.
    columns, past = frame.read(fields), Past(index) if index and index.schema.tables else None
    if evaluation.held_out:
        splitter = with_copies(splitter, columns, target, order, linked=past is not None)
    splitter = with_entities(splitter, past.index) if past else splitter
    sample = Sample(columns, target, splitter, past, options.min_group_size or MIN_GROUP_SIZE)
    return replace(
        pose(frame, fields, sample, model, options.metric, options.cv, evaluation, options.output),
        protected=protection,
        order=order.name if isinstance(order, Field) else order,
        horizon=None if wait is None else wait.written_for(clock),
        related=related or None,
    )


def _task_of(model: Any) -> str | None:
    kind = model.__sklearn_tags__().estimator_type if hasattr(model, "__sklearn_tags__") else ""
    return {"classifier": "classification", "regressor": "regression"}.get(kind)


def _with_tables(related: Any, tables: Any) -> tuple[dict[str, Related], Any]:
    """The related tables with the rows that `tables` has for them, and its history if any."""
    related = checked_related(related)
    tables = checked_tables(tables, list(related))
    newer = {name: replace(related[name], frame=tables[name]) for name in related.keys() & tables}
    return {**related, **newer}, tables.get(HISTORY)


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
