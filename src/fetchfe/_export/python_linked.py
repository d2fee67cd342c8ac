"""The lines of an exported module that read linked tables."""

import math
from collections.abc import Callable

from fetchfe._export.python_source import Excerpt, declared_with
from fetchfe._expr.linked import Linked
from fetchfe._history.schema import Attribute, Schema, Table
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind

_STANDALONE = "fetchfe._export.standalone_linked"  # by name, since importing it loads Numba


class Reader:
    """`read` gives the code that reads a field from the code for a frame."""

    def __init__(self, schema: Schema, excerpt: Excerpt, read: Callable[[Field, str], str]) -> None:
        self._schema, self._excerpt, self._read = schema, excerpt, read
        self._variables: dict[str, str] = {}

    def lines(self) -> list[str]:
        """What the answers so far rely on."""
        return [f"{name} = {code}" for code, name in self._variables.items()]

    def answer(self, leaf: Linked) -> str:
        table, statistic, column, where, window = query = leaf.query
        if statistic is None:
            assert column is not None
            return self._column(None, column)
        function = declared_with(statistic.define.__name__, statistic.define.__module__)
        if leaf.kind is not Kind.NUMBER:  # of the latest rows' categories, the greatest counts
            function = declared_with("past_max", statistic.define.__module__)
        arguments: dict[str, object] = {}
        if table.timed and self._schema.time:
            arguments["moments"] = self._times(None, self._schema.time)
            arguments["calendar"] = self._calendar(table)
        if column:
            x = self._column(table.name, column)
            x = self._variable("column", self._call("in_order", x)) if leaf.kind is Kind.TEXT else x
            arguments["x"] = self._call("as_codes", x)
        if where:
            tested = self._column(table.name, where.attribute)
            role = "x" if statistic.reads == "condition" else "where"
            arguments[role] = self._call("meets", tested, repr(where.level))
        *spans, ranks = query.limits(self._schema.horizon)
        named_spans = zip(("horizon", "back", "last"), spans, strict=True)
        arguments |= {name: span.parts for name, span in named_spans if span}
        if ranks:
            arguments["ranks"] = ranks
        if statistic.window == "half_life" and window:
            arguments["half_life"] = window.length, window.rows
        if not math.isnan(statistic.empty):
            arguments["empty"] = float(statistic.empty)
        named = (f"{name}={value}" for name, value in arguments.items())
        code = self._call("aggregate", function, self._events(table), *named)
        return self._call("at_positions", f"{x}.levels", code) if leaf.kind is Kind.TEXT else code

    def _events(self, table: Table) -> str:
        first, *rest = self._schema.chain(table)
        events = self._linked(None, first, table)
        for child in rest:
            code = self._call("through", events, self._linked(child.parent, child, table))
            events = self._variable("events", code)
        return events

    def _linked(self, base: str | None, table: Table, end: Table) -> str:
        """The table's rows for each row of `base`, which is its parent or looks that up. `end` is
        the last table of the chain."""
        theirs = [
            self._column(base, Attribute(table.parent, field))
            if table.parent
            else self._field(None, field)
            for field in table.parent_keys
        ]
        ours = [self._field(table.name, field) for field in table.keys]
        times = self._times(table.name, table.time) if table.time else "None"
        if table.time and table.by_day is not False and table != self._schema.clocks(end)[-1]:
            times = self._call("known_from", times, self._calendar(table), self._calendar(end))
        sides = (base, theirs), (table.name, ours)
        keys = (f"len({self._frame(name)}.frame), [{', '.join(side)}]" for name, side in sides)
        return self._variable("events", self._call("linked", *keys, times))

    def _column(self, base: str | None, attribute: Attribute) -> str:
        if attribute.table == base:
            return self._field(*attribute)
        lookup = self._schema.table(attribute.table, base)
        matches = self._linked(base, lookup, lookup)
        return self._variable("column", self._call("looked_up", self._field(*attribute), matches))

    def _field(self, table: str | None, field: Field) -> str:
        return self._variable("column", self._read(field, self._frame(table)))

    def _times(self, table: str | None, field: Field) -> str:
        if field.unit:
            return self._field(table, field)
        column = f"{self._frame(table)}[{field.name!r}]"
        arguments = self._field(table, field), column, repr(bool(field.timezone))
        return self._variable("times", self._call("on_one_clock", *arguments))

    def _calendar(self, table: Table) -> str:
        clock = self._schema.clocks(table)[-1]
        assert clock.time is not None
        column = f"{self._frame(clock.name)}[{clock.time.name!r}]"
        known = repr(self._schema.zone_of(table)), repr(clock.by_day)
        code = self._call("calendar_of", self._times(clock.name, clock.time), column, *known)
        return self._variable("calendar", code)

    def _frame(self, table: str | None) -> str:
        if table is None:
            return "inputs"
        known = repr(self._schema.columns(table))
        return self._variable("table", self._call("table_named", repr(table), "tables", known))

    def _variable(self, stem: str, code: str) -> str:
        """No feature's name begins with an underscore."""
        return self._variables.setdefault(code, f"_{stem}_{len(self._variables) + 1}")

    def _call(self, name: str, *arguments: str) -> str:
        return f"{self._excerpt.add(name, _STANDALONE)}({', '.join(arguments)})"
