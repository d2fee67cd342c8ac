"""The features that anyone would try first on a log: recency, frequency and sums."""

from bisect import bisect_left
from itertools import chain, zip_longest

from fetchfe._history.query import Query
from fetchfe._history.schema import HISTORY, Table
from fetchfe._history.statistics import STATISTICS
from fetchfe._history.sweeps import Past
from fetchfe._history.windows import SPANS, Window
from fetchfe._table.values import Kind

MOST_PLAIN = 48
_RECENT_SHARES = (1 / 16, 1 / 4)  # of the earlier rows, that a recent window holds at least
_DAYS_SINCE, _COUNT, _SUM = (STATISTICS[name] for name in ("days_since", "count", "sum"))


def plain_queries(past: Past) -> list[Query]:
    """Of each related table that has a time. No target has a part in choosing them.

    The tables take turns, so that the limit leaves each its recency and counts before any sum.
    """
    tables = (t for t in past.schema.tables if t.timed and not t.lookup and t.name != HISTORY)
    turns = zip_longest(*(_queries_of(past, table) for table in tables))
    return [query for query in chain(*turns) if query][:MOST_PLAIN]


def _queries_of(past: Past, table: Table) -> list[Query]:
    windows = [None, *_recent_windows(past, table)]
    numbers = (a for a in past.schema.attributes(table) if a.field.kind is Kind.NUMBER)
    return [
        Query(table, _DAYS_SINCE),
        *(Query(table, _COUNT, window=window) for window in windows),
        *(Query(table, _SUM, column, window=window) for column in numbers for window in windows),
    ]


def _recent_windows(past: Past, table: Table) -> list[Window]:
    """The shortest round spans that hold each of the shares."""

    def rows_in(window: Window | None) -> float:
        return past.values(Query(table, _COUNT, window=window)).sum()

    whole = rows_in(None)
    places = {bisect_left(SPANS, share * whole, key=rows_in) for share in _RECENT_SHARES}
    return [SPANS[place] for place in sorted(places) if place < len(SPANS)]
