"""The checkpoint file: the finished outer folds, and the final search after its last epoch."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._confirm.outer import PLAIN, TABLES, FoldResult
from fetchfe._errors import FetchError, listing
from fetchfe._expr.nodes import Expr
from fetchfe._files import StrPath
from fetchfe._fit.given import read_feature
from fetchfe._models.problem import Problem
from fetchfe._plan.migrations.spans import in_hours
from fetchfe._policy.base import Policy
from fetchfe._policy.spaces import ACTIONS
from fetchfe._rows.fingerprints import described, digest
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.epoch import Epoch, Verdict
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


class Effort(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The options that the outer folds ran under, of those that may change on a resume."""

    seconds: _Seconds | None = None
    epochs: _Count | None = None
    output: str = ""

    def covers(self, other: "Effort") -> bool:
        """Folds that had less time or fewer epochs than a fit allows would undersell its search."""
        pairs = (self.seconds, other.seconds), (self.epochs, other.epochs)
        is_enough = all(own is None or (new is not None and own >= new) for own, new in pairs)
        return is_enough and self.output == other.output


class _Fold(msgspec.Struct, forbid_unknown_fields=True):
    formulas: list[str]
    candidates: list[str]
    searched_gain: float
    epochs: _Count
    failed: bool


class Record(msgspec.Struct, forbid_unknown_fields=True):
    identity: dict[str, str]
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**30)]
    searched_rows: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]  # at most
    actions: list[str]
    features: list[str]
    candidates: list[str]
    runners_up: list[tuple[_Formulas, _Figure]]
    favoured: dict[str, dict[str, _Count]]
    history: list[_EpochRow]  # empty until the final search has run an epoch
    idle: _Count = 0
    tried: list[tuple[str, _Figure, str]] = []
    seconds: _Seconds = 0.0  # that the whole fit has taken
    effort: Effort = Effort()
    folds: list[_Fold] = []


@dataclass
class Progress:
    """How far a fit has come. The `policy` is the final search's."""

    seed: int
    searched_rows: int
    policy: Policy
    effort: Effort
    folds: list[FoldResult] = field(default_factory=list)
    state: State | None = None


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """What is left out only steered the search of that release."""
    names = {"table": "features", "stones": "operands", "shortlist": "runners_up"}
    obsolete = {"opening", "importance", "worth", "tried"}
    return {names.get(key, key): value for key, value in record.items() if key not in obsolete}


def _from_version_2(record: dict[str, Any]) -> dict[str, Any]:
    """Its digests of linked tables and horizons followed that release's classes and spans."""
    unknown = dict.fromkeys(record.get("identity", {}).keys() & {"related", "horizon"}, _ANY)
    renamed = {"candidates" if key == "operands" else key: value for key, value in record.items()}
    return renamed | {"identity": record.get("identity", {}) | unknown}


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
        "cv": digest(*(side for split in problem.given_folds or () for side in split)),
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


def save(path: StrPath, identity: dict[str, str], progress: Progress, seconds: float) -> None:
    state, arrays = progress.state or State(()), progress.policy.arrays()
    record = Record(
        identity,
        progress.seed,
        progress.searched_rows,
        list(ACTIONS),
        _texts(state.features),
        _texts(state.candidates),
        [(_texts(features), score) for features, score in state.runners_up.items()],
        state.favoured,
        [astuple(epoch) for epoch in state.history],
        state.idle,
        [(text, *verdict) for text, verdict in state.tried.items()],
        max(seconds, 0.0),
        progress.effort,
        [
            _Fold(_texts(f.formulas), _texts(f.candidates), f.searched_gain, f.epochs, f.failed)
            for f in progress.folds
        ],
    )
    for i, fold in enumerate(progress.folds):
        arrays[f"fold.{i}.rows"] = fold.rows
        arrays[f"fold.{i}.predictions"] = np.array([fold.predictions[name] for name in TABLES])
        if PLAIN in fold.predictions:
            arrays[f"fold.{i}.plain"] = fold.predictions[PLAIN]
    FORMAT.save(path, record, arrays | {_SCREENED: state.screened}, private=True)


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


def recall(
    record: Record, arrays: Arrays, problem: Problem, policy: Policy, effort: Effort
) -> Progress:
    """The `policy` takes up what it had learned. Folds that fall short of `effort` are left out."""
    inputs = {column.text: column for column in problem.inputs}

    @cache
    def expr(text: str) -> Expr:
        text = in_hours(text, problem.schema) if record.identity.get("related") == _ANY else text
        return inputs[text] if text in inputs else read_feature(text, problem)

    def columns(texts: Iterable[str]) -> FeatureSet:
        return tuple(dict.fromkeys(map(expr, texts)))

    def figure(saved: Any) -> Any:
        return math.nan if saved is None else saved

    def fold(i: int, saved: _Fold) -> FoldResult:
        rows, named = _tested(arrays, i, problem)
        found = columns(saved.formulas), columns(saved.candidates)
        return FoldResult(*found, rows, named, saved.searched_gain, saved.epochs, saved.failed)

    policy.restore(arrays, record.actions)
    progress = Progress(record.seed, record.searched_rows, policy, effort)
    if record.folds and record.effort.covers(effort):
        progress.folds = [fold(i, saved) for i, saved in enumerate(record.folds)]
    if record.history and record.features:
        progress.state = State(
            columns(record.features),
            columns(record.candidates),
            record.idle,
            {text: Verdict(figure(effect), reason) for text, effect, reason in record.tried},
            {columns(texts): figure(score) for texts, score in record.runners_up},
            np.unique(arrays.get(_SCREENED, np.empty(0)).astype(np.uint64)),
            record.favoured,
            tuple(Epoch(*map(figure, row)) for row in record.history),
        )
    return progress


def seconds_spent(record: Record) -> float:
    """Before version 3, only the epochs recorded it."""
    return max(record.seconds, record.history[-1][1] if record.history else 0.0)


def _tested(arrays: Arrays, fold: int, problem: Problem) -> tuple[np.ndarray, Arrays]:
    names, sample = (f"fold.{fold}.rows", f"fold.{fold}.predictions"), problem.sample
    rows, predictions = (arrays.get(name, np.empty(0)) for name in names)
    shape = len(TABLES), rows.size, len(sample.target.classes) or 1
    are_rows = rows.ndim == 1 and rows.size and np.isin(rows, np.arange(len(sample))).all()
    plain = arrays.get(f"fold.{fold}.plain")
    if (
        not are_rows
        or predictions.shape != shape
        or (plain is not None and plain.shape != shape[1:])
    ):
        raise FetchError("The checkpoint's outer folds do not fit this table. Delete it.")
    named = dict(zip(TABLES, predictions, strict=True))
    return rows.astype(np.int64), named if plain is None else named | {PLAIN: plain}
