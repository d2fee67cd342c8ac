"""Expressions on a single row, as a list of steps that is drawn up once.

The steps call the operators' own functions on arrays, so they give a batch's values to the last
bit. NumPy takes as long over one number as over many, so like operations share a step.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from math import isnan
from typing import Any

import numpy as np

from fetchfe._expr.nodes import Call, Constant, Expr, Variable, calls
from fetchfe._expr.operator import Slot
from fetchfe._expr.operators import shaping
from fetchfe._expr.states import LinearModel, Lookup, Pairs
from fetchfe._table.values import Floats, Keys, Kind, Scalar, Values, as_keys, of_one_row

Texts = np.ndarray
Step = Callable[[Floats, Texts], None]
"""It fills its slots of a row's numbers and texts, and changes nothing else."""

# These can take each option as a column, with another value for each operation.
_ANY_OPTIONS = (shaping.standardize, shaping.clip, shaping.hinge, shaping.equals)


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
        if call.operator.state is not None:
            return self._from_state(call, result)
        if call.operator is shaping.equals:
            return self._indicators(group, result)
        if call.operator.inputs == (Slot.TEXT,):
            return self._from_text(call, result.start)
        if call.operator.alike_from is not None and _reads_text(call):
            return self._among_texts(call, result.start)
        return self._from_state(call, result) if _reads_text(call) else self._rows(group, result)

    def _rows(self, group: list[Call], result: slice) -> Step:
        """Each operation of the group is a row to the operator."""
        apply, options = group[0].operator.apply, _options(group, float)
        operands = [self._indices(args) for args in zip(*(c.args for c in group), strict=True)]

        def step(numbers: Floats, texts: Texts) -> None:
            numbers[result] = apply(*map(numbers.take, operands), **options)

        return step

    def _indicators(self, group: list[Call], result: slice) -> Step:
        slots, options = self._indices(call.args[0] for call in group), _options(group, object)
        rows, is_text = np.arange(len(group)), _reads_text(group[0])

        def step(numbers: Floats, texts: Texts) -> None:
            keys = Keys(rows, (texts if is_text else numbers).take(slots))  # NaN equals no level
            numbers[result] = shaping.equals.apply(keys, **options)

        return step

    def _from_text(self, call: Call, result: int) -> Step:
        apply = partial(call.operator.apply, **call.options)
        slot, gives_text = self._slot(call.args[0]), _is_text(call)

        def step(numbers: Floats, texts: Texts) -> None:
            if texts[slot] and gives_text:
                texts[result] = apply(texts[slot]) or None
            elif texts[slot]:
                numbers[result] = apply(texts[slot])

        return step

    def _among_texts(self, call: Call, result: int) -> Step:
        """As in a batch, each text stands as its position among those of all operands."""
        apply, slots, gives_text = call.operator.apply, self._indices(call.args), _is_text(call)

        def step(numbers: Floats, texts: Texts) -> None:
            given, operands = texts.take(slots).tolist(), numbers.take(slots)
            levels = sorted(set(filter(None, given)))
            for i, text in enumerate(given):
                if text:
                    operands[i] = levels.index(text)
            value = apply(*operands[:, None]).item()
            if not gives_text:
                numbers[result] = value
            elif not isnan(value):
                texts[result] = levels[int(value)]

        return step

    def _from_state(self, call: Call, result: slice) -> Step:
        """Any operation on its own, with its state if it has one."""
        apply, options, state = call.operator.apply, call.options, self._states.get(call.text)
        frozen = () if call.operator.state is None else (state,)
        readers = [self._operand(call, i, _known_keys(state, i)) for i in range(len(call.args))]

        def step(numbers: Floats, texts: Texts) -> None:
            numbers[result] = apply(*frozen, *[read(numbers, texts) for read in readers], **options)

        return step

    def _operand(
        self, call: Call, position: int, known: np.ndarray | None
    ) -> Callable[[Floats, Texts], Values]:
        slot, is_text = self._slot(call.args[position]), _is_text(call.args[position])
        if not is_text and call.operator.slot(position) is not Slot.KEY:
            return lambda numbers, texts: numbers[slot : slot + 1]
        if known is None:
            return lambda numbers, texts: _as_key((texts if is_text else numbers).item(slot))
        return lambda numbers, texts: _among(known, (texts if is_text else numbers).item(slot))


def _is_text(expr: Expr) -> bool:
    return expr.kind is Kind.TEXT


def _reads_text(call: Call) -> bool:
    return any(map(_is_text, call.args))


def _likeness(call: Call) -> Hashable:
    """Equal for the operations that can share a step."""
    if call.operator in _ANY_OPTIONS:
        return call.operator, _reads_text(call)
    if call.operator.state is not None or _reads_text(call):
        return call
    return call.operator, len(call.args), *call.options.values()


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


def _known_keys(state: Any, position: int) -> np.ndarray | None:
    """The keys among which the state looks for an operand that is a key."""
    match state:
        case Lookup():
            return state.keys
        case Pairs():
            return (state.left, state.right)[position]
        case LinearModel():
            return _known_keys(state.terms[position], 0)
    return None


def _as_key(value: Scalar) -> Keys:
    return as_keys(of_one_row(value))


def _among(known: np.ndarray, value: Any) -> Keys:
    """With a state's own keys as its levels, the state has no search left to do."""
    place = len(known) if value is None else bisect_left(known, value)
    return Keys(np.array([place if place < len(known) and known[place] == value else -1]), known)
