"""The linked tables as a tree of plain data, with the main table at its root."""

from dataclasses import dataclass

from fetchfe._expr.linked import linked_parts
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan.contents import Contents


@dataclass(frozen=True)
class Box:
    name: str
    link: str  # how it hangs from its parent
    rule: str  # which of its rows count
    readers: int  # features that read it
    children: list["Box"]


def diagram(contents: Contents) -> Box | None:
    schema = contents.schema
    if not schema.tables:
        return None
    rule = f"predicted at {schema.time.label}" if schema.time else ""
    if schema.horizon:
        rule = ", ".join(filter(None, [rule, f"target known {schema.horizon.words} later"]))
    return Box("Main table", "", rule, 0, _children(contents, None))


def readers(contents: Contents, table: Table) -> list[str]:
    """The features that read a table by this link."""
    return [
        output.name
        for output in contents.outputs
        if any(
            table in contents.schema.joins(leaf.query.table, leaf.query.attributes)
            for leaf in linked_parts([output.expr])
        )
    ]


def _children(contents: Contents, parent: str | None) -> list[Box]:
    boxes = []
    for table in (table for table in contents.schema.tables if table.parent == parent):
        keys = zip(table.parent_keys, table.keys, strict=True)
        link = ", ".join(f"{theirs.label} = {ours.label}" for theirs, ours in keys)
        below = [] if table.name == HISTORY else _children(contents, table.name)
        boxes.append(Box(table.name, link, _rule(table), len(readers(contents, table)), below))
    return boxes


def _rule(table: Table) -> str:
    if table.lookup:
        return "one row a key"
    if table.time and table.by_day:
        return f"rows whose {table.time.label} is an earlier day"
    if table.time:
        return f"rows with an earlier {table.time.label}"
    return "rows of an earlier parent" if table.timed else "all rows"
