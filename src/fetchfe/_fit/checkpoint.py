"""The checkpoint file: the finished outer folds, and the final search after its last epoch."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._confirm.state import PLAIN, RAW, TABLES, FitState, FoldResult
from fetchfe._errors import FetchError, listing, warn
from fetchfe._expr.nodes import Expr
from fetchfe._files import StrPath
from fetchfe._fit.given import read_feature
from fetchfe._fit.options import Options
from fetchfe._models.problem import Problem
from fetchfe._plan.migrations import in_hours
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


class SavedFit(msgspec.Struct, forbid_unknown_fields=True):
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
FORMAT = TensorFormat("checkpoint", 3, SavedFit, {1: _from_version_1, 2: _from_version_2})
_SCREENED = "screened"


def identify_table(problem: Problem) -> dict[str, str]:
    sample, kinds = problem.sample, [(name, kind.value) for name, kind in problem.kinds.items()]
    return {
        "data": digest(kinds, *sample.columns.values()),
        "target": digest(sample.target.classes, sample.target.values),
    }


def _identify(problem: Problem, options: Mapping[str, Any]) -> dict[str, str]:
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
    if sample.splitter.known_from is not None:
        identity["horizon"] = digest(sample.splitter.known_from)
    if past := sample.past:
        read = ((t.name, f) for t in past.schema.tables for f in (*t.keys, *t.fields, t.time) if f)
        schema = msgspec.json.encode(past.schema)
        identity["related"] = digest(schema, *(past.index.read(*column) for column in read))
    return identity | {
        name: described(value)
        for name, value in options.items()
        if name not in _FREE | _RESOLVED and value is not None
    }


class Checkpoint:
    """The file that the options name, if any, and what an earlier fit `saved` there."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self._path = options.checkpoint
        self.saved: SavedFit | None = None
        if self._path is None:
            return
        self._identity = _identify(problem, vars(options))
        seconds = None if options.time_budget is None else float(options.time_budget)
        epochs = None if options.max_epochs is None else max(int(options.max_epochs), 1)
        self._effort = Effort(seconds, epochs, options.output)
        if Path(self._path).exists():
            self.saved, self._arrays = FORMAT.load(self._path)
            check_identity(self._path, self.saved.identity, self._identity)

    def save(self, fit: FitState) -> None:
        """A checkpoint that can no longer be written is no reason to lose the search."""
        if self._path is None:
            return
        state = fit.state
        record = SavedFit(
            self._identity,
            fit.seed,
            fit.searched_rows,
            list(ACTIONS),
            _texts(state.features),
            _texts(state.candidates),
            [(_texts(features), score) for features, score in state.runners_up.items()],
            state.favoured,
            [astuple(epoch) for epoch in state.history],
            state.idle,
            [(text, *verdict) for text, verdict in state.tried.items()],
            max(fit.budget.spent(), 0.0),
            self._effort,
            [
                _Fold(_texts(f.formulas), _texts(f.candidates), f.searched_gain, f.epochs, f.failed)
                for f in fit.folds
            ],
        )
        arrays = fit.policy.arrays() | {_SCREENED: state.screened}
        for i, fold in enumerate(fit.folds):
            arrays[f"fold.{i}.rows"] = fold.rows
            arrays[f"fold.{i}.predictions"] = np.array([fold.predictions[name] for name in TABLES])
            if PLAIN in fold.predictions:
                arrays[f"fold.{i}.plain"] = fold.predictions[PLAIN]
        try:
            FORMAT.save(self._path, record, arrays, private=True)
        except (OSError, FetchError) as error:
            warn(f"The search goes on without its checkpoint {self._path}: {error}")
            self._path = None

    def restore(self, fit: FitState) -> None:
        """Bring a new fit to where the saved one stood, less the folds that had less effort."""
        if (saved := self.saved) is None:
            return
        problem, inputs = fit.problem, {column.text: column for column in fit.problem.inputs}

        @cache
        def expr(text: str) -> Expr:
            text = in_hours(text, problem.schema) if saved.identity.get("related") == _ANY else text
            return inputs[text] if text in inputs else read_feature(text, problem)

        def columns(texts: Iterable[str]) -> FeatureSet:
            return tuple(dict.fromkeys(map(expr, texts)))

        fit.searched_rows = saved.searched_rows
        fit.policy.restore(self._arrays, saved.actions)
        for i, fold in enumerate(saved.folds if saved.effort.covers(self._effort) else []):
            found = columns(fold.formulas), columns(fold.candidates)
            tested = _tested(self._arrays, i, problem)
            result = FoldResult(*found, *tested, fold.searched_gain, fold.epochs, fold.failed)
            fit.folds.append(result)
        if saved.history and saved.features:
            fit.state = State(
                # An older checkpoint may spell a required formula otherwise.
                fit.config.limits.completed(columns(saved.features)),
                columns(saved.candidates),
                saved.idle,
                {text: Verdict(_figure(effect), reason) for text, effect, reason in saved.tried},
                {columns(texts): _figure(score) for texts, score in saved.runners_up},
                np.unique(self._arrays.get(_SCREENED, np.empty(0)).astype(np.uint64)),
                saved.favoured,
                tuple(Epoch(*map(_figure, row)) for row in saved.history),
            )
        # Time already spent counts, but enough is left to confirm what it found. Before version 3,
        # only the epochs recorded it.
        spent = max(saved.seconds, saved.history[-1][1] if saved.history else 0.0)
        fit.budget.charge(min(spent, fit.budget.seconds / 2))


def _figure(saved: Any) -> Any:
    return math.nan if saved is None else saved


def _texts(features: FeatureSet) -> list[str]:
    return [expr.text for expr in features]


def check_identity(path: StrPath, saved: dict[str, str], identity: dict[str, str]) -> None:
    saved = {key: identity.get(key, own) if own == _ANY else own for key, own in saved.items()}
    if other := sorted({key for key, _ in saved.items() ^ identity.items()}):
        raise FetchError(
            f"The checkpoint {path} belongs to a run with other data or settings: it differs "
            f"in {listing(other)}. Delete it, or name another file."
        )


def _tested(arrays: Arrays, fold: int, problem: Problem) -> tuple[np.ndarray, Arrays]:
    names, sample = (f"fold.{fold}.rows", f"fold.{fold}.predictions"), problem.sample
    rows, predictions = (arrays.get(name, np.empty(0)) for name in names)
    shape = len(TABLES), rows.size, len(sample.target.classes) or 1
    named = dict(zip(TABLES, predictions, strict=True)) if predictions.shape == shape else {}
    if (plain := arrays.get(f"fold.{fold}.plain")) is not None:
        named[PLAIN] = plain
    are_rows = rows.ndim == 1 and rows.size and np.isin(rows, np.arange(len(sample))).all()
    if not are_rows or RAW not in named or any(own.shape != shape[1:] for own in named.values()):
        raise FetchError("The checkpoint's outer folds do not fit this table. Delete it.")
    return rows.astype(np.int64), named
