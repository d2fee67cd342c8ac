"""Answering a plan's questions from the tables that come with the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fetchfe._errors import FetchError, unknown
from fetchfe._history.clock import DAY, span_before, start_of_day
from fetchfe._history.query import Query
from fetchfe._history.schema import HISTORY
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame
from fetchfe._table.values import Values

if TYPE_CHECKING:
    from fetchfe._history.sweeps import Past


class GivenRows(NamedTuple):
    """Rows with their target, to evaluate or refit on. A `time_order` of None is the fit's."""

    X: Any
    y: Any
    tables: Mapping[str, Any]
    groups: Any
    sample_weight: Any
    time_order: Any


@dataclass(frozen=True)
class Answered:
    """Each query is swept once for all rows, however many blocks they are then computed in."""

    answers: Mapping[Query, Values]
    rows: slice

    def values(self, query: Query) -> Values:
        return self.answers[query][self.rows]


def given(contents: Contents, tables: Any) -> Mapping[str, Any]:
    return checked_tables(tables, contents.schema.names)


def checked_tables(tables: Any, names: Sequence[str]) -> Mapping[str, Any]:
    """The user's `tables`, checked. A misspelt name would leave an older table in use."""
    if tables is None:
        return {}
    if not isinstance(tables, Mapping):
        raise FetchError('tables must map names to tables, as in tables={"orders": orders}.')
    for name in tables:
        if name != HISTORY and name not in names:
            raise unknown("table", name, names)
    return tables


def refuse_stale(contents: Contents, main: Frame, kept: Mapping[str, Any]) -> None:
    """`kept` are the fit's tables, which stand in for those that the caller did not pass."""
    timed = [table for table in contents.links if table.time and table.name in kept]
    if not timed or not len(main):
        return
    index, horizon = past_of(contents, main, kept).index, contents.schema.horizon
    for table in timed:
        assert table.time is not None
        times = index.times(table.name, table.time)
        times, (zone, by_day) = np.unique(times[~np.isnan(times)]), index.calendar(table)
        now = start_of_day(index.moments(), zone) if by_day else index.moments()
        silence = span_before(now, horizon.parts, zone) - times.max(initial=-np.inf)
        pause = np.diff(times).max(initial=0)
        if by_day:  # a day over a change of clocks is a day too
            silence, pause = np.round(silence / DAY), np.round(pause / DAY)
        if (stale := silence > pause).any():
            name = table.name
            raise FetchError(
                f"Row {stale.argmax() + 1} lies further past the end of the fit's table {name!r} "
                "than the horizon and that table's longest pause together, so its recent past is "
                f"missing. Pass today's table: transform(X, tables={{{name!r}: ...}}). In a "
                "pipeline, call sklearn.set_config(enable_metadata_routing=True) and this step's "
                "set_transform_request(tables=True), and then predict(X, tables=...). For "
                "cross-validation, see 'Pipelines and cross-validation' in docs/related-tables.md."
            )


def past_of(contents: Contents, main: Frame, tables: Mapping[str, Any]) -> "Past":
    from fetchfe._history.index import Index, read_table
    from fetchfe._history.sweeps import Past

    schema, present = contents.schema, [name for name in contents.tables if name in tables]
    frames = {name: read_table(name, tables[name], schema.columns(name)) for name in present}
    return Past(Index(schema, main, frames))


def answers(contents: Contents, main: Frame, tables: Mapping[str, Any]) -> dict[Query, Values]:
    past = past_of(contents, main, tables)
    return {query: past.values(query) for query in contents.queries}
