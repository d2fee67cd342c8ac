"""What a SELECT needs around it: intermediate values before it, and checks that stop it."""

import re

from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_text import Parts, Sql, column, form, literal, named, where


class Stages:
    """SQL has no variables, so these parts each pass on a table's columns and add some."""

    def __init__(self, dialect: Dialect, word: str) -> None:
        self._dialect, self._word = dialect, word
        self._added: list[dict[str, Sql]] = []
        self._names: dict[Sql, str] = {}

    def add(self, value: Sql) -> Sql:
        """A column that holds the value, from the stage after the last that it reads."""
        if re.fullmatch(r'r\."[^"]*"', value):
            return value
        if value not in self._names:
            read = (i for i, added in enumerate(self._added, 1) if any(n in value for n in added))
            if (stage := max(read, default=0)) == len(self._added):
                self._added.append({})
            self._names[value] = f"fetchfe_{len(self._names) + 1}_{self._word}"
            self._added[stage][self._names[value]] = value
        return column(self._names[value])

    def parts(self, name: str, table: Sql, passed: Sql = "r.*") -> tuple[Parts, Sql]:
        """The stages, and the table to read after them. The first has the `passed` columns."""
        parts = {}
        for number, added in enumerate(self._added, 1):
            select = f"SELECT {passed}, {named(added)} FROM {table} AS r {self._dialect.fence}"
            table, passed = f"{name}_{self._word}_{number}", "r.*"
            parts[table] = select
        return parts, table


class Checks:
    """What stops the query, with a message.

    They are conditions of a WHERE, which a planner must evaluate even if no column is used.
    """

    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._conditions = dialect, list[Sql]()

    def add(self, bad: Sql, message: str, cell: Sql | None = None) -> None:
        """The message quotes the cell where the dialect can."""
        told = literal(message)
        quoting = f"{literal(f'{message} It has: ')} || CAST({cell} AS TEXT)" if cell else told
        self._conditions.append(form(self._dialect.stop, when=bad, message=told, quoting=quoting))

    def clause(self) -> Sql:
        return where(dict.fromkeys(self._conditions))
