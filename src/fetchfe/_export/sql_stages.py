"""Intermediate values of reading a table, since SQL has no variables."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from fetchfe._export.sql_values import ROW, Sql, all_columns, column, named


class Stages:
    """SELECTs that each pass on the `stored` columns and add some."""

    def __init__(self, stored: Iterable[str]) -> None:
        self._stored = {name: column(ROW, name) for name in stored}
        self._added: list[dict[str, Sql]] = []

    def add(self, value: Sql, stage: int = 0) -> Sql:
        """A column that holds the value, for later stages."""
        if stage == len(self._added):
            self._added.append({})
        name = f"fetchfe_text_{sum(map(len, self._added)) + 1}"
        self._added[stage][name] = value
        return column(ROW, name)

    def selects(self) -> Iterator[exp.Select]:
        for stage, added in enumerate(self._added):
            earlier = [all_columns()] if stage else named(self._stored)
            yield exp.select(*earlier, *named(added))
