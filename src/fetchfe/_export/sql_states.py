"""Frozen statistics in SQL: joins on tables of VALUES, and CASE for the rest."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from sqlglot import exp

from fetchfe._export.sql_values import Sql, column, double, fill, literal
from fetchfe._expr.states import LinearModel, Lookup, Pairs, Slope, Steps

Rows = tuple[tuple[Any, ...], ...]


class Statistics:
    """Translates states, and collects the tables and joins that the translations rely on."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._names: dict[Rows, str] = {}
        self.joins: list[exp.Join] = []

    def find(self, state: Any, operands: Sequence[Sql]) -> list[Sql]:
        """The SQL of each number that the state's own `find` gives for a row."""
        match state:
            case Lookup():
                return self._lookup(state, operands[-1])
            case Pairs():
                return [self._pair(state, operands)]
            case Steps():
                return [_step(state, operands[0])]
            case Slope():
                return [self._slope(state, operands[0])]
            case LinearModel():
                pairs = zip(state.terms, operands, strict=True)
                terms = [self.find(term, [operand])[0] for term, operand in pairs]
                return [total([literal(state.intercept.item()), *terms])]
        raise TypeError(f"{type(state).__name__} has no SQL form")

    def tables(self) -> dict[str, exp.Select]:
        return {name: self._table(rows) for rows, name in self._names.items()}

    def _lookup(self, state: Lookup, key: Sql) -> list[Sql]:
        default = state.default.tolist()
        rows = tuple(
            (level, *values)
            for level, values in zip(state.keys.tolist(), state.values.tolist(), strict=True)
            if values != default
        )
        if not rows:
            return [double(literal(value)) for value in default]
        matched, *values = self._join(rows, [key])
        template = "CASE WHEN :matched IS NULL THEN :other ELSE :value END"
        return [
            fill(template, self._dialect, matched=matched, other=literal(other), value=value)
            for value, other in zip(values, default, strict=True)
        ]

    def _pair(self, state: Pairs, keys: Sequence[Sql]) -> Sql:
        if not len(state.pairs):
            return exp.Null()
        i, j = np.divmod(state.pairs.astype(int), len(state.right))
        rows = zip(state.left[i].tolist(), state.right[j].tolist(), range(len(i)), strict=True)
        return self._join(tuple(rows), keys)[-1]

    def _slope(self, state: Slope, x: Sql) -> Sql:
        return fill(
            "CASE WHEN :x IS NULL THEN :gap ELSE LEAST(GREATEST(:x, :low), :high) * :slope END",
            self._dialect,
            x=x,
            gap=literal(state.gap.item()),
            low=literal(state.low),
            high=literal(state.high),
            slope=literal(state.slope.item()),
        )

    def _join(self, rows: Rows, keys: Sequence[Sql]) -> list[exp.Column]:
        """Join the rows whose leading values equal the keys, and return all of their columns."""
        name = self._names.setdefault(rows, f"fetchfe_lookup_{len(self._names) + 1}")
        alias = f"found_{len(self.joins) + 1}"
        columns = [column(alias, heading) for heading in _headings(rows)]
        matches = [own.eq(key) for own, key in zip(columns, keys, strict=False)]
        table = exp.table_(name, alias=alias)
        self.joins.append(exp.Join(this=table, side="LEFT", on=exp.and_(*matches)))
        return columns

    def _table(self, rows: Rows) -> exp.Select:
        # The first row settles the type of each column.
        first = [literal(v) if isinstance(v, str) else double(literal(v)) for v in rows[0]]
        cells = [first, *([literal(value) for value in row] for row in rows[1:])]
        headings = [] if self._dialect == "sqlite" else _headings(rows)
        alias = exp.TableAlias(
            this=exp.to_identifier("frozen"),
            columns=[exp.to_identifier(heading, quoted=True) for heading in headings],
        )
        values = exp.Values(expressions=[exp.Tuple(expressions=row) for row in cells], alias=alias)
        return exp.select("*").from_(values, copy=False)


def _headings(rows: Rows) -> list[str]:
    """The names that SQLite gives to the columns of VALUES, and lets no one change."""
    return [f"column{i + 1}" for i in range(len(rows[0]))]


def _step(state: Steps, x: Sql) -> Sql:
    """One flat CASE, since databases limit how deep an expression may nest."""
    tests = [*(x < literal(edge) for edge in state.edges.tolist()), x.is_(exp.Null()).not_()]
    return exp.Case(ifs=[exp.If(this=test, true=literal(i)) for i, test in enumerate(tests)])


def total(terms: Sequence[Sql]) -> Sql:
    """Added from the left, as NumPy does, and with no brackets to fill SQLite's parser stack."""
    return exp.Paren(this=reduce(lambda a, b: exp.Add(this=a, expression=b), terms))
