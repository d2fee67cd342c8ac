"""Reading a formula from text. Nothing in it is ever run as code."""

from collections.abc import Mapping, Sequence

from fetchfe._errors import FetchError, unknown
from fetchfe._expr import parsing_linked
from fetchfe._expr.nodes import MAX_DEPTH, MAX_LENGTH, Call, Column, Constant, Expr, Text
from fetchfe._expr.operator import REGISTRY, Operator, Options, Reads
from fetchfe._expr.operators import arithmetic, logic
from fetchfe._expr.printing import COMPARISONS, JOINING_WORDS, PRECEDENCE
from fetchfe._expr.tokens import Tokens, unquoted
from fetchfe._history.schema import Schema
from fetchfe._history.statistics import STATISTICS
from fetchfe._table.cells import TRUTH_VALUES
from fetchfe._table.frame import match_names
from fetchfe._table.values import Kind

_AS_IN_SQL = {"=": "==", "<>": "!="}


def parse(
    formula: str, kinds: Mapping[str, Kind], schema: Schema | None = None, names: Sequence[str] = ()
) -> Expr:
    """The expression that the text spells, over columns of the given kinds and linked tables.

    Given the `names` of all of the table's columns, hidden ones too, a formula may spell one in
    another letter case or without the spaces around it.
    """
    if len(formula) > MAX_LENGTH:
        raise FetchError(f"A formula may be at most {MAX_LENGTH} characters long.")
    tokens = Tokens(formula)
    try:
        return _Parser(tokens, kinds, schema or Schema(), names).whole()
    except FetchError as error:
        place = f"In the formula {formula[:200]!r}, at character {tokens.blamed + 1}"
        raise FetchError(f"{place}: {error}") from None


