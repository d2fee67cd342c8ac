"""Reading a formula from text. Nothing in it is ever run as code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.linked import Linked, keys_text
from fetchfe._expr.nodes import MAX_DEPTH, MAX_LENGTH, Call, Column, Constant, Expr, Text
from fetchfe._expr.operator import REGISTRY, Operator, Options, Reads
from fetchfe._expr.operators import arithmetic, logic
from fetchfe._expr.printing import COMPARISONS, JOINING_WORDS, PRECEDENCE, column
from fetchfe._expr.tokens import Tokens, unquoted
from fetchfe._history.query import Filter, Query
from fetchfe._history.schema import HISTORY, Attribute, Schema, Table
from fetchfe._history.statistics import STATISTICS, Statistic
from fetchfe._history.windows import Window
from fetchfe._table.cells import TRUTH_VALUES
from fetchfe._table.frame import match_names
from fetchfe._table.values import Kind

_INFIX = {each.symbol: each for each in REGISTRY.values() if each.symbol and each.inputs[1:]}
_INFIX |= {"=": logic.equal, "<>": logic.not_equal}  # as in SQL


def parse(
    formula: str,
    kinds: Mapping[str, Kind],
    schema: Schema | None = None,
    names: Sequence[str] = (),
    barred: Mapping[str, str] | None = None,
) -> Expr:
    """The expression that the text spells, over columns of the given kinds and linked tables.

    Given the `names` of all of the table's columns, hidden ones too, a formula may spell one in
    another letter case or without the spaces around it. `barred` says why a column, or a
    `table.column`, may not be read.
    """
    if len(formula) > MAX_LENGTH:
        raise FetchError(f"A formula may be at most {MAX_LENGTH} characters long.")
    tokens = Tokens(formula)
    try:
        expr = _Parser(tokens, kinds, schema or Schema(), names, barred or {}).formula(0)
        tokens.expect("")
    except FetchError as error:
        place = f"In the formula {formula[:200]!r}, at character {tokens.blamed + 1}"
        raise FetchError(f"{place}: {error}") from None
    return expr


@dataclass
class _Parser:
    """Precedence climbing, with Python's precedences.

    A word such as `and` is an operator only where no operand could stand, so it can name a column.
    """

    tokens: Tokens
    kinds: Mapping[str, Kind]
    schema: Schema
    names: Sequence[str]
    barred: Mapping[str, str]

    def formula(self, nesting: int) -> Expr:
        tokens, first = self.tokens, self._expression(nesting, 1)
        if not tokens.take("if"):
            return first
        place, condition = tokens.blamed, self._expression(nesting + 1, 1)
        tokens.expect("else")
        return self._built(place, logic.if_else, condition, first, self.formula(nesting + 1))

    def _expression(self, nesting: int, least: int) -> Expr:
        if nesting > 2 * MAX_DEPTH:
            raise FetchError(f"A formula may be at most {MAX_DEPTH} operations deep.")
        tokens, left, compared = self.tokens, self._prefixed(nesting, least), None
        while operator := _INFIX.get(tokens.peek().lower()):
            if PRECEDENCE[symbol := str(operator.symbol)] < least:
                break
            tokens.next()
            place = tokens.blamed
            right = self._expression(nesting + 1, PRECEDENCE[symbol] + (symbol != "**"))
            if compared and symbol in COMPARISONS:  # a < b < c is a < b and b < c
                operator, link = logic.both, self._built(place, operator, compared, right)
                left = self._built(place, operator, left, link)
            else:
                left = self._built(place, operator, left, right)
            compared = right if symbol in COMPARISONS else None
        return left

    def _prefixed(self, nesting: int, least: int) -> Expr:
        tokens, power = self.tokens, PRECEDENCE["**"]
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
        word, after, kind = self.tokens.peek(), self.tokens.peek(1), self.tokens.kind(1)
        if word not in self.kinds:
            return after != "."
        return after == "(" or (kind not in ("mark", "end") and after.lower() not in JOINING_WORDS)

    def _atom(self, nesting: int) -> Expr:
        tokens = self.tokens
        if tokens.kind() == "number":
            return Constant(tokens.number())
        if tokens.kind() == "string":
            return Text(tokens.text())
        if tokens.take("("):
            inner = self.formula(nesting + 1)
            tokens.expect(")")
            return inner
        is_word = tokens.kind() == "name"
        name = tokens.name("a column, a number or a function")
        if is_word and tokens.peek() == "(":
            if name in STATISTICS and self._opens_with_rows(name):
                return self._aggregate(STATISTICS[name])
            return self._call(name, nesting)
        if self.schema.tables and tokens.take("."):
            return self._looked_up(name)
        if name in self.kinds:
            return Column(name, self.kinds[name])
        if is_word and name.lower() in TRUTH_VALUES:
            return Constant(TRUTH_VALUES[name.lower()])
        if is_word and name.lower() in ("null", "none", "nan"):
            raise FetchError(
                f"{name} is no column. To test for a missing value, write is_missing(x)."
            )
        alike = [own for own in self.names if match_names([name.strip()], [own.strip()])]
        if len(alike) == 1 and (name := alike[0]) in self.kinds:
            return Column(name, self.kinds[name])
        self._refuse_barred(name)
        tables = (table for table in self.schema.names if table != name)
        raise unknown("column", name, [*self.kinds, *tables])

    def _refuse_barred(self, name: str) -> None:
        if name in self.barred:
            raise FetchError(f"It reads {name!r}, which is {self.barred[name]}.")

    def _opens_with_rows(self, name: str) -> bool:
        """`count(orders)` counts a table's rows, but `count(city)` is an operator on a column."""
        first, after = unquoted(self.tokens.peek(1)), self.tokens.peek(2)
        if name not in REGISTRY:
            return bool(self.schema.tables)
        has_rows = first in self.schema.names and not self.schema.table(first).lookup
        return has_rows and after != "(" and (after == "." or first not in self.kinds)

    def _call(self, name: str, nesting: int) -> Call:
        if name not in REGISTRY:
            raise unknown("operator", name, REGISTRY)
        tokens, operator, args, separator = self.tokens, REGISTRY[name], list[Expr](), "("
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
                args.append(self.formula(nesting + 1))
        tokens.blamed, label = place, options.pop("class", None)
        if not isinstance(label, str | None):
            raise FetchError('A class is written in double quotes, as in class="1".')
        if operator is arithmetic.power and len(args) == 2 and not options:
            operator = arithmetic.raised  # as in SQL
        return Call(operator, args, options, label)

    def _is_option(self, operator: Operator, operands: int) -> bool:
        """`bins=4` sets an option, but in `if(size = 4, a, b)` the sign compares."""
        word = self.tokens.peek()
        if self.tokens.kind() != "name" or self.tokens.peek(1) != "=":
            return False
        if word in operator.options or (word == "class" and operator.reads is Reads.TARGET):
            return True
        is_full = operands >= (operator.most_operands or len(operator.inputs))
        return is_full or (word not in self.kinds and bool(operator.options))

    def _built(self, place: int, operator: Operator, *args: Expr) -> Call:
        self.tokens.blamed = place
        return Call(operator, args)

    def _looked_up(self, name: str) -> Linked:
        """After the lookup's name and the point, as in `drivers.dob`."""
        if self.schema.chain(table := self.schema.table(name)):
            raise FetchError(
                f"A row can have many {name}, so take a statistic, such as their mean."
            )
        return Linked(Query(table, column=self._attribute(table, (self.tokens.name(),))))

    def _aggregate(self, statistic: Statistic) -> Linked:
        """After its name, as in `mean(orders.amount, where status = "paid", last=5)`."""
        tokens, by, where, window = self.tokens, None, None, None
        tokens.expect("(")
        name = tokens.name()
        subject = tokens.dotted() if tokens.take(".") and not tokens.take("*") else None
        while tokens.take(","):
            word = tokens.name()
            if word == "where" and where is None:
                tested = tokens.dotted()
                tokens.expect("==" if tokens.peek() == "==" else "=")
                where = tested, tokens.literal()
            elif word == "by" and by is None and name == HISTORY and tokens.take("="):
                by = self._keys()
            elif word == statistic.window and window is None and tokens.take("="):
                window = Window.read(tokens.literal())
            else:
                raise FetchError(
                    f"{statistic.name} takes {'by=, ' * (name == HISTORY)}where and "
                    f"{statistic.window}=, once each, not {word!r}."
                )
        tokens.expect(")")
        table = self.schema.table(name)
        table = self._history(by) if name == HISTORY else table
        if table.lookup:
            raise FetchError(f"{name} is a lookup, with one row a key, so it has no statistics.")
        read = self._attribute(table, subject) if subject else None
        kept = Filter(self._attribute(table, where[0]), where[1]) if where else None
        return Linked(Query(table, statistic, read, kept, window))

    def _attribute(self, table: Table, path: tuple[str, ...]) -> Attribute:
        """`path` is a column's name, after that of its lookup if it has one."""
        known = {
            (each.table, each.field.label)[each.table == table.name :]: each
            for each in self.schema.attributes(table)
            if not table.lookup or each.table == table.name
        }
        if path in known:
            return known[path]
        self._refuse_barred(".".join([table.name, *path][-2:]))
        error = unknown(f"column of {table.name}", ".".join(path), list(map(".".join, known)))
        if table.name == HISTORY and table.target is None:
            raise FetchError(f"{error} To read earlier targets, set horizon.")
        raise error

    def _keys(self) -> str:
        """In the form of `keys_text`."""
        tokens = self.tokens
        if not tokens.take("("):
            return column(tokens.name())
        parts = [] if tokens.peek() == ")" else [column(tokens.name())]
        while (mark := tokens.peek()) in (",", "=") and tokens.take(mark):
            parts += [", " if mark == "," else " = ", column(tokens.name())]
        tokens.expect(")")
        return parts[0] if len(parts) == 1 else f"({''.join(parts)})"

    def _history(self, by: str | None) -> Table:
        tables = {keys_text(table): table for table in self.schema.tables if table.name == HISTORY}
        if by is None and len(tables) > 1:
            raise FetchError(f"Say by which key, as in by={next(iter(tables))}.")
        if by is not None and by not in tables:
            raise unknown("key of history", by, tables)
        return tables[by or next(iter(tables))]
