"""Computing expressions: on training rows while fitting, and on new rows from frozen states."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from cachetools import LRUCache

from fetchfe._expr.linked import Linked, is_aggregate, linked_parts
from fetchfe._expr.nodes import Call, Column, Constant, Expr, calls
from fetchfe._expr.operator import Reads, Slot
from fetchfe._expr.small_groups import Floor, fitted_state
from fetchfe._history.query import Query
from fetchfe._table.target import Target
from fetchfe._table.values import Columns, Floats, Indices, Keys, Kind, Values

Split = tuple[Indices, Indices]

CACHE_BYTES = 256 * 2**20
_SELF_COUNT_LIMIT = 10


@dataclass(frozen=True)
class CrossFit:
    """Which rows each training row may learn from. The splits never depend on the target."""

    splits: Sequence[Split]
    independent: bool = True  # False with groups or time order
    originals: Indices | None = None  # if some rows are copies, the rows that are not
    smallest_group: int = 1  # the fewest rows that a stored statistic may rest on


class Answers(Protocol):
    """What the rows' linked tables say."""

    def values(self, query: Query) -> Values: ...


class Links(Answers, Protocol):
    """A fit also asks which row of a lookup each answer came from."""

    def found(self, query: Query) -> Indices: ...


def _keys(values: Values) -> Keys:
    """Hashing beats sorting the rows when they share few levels, as keys mostly do."""
    return values if isinstance(values, Keys) else Keys(*pd.factorize(values, sort=True))


def _without_itself(counts: Any, fewest: int) -> Floats:
    """A new row is not among the rows counted, so a training row must not count itself.

    Large counts stay as they are. A tree tells keys apart by them, and would be misled if each
    were one higher on new rows. What falls below `fewest` is 0, as it is for a new row.
    """
    others = counts - ((counts > 0) & (counts <= _SELF_COUNT_LIMIT))
    return np.where(others < fewest, 0.0, others)


class _Evaluator:
    """Computes each distinct expression once, keeping results under a memory cap."""

    labels: tuple[str | None, ...]  # the classes that a state describes

    def __init__(
        self, columns: Columns, rows: int, cache_bytes: int | None, past: Answers | None
    ) -> None:
        self.columns, self.rows, self.past = columns, rows, past
        self._cache_bytes = cache_bytes
        self._cache: Any = {} if cache_bytes is None else LRUCache(cache_bytes, self._size)
        self._lock = threading.Lock()

    def values(self, expr: Expr) -> Any:
        if isinstance(expr, Call):
            if expr.operator.reads is Reads.TARGET:
                return self._channel(expr)
            return self._cached(expr.text, self._compute, expr)
        if isinstance(expr, Column):
            return self.columns[expr.name]
        if isinstance(expr, Linked):
            return self._cached(expr.text, self._answer, expr)
        assert isinstance(expr, Constant)
        if isinstance(expr.value, str):
            return Keys.of_labels([expr.value], np.zeros(self.rows, np.int64))
        return np.full(self.rows, expr.value)

    def keys(self, expr: Expr) -> Keys:
        return self._cached((expr.text, Keys), lambda e: _keys(self.values(e)), expr)

    def operands(self, call: Call) -> list[Values]:
        return [
            self.keys(arg) if call.operator.slot(i) is Slot.KEY else self.values(arg)
            for i, arg in enumerate(call.args)
        ]

    def _answer(self, leaf: Linked) -> Values:
        assert self.past is not None
        return self.past.values(leaf.query)

    def state(self, call: Call) -> Any:
        """The call's statistics, or None if it has none."""
        raise NotImplementedError

    def _compute(self, call: Call) -> Any:
        return call.operator.run(self.state(call), self.operands(call), call.options)

    def _channel(self, call: Call) -> Floats:
        """A target-reading operator is computed for all classes at once, for little more."""
        shared = call.labelled(None)
        return self._cached(shared.text, self._compute, shared)[:, self.labels.index(call.label)]

    def _size(self, value: Any) -> int:
        return int(getattr(value, "nbytes", 32 * self.rows))  # a state is taken as four columns

    def _cached(self, key: Hashable, compute: Callable[[Any], Any], expr: Expr) -> Any:
        with self._lock:
            value = self._cache.get(key)
        if value is None:
            with np.errstate(all="ignore"):
                value = compute(expr)
            if self._cache_bytes is None or self._size(value) <= self._cache_bytes:
                with self._lock:
                    self._cache[key] = value
        return value


class Applier(_Evaluator):
    """Values on new rows, from states that each describe one class at most."""

    def __init__(
        self, columns: Columns, rows: int, states: dict[str, Any], past: Answers | None = None
    ) -> None:
        super().__init__(columns, rows, None, past)
        self._states = states

    def state(self, call: Call) -> Any:
        return self._states.get(call.text)

    def _channel(self, call: Call) -> Floats:
        return self._cached(call.text, self._compute, call)[:, 0]


