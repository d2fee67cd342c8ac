"""What a policy can do with a leaf that reads a linked table.

Its operand says which rows and which column. Its partner lends a window or a filter.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fetchfe._errors import FetchError
from fetchfe._expr.linked import Linked, is_aggregate, linked_parts
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operators import arithmetic
from fetchfe._history.query import Query
from fetchfe._history.schema import HISTORY, Schema
from fetchfe._history.statistics import STATISTICS, Statistic

LEVELS = ("mean", "latest", "decayed_mean", "min", "max")  # statistics on their column's scale


class Question(NamedTuple):
    """An action whose result is a leaf."""

    ask: Callable[..., Query]
    picks: int
    prior: float
    complexity: float
    statistic: Statistic | None = None


def _summarise(statistic: Statistic, rows: Query, windowed: Query) -> Query:
    """With itself as the partner, an operand is summarised over all of its past."""
    window = None if windowed is rows else windowed.window
    return rows._replace(statistic=statistic, window=window)


QUESTIONS = {
    **{
        f"past_{name}": Question(partial(_summarise, each), 2, each.prior, each.complexity, each)
        for name, each in STATISTICS.items()
    },
    "past_where": Question(lambda query, other: query._replace(where=other.where), 2, 2.0, 1.0),
    "look_up": Question(lambda query: query, 1, 1.0, 0.0),
}


def asked(question: Question, *picked: Expr) -> Linked:
    return Linked(question.ask(*map(_query, picked)))


def against_long_run(schema: Schema, recent: Expr) -> Expr:
    """Totals as a share of the whole past, and levels as their distance from it."""
    query = _query(recent)
    if query.window is None or query.statistic is None:
        raise FetchError("It has no window.")
    is_total = query.statistic.empty == 0
    whole = query.statistic if query.statistic.window == "last" else STATISTICS["mean"]
    long_run = Linked(query._replace(statistic=whole, window=None))
    return Call(arithmetic.divide if is_total else arithmetic.subtract, [recent, long_run])


def against_own_past(schema: Schema, past: Expr) -> Expr:
    table, statistic, column, *_ = _query(past)
    is_level = statistic and statistic.name in LEVELS
    if table.name != HISTORY or not column or column.field.label == table.target or not is_level:
        raise FetchError("The row has no such value of its own.")
    return Call(arithmetic.subtract, [Column(column.field.label, column.field.kind), past])


def against_other_side(schema: Schema, ours: Expr) -> Expr:
    """The same question about the row's other key of that role, as with two teams."""
    query = _query(ours)
    for table in schema.tables:
        same_rows = (table.name, table.keys) == (query.table.name, query.table.keys)
        if same_rows and table != query.table:
            return Call(arithmetic.subtract, [ours, Linked(query._replace(table=table))])
    raise FetchError("It has no other side.")


CONTRASTS = (against_long_run, against_own_past, against_other_side)


def bare_aggregates(formula: Expr) -> list[Expr]:
    """Those that it reads, without their filters. A share is of a filter, so it keeps that."""
    queries = (leaf.query for leaf in linked_parts([formula]) if is_aggregate(leaf))
    bare = (q if q._replace(where=None).fault() else q._replace(where=None) for q in queries)
    return list(dict.fromkeys(map(Linked, bare)))


def _query(expr: Expr) -> Query:
    if not isinstance(expr, Linked):
        raise FetchError(f"{expr.text} does not read a linked table.")
    return expr.query
