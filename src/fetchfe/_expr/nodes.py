"""The parts of a formula: columns, constants, and calls of operators."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from fetchfe._errors import FetchError
from fetchfe._expr import printing
from fetchfe._expr.expression import Expr as Expr
from fetchfe._expr.operator import Operator, Option, Reads, Slot
from fetchfe._table.cells import as_level
from fetchfe._table.values import Kind

MAX_DEPTH = 32
MAX_LENGTH = 100_000
MAX_OPTION = 1_000

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)


class Variable(Expr):
    """A value that is read from the user's tables. `name` is that of the column behind it."""

    name: str


class Column(Variable):
    def __init__(self, name: str, kind: Kind) -> None:
        self.name, self.kind, self.text = name, kind, printing.column(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.name, self.kind)


class Constant(Expr):
    """A number, unless it is a `Text` or a `Date`."""

    value: Any

    def __init__(self, value: float) -> None:
        if not math.isfinite(value):
            raise FetchError(f"A constant must be finite, not {value}.")
        self.value = float(value) + 0.0  # -0.0 prints as 0, so it must be 0
        self.kind, self.text = Kind.NUMBER, printing.literal(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.value,)


class Text(Constant):
    """Spelt as a column's cells are read, so that it can equal one."""

    def __init__(self, written: str) -> None:
        self.value = as_level(written)
        if not self.value:
            raise FetchError("An empty text counts as missing. Test for that with is_missing.")
        if re.search("[\ud800-\udfff]", self.value):
            raise FetchError("A quoted text is malformed: it has half of a surrogate pair.")
        self.kind, self.text = Kind.TEXT, printing.literal(self.value)


class Date(Constant):
    """A text that stands where a date is needed. Like a column, it is on the wall clock."""

    def __init__(self, written: str) -> None:
        moment = None
        with suppress(ValueError):
            moment = datetime.fromisoformat(written) if _ISO_DATE.fullmatch(written) else None
        if moment is None:
            raise FetchError(
                f'{printing.literal(written)} is not a date such as "2024-01-31" or '
                '"2024-01-31 13:30:00", without a time zone. For a time of day, use hour.'
            )
        self.value = moment.replace(tzinfo=UTC).timestamp()
        self.kind = Kind.DATE
        self.text = printing.literal(moment.isoformat(" ").removesuffix(" 00:00:00"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Date, (self.text.strip('"'),)


class Call(Expr):
    """An operator on operands. `label` is the class that a target-reading operator describes."""

    def __init__(
        self,
        operator: Operator,
        args: Iterable[Expr],
        options: Mapping[str, Option] | None = None,
        label: str | None = None,
    ) -> None:
        args = _with_dates(operator, tuple(args))
        if operator.commutative:
            args = sorted(args, key=canonical_order)
        self.operator, self.args, self.label = operator, tuple(args), label
        self.options = _typed_options(operator, options or {})
        self.kind, self.symbol = operator.output, operator.symbol
        self._check_operands()
        if operator.alike_from is not None:
            shared = _shared_kind(operator, self.args[operator.alike_from :])
            self.kind = shared if operator.chooses else self.kind
        self.depth = 1 + max(arg.depth for arg in self.args)
        if self.depth > MAX_DEPTH:
            raise FetchError(f"A formula may be at most {MAX_DEPTH} operations deep.")
        self.size = 1 + sum(arg.size for arg in self.args)
        self.reads_target = operator.reads is Reads.TARGET or any(a.reads_target for a in self.args)
        self.reads_others = operator.reads in (Reads.TARGET, Reads.PEERS) or any(
            a.reads_others for a in self.args
        )
        self.text = printing.call(operator, self.args, self.options, label)
        if len(self.text) > MAX_LENGTH:
            raise FetchError(f"A formula may be at most {MAX_LENGTH} characters long.")

    def labelled(self, label: str | None) -> "Call":
        return self if label == self.label else Call(self.operator, self.args, self.options, label)

    def _check_operands(self) -> None:
        operator, count = self.operator, len(self.args)
        least = len(operator.inputs)
        most = operator.most_operands or least
        if not least <= count <= most:
            expected = f"{least} to {most}" if most > least else least
            raise FetchError(f"{operator.name} takes {expected} operand(s), not {count}.")
        if self.label is not None and operator.reads is not Reads.TARGET:
            raise FetchError(f"{operator.name} does not read the target, so it takes no class.")
        for position, arg in enumerate(self.args):
            if arg.kind not in operator.slot(position).kinds:
                raise FetchError(
                    f"{_called(operator)} cannot take {arg.text}, which is {arg.kind}."
                )
            # Statistics of a cross-fitted column would carry each row's target back to that row.
            if arg.reads_target and operator.fit is not None:
                raise FetchError(f"{operator.name} cannot take {arg.text}: it reads the target.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.operator, self.args, self.options, self.label)


def _called(operator: Operator) -> str:
    return repr(operator.symbol) if operator.symbol else operator.name


def _with_dates(operator: Operator, args: Sequence[Expr]) -> Sequence[Expr]:
    """With each quoted text as a date, if the operator or the operands beside it call for one."""
    first = 0 if Slot.DATE in operator.inputs else operator.alike_from
    if first is None or (
        operator.alike_from is not None and all(arg.kind is not Kind.DATE for arg in args[first:])
    ):
        return args
    return [*args[:first], *(Date(a.value) if isinstance(a, Text) else a for a in args[first:])]


def _shared_kind(operator: Operator, args: Sequence[Expr]) -> Kind:
    """Numbers mix with booleans and with codes, and no other kinds mix."""
    apart = [arg for arg in args if arg.kind in (Kind.TEXT, Kind.DATE)]
    if not apart:
        return Kind.CODE if any(arg.kind is Kind.CODE for arg in args) else Kind.NUMBER
    for arg in args:
        if arg.kind is not apart[0].kind:
            raise FetchError(
                f"{_called(operator)} cannot take {apart[0].text}, which is {apart[0].kind}, with "
                f"{arg.text}, which is {arg.kind}. Texts and dates need quotes, and numbers do not."
            )
    return apart[0].kind


def canonical_order(expr: Expr) -> tuple[bool, int, str]:
    """Deep operands first, which needs the fewest brackets, and constants last."""
    return isinstance(expr, Constant), -expr.depth, expr.text


def _typed_options(operator: Operator, options: Mapping[str, Option]) -> dict[str, Any]:
    if options.keys() != operator.options.keys():
        expected = ", ".join(operator.options) or "none"
        raise FetchError(f"The options of {operator.name} are: {expected}.")
    for name, kind in operator.options.items():
        value = options[name]
        if kind is int and (isinstance(value, str) or value % 1 or not 1 <= value <= MAX_OPTION):
            raise FetchError(f"{name} in {operator.name} must be whole, from 1 to {MAX_OPTION}.")
        if kind is float if isinstance(value, str) else not math.isfinite(value):
            raise FetchError(f"{name} in {operator.name} must be a finite number.")
    return {
        name: options[name] if kind is object else kind(options[name])
        for name, kind in operator.options.items()
    }


def calls(exprs: Iterable[Expr]) -> list[Call]:
    """The distinct operations in the expressions, in an order in which they can be computed."""
    return list(dict.fromkeys(p for e in exprs for p in e.walk() if isinstance(p, Call)))


def variables(exprs: Iterable[Expr]) -> list[Variable]:
    return list(dict.fromkeys(p for e in exprs for p in e.walk() if isinstance(p, Variable)))


def column_names(exprs: Iterable[Expr]) -> set[str]:
    return {part.name for expr in exprs for part in expr.walk() if isinstance(part, Column)}