class _Parser:
    """Precedence climbing, with Python's precedences.

    A word such as `and` is an operator only where no operand could stand, so it can name a column.
    """

    def __init__(
        self, tokens: Tokens, kinds: Mapping[str, Kind], schema: Schema, names: Sequence[str]
    ) -> None:
        self._tokens, self._kinds, self._schema, self._names = tokens, kinds, schema, names
        self._infix = {op.symbol: op for op in REGISTRY.values() if op.symbol and op.inputs[1:]}

    def whole(self) -> Expr:
        expr = self._conditional(0)
        self._tokens.expect("")
        return expr

    def _conditional(self, nesting: int) -> Expr:
        tokens, first = self._tokens, self._expression(nesting, 1)
        if not tokens.take("if"):
            return first
        place, condition = tokens.blamed, self._expression(nesting + 1, 1)
        tokens.expect("else")
        return self._built(place, logic.if_else, condition, first, self._conditional(nesting + 1))

    def _expression(self, nesting: int, least: int) -> Expr:
        if nesting > 2 * MAX_DEPTH:
            raise FetchError(f"A formula may be at most {MAX_DEPTH} operations deep.")
        left, compared = self._prefixed(nesting, least), None
        while (symbol := self._symbol()) and PRECEDENCE[symbol] >= least:
            self._tokens.next()
            place, operator = self._tokens.blamed, self._infix[symbol]
            right = self._expression(nesting + 1, PRECEDENCE[symbol] + (symbol != "**"))
            if compared and symbol in COMPARISONS:  # a < b < c is a < b and b < c
                operator, link = logic.both, self._built(place, operator, compared, right)
                left = self._built(place, operator, left, link)
            else:
                left = self._built(place, operator, left, right)
            compared = right if symbol in COMPARISONS else None
        return left

    def _symbol(self) -> str | None:
        """The infix operator that comes next, if one does."""
        written = self._tokens.peek().lower()
        symbol = _AS_IN_SQL.get(written, written)
        return symbol if symbol in self._infix else None

    def _prefixed(self, nesting: int, least: int) -> Expr:
        tokens, power = self._tokens, PRECEDENCE["**"]
        if tokens.peek() == "-" and tokens.kind(1) == "number" and tokens.peek(2) != "**":
            return Constant(tokens.number())
        if tokens.take("+"):
            return self._expression(nesting + 1, power)
        if tokens.take("-"):
            place, operand = tokens.blamed, self._expression(nesting + 1, power)
            return self._built(place, arithmetic.multiply, operand, Constant(-1))
        if self._negates() and tokens.take("not"):
            if least > PRECEDENCE["not"]:
                raise FetchError("Here a negation needs brackets around it, as in 2 * (not x).")
            place, operand = tokens.blamed, self._expression(nesting + 1, PRECEDENCE["not"])
            return self._built(place, logic.negation, operand)
        return self._atom(nesting)

    def _negates(self) -> bool:
        """If a column is called `not`, the word means that column wherever it can."""
        word, after, kind = self._tokens.peek(), self._tokens.peek(1), self._tokens.kind(1)
        if word not in self._kinds:
            return after != "."
        return after == "(" or (kind not in ("mark", "end") and after.lower() not in JOINING_WORDS)

    def _atom(self, nesting: int) -> Expr:
        tokens = self._tokens
        if tokens.kind() == "number":
            return Constant(tokens.number())
        if tokens.kind() == "string":
            return Text(tokens.text())
        if tokens.take("("):
            inner = self._conditional(nesting + 1)
            tokens.expect(")")
            return inner
        is_word = tokens.kind() == "name"
        name = tokens.name("a column, a number or a function")
        if is_word and tokens.peek() == "(":
            if name in STATISTICS and self._opens_with_rows(name):
                return parsing_linked.aggregate(tokens, self._schema, STATISTICS[name])
            return self._call(name, nesting)
        if tokens.peek() == "." and self._schema.tables:
            return parsing_linked.looked_up(tokens, self._schema, name)
        if name in self._kinds:
            return Column(name, self._kinds[name])
        if is_word and name.lower() in TRUTH_VALUES:
            return Constant(TRUTH_VALUES[name.lower()])
        if is_word and name.lower() in ("null", "none", "nan"):
            raise FetchError(f"{name} is no column. To test for a gap, write is_missing(x).")
        alike = [own for own in self._names if match_names([name.strip()], [own.strip()])]
        if len(alike) == 1 and (name := alike[0]) in self._kinds:
            return Column(name, self._kinds[name])
        tables = (table for table in self._schema.names if table != name)
        raise unknown("column", name, [*self._kinds, *tables])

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
        tokens, operator, args, separator = self._tokens, REGISTRY[name], list[Expr](), "("
        place = tokens.blamed
        options: Options = {}
        while not tokens.take(")"):
            if not tokens.take(separator):
                raise tokens.unexpected("',' or ')'")
            separator, unset = ",", [each for each in operator.options if each not in options]
            if self._is_option(operator, len(args)):
                option = tokens.next()
                if option in options:
                    raise FetchError(f"{name} is given {option} twice.")
                tokens.next()
                options[option] = tokens.literal()
            elif operator.positional and unset and len(args) == len(operator.inputs):
                if tokens.kind() == "name":
                    raise tokens.unexpected(f"the {unset[0]} in quotes")
                options[unset[0]] = tokens.literal()
            else:
                args.append(self._conditional(nesting + 1))
        tokens.blamed, label = place, options.pop("class", None)
        if not isinstance(label, str | None):
            raise FetchError('A class is written in double quotes, as in class="1".')
        if operator is arithmetic.power and len(args) == 2 and not options:
            operator = arithmetic.raised  # as in SQL
        return Call(operator, args, options, label)

    def _is_option(self, operator: Operator, operands: int) -> bool:
        """`bins=4` sets an option, but in `if(size = 4, a, b)` the sign compares."""
        word = self._tokens.peek()
        if self._tokens.kind() != "name" or self._tokens.peek(1) != "=":
            return False
        if word in operator.options or (word == "class" and operator.reads is Reads.TARGET):
            return True
        is_full = operands >= (operator.most_operands or len(operator.inputs))
        return is_full or (word not in self._kinds and bool(operator.options))

    def _built(self, place: int, operator: Operator, *args: Expr) -> Call:
        self._tokens.blamed = place
        return Call(operator, args)
