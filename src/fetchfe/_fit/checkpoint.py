"""The checkpoint file: a search's state and policy after its last whole epoch."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._errors import FetchError, listing
from fetchfe._expr.nodes import Expr
from fetchfe._files import StrPath
from fetchfe._fit.given import read_feature
from fetchfe._models.problem import Problem
from fetchfe._plan.migrations.spans import in_hours
from fetchfe._policy.rivals import Policy
from fetchfe._policy.spaces import ACTIONS
from fetchfe._rows.fingerprints import described, digest
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.epoch import Epoch
from fetchfe._search.state import State
from fetchfe._tensors import Arrays, TensorFormat

# These change how long a search runs and where, or what is done with its result, but not its path.
_FREE = {"time_budget", "max_epochs", "n_jobs", "scheduler", "checkpoint", "verbose", "output"}
# These are compared by what they made of the table, so that any spelling of them resumes.
_RESOLVED = {"task", "metric", "cv", "categorical", "date_format", "exclude", "time_order"}
_RESOLVED |= {"horizon", "history", "related", "protected"}

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Seconds = Annotated[float, msgspec.Meta(ge=0)]
_Figure = float | None  # JSON has no NaN
_EpochRow = tuple[
    _Count, _Seconds, _Count, _Count, _Figure, _Figure, _Figure, _Figure, _Figure, _Figure
]
_Formulas = Annotated[list[str], msgspec.Meta(min_length=1)]


class Record(msgspec.Struct, forbid_unknown_fields=True):
    identity: dict[str, str]
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**30)]
    searched_rows: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]  # at most
    actions: list[str]
    features: _Formulas
    operands: list[str]
    runners_up: list[tuple[_Formulas, _Figure]]
    favoured: dict[str, dict[str, _Count]]
    history: Annotated[list[_EpochRow], msgspec.Meta(min_length=1)]


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """What is left out only steered the search of that release."""
    names = {"table": "features", "stones": "operands", "shortlist": "runners_up"}
    obsolete = {"opening", "importance", "worth", "tried"}
    return {names.get(key, key): value for key, value in record.items() if key not in obsolete}


def _from_version_2(record: dict[str, Any]) -> dict[str, Any]:
    """Its digests of linked tables and horizons followed that release's classes and spans."""
    unknown = dict.fromkeys(record.get("identity", {}).keys() & {"related", "horizon"}, _ANY)
    return record | {"identity": record.get("identity", {}) | unknown}


_ANY = "any"  # stands for a digest that cannot be compared
FORMAT = TensorFormat("checkpoint", 3, Record, {1: _from_version_1, 2: _from_version_2})
_SCREENED = "screened"


def identify_table(problem: Problem) -> dict[str, str]:
    sample, kinds = problem.sample, [(name, kind.value) for name, kind in problem.kinds.items()]
    return {
        "data": digest(kinds, *sample.columns.values()),
        "target": digest(sample.target.classes, sample.target.values),
    }


def identify(problem: Problem, options: Mapping[str, Any]) -> dict[str, str]:
    """The data's digests and the settings that shape a search, the same in any process."""
    sample, target = problem.sample, problem.sample.target
    identity = identify_table(problem) | {
        "sample_weight": digest(target.weight),
        "groups": digest(sample.splitter.groups),
        "time_order": digest(sample.splitter.times),
        "cv": digest(*(side for split in problem.given or () for side in split)),
        "metric": problem.metric.name,
        "model": problem.model.name,
    }
    if sample.splitter.settled is not None:
        identity["horizon"] = digest(sample.splitter.settled)
    if past := sample.past:
        read = ((t.name, f) for t in past.schema.tables for f in (*t.keys, *t.fields, t.time) if f)
        schema = msgspec.json.encode(past.schema)
        identity["related"] = digest(schema, *(past.index.read(*column) for column in read))
    return identity | {
        name: described(value)
        for name, value in options.items()
        if name not in _FREE | _RESOLVED and value is not None
    }


def save(
    path: StrPath, identity: dict[str, str], seed: int, rows: int, state: State, policy: Policy
) -> None:
    record = Record(
        identity,
        seed,
        rows,
        list(ACTIONS),
        _texts(state.features),
        _texts(state.operands),
        [(_texts(features), score) for features, score in state.runners_up.items()],
        state.favoured,
        [astuple(epoch) for epoch in state.history],
    )
    FORMAT.save(path, record, policy.arrays() | {_SCREENED: state.screened}, private=True)


def _texts(features: FeatureSet) -> list[str]:
    return [expr.text for expr in features]


def load(path: StrPath, identity: dict[str, str]) -> tuple[Record, Arrays]:
    record, arrays = FORMAT.load(path)
    check_identity(path, record.identity, identity)
    return record, arrays


def check_identity(path: StrPath, saved: dict[str, str], identity: dict[str, str]) -> None:
    saved = {key: identity.get(key, own) if own == _ANY else own for key, own in saved.items()}
    if other := sorted({key for key, _ in saved.items() ^ identity.items()}):
        raise FetchError(
            f"The checkpoint {path} belongs to a run with other data or settings: it differs "
            f"in {listing(other)}. Delete it, or name another file."
        )


def recall(record: Record, arrays: Arrays, problem: Problem) -> State:
    inputs = {column.text: column for column in problem.inputs}

    @cache
    def expr(text: str) -> Expr:
        text = in_hours(text, problem.schema) if record.identity.get("related") == _ANY else text
        return inputs[text] if text in inputs else read_feature(text, problem)

    def columns(texts: Iterable[str]) -> FeatureSet:
        return tuple(dict.fromkeys(map(expr, texts)))

    def figure(saved: Any) -> Any:
        return math.nan if saved is None else saved

    return State(
        columns(record.features),
        columns(record.operands),
        {columns(texts): figure(score) for texts, score in record.runners_up},
        np.unique(arrays.get(_SCREENED, np.empty(0)).astype(np.uint64)),
        record.favoured,
        tuple(Epoch(*map(figure, row)) for row in record.history),
    )
