"""The linked tables as a tree of plain data, with the main table at its root."""

from dataclasses import dataclass

from fetchfe._expr.linked import linked_parts
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan.contents import Contents
from fetchfe._report.wording import counted


@dataclass(frozen=True)
class Box:
    name: str
    link: str  # how it hangs from its parent
    rule: str  # which of its rows count
    use: str
    children: tuple["Box", ...]


def diagram(contents: Contents) -> Box | None:
    schema = contents.schema
    if not schema.tables:
        return None
    rule = f"predicted at {schema.time.label}" if schema.time else ""
    if schema.horizon:
        rule = ", ".join(filter(None, [rule, f"target known {schema.horizon.words} later"]))
    return Box("Main table", "", rule, "", _children(contents, None))


def _children(contents: Contents, parent: str | None) -> tuple[Box, ...]:
    return tuple(
        Box(
            table.name,
            ", ".join(
                f"{a.label} = {b.label}" for a, b in zip(table.parent_keys, table.keys, strict=True)
            ),
            _rule(table),
            _use(contents, table),
            () if table.name == HISTORY else _children(contents, table.name),
        )
        for table in contents.schema.tables
        if table.parent == parent
    )


def _rule(table: Table) -> str:
    if table.lookup:
        return "one row a key"
    if table.time:
        label = table.time.label
        return (
            f"rows whose {label} is an earlier day"
            if table.by_day
            else f"rows with an earlier {label}"
        )
    return "rows of an earlier parent" if table.timed else "all rows"


def _use(contents: Contents, table: Table) -> str:
    readers = sum(
        any(
            table in contents.schema.joins(leaf.query.table, leaf.query.attributes)
            for leaf in linked_parts([output.expr])
        )
        for output in contents.outputs
    )
    return f"read by {counted(readers, 'feature')}" if readers else ""
