"""What a plan stores per key, as tables: written into the query, or for the user to load."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_names import users_table
from fetchfe._export.sql_stages import Checks
from fetchfe._export.sql_text import Sql, column, double, identifier, literal, named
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

    def inline(self, dialect: Dialect) -> Sql:
        rows = [list(map(literal, row)) for row in self.rows]
        if dialect.double:  # Redshift cannot find the type of a lone text, or of NULL
            first = zip(rows[0], self.rows[0], strict=True)
            rows[0] = [f"CAST({x} AS TEXT)" if isinstance(c, str) else double(x) for x, c in first]
        stored = self.headings
        if dialect.values:
            stored = [dialect.values[1].format(n=i + 1) for i in range(len(stored))]
        values = ", ".join(f"({', '.join(row)})" for row in rows)
        source = f"(VALUES {values}) AS r({', '.join(map(identifier, stored))})"
        return self._typed(dialect, source, stored)

    def loaded(self, dialect: Dialect, name: str) -> Sql:
        source = f"{users_table(dialect, name, self.headings)} AS r"
        return self._typed(dialect, source, self.headings)

    def check(self, checks: Checks, part: str, name: str) -> None:
        """Stop if the loaded table has other rows, or a loader has respelt keys such as 007."""
        texts = [i for i in range(self.keys) if isinstance(self.rows[0][i], str)]
        size = " + ".join(["1", *(f"LENGTH({column(self.headings[i], part)})" for i in texts)])
        expected = sum(1 + sum(len(row[i]) for i in texts) for row in self.rows)
        message = f"Load the table {name} once, with all of its rows, and its texts as text."
        checks.add(f"(SELECT COALESCE(SUM({size}), 0) FROM {part}) <> {expected}", message)

    def _typed(self, dialect: Dialect, source: Sql, stored: Sequence[str]) -> Sql:
        def typed(name: str, cells: Sequence[Any]) -> Sql:
            if isinstance(cells[0], str):
                return dialect.as_text(column(name))
            number = double(column(name))  # some ways to load a table leave NaN in it
            return dialect.finite(number) if any(map(math.isnan, cells)) else number

        columns = map(typed, stored, zip(*self.rows, strict=True))
        values = dict(zip(self.headings, columns, strict=True))
        return f"SELECT {named(values)} FROM {source} {dialect.fence}"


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
