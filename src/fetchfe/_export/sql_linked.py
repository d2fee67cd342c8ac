"""The part of a query that reads linked tables, under the same point-in-time rule as a plan.

Each link has a part for the rows' distinct keys and times, with the limits of their windows, and a
part for its events. From those two, `sql_windows` writes a step for each window.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from sqlglot import exp

from fetchfe._export.sql_clock import Clock, Flag, either
from fetchfe._export.sql_dates import fixed_offset
from fetchfe._export.sql_inputs import read_table
from fetchfe._export.sql_stages import Stages
from fetchfe._export.sql_values import (
    ROW,
    Sql,
    all_columns,
    column,
    double,
    fill,
    level,
    literal,
    named,
)
from fetchfe._export.sql_windows import Frame, Source, Step, all_of, counts_distinct
from fetchfe._export.sql_writer import Checks, Writer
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
    """`source` is the step that holds the main rows, and `own` gives one of its typed inputs."""

    def __init__(
        self,
        schema: Schema,
        writer: Writer,
        names: Mapping[str, str],
        source: str,
        own: Callable[[Field], Sql],
    ) -> None:
        self._schema, self._writer, self._names = schema, writer, names
        self._source, self._own = source, own
        self._read: dict[str, dict[Field, str]] = defaultdict(dict)
        self._parts: dict[str, exp.Select] = {}
        self._numbers = itertools.count(1)
        self._checks, self._stages = Checks(writer), Stages(writer, "clock")

    def step(self, leaves: Mapping[Linked, str]) -> exp.Select:
        """The main rows, with a column for each leaf."""
        values, by_link = dict[Linked, Sql](), defaultdict[Table, list[Linked]](list)
        for leaf in leaves:
            table, statistic, attribute, *_ = leaf.query
            if statistic:
                by_link[table].append(leaf)
            elif attribute:
                values[leaf] = self._column(*attribute)
        step = self._main_rows(
            [self._schema.table(leaf.query.table.name) for leaf in values] + list(by_link)
        )
        for table, asked in by_link.items():
            for name, answered in self._windows(table, {a: leaves[a] for a in asked}):
                same = (column(name, key).eq(value) for key, value in self._asking(table).items())
                is_part = self._writer.dialect.many_parts
                window = name if is_part else self._parts.pop(name).subquery(name, copy=False)
                step.join(window, on=all_of(*same), join_type="left", copy=False)
                values |= {a: self._answer(a, column(name, leaves[a])) for a in answered}
        if (time := self._schema.time) and any(table.timed for table in by_link):
            message = f"Give every row a time in the column {time.label}, or its past is unknown."
            self._checks.add(self._own(time).is_(exp.Null()), message)
        added = named({leaves[leaf]: value for leaf, value in values.items()})
        checks, self._checks = self._checks, Checks(self._writer)
        return checks.on(step.select(all_columns(), *added, copy=False))

    def tables(self) -> dict[str, exp.Select]:
        """What `step` relies on: each table with its columns typed, and then the aggregates."""
        typed, check = dict[str, exp.Select](), self._writer.check_names
        check([self._names.get(name, name) for name in self._read], (), "tables")
        for name, fields in self._read.items():
            check((f.name for f in fields), self._schema.columns(name), f"columns of {name}")
            labelled = {label: field for field, label in fields.items()}
            times = [table.time for table in self._schema.tables if table.name == name]
            source = self._names.get(name, [name])
            typed |= read_table(self._writer, self._alias(name), source, labelled, times)
        stages, rows = self._stages.parts(self._source, self._main_table(), [all_columns()])
        for name, part in self._parts.items():
            if name.startswith("fetchfe_rows"):  # only now is the last of the stages known
                part.from_(rows.copy(), copy=False)
        return typed | stages | self._parts

    def _answer(self, leaf: Linked, value: Sql) -> Sql:
        if leaf.kind is Kind.TEXT:
            return value
        value = self._writer.finite(double(value))
        counts = leaf.query.statistic and leaf.query.statistic.empty == 0
        return exp.func("COALESCE", value, double(literal(0))) if counts else value

    def _main_table(self) -> Sql:
        return exp.table_(self._source).as_(ROW)

    def _alias(self, name: str) -> str:
        return f"fetchfe_table_{self._schema.names.index(name) + 1}"

    def _column(self, table: str | None, field: Field) -> Sql:
        if table is None:
            return self._own(field)
        labels = self._read[table]
        if field not in labels:
            (labels[field],) = feature_names([Column(field.label, field.kind)], labels.values())
        return column(self._alias(table), labels[field])

    def _join(self, select: exp.Select, table: Table, kind: str) -> None:
        pairs = zip(table.keys, table.parent_keys, strict=True)
        same = (self._column(table.name, a).eq(self._column(table.parent, b)) for a, b in pairs)
        select.join(self._alias(table.name), on=all_of(*same), join_type=kind, copy=False)
        if table.lookup:
            keys = [self._column(table.name, key) for key in table.keys]
            known = (key.is_(exp.Null()).not_() for key in keys)
            repeated = exp.select(*named(_keys(keys))).from_(self._alias(table.name)).where(*known)
            repeated.group_by(*keys, copy=False).having("COUNT(*) > 1", copy=False)
            message = f"The table {table.name} is a lookup, but a key repeats. Keep one row a key."
            count = exp.select("COUNT(*)").from_(repeated.subquery("repeated"))
            self._checks.add(count.subquery() > 0, message)

    def _main_rows(self, tables: Sequence[Table]) -> exp.Select:
        """With the lookups that lead to those tables."""
        select = exp.Select().from_(self._main_table())
        paths = (each for table in tables for each in self._schema.path(table))
        for lookup in dict.fromkeys(each for each in paths if not self._schema.chain(each)):
            self._join(select, lookup, "left")
        return select

    def _asking(self, table: Table) -> dict[str, Sql]:
        """All of a main row on which its aggregates depend."""
        first = self._schema.chain(table)[0]
        keys = _keys([self._column(first.parent, field) for field in first.parent_keys])
        time = self._schema.time
        return keys | ({"moment": self._own(time)} if time and table.timed else {})

    def _events(self, table: Table, queries: Sequence[Query]) -> exp.Select:
        """The key and time of each event that has the key of a main row."""
        first, *rest = self._schema.chain(table)
        select = exp.Select().from_(self._alias(first.name))
        attributes = [each for query in queries for each in query.attributes]
        joins = self._schema.joins(table, attributes)
        for each in joins[joins.index(first) + 1 :]:
            self._join(select, each, "inner" if each in rest else "left")
        columns = _keys([self._column(first.name, field) for field in first.keys])
        if columns:
            keys = {key: value for key, value in self._asking(table).items() if key in columns}
            asked = self._main_rows([table]).select(*named(keys)).distinct()
            same = (column("asked", key).eq(value) for key, value in columns.items())
            select.join(asked.subquery("asked"), on=all_of(*same), copy=False)
        if clocks := self._schema.clocks(table):
            times = [self._known_from(each, self._by_day(clocks[-1])) for each in clocks[:-1]]
            last = self._time(clocks[-1])
            columns["time"] = exp.Greatest(this=last, expressions=times) if times else last
            select.where(*(self._time(each).is_(exp.Null()).not_() for each in clocks), copy=False)
        return select.select(*named(columns))

    def _time(self, table: Table) -> Sql:
        assert table.time is not None
        return self._column(table.name, table.time)

    def _known_from(self, parent: Table, by_day: Flag) -> Sql:
        """Where the chain is not read `by_day`, a parent's day must be over for its children."""
        time, holds_days = self._time(parent), self._by_day(parent)
        if by_day is True or holds_days is False:
            return time
        end = Clock(self._writer, self._schema.zone_of(parent)).end_of_day(time)
        return either(by_day, time, either(holds_days, end, time))

    def _by_day(self, table: Table) -> Flag:
        """Whether its time has no times of day. If an old plan does not say, the rows do."""
        if table.by_day:
            return True
        time, zone = self._time(table), self._schema.zone_of(table)
        named_time = f"the column {table.time and table.time.label} of {table.name}"

        def share_at_midnight(zone: str | None) -> Sql:
            midnight = Clock(self._writer, zone).is_midnight(time)
            share = "AVG(CASE WHEN :midnight THEN :one WHEN :time IS NOT NULL THEN 0 END)"
            return fill(share, midnight=midnight, one=double(literal(1)), time=time)

        def of_all_rows(value: Sql) -> Sql:
            return exp.select(value).from_(self._alias(table.name)).subquery()

        if table.by_day is False:
            template = "CASE WHEN :share = 1 THEN COUNT(DISTINCT :time) END"
            days = of_all_rows(fill(template, share=share_at_midnight(zone), time=time))
            message = f"Store the times of day in {named_time}, as at fit, or fit again."
            self._checks.add(days >= TELLING_DAYS, message)
            return False
        share = of_all_rows(share_at_midnight(zone))
        if fixed_offset(zone) != 0:
            in_utc = of_all_rows(share_at_midnight("UTC")) >= literal(MOSTLY_MIDNIGHT)
            message = f"Fit again, as this plan does not know the zone of the days in {named_time}."
            self._checks.add(in_utc & (share < literal(MOSTLY_MIDNIGHT)), message)
        return share >= literal(MOSTLY_MIDNIGHT)

    def _frame(self, leaf: Linked, x: str, limit: Callable[[Sql], str]) -> Frame:
        """`x` is the leaf's column of the events, and `limit` adds one to the rows."""
        table, statistic, *_, window = leaf.query
        assert statistic is not None
        schema, frame = self._schema, Frame(distinct=counts_distinct(statistic.sql))
        if not table.timed or not schema.time:
            return frame
        keep, by_day = self._stages.add, self._by_day(schema.clocks(table)[-1])
        clock, moment = Clock(self._writer, schema.zone_of(table), keep), self._own(schema.time)

        def known(at: Sql) -> Sql:
            return at if by_day is False else keep(either(by_day, clock.start_of_day(at), at))

        def between(start: Sql, stop: Sql, length: Span, shift: Span) -> Frame:
            zones = {fixed_offset(zone) for zone in (schema.zone, schema.zone_of(table))}
            days_vary = None in zones and (length.days or shift.days)
            width: float | str = float(length.length)
            if length.months or shift.months or days_vary or length.length % 1:
                start, stop = (t if isinstance(t, exp.Column) else keep(t) for t in (start, stop))
                exact = exp.case().when(start < stop, stop - start)
                width = limit(exact if frame.distinct else _block_width(start, stop, keep))
            return frame._replace(start=limit(start), stop=limit(stop), width=width)

        now = known(moment)
        if isinstance(leaf, Ahead):
            months, days, seconds = schema.horizon.parts
            forward = Span(-months, -days, -seconds)
            end = keep(Clock(self._writer, schema.zone, keep).before(moment, forward))
            return between(now, known(end), schema.horizon, Span())
        horizon, back, last, ranks = leaf.query.limits(schema.horizon)
        ends = [clock.before(now, back)] if back else []
        ends += [clock.settled(now, horizon, by_day)] if horizon else []
        stop = exp.Least(this=ends[0], expressions=ends[1:]) if ends[1:] else (*ends, now)[0]
        frame = frame._replace(closed=bool(ends))
        if last:
            start = clock.before(now, last)
            start = clock.settled(start, horizon, by_day) if horizon else start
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
        _, statistic, attribute, where, _ = query
        x = self._column(*attribute) if attribute else double(literal(1))
        if not where:
            return x
        is_share = statistic and statistic.reads == "condition"
        template = "CASE WHEN :tested = :level THEN :x END"
        if is_share:
            template = "CASE WHEN :tested = :level THEN :x WHEN :tested <> :level THEN 0 END"
        return fill(template, x=x, tested=self._column(*where.attribute), level=level(where.level))

    def _windows(
        self, table: Table, leaves: Mapping[Linked, str]
    ) -> Iterator[tuple[str, list[Linked]]]:
        """Add a step for each window. Give its name, and the leaves that are its columns."""
        number = next(self._numbers)
        rows, events = (f"fetchfe_{part}_{number}" for part in ("rows", "events"))
        asking = self._asking(table)
        keys = dict(zip(asking, self._schema.chain(table)[0].parent_keys, strict=False))
        texts = [key for key, field in keys.items() if field.kind is Kind.TEXT]
        limits, taken = {value.sql(): name for name, value in asking.items()}, dict[Sql, str]()
        frames: dict[Frame, dict[Linked, tuple[str, str]]] = defaultdict(dict)

        def limit(value: Sql) -> str:
            name = limits.setdefault(value.sql(), f"limit_{len(limits) + 1}")
            asking[name] = value
            return name

        for leaf in leaves:
            _, statistic, attribute, where, _ = query = leaf.query
            assert statistic is not None
            words = [each.field.label for each in query.attributes] + [where and where.level]
            x = taken.setdefault(self._taken(query), _plain(f"x{len(taken) + 1}", *words))
            texts += [x] if attribute and attribute.field.kind is Kind.TEXT else []
            # Of the latest rows' categories, which have no mean, the greatest counts.
            aggregate = statistic.sql if leaf.kind is Kind.NUMBER else "MAX(:x)"
            frames[self._frame(leaf, x, limit)][leaf] = aggregate, x
        asking = asking or {"any": exp.Literal.number(1)}
        self._parts[rows] = self._main_rows([table]).select(*named(asking)).distinct()
        self._parts[events] = self._events(table, [leaf.query for leaf in leaves]).select(
            *named({name: value for value, name in taken.items()}), copy=False
        )
        source = Source(rows, events, list(keys), texts, table.timed)
        for count, (frame, asked) in enumerate(frames.items(), 1):
            _, statistic, *_, window = (first := next(iter(asked))).query
            words = [statistic.window, window.words] if statistic and window else ["past"]
            words = ["next", self._schema.horizon.words] if isinstance(first, Ahead) else words
            name = _plain(f"fetchfe_{number}_{count}", table.name, *words)
            columns = {leaves[leaf]: each for leaf, each in asked.items()}
            self._parts[name] = Step(self._writer, source, frame).select(columns)
            yield name, list(asked)


def _block_width(start: Sql, stop: Sql, keep: Callable[[Sql], Sql]) -> Sql:
    """A power of two at which the two times lie in adjacent blocks, or NULL for an empty window."""
    template = "CASE WHEN :a < :b THEN POWER(2e0, FLOOR(LN(:b - :a) / LN(2e0) + 1.001e0)) END"
    longer, width = keep(fill(template, a=start, b=stop)), exp.case()
    for each in (longer, *(exp.paren(longer * literal(share)) for share in (0.5, 0.25))):
        width = width.when(fill("FLOOR(:a / :w) < FLOOR(:b / :w)", a=start, b=stop, w=each), each)
    return width


def _plain(*words: object) -> str:
    """A name that needs no quotes, and that no database cuts short."""
    text = " ".join(str(word) for word in words if word is not None)
    return "_".join(re.findall("[a-z0-9]+", text.lower()))[:60]


def _keys(values: Sequence[Sql]) -> dict[str, Sql]:
    return {f"key_{i}": value for i, value in enumerate(values, 1)}
