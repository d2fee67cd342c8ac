"""Frozen statistics in SQL: joins for what is stored per key, and CASE for the rest."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from fetchfe._export.sql_lookups import Frozen, frozen
from fetchfe._export.sql_values import Sql, column, double, fill, literal, total
from fetchfe._export.sql_words import scores
from fetchfe._export.sql_writer import Writer
from fetchfe._expr.states import LinearModel, Lookup, Pairs, Slope, Steps, Words
from fetchfe._plan.contents import Category


class Statistics:
    """Translates states, and collects the tables and joins that the translations rely on."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.tables: dict[str, Frozen] = {}  # by their names in the query
        self._names: dict[str, str] = {}
        self.joins: list[exp.Join] = []
        self.scores: dict[str, exp.Select] = {}  # parts of the query, which the joins read
        self.sources: dict[str, str] = {}  # the first step that has each column

    def find(self, state: Any, operands: Sequence[Sql]) -> list[Sql]:
        """The SQL of each number that the state's own `find` gives for a row."""
        match state:
            case Lookup():
                return self._lookup(state, operands[-1])
            case Pairs():
                table = frozen(state)
                return [self._join(table, operands)[-1] if table.rows else exp.Null()]
            case Steps():
                return [_step(state, operands[0])]
            case Slope():
                return [_slope(state, operands[0])]
            case Words():
                return [self._score(state, operands[0])]
            case LinearModel():
                pairs = zip(state.terms, operands, strict=True)
                terms = [self.find(term, [operand])[0] for term, operand in pairs]
                return [total([literal(state.intercept.item()), *terms])]
        raise TypeError(f"{type(state).__name__} has no SQL form")

    def among(self, category: Category, value: Sql) -> Sql:
        """The value if it is one of the levels, and NULL if not."""
        table = frozen(category)
        return self._join(table, [value])[0] if table.rows else fill("NULLIF(:x, :x)", x=value)

    def _lookup(self, state: Lookup, key: Sql) -> list[Sql]:
        table, default = frozen(state), state.default.tolist()
        if not table.rows:
            return [double(literal(value)) for value in default]
        matched, *values = self._join(table, [key])
        template = "CASE WHEN :matched IS NULL THEN :other ELSE :value END"
        return [
            fill(template, matched=matched, other=literal(other), value=value)
            for value, other in zip(values, default, strict=True)
        ]

    def _score(self, state: Words, text: Sql) -> Sql:
        writer, table = self._writer, frozen(state)
        if not table.rows:
            return double(literal(0.0))
        name = f"fetchfe_scores_{len(self.scores) + 1}"
        source = self.sources[text.name] if isinstance(text, exp.Column) else ""
        self.scores[name] = scores(writer, text, source, self._named(table), state.words)
        on = column(name, "key_1").eq(writer.form(writer.dialect.digest, x=text))
        self.joins.append(exp.Join(this=exp.table_(name), side="LEFT", on=on))
        return fill("COALESCE(:score, 0)", score=column(name, "value_1"))

    def _named(self, table: Frozen) -> str:
        name = self._names.setdefault(table.name, f"fetchfe_frozen_{len(self._names) + 1}")
        self.tables[name] = table
        return name

    def _join(self, table: Frozen, keys: Sequence[Sql]) -> list[exp.Column]:
        """Join the row that has those keys, and return all of its columns."""
        name, alias = self._named(table), f"found_{len(self.joins) + 1}"
        columns = [column(alias, heading) for heading in table.headings]
        matches = [
            own.eq(key if isinstance(example, str) else self._writer.numeric_key(key))
            for own, key, example in zip(columns, keys, table.rows[0], strict=False)
        ]
        on = exp.and_(*matches)
        self.joins.append(exp.Join(this=exp.table_(name, alias=alias), side="LEFT", on=on))
        return columns


def _slope(state: Slope, x: Sql) -> Sql:
    return fill(
        "CASE WHEN :x IS NULL THEN :gap "
        "ELSE CASE WHEN :x < :low THEN :low WHEN :x > :high THEN :high ELSE :x END * :slope END",
        x=x,
        gap=literal(state.gap.item()),
        low=literal(state.low),
        high=literal(state.high),
        slope=literal(state.slope.item()),
    )


def _step(state: Steps, x: Sql) -> Sql:
    """One flat CASE, since databases limit how deep an expression may nest."""
    tests = [*(x < literal(edge) for edge in state.edges.tolist()), x.is_(exp.Null()).not_()]
    return exp.Case(ifs=[exp.If(this=test, true=literal(i)) for i, test in enumerate(tests)])
