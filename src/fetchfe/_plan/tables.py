"""Answering a plan's questions from the tables that come with the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fetchfe._errors import FetchError, unknown
from fetchfe._history.query import Query
from fetchfe._history.schema import HISTORY
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame
from fetchfe._table.values import Values

if TYPE_CHECKING:
    from fetchfe._history.sweeps import Past


@dataclass(frozen=True)
class Answered:
    """Each query is swept once for all rows, however many blocks they are then computed in."""

    answers: Mapping[Query, Values]
    rows: slice

    def values(self, query: Query) -> Values:
        return self.answers[query][self.rows]


def given(contents: Contents, tables: Any) -> Mapping[str, Any]:
    """The user's `tables`, checked. A misspelt name would leave an older table in use."""
    if tables is None:
        return {}
    if not isinstance(tables, Mapping):
        raise FetchError('tables must map names to tables, as in tables={"orders": orders}.')
    for name in tables:
        if name != HISTORY and name not in contents.schema.names:
            raise unknown("table", name, contents.schema.names)
    return tables


def past_of(contents: Contents, main: Frame, tables: Mapping[str, Any]) -> "Past":
    from fetchfe._history.index import Index, read_table
    from fetchfe._history.sweeps import Past

    schema, present = contents.schema, [name for name in contents.tables if name in tables]
    frames = {name: read_table(name, tables[name], schema.columns(name)) for name in present}
    return Past(Index(schema, main, frames))


def answers(contents: Contents, main: Frame, tables: Mapping[str, Any]) -> dict[Query, Values]:
    past = past_of(contents, main, tables)
    return {query: past.values(query) for query in contents.queries}
