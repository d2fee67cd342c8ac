"""Frozen statistics in SQL: joins for what is stored per key, and CASE for the rest."""

from collections.abc import Sequence
from typing import Any

from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_lookups import Frozen, frozen
from fetchfe._export.sql_text import Parts, Sql, all_of, column, double, form, literal, total
from fetchfe._export.sql_words import scores
from fetchfe._expr.states import LinearModel, Lookup, Pairs, Slope, Steps, Words
from fetchfe._plan.contents import Category


class Statistics:
    """Translates states, and collects the tables and joins that the translations rely on."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.tables: dict[Frozen, str] = {}  # with their names in the query
        self.joins: list[Sql] = []  # of the step being written
        self.scores: Parts = {}  # which the joins read
        self.sources: dict[Sql, str] = {}  # the first step that has each column

    def find(self, state: Any, operands: Sequence[Sql]) -> list[Sql]:
        """The SQL of each number that the state's own `find` gives for a row."""
        x = operands[-1]
        match state:
            case Lookup():
                return self._lookup(state, x)
            case Pairs():
                table = frozen(state)
                return [self._join(table, operands)[-1] if table.rows else "NULL"]
            case Steps():
                return [_step(state, x)]
            case Slope():
                return [_slope(state, x)]
            case Words():
                return [self._score(state, x)]
            case LinearModel():
                pairs = zip(state.terms, operands, strict=True)
                terms = [self.find(term, [operand])[0] for term, operand in pairs]
                return [total([literal(state.intercept.item()), *terms])]
        raise TypeError(f"{type(state).__name__} has no SQL form")

    def among(self, category: Category, x: Sql) -> Sql:
        """The value if it is one of the levels, and NULL if not."""
        table = frozen(category)
        return self._join(table, [x])[0] if table.rows else f"NULLIF({x}, {x})"

    def _lookup(self, state: Lookup, key: Sql) -> list[Sql]:
        table, defaults = frozen(state), map(literal, state.default.tolist())
        if not table.rows:
            return list(map(double, defaults))
        matched, *values = self._join(table, [key])
        return [
            f"CASE WHEN {matched} IS NULL THEN {default} ELSE {value} END"
            for value, default in zip(values, defaults, strict=True)
        ]

    def _score(self, state: Words, text: Sql) -> Sql:
        if not (table := frozen(state)).rows:
            return double(literal(0))
        name, source = f"fetchfe_scores_{len(self.scores) + 1}", self.sources.get(text, "")
        self.scores[name] = scores(self._dialect, text, source, self._named(table), state.words)
        digest = form(self._dialect.digest, x=text)
        self.joins.append(f'LEFT JOIN {name} ON {name}."key_1" = {digest}')
        return f'COALESCE({name}."value_1", 0)'

    def _named(self, table: Frozen) -> str:
        return self.tables.setdefault(table, f"fetchfe_frozen_{len(self.tables) + 1}")

    def _join(self, table: Frozen, keys: Sequence[Sql]) -> list[Sql]:
        """Join the row that has those keys, and return all of its columns."""
        alias = f"found_{len(self.joins) + 1}"
        columns = [column(heading, alias) for heading in table.headings]
        same = all_of(
            f"{own} = {key if isinstance(cell, str) else form(self._dialect.numeric_key, x=key)}"
            for own, key, cell in zip(columns, keys, table.rows[0], strict=False)
        )
        self.joins.append(f"LEFT JOIN {self._named(table)} AS {alias} ON {same}")
        return columns


def _slope(state: Slope, x: Sql) -> Sql:
    low, high = literal(state.low), literal(state.high)
    held = f"CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END"
    slope, if_missing = literal(state.slope.item()), literal(state.gap.item())
    return f"CASE WHEN {x} IS NULL THEN {if_missing} ELSE {held} * {slope} END"


def _step(state: Steps, x: Sql) -> Sql:
    """One flat CASE, since databases limit how deep an expression may nest."""
    tests = [*(f"{x} < {literal(edge)}" for edge in state.edges.tolist()), f"{x} IS NOT NULL"]
    branches = (f"WHEN {test} THEN {literal(i)}" for i, test in enumerate(tests))
    return f"CASE {' '.join(branches)} END"
