"""The record of how a plan was made."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np
from sklearn import config_context

from fetchfe._errors import FetchError
from fetchfe._history.related import Related
from fetchfe._models.problem import Problem
from fetchfe._plan import training_rows
from fetchfe._plan.contents import Contents, Record
from fetchfe._rows import fingerprints
from fetchfe._rows.overlap import sketch_of
from fetchfe._rows.sample import FeatureSet, Sample
from fetchfe._table.frame import as_name
from fetchfe._version import __version__

# Where a fit runs does not shape its plan, and the record has fields of its own for the others.
_LEFT_OUT = {"n_jobs", "scheduler", "checkpoint", "verbose", "random_state", "exclude", "protected"}


def new_record(
    problem: Problem, options: Mapping[str, Any], seed: int, required: FeatureSet
) -> Record:
    """`stamped` completes it, once the plan is known."""
    frame, cv, model = problem.frame, options["cv"], options["model"]
    resolved = {
        "model": problem.model.name if model is None else model,
        "task": problem.sample.target.task,
        "metric": problem.metric.name,
        "cv": f"{len(problem.given_folds or ())} given folds" if isinstance(cv, Iterable) else cv,
        "time_order": problem.order,
        "horizon": problem.horizon,
        "related": problem.related,
        "policy": PurePath(options["policy"]).name,
    }
    plain = {n: _plain(v) for n, v in {**options, **resolved}.items() if n not in _LEFT_OUT}
    known = {*(field.name for field in problem.fields), *problem.protected}
    excluded = tuple(name for name in frame.names if name not in known)
    plain["model_family"] = problem.model.family
    if plain.get("question") is None:
        plain.pop("question", None)
    elif problem.schema.time is None:
        raise FetchError("question needs the other options of its Labels: pass **labels.options.")
    return Record(seed, plain, excluded, tuple(problem.protected), tuple(e.text for e in required))


def stamped(contents: Contents, record: Record, sample: Sample, searched: bool) -> Contents:
    """The plan, with a record that names the rows from which it learned.

    If they were `searched`, they also chose its formulas.
    """
    weight, groups = sample.target.weight, sample.splitter.groups
    per_row = {"groups": groups, "sample_weight": weight if (weight != 1).any() else None}
    given = {n: None if v is None else fingerprints.digest(v) for n, v in per_row.items()}
    fingerprint, sketch = fingerprints.of_rows(sample), sketch_of(sample, contents.required)
    if searched:
        marks = {"searched_fingerprint": fingerprint, "searched_sketch": sketch}
        record = msgspec.structs.replace(record, **marks)
    if (question := record.options.get("question")) and sample.past:
        moments = sample.past.index.moments()
        span = _plain([moments.min(), moments.max()])
        given["question"] = question | {"learned": span} | ({"searched": span} if searched else {})
    cross_fitted = any(output.expr.reads_others for output in contents.outputs)
    record = msgspec.structs.replace(
        record,
        input_fingerprints=training_rows.fingerprints([sample.columns] if cross_fitted else []),
        options=record.options | given,
        version=__version__,
        fingerprint=fingerprint,
        sketch=sketch,
        table_fingerprints=fingerprints.of_tables(contents, sample),
    )
    return replace(contents, record=record)


def _plain(value: Any) -> Any:
    """As JSON holds it, and the same for any spelling: 60 or 60.0, a list or a tuple."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Real) and np.isfinite(float(value)):
        return int(value) if isinstance(value, Integral) or value % 1 == 0 else float(value)  # type: ignore[call-overload]
    if isinstance(value, Related):
        return _plain({name: part for name, part in vars(value).items() if name != "frame"})
    if isinstance(value, Mapping):
        return {str(as_name(key)): _plain(part) for key, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if hasattr(value, "get_params"):
        with config_context(print_changed_only=True):
            return " ".join(fingerprints.without_addresses(repr(value)).split())
    if isinstance(value, Iterable):
        return list(map(_plain, value))
    return fingerprints.described(value)