class Fitter(_Evaluator):
    """Values on the training rows, in which no row's feature reads that row's target."""

    past: Links | None

    def __init__(
        self,
        columns: Columns,
        target: Target,
        cross_fit: CrossFit,
        cache_bytes: int = CACHE_BYTES,
        past: Links | None = None,
    ) -> None:
        super().__init__(columns, len(target), cache_bytes, past)
        self.target, self.cross_fit, self.labels = target, cross_fit, target.channel_labels
        self._fold_targets = [target[train] for train, _ in cross_fit.splits]

    def state(self, call: Call) -> Any:
        """Over all training rows."""
        if call.operator.fit is None:
            return None
        return self._cached((call.text, "state"), lambda c: self._fit(c, self.target), call)

    def freeze(self, exprs: Iterable[Expr]) -> dict[str, Any]:
        """The states that an `Applier` needs for these expressions."""
        with np.errstate(all="ignore"):
            return {
                call.text: self._fit(call, self.target.only(call.label)).compact()
                for call in calls(exprs)
                if call.operator.fit is not None
            }

    def common_levels(self, expr: Expr, most: int) -> list[Any]:
        """The commonest levels that may be stored, in their own order."""
        keys = self.keys(expr)
        return keys.levels[self.floor.commonest(keys, most)].tolist()

    @cached_property
    def floor(self) -> Floor:
        """A row without weight adds nothing to a group's size, and a copy is no further person."""
        originals, fewest = self.cross_fit.originals, self.cross_fit.smallest_group
        if fewest == 1:
            return Floor(np.ones(self.rows, bool), 1)
        counted = self.target.weight > 0
        if originals is not None:
            counted &= np.isin(np.arange(self.rows), originals)
        return Floor(counted, fewest)

    def counted(self, call: Call) -> np.ndarray:
        """The rows that count for a level of its operand. A row of a lookup counts once."""
        origins = self._origins(call, call.args[0])
        return (self.floor if origins is None else self.floor.once_each(origins)).counted

    def _fit(self, call: Call, target: Target, rows: Any = slice(None)) -> Any:
        if call.operator.reads is Reads.PEERS and self.cross_fit.originals is not None:
            # How often a row was copied can give its target away.
            rows = np.intersect1d(np.arange(self.rows)[rows], self.cross_fit.originals)
        operands = [operand[rows] for operand in self.operands(call)]
        floor = self.floor._replace(origins=[self._origins(call, arg) for arg in call.args])
        return fitted_state(call, target, operands, floor.on(rows))

    def _origins(self, call: Call, operand: Expr) -> Indices | None:
        """The rows of a lookup that a text comes from. A latest text has them for its words."""
        for leaf in linked_parts([operand]) if operand.kind is Kind.TEXT else ():
            if not leaf.query.statistic or (call.operator.on_words and not is_aggregate(leaf)):
                return self.past.found(leaf.query) if self.past else None
        return None

    def _compute(self, call: Call) -> Any:
        reads = call.operator.reads
        if reads is Reads.TARGET or (reads is Reads.PEERS and not self.cross_fit.independent):
            return self.cross_fitted(call, self._fold_targets)
        values = super()._compute(call)
        return _without_itself(values, self.floor.fewest) if call.operator.counts_rows else values

    def cross_fitted(self, call: Call, targets: Sequence[Target]) -> Floats:
        """`targets` are those of the splits' training sides.

        Rows that no split reaches, such as the earliest in time, stay missing.
        """
        operator, operands = call.operator, self.operands(call)
        channels = (targets[0] if targets else self.target).channels.shape[1]
        shape = (self.rows, channels) if operator.reads is Reads.TARGET else (self.rows,)
        result = np.full(shape, np.nan, order="F")
        for (train, test), target in zip(self.cross_fit.splits, targets, strict=True):
            state = self._fit(call, target, train)
            result[test] = operator.run(state, [part[test] for part in operands], call.options)
            if operator.counts_rows:
                result[test] *= self.rows / len(train)
        return result


class HeldOut(_Evaluator):
    """Values on rows that a `Fitter` never saw."""

    def __init__(
        self,
        fitter: Fitter,
        columns: Columns,
        rows: int,
        cache_bytes: int = CACHE_BYTES,
        past: Answers | None = None,
    ) -> None:
        super().__init__(columns, rows, cache_bytes, past)
        self._fitter, self.labels = fitter, fitter.labels

    def state(self, call: Call) -> Any:
        return self._fitter.state(call)
