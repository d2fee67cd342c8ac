"""The lines of an exported module that read linked tables."""

import math
from collections.abc import Callable

from fetchfe._export.python_source import STANDALONE, Excerpt
from fetchfe._expr.linked import Linked
from fetchfe._history.query import Filter
from fetchfe._history.schema import Attribute, Schema, Table
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind

# Modules go by name, since importing them loads Numba.
_CLOCK, _EVENTS, _TIMELINE = (f"fetchfe._history.{n}" for n in ("clock", "events", "timeline"))


class Reader:
    """`read` gives the code that reads a field from the code for a frame."""

    def __init__(self, schema: Schema, excerpt: Excerpt, read: Callable[[Field, str], str]) -> None:
        self._schema, self._excerpt, self._read = schema, excerpt, read
        self._variables: dict[str, str] = {}

    def lines(self) -> list[str]:
        """What the answers so far rely on."""
        return [f"{name} = {code}" for code, name in self._variables.items()]

    def answer(self, leaf: Linked) -> str:
        query = leaf.query
        table, statistic, column = query.table, query.statistic, query.column
        if statistic is None:
            assert column is not None
            return self._column(None, column)
        *spans, ranks = query.limits(self._schema.horizon)
        named_spans = zip(("horizon", "back", "last"), spans, strict=True)
        arguments: dict[str, object] = {
            "moments": table.timed and self._times(None, self._schema.time),
            "calendar": table.timed and self._calendar(table),
            "x": query.term and self._numbers(table, query.term),
            "where": query.filter and self._numbers(table, query.filter),
            **{name: span.parts for name, span in named_spans if span},
            "ranks": ranks,
            "half_life": any(query.half_life) and query.half_life,
            "empty": not math.isnan(statistic.empty) and repr(float(statistic.empty)),
        }
        named = (f"{name}={value}" for name, value in arguments.items() if value)
        function = self._excerpt.add(query.compute.__name__, query.compute.__module__)
        code = self._call(STANDALONE, "aggregate", function, self._events(table), *named)
        if column and leaf.kind is Kind.TEXT:
            levels = f"{self._column(table.name, column)}.levels"
            return self._call(STANDALONE, "at_positions", levels, code)
        return code

    def _numbers(self, table: Table, term: Attribute | Filter) -> str:
        if isinstance(term, Attribute):
            return self._call(_EVENTS, "as_floats", self._column(table.name, term))
        tested = self._column(table.name, term.attribute)
        return self._call(_TIMELINE, "meets", tested, repr(term.level))

    def _events(self, table: Table) -> str:
        def known(each: Table) -> str:
            if each.time is None:
                return f"np.full(len({self._frame(each.name)}.frame), -np.inf)"
            times = self._times(each.name, each.time)
            if each.by_day is False or each == self._schema.clocks(table)[-1]:
                return times
            return self._call(_CLOCK, "known_from", times, *map(self._calendar, (each, table)))

        first, *rest = self._schema.chain(table)
        code = self._call(_EVENTS, "linked", *self._keys(None, first), known(first))
        for child in rest:
            link = *self._keys(child.parent, child), known(child), repr(child.name)
            code = self._call(_EVENTS, "through", self._variable("events", code), *link)
        return self._variable("events", code)

    def _keys(self, base: str | None, table: Table) -> list[str]:
        """The keys with which the rows of `base` ask, and the table's own."""
        if not table.keys:
            return [f"[np.zeros(len({self._frame(name)}.frame))]" for name in (base, table.name)]
        theirs = [
            self._column(base, Attribute(table.parent, field))
            if table.parent
            else self._field(None, field)
            for field in table.parent_keys
        ]
        ours = [self._field(table.name, field) for field in table.keys]
        return [f"[{', '.join(side)}]" for side in (theirs, ours)]

    def _column(self, base: str | None, attribute: Attribute) -> str:
        if attribute.table == base:
            return self._field(*attribute)
        keys = self._keys(base, self._schema.table(attribute.table, base))
        rows = self._call(_EVENTS, "rows_in_lookup", *keys, repr(attribute.table))
        code = self._call(_EVENTS, "at_rows", self._field(*attribute), self._variable("rows", rows))
        return self._variable("column", code)

    def _field(self, table: str | None, field: Field) -> str:
        return self._variable("column", self._read(field, self._frame(table)))

    def _times(self, table: str | None, field: Field | None) -> str:
        assert field is not None
        if field.unit:
            return self._field(table, field)
        column = f"{self._frame(table)}[{field.name!r}]"
        arguments = self._field(table, field), column, repr(bool(field.timezone))
        return self._variable("times", self._call(_CLOCK, "check_zoned", *arguments))

    def _calendar(self, table: Table) -> str:
        clock = self._schema.clocks(table)[-1]
        assert clock.time is not None
        column = f"{self._frame(clock.name)}[{clock.time.name!r}]"
        known = repr(self._schema.zone_of(table)), repr(clock.by_day)
        times = self._times(clock.name, clock.time)
        return self._variable("calendar", self._call(_CLOCK, "calendar_of", times, column, *known))

    def _frame(self, table: str | None) -> str:
        if table is None:
            return "inputs"
        known = repr(self._schema.columns(table))
        code = self._call(STANDALONE, "table_named", repr(table), "tables", known)
        return self._variable("table", code)

    def _variable(self, stem: str, code: str) -> str:
        """No feature's name begins with an underscore."""
        return self._variables.setdefault(code, f"_{stem}_{len(self._variables) + 1}")

    def _call(self, module: str, name: str, *arguments: str) -> str:
        return f"{self._excerpt.add(name, module)}({', '.join(arguments)})"
