"""Expressions on a single row, as a list of steps that is drawn up once.

The steps call the operators' own functions on arrays, so they give a batch's values to the last
bit. NumPy takes as long over one number as over many, so like operations share a step.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from fetchfe._expr.nodes import Call, Constant, Expr, Variable, calls
from fetchfe._expr.operator import Slot
from fetchfe._expr.operators import shaping
from fetchfe._table.values import Floats, Keys, Kind, Scalar, Values

Texts = np.ndarray
Step = Callable[[Floats, Texts], None]
"""It fills its slots of a row's numbers and texts, and changes nothing else."""

# These can take each option as a column, with another value for each operation.
_ANY_OPTIONS = (shaping.standardize, shaping.clip, shaping.hinge, shaping.equals)
_KNOWN, _MISSING = np.array([0]), np.array([-1])


class Program:
    """`leaves` are the variables of the expressions, in the order in which a call gives them."""

    def __init__(
        self, leaves: Sequence[Variable], exprs: Sequence[Expr], states: Mapping[str, Any]
    ) -> None:
        constants = [part for expr in exprs for part in expr.walk() if isinstance(part, Constant)]
        self._states, self._slots = states, dict[tuple[str, Kind], int]()
        self._reserve(leaves)
        self._reserve(constants)
        self._steps: list[Step] = []
        for _, level in groupby(sorted(calls(exprs), key=lambda c: c.depth), lambda c: c.depth):
            start, groups = len(self._slots), dict[Hashable, list[Call]]()
            for call in level:
                groups.setdefault(_likeness(call), []).append(call)
            self._steps += map(self._step, groups.values())
            self._steps.append(_without_infinities(slice(start, len(self._slots))))
        self._results = self._indices(exprs)
        self._is_text = [leaf.kind is Kind.TEXT for leaf in leaves]
        self._numbers = np.full(len(self._slots), np.nan)
        self._texts = np.full(len(self._slots), None, object)
        for constant in constants:
            own = self._texts if constant.kind is Kind.TEXT else self._numbers
            own[self._slot(constant)] = constant.value

    def __call__(self, given: Iterable[Scalar]) -> list[float]:
        """Each call has arrays of its own, so threads may share the program."""
        numbers, texts = self._numbers.copy(), self._texts.copy()
        for slot, (is_text, value) in enumerate(zip(self._is_text, given, strict=True)):
            (texts if is_text else numbers)[slot] = value
        with np.errstate(all="ignore"):
            for step in self._steps:
                step(numbers, texts)
        return numbers[self._results].tolist()

    def _reserve(self, parts: Iterable[Expr]) -> slice:
        start = len(self._slots)
        for part in parts:
            self._slots.setdefault((part.text, part.kind), len(self._slots))
        return slice(start, len(self._slots))

    def _slot(self, part: Expr) -> int:
        return self._slots[part.text, part.kind]  # a date and a text can be spelt alike

    def _indices(self, parts: Iterable[Expr]) -> np.ndarray:
        return np.array([self._slot(part) for part in parts], np.intp)

    def _step(self, group: list[Call]) -> Step:
        call, result = group[0], self._reserve(group)
        if call.operator is shaping.equals:
            return self._indicators(group, result)
        return self._as_rows(group, result) if _is_numeric(call) else self._as_batch(call, result)

    def _as_rows(self, group: list[Call], result: slice) -> Step:
        """Each operation of the group is a row to the operator."""
        apply, options = group[0].operator.apply, _options(group, float)
        operands = [self._indices(args) for args in zip(*(c.args for c in group), strict=True)]

        def step(numbers: Floats, texts: Texts) -> None:
            numbers[result] = apply(*map(numbers.take, operands), **options)

        return step

    def _indicators(self, group: list[Call], result: slice) -> Step:
        slots, options = self._indices(call.args[0] for call in group), _options(group, object)
        rows, is_text = np.arange(len(group)), group[0].args[0].kind is Kind.TEXT

        def step(numbers: Floats, texts: Texts) -> None:
            keys = Keys(rows, (texts if is_text else numbers).take(slots))  # NaN equals no level
            numbers[result] = shaping.equals.apply(keys, **options)

        return step

    def _as_batch(self, call: Call, result: slice) -> Step:
        """Any operation, on a batch of one row."""
        operator, state = call.operator, self._states.get(call.text)
        readers = [self._reader(arg, operator.slot(i)) for i, arg in enumerate(call.args)]

        def step(numbers: Floats, texts: Texts) -> None:
            value = operator.run(state, [read(numbers, texts) for read in readers], call.options)
            if not isinstance(value, Keys):
                numbers[result] = value
            elif value.codes[0] >= 0:
                texts[result] = value.levels[value.codes]

        return step

    def _reader(self, arg: Expr, taken_as: Slot) -> Callable[[Floats, Texts], Values]:
        own = slice(self._slot(arg), self._slot(arg) + 1)
        if arg.kind is Kind.TEXT:
            return lambda numbers, texts: _as_key(texts[own])
        if taken_as is Slot.KEY:
            return lambda numbers, texts: _as_key(numbers[own])
        return lambda numbers, texts: numbers[own]


def _is_numeric(call: Call) -> bool:
    return call.operator.state is None and all(arg.kind is not Kind.TEXT for arg in call.args)


def _likeness(call: Call) -> Hashable:
    """Equal for the operations that can share a step."""
    if call.operator in _ANY_OPTIONS:
        return call.operator, _is_numeric(call)
    return (call.operator, len(call.args), *call.options.values()) if _is_numeric(call) else call


def _options(group: list[Call], dtype: type) -> Mapping[str, Any]:
    first = group[0]
    if first.operator not in _ANY_OPTIONS:
        return first.options
    return {name: np.array([c.options[name] for c in group], dtype) for name in first.options}


def _without_infinities(slots: slice) -> Step:
    def step(numbers: Floats, texts: Texts) -> None:
        part = numbers[slots]
        part[np.isinf(part)] = np.nan

    return step


def _as_key(cell: np.ndarray) -> Keys:
    is_missing = cell[0] is None or cell[0] != cell[0]
    return Keys(_MISSING, cell[:0]) if is_missing else Keys(_KNOWN, cell)
