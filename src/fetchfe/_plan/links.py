"""The parts of the linked tables that a plan reads, and how many of their keys match."""

from typing import TYPE_CHECKING

from fetchfe._history.schema import Table
from fetchfe._plan.contents import Contents
from fetchfe._plan.summaries import sampled
from fetchfe._table.schema import Field

if TYPE_CHECKING:
    from fetchfe._history.index import Index

_MOST_KEYS = 10_000


def columns(contents: Contents) -> dict[str, dict[str, Field]]:
    """By table and by label: those that formulas read, the keys and the times."""
    read = [(a.table, a.field) for query in contents.queries for a in query.attributes]
    for table in contents.links:
        read += [(table.name, field) for field in (*table.keys, table.time) if field]
        read += [(table.parent, field) for field in table.parent_keys if table.parent]
    # A column can be a key in one link and a number in another. An edit must not change its type.
    tables, found = contents.schema.tables, {name: dict[str, Field]() for name in contents.tables}
    typed = {(table.name, field.label): field for table in tables for field in table.keys}
    typed |= {(table.name, field.label): field for table in tables for field in table.fields}
    for name, field in read:
        found[name][field.label] = typed.get((name, field.label), field)
    return found


def matches(index: "Index", table: Table) -> tuple[int, int]:
    """The size of a sample of the parent's rows, and how many find their key in the table."""
    from fetchfe._history.index import key_codes

    if not table.keys:
        return 0, 0
    asking = [index.read(table.parent, field) for field in table.parent_keys]
    rows = sampled(len(asking[0]), _MOST_KEYS)
    asking = [values[rows] for values in asking]
    found = key_codes([index.read(table.name, field) for field in table.keys], asking)[1]
    return len(found), int((found >= 0).sum())
