"""What a plan stores per key, as tables: written into the query, or for the user to load."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from fetchfe._export.sql_values import ROW, Sql, column, double, fill, literal, named, total
from fetchfe._export.sql_writer import Checks, Writer
from fetchfe._expr.nodes import calls
from fetchfe._expr.states import LinearModel, Lookup, Pairs, Words
from fetchfe._plan.contents import Category, Contents


@dataclass(frozen=True)
class Frozen:
    """Rows of one or two keys, and then of numbers."""

    keys: int
    rows: tuple[tuple[Any, ...], ...]

    @cached_property
    def name(self) -> str:
        """It follows from the rows, so that no query can read another plan's table."""
        return f"fetchfe_lookup_{hashlib.sha256(ascii(self).encode()).hexdigest()[:12]}"

    @property
    def headings(self) -> list[str]:
        sizes = {"key": self.keys, "value": len(self.rows[0]) - self.keys}
        return [f"{word}_{i + 1}" for word, size in sizes.items() for i in range(size)]

    def inline(self, writer: Writer) -> exp.Select:
        rows = [exp.Tuple(expressions=[literal(cell) for cell in row]) for row in self.rows]
        if writer.dialect.double:  # Redshift cannot find the type of a lone text, or of NULL
            first = zip(rows[0].expressions, self.rows[0], strict=True)
            typed = [
                exp.cast(x, "TEXT" if isinstance(cell, str) else "DOUBLE") for x, cell in first
            ]
            rows[0] = exp.Tuple(expressions=typed)
        if writer.dialect.values is None:
            headings = [exp.to_identifier(each, quoted=True) for each in self.headings]
            alias = exp.TableAlias(this=exp.to_identifier(ROW), columns=headings)
            return self._typed(writer, exp.Values(expressions=rows, alias=alias), self.headings)
        form, heading = writer.dialect.values
        values = exp.Var(this=form.format(rows=", ".join(map(writer.text, rows))))
        stored = [heading.format(n=i + 1) for i in range(len(self.headings))]
        return self._typed(writer, exp.Table(this=values).as_(ROW, copy=False), stored)

    def loaded(self, writer: Writer, name: str) -> exp.Select:
        return self._typed(writer, writer.table(name, self.headings), self.headings)

    def check(self, checks: Checks, part: str, name: str) -> None:
        """Stop if the loaded table has other rows, or a loader has respelt keys such as 007."""
        texts = [i for i in range(self.keys) if isinstance(self.rows[0][i], str)]
        lengths = (fill("LENGTH(:x)", x=column(part, self.headings[i])) for i in texts)
        size = fill("COALESCE(SUM(:x), 0)", x=total([exp.Literal.number(1), *lengths]).this)
        expected = sum(1 + sum(len(row[i]) for i in texts) for row in self.rows)
        message = f"Load the table {name} once, with all of its rows, and its texts as text."
        checks.add(exp.select(size).from_(part).subquery().neq(expected), message)

    def _typed(self, writer: Writer, source: Sql, stored: Sequence[str]) -> exp.Select:
        def typed(name: str, cells: Sequence[Any]) -> Sql:
            if isinstance(cells[0], str):
                return writer.as_text(column(ROW, name))
            number = double(column(ROW, name))  # some ways to load a table leave NaN in it
            return writer.finite(number) if any(map(math.isnan, cells)) else number

        columns = map(typed, stored, zip(*self.rows, strict=True))
        select = exp.select(*named(dict(zip(self.headings, columns, strict=True))))
        select.meta["packed"] = True
        return writer.fenced(select.from_(source, copy=False))


def frozen(state: Lookup | Pairs | Words | Category) -> Frozen:
    """It has no rows if nothing is stored. A pair's number, and a level's, is its position."""
    if isinstance(state, Category):
        return _table(1, zip(state.levels, range(len(state.levels)), strict=True))
    if isinstance(state, Words):
        return _table(1, zip(state.words, state.weights.ravel().tolist(), strict=True))
    if isinstance(state, Pairs):
        i, j = np.divmod(state.pairs.astype(int), max(len(state.right), 1))
        return _table(2, zip(state.left[i], state.right[j], range(len(i)), strict=True))
    default, rows = state.default.tolist(), zip(state.keys, state.values.tolist(), strict=True)
    return _table(1, ((key, *values) for key, values in rows if values != default))


def _table(keys: int, rows: Iterable[Sequence[Any]]) -> Frozen:
    def plain(cell: Any) -> str | float:
        return str(cell) if isinstance(cell, str) else float(cell) + 0.0  # 0 in place of -0

    return Frozen(keys, tuple(tuple(map(plain, row)) for row in rows))


def lookup_tables(contents: Contents) -> dict[str, pd.DataFrame]:
    tables = (frozen(state) for state in _keyed(contents))
    return {t.name: pd.DataFrame(t.rows, columns=t.headings) for t in tables if t.rows}


def _keyed(contents: Contents) -> Iterator[Lookup | Pairs | Words | Category]:
    yield from contents.categories
    for call in calls(output.computed for output in contents.outputs):
        state = contents.states.get(call.text)
        parts = state.terms if isinstance(state, LinearModel) else [state]
        yield from (part for part in parts if isinstance(part, Lookup | Pairs | Words))
