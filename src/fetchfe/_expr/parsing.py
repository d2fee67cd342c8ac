"""Reading a formula from text. Nothing in it is ever run as code."""

from collections.abc import Mapping

from fetchfe._errors import FetchError, unknown
from fetchfe._expr import parsing_linked
from fetchfe._expr.nodes import MAX_DEPTH, MAX_LENGTH, Call, Column, Constant, Expr
from fetchfe._expr.operator import REGISTRY, Options
from fetchfe._expr.printing import PRECEDENCE
from fetchfe._expr.tokens import Tokens, unquoted
from fetchfe._history.schema import Schema
from fetchfe._history.statistics import STATISTICS
from fetchfe._table.values import Kind


def parse(formula: str, kinds: Mapping[str, Kind], schema: Schema | None = None) -> Expr:
    """The expression that the text spells, over columns of the given kinds and linked tables."""
    if len(formula) > MAX_LENGTH:
        raise FetchError(f"A formula may be at most {MAX_LENGTH} characters long.")
    try:
        return _Parser(Tokens(formula), kinds, schema or Schema()).whole()
    except FetchError as error:
        raise FetchError(f"In the formula {formula[:200]!r}: {error}") from None


class _Parser:
    """Precedence climbing."""

    def __init__(self, tokens: Tokens, kinds: Mapping[str, Kind], schema: Schema) -> None:
        self._tokens, self._kinds, self._schema = tokens, kinds, schema
        self._infix = {op.symbol: op for op in REGISTRY.values() if op.symbol}

    def whole(self) -> Expr:
        expr = self._expression(0, 1)
        self._tokens.expect("")
        return expr

    def _expression(self, nesting: int, least: int) -> Expr:
        if nesting > 2 * MAX_DEPTH:
            raise FetchError(f"A formula may be at most {MAX_DEPTH} operations deep.")
        left = self._atom(nesting)
        while PRECEDENCE.get(self._tokens.peek(), 0) >= least:
            symbol = self._tokens.next()
            right = self._expression(nesting + 1, PRECEDENCE[symbol] + 1)
            left = Call(self._infix[symbol], [left, right])
        return left

    def _atom(self, nesting: int) -> Expr:
        tokens = self._tokens
        if tokens.kind(int(tokens.peek() == "-")) == "number":
            return Constant(tokens.number())
        if tokens.take("-"):
            return Call(self._infix["*"], [self._expression(nesting + 1, 3), Constant(-1)])
        if tokens.take("("):
            inner = self._expression(nesting + 1, 1)
            tokens.expect(")")
            return inner
        if tokens.kind() == "name" and tokens.peek(1) == "(":
            name = tokens.next()
            if name in STATISTICS and self._opens_with_rows(name):
                return parsing_linked.aggregate(tokens, self._schema, STATISTICS[name])
            return self._call(name, nesting)
        name = tokens.name("a column, a number or a function")
        if tokens.peek() == "." and self._schema.tables:
            return parsing_linked.looked_up(tokens, self._schema, name)
        if name not in self._kinds:
            raise unknown("column", name, self._kinds)
        return Column(name, self._kinds[name])

    def _opens_with_rows(self, name: str) -> bool:
        """`count(orders)` counts a table's rows, but `count(city)` is an operator on a column."""
        first, after = unquoted(self._tokens.peek(1)), self._tokens.peek(2)
        if name not in REGISTRY:
            return bool(self._schema.tables)
        has_rows = first in self._schema.names and not self._schema.table(first).lookup
        return has_rows and after != "(" and (after == "." or first not in self._kinds)

    def _call(self, name: str, nesting: int) -> Call:
        if name not in REGISTRY:
            raise unknown("operator", name, REGISTRY)
        tokens, args, separator = self._tokens, list[Expr](), "("
        options: Options = {}
        while tokens.peek() != ")":
            tokens.expect(separator)
            separator = ","
            if tokens.peek(1) == "=":
                option = tokens.next()
                tokens.next()
                if option in options:
                    raise FetchError(f"{name} is given {option} twice.")
                options[option] = tokens.literal()
            else:
                args.append(self._expression(nesting + 1, 1))
        tokens.next()
        label = options.pop("class", None)
        if not isinstance(label, str | None):
            raise FetchError('A class is written in double quotes, as in class="1".')
        return Call(REGISTRY[name], args, options, label)
