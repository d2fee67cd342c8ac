"""The part of a query that reads linked tables, under the same point-in-time rule as a plan.

Each link has a part for the rows' distinct keys and times, with the limits of their windows, and a
part for its events. From those two, `sql_windows` writes a step for each window.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from fetchfe._export.sql_clock import Clock, Flag, either
from fetchfe._export.sql_dates import fixed_offset
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_inputs import read_table
from fetchfe._export.sql_names import check_names
from fetchfe._export.sql_stages import Checks, Stages
from fetchfe._export.sql_text import (
    Parts,
    Sql,
    all_of,
    column,
    double,
    level,
    literal,
    named,
    where,
)
from fetchfe._export.sql_windows import Frame, Source, Step
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Column
from fetchfe._history.clock import MOSTLY_MIDNIGHT, TELLING_DAYS
from fetchfe._history.query import Query
from fetchfe._history.schema import Schema, Table
from fetchfe._history.spans import Span
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind

_HALF_LIVES = 128  # what is older than so many weighs nothing


class Ahead(Linked):
    """A statistic of the events from a row's time up to, but not including, the horizon's end."""

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.text = f"next {self.text}"

    @property
    def words(self) -> list[str]:
        return ["next", *super().words]


class Joins:
    """`source` is the step that holds the main rows, and `inputs` names its typed columns."""

    def __init__(
        self,
        schema: Schema,
        dialect: Dialect,
        names: Mapping[str, str],
        source: str,
        inputs: Mapping[Field, str],
    ) -> None:
        self._schema, self._dialect, self._names = schema, dialect, names
        self._source, self._inputs = source, inputs
        self._read: dict[str, dict[Field, str]] = defaultdict(dict)
        self._rows: dict[str, tuple[Sql, Sql]] = {}  # each link's columns, and their joins
        self._parts: Parts = {}
        self._checks, self._stages = Checks(dialect), Stages(dialect, "clock")

    def step(self, leaves: Mapping[Linked, str]) -> tuple[dict[str, Sql], Sql]:
        """A column for each leaf, and the clauses that a SELECT of the main rows needs for them."""
        self._checks = Checks(self._dialect)
        values, by_link = dict[str, Sql](), defaultdict[Table, dict[Linked, str]](dict)
        looked_up = []
        for leaf, name in leaves.items():
            table, statistic, attribute, *_ = leaf.query
            if statistic:
                by_link[table][leaf] = name
            elif attribute:
                values[name] = self._column(*attribute)
                looked_up.append(self._schema.table(table.name))
        joins = [self._lookups([*looked_up, *by_link])]
        for table, asked in by_link.items():
            for name, answered in self._windows(table, asked):
                window = (
                    name if self._dialect.many_parts else f"({self._parts.pop(name)}) AS {name}"
                )
                joins.append(f"LEFT JOIN {window} ON {_matching(name, self._asking(table))}")
                values |= {asked[a]: self._answer(a, column(asked[a], name)) for a in answered}
        if (time := self._schema.time) and any(table.timed for table in by_link):
            message = f"Give every row a time in the column {time.label}, or its past is unknown."
            self._checks.add(f"{self._column(None, time)} IS NULL", message)
        return values, " ".join([*joins, self._checks.clause()])

    def parts(self) -> Parts:
        """What the steps rely on: each table with its columns typed, and then the aggregates."""
        parts, dialect, schema = Parts(), self._dialect, self._schema
        check_names(dialect, "tables", [self._names.get(name, name) for name in self._read])
        for name, fields in self._read.items():
            used = (field.name for field in fields)
            check_names(dialect, f"columns of {name}", used, schema.columns(name))
            labelled = {label: field for field, label in fields.items()}
            links = [table for table in schema.tables if table.name == name]
            times, keys = [link.time for link in links], [k for link in links for k in link.keys]
            source = self._names.get(name, [name])
            parts |= read_table(dialect, self._alias(name), source, labelled, times, keys=keys)
        stages, rows = self._stages.parts(self._source, self._source)
        parts |= stages
        for name, (columns, joins) in self._rows.items():
            parts[name] = f"SELECT DISTINCT {columns} FROM {rows} AS r {joins}"
        return parts | self._parts

    def _answer(self, leaf: Linked, value: Sql) -> Sql:
        if leaf.kind is Kind.TEXT:
            return value
        value = self._dialect.finite(double(value))
        counts = leaf.query.statistic and leaf.query.statistic.empty == 0
        return f"COALESCE({value}, {double(literal(0))})" if counts else value

    def _alias(self, name: str) -> str:
        return f"fetchfe_table_{self._schema.names.index(name) + 1}"

    def _column(self, table: str | None, field: Field) -> Sql:
        if table is None:
            return column(self._inputs[field])
        labels = self._read[table]
        if field not in labels:
            (labels[field],) = feature_names([Column(field.label, field.kind)], labels.values())
        return column(labels[field], self._alias(table))

    def _join(self, table: Table, kind: str) -> Sql:
        alias, keys = self._alias(table.name), [self._column(table.name, k) for k in table.keys]
        pairs = zip(keys, table.parent_keys, strict=True)
        same = all_of(f"{key} = {self._column(table.parent, field)}" for key, field in pairs)
        if table.lookup:
            repeated = f"""SELECT {named(_keys(keys))} FROM {alias}
                {where(f"{key} IS NOT NULL" for key in keys)}
                GROUP BY {", ".join(keys)} HAVING COUNT(*) > 1"""
            message = f"The table {table.name} is a lookup, but a key repeats. Keep one row a key."
            self._checks.add(f"(SELECT COUNT(*) FROM ({repeated}) AS repeated) > 0", message)
        return f"{kind} JOIN {alias} ON {same}"

    def _lookups(self, tables: Sequence[Table]) -> Sql:
        """The joins of the lookups that lead from the main rows to those tables."""
        paths = (each for table in tables for each in self._schema.path(table))
        lookups = dict.fromkeys(each for each in paths if not self._schema.chain(each))
        return " ".join(self._join(lookup, "LEFT") for lookup in lookups)

    def _main_keys(self, table: Table) -> dict[str, Sql]:
        first = self._schema.chain(table)[0]
        return _keys(self._column(first.parent, field) for field in first.parent_keys)

    def _asking(self, table: Table) -> dict[str, Sql]:
        """All of a main row on which its aggregates depend."""
        time, keys = self._schema.time, self._main_keys(table)
        return keys | {"moment": self._column(None, time)} if time and table.timed else keys

    def _events(self, table: Table, queries: Sequence[Query], values: Mapping[str, Sql]) -> Sql:
        """The key, the time and the values of each event that has the key of a main row."""
        first, *rest = self._schema.chain(table)
        joined = self._schema.joins(table, [each for query in queries for each in query.attributes])
        after = joined[joined.index(first) + 1 :]
        clauses = [self._join(each, "INNER" if each in rest else "LEFT") for each in after]
        columns = _keys(self._column(first.name, field) for field in first.keys)
        if columns:
            asked = f"""SELECT DISTINCT {named(self._main_keys(table))}
                FROM {self._source} AS r {self._lookups([table])}"""
            clauses.append(f"JOIN ({asked}) AS asked ON {_matching('asked', columns)}")
        if clocks := self._schema.clocks(table):
            times = [self._known_from(each, self._by_day(clocks[-1])) for each in clocks[:-1]]
            last = self._time(clocks[-1])
            columns["time"] = f"GREATEST({', '.join([last, *times])})" if times else last
            clauses.append(where(f"{self._time(each)} IS NOT NULL" for each in clocks))
        source = " ".join([self._alias(first.name), *clauses])
        return f"SELECT {named({**columns, **values})} FROM {source}"

    def _time(self, table: Table) -> Sql:
        assert table.time is not None
        return self._column(table.name, table.time)

    def _known_from(self, parent: Table, by_day: Flag) -> Sql:
        """Where the chain is not read `by_day`, a parent's day must be over for its children."""
        time, holds_days = self._time(parent), self._by_day(parent)
        if by_day is True or holds_days is False:
            return time
        end = Clock(self._dialect, self._schema.zone_of(parent)).end_of_day(time)
        return either(by_day, time, either(holds_days, end, time))

    def _by_day(self, table: Table) -> Flag:
        """Whether its time has no times of day. If an old plan does not say, the rows do."""
        if table.by_day:
            return True
        time, zone, rows = self._time(table), self._schema.zone_of(table), self._alias(table.name)
        named_time = f"the column {table.time and table.time.label} of {table.name}"

        def at_midnight(zone: str | None) -> Sql:
            return f"""AVG(CASE WHEN {Clock(self._dialect, zone).is_midnight(time)}
                THEN {double(literal(1))} WHEN {time} IS NOT NULL THEN 0 END)"""

        if table.by_day is False:
            days = f"CASE WHEN {at_midnight(zone)} = 1 THEN COUNT(DISTINCT {time}) END"
            message = f"Store the times of day in {named_time}, as at fit, or fit again."
            self._checks.add(f"(SELECT {days} FROM {rows}) >= {TELLING_DAYS}", message)
            return False
        share, most = f"(SELECT {at_midnight(zone)} FROM {rows})", literal(MOSTLY_MIDNIGHT)
        if fixed_offset(zone) != 0:
            in_utc = f"(SELECT {at_midnight('UTC')} FROM {rows}) >= {most}"
            message = f"Fit again, as this plan does not know the zone of the days in {named_time}."
            self._checks.add(f"{in_utc} AND {share} < {most}", message)
        return f"{share} >= {most}"

    def _frame(self, leaf: Linked, x: str, limit: Callable[[Sql], str]) -> Frame:
        """`x` is the leaf's column of the events, and `limit` adds one to the rows."""
        table, statistic, *_, window = leaf.query
        assert statistic is not None
        schema, frame = self._schema, Frame(distinct="DISTINCT :x" in statistic.sql)
        if not table.timed or not schema.time:
            return frame
        keep, by_day = self._stages.add, self._by_day(schema.clocks(table)[-1])
        clock = Clock(self._dialect, schema.zone_of(table), keep)

        def known(at: Sql) -> Sql:
            return keep(either(by_day, clock.start_of_day(at), at)) if by_day else at

        def between(start: Sql, stop: Sql, length: Span, shift: Span) -> Frame:
            zones = {fixed_offset(zone) for zone in (schema.zone, schema.zone_of(table))}
            days_vary = None in zones and (length.days or shift.days)
            width: float | str = float(length.length)
            if length.months or shift.months or days_vary or length.length % 1:
                start, stop = keep(start), keep(stop)
                exact = f"CASE WHEN {start} < {stop} THEN {stop} - {start} END"
                width = limit(exact if frame.distinct else _block_width(start, stop, keep))
            return frame._replace(start=limit(start), stop=limit(stop), width=width)

        moment = self._column(None, schema.time)
        now = known(moment)
        if isinstance(leaf, Ahead):
            months, days, seconds = schema.horizon.parts
            forward = Span(-months, -days, -seconds)
            end = keep(Clock(self._dialect, schema.zone, keep).before(moment, forward))
            return between(now, known(end), schema.horizon, Span())
        horizon, back, last, ranks = leaf.query.limits(schema.horizon)
        ends = [clock.before(now, back)] if back else []
        ends += [clock.targets_known(now, horizon, by_day)] if horizon else []
        stop = f"LEAST({', '.join(ends)})" if ends[1:] else (*ends, now)[0]
        frame = frame._replace(closed=bool(ends))
        if last:
            start = clock.before(now, last)
            start = clock.targets_known(start, horizon, by_day) if horizon else start
            return between(start, stop, last, horizon)
        frame = frame._replace(stop=limit(stop))
        if statistic.window == "half_life" and window:
            life = float(window.rows or window.length)
            width = 2.0 ** math.ceil(math.log2(_HALF_LIVES * life))
            return frame._replace(anchor=x, ranked=bool(window.rows), width=width, half_life=life)
        if ranks and (ranks[0], statistic.sql) != (1, "MIN(:age)"):  # which needs no ranks
            skipped = ranks[0] - 1
            return frame._replace(anchor=x, ranked=True, width=ranks[1] - skipped, skipped=skipped)
        return frame

    def _taken(self, query: Query) -> Sql:
        """What an event gives to the statistic, or NULL if it is left out."""
        _, statistic, attribute, test, _ = query
        x = self._column(*attribute) if attribute else double(literal(1))
        if not test:
            return x
        tested, wanted = self._column(*test.attribute), level(test.level)
        is_share = statistic and statistic.reads == "condition"
        otherwise = f"WHEN {tested} <> {wanted} THEN 0" if is_share else ""
        return f"CASE WHEN {tested} = {wanted} THEN {x} {otherwise} END"

    def _windows(
        self, table: Table, leaves: Mapping[Linked, str]
    ) -> Iterator[tuple[str, list[Linked]]]:
        """Add a step for each window. Give its name, and the leaves that are its columns."""
        number = len(self._rows) + 1
        rows, events = (f"fetchfe_{part}_{number}" for part in ("rows", "events"))
        asking = self._asking(table)
        keys = dict(zip(asking, self._schema.chain(table)[0].parent_keys, strict=False))
        texts = [key for key, field in keys.items() if field.kind is Kind.TEXT]
        limits, taken = {value: name for name, value in asking.items()}, dict[Sql, str]()
        frames: dict[Frame, dict[Linked, tuple[str, str]]] = defaultdict(dict)

        def limit(value: Sql) -> str:
            name = limits.setdefault(value, f"limit_{len(limits) + 1}")
            asking[name] = value
            return name

        for leaf in leaves:
            _, statistic, attribute, test, _ = query = leaf.query
            assert statistic is not None
            words = [each.field.label for each in query.attributes] + [test and test.level]
            x = taken.setdefault(self._taken(query), _plain(f"x{len(taken) + 1}", *words))
            texts += [x] if attribute and attribute.field.kind is Kind.TEXT else []
            # Of the latest rows' categories, which have no mean, the greatest counts.
            aggregate = statistic.sql if leaf.kind is Kind.NUMBER else "MAX(:x)"
            frames[self._frame(leaf, x, limit)][leaf] = aggregate, x
        self._rows[rows] = named(asking or {"any": "1"}), self._lookups([table])
        values = {name: value for value, name in taken.items()}
        self._parts[events] = self._events(table, [leaf.query for leaf in leaves], values)
        source = Source(rows, events, list(keys), texts, table.timed)
        for count, (frame, asked) in enumerate(frames.items(), 1):
            _, statistic, *_, window = (first := next(iter(asked))).query
            words = [statistic.window, window.words] if statistic and window else ["past"]
            words = ["next", self._schema.horizon.words] if isinstance(first, Ahead) else words
            name = _plain(f"fetchfe_{number}_{count}", table.name, *words)
            columns = {leaves[leaf]: each for leaf, each in asked.items()}
            self._parts[name] = Step(self._dialect, source, frame).select(columns)
            yield name, list(asked)


def _block_width(start: Sql, stop: Sql, keep: Callable[[Sql], Sql]) -> Sql:
    """A power of two at which the two times lie in adjacent blocks, or NULL for an empty window."""
    power = f"POWER(2e0, FLOOR(LN({stop} - {start}) / LN(2e0) + 1.001e0))"
    longer = keep(f"CASE WHEN {start} < {stop} THEN {power} END")
    widths = (longer, f"({longer} * 0.5e0)", f"({longer} * 0.25e0)")
    branches = (f"WHEN FLOOR({start} / {w}) < FLOOR({stop} / {w}) THEN {w}" for w in widths)
    return f"CASE {' '.join(branches)} END"


def _plain(*words: object) -> str:
    """A name that needs no quotes, and that no database cuts short."""
    text = " ".join(str(word) for word in words if word is not None)
    return "_".join(re.findall("[a-z0-9]+", text.lower()))[:60]


def _keys(values: Iterable[Sql]) -> dict[str, Sql]:
    return {f"key_{i}": value for i, value in enumerate(values, 1)}


def _matching(part: str, values: Mapping[str, Sql]) -> Sql:
    return all_of(f"{column(name, part)} = {value}" for name, value in values.items())
