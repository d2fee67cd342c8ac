"""A question about each entity's future: as a plan stores it, and parsed over the tables."""

from typing import NamedTuple

import numpy as np

from fetchfe._errors import FetchError, listing
from fetchfe._expr.linked import Linked, is_aggregate, linked_parts
from fetchfe._expr.nodes import Expr, calls
from fetchfe._expr.parsing import parse
from fetchfe._history.query import Query
from fetchfe._history.schema import Schema, Table
from fetchfe._history.spans import Span, read_horizon
from fetchfe._labels.cutoffs import spaced
from fetchfe._plan.contents import Contents, Question
from fetchfe._table.schema import Field
from fetchfe._table.values import Floats, Kind

CUTOFF = "cutoff"
# The other statistics count ages back from a row's time, which a window ahead of it does not have.
FORWARD = ("count", "sum", "mean", "min", "max", "std", "distinct", "share", "count_times")


class Posed(NamedTuple):
    """A question over a schema whose main rows are an entity's `keys` and a cutoff."""

    schema: Schema  # its horizon is the length of a label's window
    keys: tuple[Field, ...]
    label: Expr
    where: Expr | None
    every: Span
    name: str  # of the label's column

    @property
    def sources(self) -> list[tuple[Table, tuple[Field, ...]]]:
        """The tables that list the entities, each with its own fields for the `keys`."""
        found, labels = [], [key.label for key in self.keys]
        for table in dict.fromkeys(self.schema.path(own)[0] for own in self.own):
            pairs = dict(zip((key.label for key in table.parent_keys), table.keys, strict=True))
            found.append((table, tuple(pairs[label] for label in labels)))
        return found

    @property
    def own(self) -> list[Table]:
        """The tables whose events give an entity a past. Its region's weather does not."""
        return [t for t in self.schema.tables if t.timed and not t.lookup and self._owns(t)]

    @property
    def asked(self) -> list[Table]:
        """The tables whose future the label reads."""
        queries = (leaf.query for leaf in linked_parts([self.label]))
        return list(dict.fromkeys(query.table for query in queries if query.statistic))

    @property
    def leaves(self) -> list[Linked]:
        return linked_parts(expr for expr in (self.label, self.where) if expr)

    @property
    def tables(self) -> list[str]:
        """The names of all that the rows and their labels need."""
        queries = [*map(Query, self.own), *(leaf.query for leaf in self.leaves)]
        joins = (self.schema.joins(query.table, query.attributes) for query in queries)
        return list(dict.fromkeys(table.name for each in joins for table in each))

    def _owns(self, table: Table) -> bool:
        """Whether the entity's whole key leads to its rows, if only through the entity's table."""
        wanted, path = {key.label for key in self.keys}, self.schema.path(table)
        for each in path[: len(path) - len(self.schema.chain(table)) + 1]:
            if {key.label for key in each.parent_keys} != wanted:
                return False
            wanted = {key.label for key in each.keys}
        return True


def pose(question: Question, schema: Schema, keys: tuple[Field, ...], name: str) -> Posed:
    kinds = {key.label: key.kind for key in keys} | {CUTOFF: Kind.DATE}
    label = _formula("The question", question.question, kinds, schema)
    where = None if question.where is None else _formula("where", question.where, kinds, schema)
    posed = Posed(schema, keys, label, where, read_span("every", question.every, schema.time), name)
    if not posed.own:
        raise FetchError(
            f"No table with a time is linked by all of {listing(key.label for key in keys)}, so "
            "no row has a past. Check per, or state the link with Related(frame, on=, time=)."
        )
    statistics = [leaf for leaf in linked_parts([label]) if is_aggregate(leaf)]
    if not statistics:
        raise FetchError(
            f"The question {question.question!r} reads no future rows. Take a statistic of a "
            f'table, as in "count({posed.own[0].name}) > 0".'
        )
    for leaf in statistics:
        if fault := _fault(leaf.query, posed):
            raise FetchError(f"The question cannot ask for {leaf.text}: {fault}")
    return posed


def _formula(what: str, text: str, kinds: dict[str, Kind], schema: Schema) -> Expr:
    expr = parse(text, kinds, schema)
    if expr.kind not in (Kind.NUMBER, Kind.BOOLEAN):
        raise FetchError(f"{what} must give a number or a yes or no, but {text!r} is {expr.kind}.")
    if fitted := [call.operator.name for call in calls([expr]) if call.operator.fit]:
        raise FetchError(
            f"{what} cannot use {fitted[0]}, which learns from other rows. Compare with a number."
        )
    return expr


def _fault(query: Query, posed: Posed) -> str | None:
    assert query.statistic is not None
    name, clocks = query.table.name, posed.schema.clocks(query.table)
    if query.statistic.name not in FORWARD:
        return f"only {', '.join(FORWARD)} can look forward."
    if query.window:
        return "its window is set by within. To look back, use where=."
    if not clocks:
        return f"{name!r} has no time, so no future. Give it one with Related(time=) (--time)."
    if clocks[-1].by_day and (posed.schema.horizon.seconds or posed.every.seconds):
        return f'the times of {name!r} are only days, so within and every must be, as in "1D".'
    return None


def read_span(option: str, given: object, time: Field | None) -> Span:
    """A span of whole 24 hours, as a `timedelta` gives, stands for days."""
    if not (span := read_horizon(given, time, option)):
        raise FetchError(f"{option} must be longer than zero, not {given!r}.")
    days, rest = divmod(span.seconds, Span(days=1).length)
    return Span(days=int(days)) if days and not rest else span


def question_of(contents: Contents) -> Question:
    if contents.question is None:
        raise FetchError(
            "The plan was not fitted on Labels, so it holds no question to make rows from. Pass "
            "the rows and their target, as X and y."
        )
    return contents.question


def of_plan(contents: Contents) -> tuple[Posed, Floats]:
    """A plan's question, and the cutoffs of its fit."""
    question, schema = question_of(contents), contents.schema
    known = {key.label: key for t in schema.tables if t.parent is None for key in t.parent_keys}
    if lacking := [name for name in map(str, question.per) if name not in known]:
        raise FetchError(f"The plan's question is per {listing(lacking)}, which links no table.")
    keys = tuple(known[str(name)] for name in question.per)
    posed = pose(question, schema, keys, contents.about.target)
    span = question.searched
    return posed, spaced(*span, posed.every, schema.zone) if span else np.empty(0)
