"""The leaf of a formula that reads a linked table: its text, and the same in plain words."""

from collections.abc import Iterable
from typing import Any

from fetchfe._expr import printing
from fetchfe._expr.nodes import Expr, Variable, variables
from fetchfe._history.query import Filter, Query
from fetchfe._history.schema import HISTORY, Attribute, Table
from fetchfe._history.windows import Window
from fetchfe._table.values import Kind

_LATEST = Window(rows=1)


class Linked(Variable):
    """A statistic of a row's past or related rows, or a column of a lookup."""

    __slots__ = ("query",)

    size = 1

    def __init__(self, query: Query) -> None:
        query.check()
        statistic, column = query.statistic, query.column
        if statistic and statistic.window == "back" and query.window == _LATEST:
            query = query._replace(window=None)
        self.query, self.text = query, _text(query)
        self.kind = column.field.kind if column and not _aggregates(query) else Kind.NUMBER
        self.name = column.field.label if column else query.table.name

    @property
    def words(self) -> list[str]:
        """For a column's name, in which the window must survive if the end is cut."""
        table, statistic, column, where, window = self.query
        rows = (
            [field.label for field in table.parent_keys] if table.name == HISTORY else [table.name]
        )
        words = [
            statistic and statistic.name,
            *rows,
            *(["as", table.keys[0].label] if _crosses(table) else ()),
            column and column.field.label,
            window and str(window.written),
            *((where.attribute.field.label, printing.literal(where.level)) if where else ()),
        ]
        return [word for word in words if word]

    @property
    def phrase(self) -> str:
        table, statistic, column, where, _ = self.query
        if statistic is None:
            return f"the {self.name} in {table.name}"
        condition = where and _condition(table, where)
        x = _attribute(table, column) if column else condition
        rows = _rows_in_words(table)
        if where and statistic.reads != "condition":
            rows += f"{' and' if table.name == HISTORY else ' with'} {condition}"
        if table.timed:
            rows = _in_time(rows, self.query)
        return statistic.sentence.format(x=x, rows=rows, day=_day(table))

    def __reduce__(self) -> tuple[Any, ...]:
        return Linked, (self.query,)


def is_aggregate(expr: Expr) -> bool:
    """The latest of a category is none, since it is a cell as a lookup's is."""
    return isinstance(expr, Linked) and _aggregates(expr.query)


def _aggregates(query: Query) -> bool:
    return query.statistic is not None and not query.gives_category


def linked_parts(exprs: Iterable[Expr]) -> list[Linked]:
    return [part for part in variables(exprs) if isinstance(part, Linked)]


def _text(query: Query) -> str:
    table, statistic, column, where, window = query
    subject = printing.column(table.name)
    if column or table.shadowed:
        subject += f".{_attribute(table, column) if column else '*'}"
    if statistic is None:
        return subject
    parts = [
        subject,
        table.name == HISTORY and f"by={keys_text(table)}",
        where and f"where {_condition(table, where)}",
        window and f"{statistic.window}={printing.literal(window.written)}",
    ]
    return f"{statistic.name}({', '.join(part for part in parts if part)})"


def keys_text(table: Table) -> str:
    """Of a history: `store`, `(store, dept)`, or `(away = home)` if the earlier rows' is first."""
    theirs, ours = ([printing.column(f.label) for f in k] for k in (table.keys, table.parent_keys))
    if _crosses(table):
        return f"({theirs[0]} = {ours[0]})"
    return ours[0] if len(ours) == 1 else f"({', '.join(ours)})"


def _crosses(table: Table) -> bool:
    return table.name == HISTORY and table.keys != table.parent_keys


def _attribute(table: Table, attribute: Attribute) -> str:
    lookup = "" if attribute.table == table.name else f"{printing.column(attribute.table)}."
    return lookup + printing.column(attribute.field.label)


def _condition(table: Table, where: Filter) -> str:
    return f"{_attribute(table, where.attribute)} = {printing.literal(where.level)}"


def _rows_in_words(table: Table) -> str:
    if table.name != HISTORY:
        return table.name
    if not table.keys:
        return "rows"
    if _crosses(table):
        return f"rows with this row's {table.parent_keys[0].label} as {table.keys[0].label}"
    return f"rows with the same {' and '.join(field.label for field in table.keys)}"


def _day(table: Table) -> str:
    """A step of a numbered clock is read as a day."""
    return "step" if table.time and table.time.unit == "step" else "day"


def _length(window: Window, table: Table) -> str:
    """A window of rows counts times, since rows that share one have no order."""
    if window.rows:
        return f"{window.rows} distinct time{'s' * (window.rows > 1)}"
    text = window.span.written_for(table.time) if _day(table) == "step" else window.words
    return "1 step" if text == "1 steps" else text


def _in_time(rows: str, query: Query) -> str:
    assert query.statistic is not None
    use, window, targets = query.statistic.window, query.window, query.reads_targets
    known = " whose target was known" if targets else ""
    if window is None:
        return f"{'the latest of the' if use == 'back' else 'all'} earlier {rows}{known}"
    length = _length(window, query.table)
    if use == "half_life":
        return f"all earlier {rows}{known}, with a half-life of {length}"
    if use == "back":
        if window.rows:
            return f"the earlier {rows}{known}, {length} back"
        return f"the latest of the {rows}{known} as of {length} before"
    if window.rows:
        return f"the {rows}{known} at the last {length.removeprefix('1 ')}"
    span = length.removeprefix("1 ")
    return f"{rows}{' whose target became known' if targets else ''} in the {span} before"
