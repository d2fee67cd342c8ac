"""Reading a formula from text. Nothing in it is ever run as code."""

import json
import math
import re
from collections.abc import Mapping

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.nodes import MAX_DEPTH, MAX_LENGTH, Call, Column, Constant, Expr
from fetchfe._expr.operator import REGISTRY, Option, Options
from fetchfe._expr.printing import PLAIN_NAME, PRECEDENCE
from fetchfe._table.values import Kind

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<name>{PLAIN_NAME})
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<string>"(?:[^"\\]|\\.)*")
      | (?P<unclosed>[`"].*)
      | (?P<mark>\S)""",
    re.VERBOSE | re.DOTALL,
)
_END = ("end", "")


def parse(formula: str, kinds: Mapping[str, Kind]) -> Expr:
    """The expression that the text spells, over columns of the given kinds."""
    if len(formula) > MAX_LENGTH:
        raise FetchError(f"A formula may be at most {MAX_LENGTH} characters long.")
    try:
        return _Parser(formula, kinds).whole()
    except FetchError as error:
        raise FetchError(f"In the formula {formula[:200]!r}: {error}") from None


class _Parser:
    """Precedence climbing over a list of (type, text) tokens."""

    def __init__(self, formula: str, kinds: Mapping[str, Kind]) -> None:
        self._tokens = [(str(m.lastgroup), m.group()) for m in _TOKEN.finditer(formula)]
        self._tokens += [_END, _END]
        self._position = 0
        self._kinds = kinds
        self._infix = {op.symbol: op for op in REGISTRY.values() if op.symbol}

    def whole(self) -> Expr:
        expr = self._expression(0, 1)
        self._expect("")
        return expr

    def _expression(self, nesting: int, least: int) -> Expr:
        if nesting > 2 * MAX_DEPTH:
            raise FetchError(f"A formula may be at most {MAX_DEPTH} operations deep.")
        left = self._atom(nesting)
        while PRECEDENCE.get(self._peek(), 0) >= least:
            symbol = self._next()[1]
            right = self._expression(nesting + 1, PRECEDENCE[symbol] + 1)
            left = Call(self._infix[symbol], [left, right])
        return left

    def _atom(self, nesting: int) -> Expr:
        kind, text = self._tokens[self._position]
        if kind == "number" or (text == "-" and self._tokens[self._position + 1][0] == "number"):
            return Constant(self._number())
        self._next()
        if text == "-":
            return Call(self._infix["*"], [self._expression(nesting + 1, 3), Constant(-1)])
        if text == "(":
            inner = self._expression(nesting + 1, 1)
            self._expect(")")
            return inner
        if kind == "name" and self._peek() == "(":
            return self._call(text, nesting)
        if kind not in ("name", "quoted"):
            raise _unexpected(text, "a column, a number or a function")
        name = text[1:-1].replace("``", "`") if kind == "quoted" else text
        if name not in self._kinds:
            raise unknown("column", name, self._kinds)
        return Column(name, self._kinds[name])

    def _call(self, name: str, nesting: int) -> Call:
        if name not in REGISTRY:
            raise unknown("operator", name, REGISTRY)
        args: list[Expr] = []
        options: Options = {}
        separator = "("
        while self._peek() != ")":
            self._expect(separator)
            separator = ","
            if self._peek(1) == "=":
                option = self._next()[1]
                self._next()
                if option in options:
                    raise FetchError(f"{name} is given {option} twice.")
                options[option] = self._literal()
            else:
                args.append(self._expression(nesting + 1, 1))
        self._next()
        label = options.pop("class", None)
        if not isinstance(label, str | None):
            raise FetchError('A class is written in double quotes, as in class="1".')
        return Call(REGISTRY[name], args, options, label)

    def _literal(self) -> Option:
        if self._tokens[self._position][0] != "string":
            return self._number()
        try:
            return str(json.loads(self._next()[1]))
        except ValueError as error:
            raise FetchError(f"A quoted text is malformed: {error}.") from None

    def _number(self) -> float:
        sign = self._next()[1] if self._peek() == "-" else ""
        kind, text = self._next()
        if kind != "number" or not math.isfinite(float(text)):
            raise _unexpected(text, "a finite number")
        return float(sign + text)

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[self._position + ahead][1]

    def _next(self) -> tuple[str, str]:
        token = self._tokens[self._position]
        self._position += token is not _END
        return token

    def _expect(self, mark: str) -> None:
        if (text := self._next()[1]) != mark:
            raise _unexpected(text, repr(mark) if mark else "the end")


def _unexpected(text: str, expected: str) -> FetchError:
    found = repr(text[:40]) if text else "the end"
    hint = " A name with spaces or signs goes in `backticks`." if text else ""
    return FetchError(f"Expected {expected}, but found {found}.{hint}")
