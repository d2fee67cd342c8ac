"""Intermediate values of a table's rows, since SQL has no variables."""

from sqlglot import exp

from fetchfe._export.sql_values import ROW, Sql, all_columns, column, named
from fetchfe._export.sql_writer import Writer


class Stages:
    """Parts of a query that each pass on a table's columns and add some."""

    def __init__(self, writer: Writer, word: str) -> None:
        self._writer, self._word = writer, word
        self._added: list[dict[str, Sql]] = []
        self._names: dict[str, str] = {}  # by the value's text

    def add(self, value: Sql) -> Sql:
        """A column that holds the value, from the stage after the last that it reads."""
        text = value.sql()
        if text not in self._names:
            read = (i for i, added in enumerate(self._added, 1) if any(n in text for n in added))
            if (stage := max(read, default=0)) == len(self._added):
                self._added.append({})
            self._names[text] = f"fetchfe_{len(self._names) + 1}_{self._word}"
            self._added[stage][self._names[text]] = value
        return column(ROW, self._names[text])

    def parts(self, name: str, table: Sql, passed: list[Sql]) -> tuple[dict[str, exp.Select], Sql]:
        """The stages, and the table to read after them. The first has the `passed` columns."""
        parts = {}
        for number, added in enumerate(self._added, 1):
            select = exp.select(*passed, *named(added)).from_(table, copy=False)
            parts[f"{name}_{self._word}_{number}"] = self._writer.fenced(select)
            table, passed = exp.table_(f"{name}_{self._word}_{number}").as_(ROW), [all_columns()]
        return parts, table
