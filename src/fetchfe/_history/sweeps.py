"""Answering queries for a set of main rows, with the work that they have in common done once."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from fetchfe._history.clock import window_edges
from fetchfe._history.events import as_floats
from fetchfe._history.index import Index
from fetchfe._history.query import Filter, Limits, Query
from fetchfe._history.schema import Attribute, Table
from fetchfe._history.timeline import Sweep, Timeline, meets
from fetchfe._table.values import Floats, Indices, Keys, Kind


class Past:
    """What some of the main rows may read. Taking fewer rows leaves each row's past whole.

    The rows ask at their own times, or else at the `moments` that are given for them.
    """

    def __init__(
        self, index: Index, rows: Indices | None = None, moments: Floats | None = None
    ) -> None:
        self.index, self.schema, self._moments = index, index.schema, moments
        self.rows = np.arange(len(index.main)) if rows is None else rows
        self._mark = object()  # of these rows' entries in the index's cache

    def __getitem__(self, rows: Any) -> "Past":
        moments = None if self._moments is None else self._moments[rows]
        return type(self)(self.index, self.rows[rows], moments)

    def values(self, query: Query) -> Any:
        if query.statistic is None:
            assert query.column is not None
            return self.index.values(None, query.column, self.rows)
        result = self.sweep(query).answers(query.compute, query.statistic.empty)
        if query.gives_category and query.column and query.column.field.kind is Kind.TEXT:
            codes = np.nan_to_num(result, nan=-1).astype(np.int64)
            return Keys(codes, self.index.read(*query.column).levels)
        return result

    def found(self, query: Query) -> Indices:
        """Each row's row in the lookup that the query reads, or -1."""
        if query.gives_category:  # many rows may read one event, so equal texts count as one row
            return self.values(query).codes
        return self.index.found(None, query.table)[self.rows]

    def timeline(self, table: Table) -> Timeline:
        def make() -> Timeline:
            events = self.index.linked(table)
            moments = self.index.moments()[self.rows] if self._moments is None else self._moments
            return Timeline.of(events._replace(keys=events.keys[self.rows]), moments)

        return self._remembered(make, table.link)

    def sweep(self, query: Query) -> Sweep:
        """Queries that keep the same events share their windows, and on one column its totals."""
        table, term, where = query.table, query.term, query.filter
        line = self.timeline(table)
        x: Any = term and self._column(table, term)
        has_missing = term and self._remembered(lambda: np.isnan(x).any(), table.link, term, "nan")
        incomplete, limits = term if has_missing else None, query.limits(self.schema.horizon)

        def shared(make: Callable[[], Any], *key: str) -> Any:
            named: dict[str, Hashable] = {"x": term, "window": limits}
            return self._remembered(make, table.link, where, incomplete, *map(named.get, key, key))

        def keeping() -> tuple[Indices, Timeline]:
            passes = self._column(table, where) == 1 if where else True
            kept = np.flatnonzero(passes & ~np.isnan(x) if incomplete else passes)
            return kept, line.only(kept)

        def edges() -> tuple[Floats, Floats]:
            return self._remembered(lambda: self.edges(table, limits), table.link, limits)

        if where or incomplete:
            kept, line = shared(keeping, "kept")
            x = term and shared(lambda: x[kept], "x", "kept")
        return Sweep(line, x, edges, limits.ranks, query.half_life, shared)

    def edges(self, table: Table, limits: Limits) -> tuple[Floats, Floats]:
        """The times between which each row of the timeline has its window."""
        moments, spans = self.timeline(table).moments, (span.parts for span in limits[:3])
        return window_edges(moments, self.index.calendar(table), *spans)

    def _column(self, table: Table, term: Attribute | Filter) -> Any:
        """A column's values on the timeline's events, or whether those meet a filter."""

        def make() -> Floats:
            rows = self.timeline(table).events.rows
            if isinstance(term, Filter):
                return meets(self.index.values(table.name, term.attribute, rows), term.level)
            return as_floats(self.index.values(table.name, term, rows))

        return self._remembered(make, table.link, term)

    def _remembered(self, make: Callable[[], Any], *key: Hashable) -> Any:
        return self.index.remembered((self._mark, *key), make)
