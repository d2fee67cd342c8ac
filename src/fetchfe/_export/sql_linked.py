"""The part of a query that reads linked tables, under the same point-in-time rule as a plan.

For each link, the rows' distinct keys and times are paired with their earlier events, and those
pairs are aggregated. Every window is a condition on the event's time or rank.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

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
from fetchfe._export.sql_writer import Checks, Writer, slots
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import Column
from fetchfe._history.clock import DAY, MOSTLY_MIDNIGHT, TELLING_DAYS
from fetchfe._history.query import Query
from fetchfe._history.schema import Schema, Table
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind

_ASKED, _EVENT, _PAIR = "a", "e", "p"
_Limit = tuple[type[exp.Binary], Sql]  # how an event's time must compare with one of the row's
# Redshift has no default frame.
_SO_FAR = exp.WindowSpec(kind="ROWS", start="UNBOUNDED", start_side="PRECEDING", end="CURRENT ROW")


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
        for number, (table, asked) in enumerate(by_link.items(), 1):
            name = self._aggregated(number, table, {leaves[leaf]: leaf.query for leaf in asked})
            same = (column(name, key).eq(value) for key, value in self._asking(table).items())
            step.join(name, on=exp.and_(*same), join_type="left", copy=False)
            for leaf in asked:
                value = self._writer.finite(double(column(name, leaves[leaf])))
                counts = leaf.query.statistic and leaf.query.statistic.empty == 0
                values[leaf] = exp.func("COALESCE", value, double(literal(0))) if counts else value
        if (time := self._schema.time) and any(table.timed for table in by_link):
            message = f"Give every row a time in the column {time.label}, or its past is unknown."
            self._checks.add(self._own(time).is_(exp.Null()), message)
        added = named({leaves[leaf]: value for leaf, value in values.items()})
        return self._checks.on(step.select(all_columns(), *added))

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
        select.join(self._alias(table.name), on=exp.and_(*same), join_type=kind, copy=False)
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

    def _events(self, table: Table, queries: Mapping[str, Query]) -> exp.Select:
        """Each row's key and time, and what each query takes of it, or NULL if nothing."""
        first, *rest = self._schema.chain(table)
        select = exp.Select().from_(self._alias(first.name))
        attributes = [each for query in queries.values() for each in query.attributes]
        joins = self._schema.joins(table, attributes)
        for each in joins[joins.index(first) + 1 :]:
            self._join(select, each, "inner" if each in rest else "left")
        columns = _keys([self._column(first.name, field) for field in first.keys])
        if clocks := self._schema.clocks(table):
            times = [self._known_from(each, self._by_day(clocks[-1])) for each in clocks[:-1]]
            last = self._time(clocks[-1])
            columns["time"] = exp.Greatest(this=last, expressions=times) if times else last
            select.where(*(self._time(each).is_(exp.Null()).not_() for each in clocks), copy=False)
        columns |= {f"x_{i}": self._taken(query) for i, query in enumerate(queries.values(), 1)}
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

    def _limits(self, table: Table, queries: Iterable[Query]) -> tuple[Sql, list[list[_Limit]]]:
        """The time before which a main row's events lie, and each query's other limits."""
        assert self._schema.time is not None
        moment = self._own(self._schema.time)
        clock = Clock(self._writer, self._schema.zone_of(table), self._stages.add)
        by_day = self._by_day(self._schema.clocks(table)[-1])
        now = moment
        if by_day is not False:
            now = self._stages.add(either(by_day, clock.start_of_day(moment), moment))

        def limits(query: Query) -> Iterator[_Limit]:
            horizon, back, last, _ = query.limits(self._schema.horizon)
            if back:
                yield exp.LTE, clock.before(now, back)
            if horizon:
                yield exp.LTE, clock.settled(now, horizon, by_day)
            if last and horizon:
                yield exp.GT, clock.settled(clock.before(now, last), horizon, by_day)
            elif last:
                yield exp.GTE, clock.before(now, last)

        return now, [list(limits(query)) for query in queries]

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

    def _aggregated(self, number: int, table: Table, queries: Mapping[str, Query]) -> str:
        """The name of a part with a row for each key and time, and a column for each query."""
        rows, events, pairs, past = (
            f"fetchfe_{part}_{number}" for part in ("rows", "events", "pairs", "past")
        )
        asking = self._asking(table)
        fields = [*self._schema.chain(table)[0].parent_keys, self._schema.time]
        group = [
            column(_ASKED, name)
            if field and field.kind is Kind.TEXT
            else self._writer.form(self._writer.dialect.partition, x=column(_ASKED, name))
            for name, field in zip(asking, fields, strict=False)
        ]
        age = fill(":a - :b", a=column(_ASKED, "moment"), b=column(_EVENT, "time"))
        matches: list[Sql] = [
            column(_EVENT, key).eq(column(_ASKED, key)) for key in asking if key != "moment"
        ]
        paired: dict[str, Sql] = {name: column(_ASKED, name) for name in asking}
        results, bounds = {}, dict[str, Sql]()
        windows: list[list[Sql]] = [[] for _ in queries]

        def test(compare: type[exp.Binary], bound: Sql) -> Sql:
            known = {value.sql(): name for name, value in (bounds | asking).items()}
            if (name := known.get(bound.sql())) is None:
                bounds[name := f"limit_{len(bounds) + 1}"] = bound
            return compare(this=column(_EVENT, "time"), expression=column(_ASKED, name))

        if table.timed:
            paired["age"] = age
            now, limits = self._limits(table, queries.values())
            matches.append(test(exp.LT, now))
            windows = [[test(*limit) for limit in each] for each in limits]
            starts = [[t for t in each if isinstance(t, exp.GT | exp.GTE)] for each in windows]
            if all(starts):  # so no query needs the events before them all
                matches.append(exp.or_(*dict.fromkeys(start for (start,) in starts)))
        for i, (name, query) in enumerate(queries.items(), 1):
            columns, results[name] = self._windowed(query, i, windows[i - 1], age, group)
            paired |= columns
        keys = {name: column(_PAIR, name) for name in asking}
        self._parts |= {
            rows: self._main_rows([table]).select(*named(asking | bounds)).distinct(),
            events: self._events(table, queries),
            pairs: exp.select(*named(paired))
            .from_(exp.table_(rows).as_(_ASKED))
            .join(exp.table_(events).as_(_EVENT), on=exp.and_(*matches)),
            past: exp.select(*named(keys | results))
            .from_(exp.table_(pairs).as_(_PAIR))
            .group_by(*keys.values()),
        }
        return past

    def _windowed(
        self, query: Query, i: int, tests: Sequence[Sql], age: Sql, group: Sequence[Sql]
    ) -> tuple[dict[str, Sql], Sql]:
        """The columns that the pairs need for the query, and its aggregate of those."""
        statistic, ranks = query.statistic, query.limits(self._schema.horizon).ranks
        assert statistic is not None
        x: Sql = column(_EVENT, f"x_{i}")
        x = exp.case().when(exp.and_(*tests), x) if tests else x
        peers = [*group, fill("CASE WHEN :x IS NULL THEN 0 ELSE 1 END", x=x)]
        columns, window = {f"x_{i}": x}, query.window
        kept: Sql = column(_PAIR, f"x_{i}").is_(exp.Null()).not_()
        scaled = fill(":age / :day", age=column(_PAIR, "age"), day=literal(DAY))
        rank = column(_PAIR, f"rank_{i}")
        if statistic.window == "half_life" and window and window.length:
            columns[f"least_{i}"] = _over(exp.Min(this=age.copy()), peers)
            scaled = _since_least(i, float(window.length))
        elif ranks or statistic.window == "half_life":
            columns[f"rank_{i}"] = _over(exp.func("DENSE_RANK"), peers, order=age)
            if ranks:
                kept = exp.and_(kept, rank.between(*ranks))
            elif window:
                scaled = fill("(:rank - 1) / :unit", rank=double(rank), unit=literal(window.rows))
        inside: dict[str, Sql] = {"x": column(_PAIR, f"x_{i}"), "age": scaled}
        if (form := self._writer.dialect.statistics.get(statistic.name)) is None:
            return columns, fill(statistic.sql, **_only(kept, inside))
        # A window of the latest rows always holds the very latest, to measure from.
        order = age if query.table.timed else x
        origin = columns[f"origin_{i}"] = _over(exp.FirstValue(this=x.copy()), peers, order=order)
        origin.set("spec", _SO_FAR.copy())
        inside["dx"] = column(_PAIR, f"x_{i}") - column(_PAIR, f"origin_{i}")
        if "dage" in slots(form):
            columns[f"least_{i}"] = _over(exp.Min(this=age.copy()), peers)
            inside["dage"] = _since_least(i, DAY)
        return columns, self._writer.form(form, **_only(kept, inside))


def _since_least(i: int, unit: float) -> Sql:
    parts = {"age": column(_PAIR, "age"), "least": column(_PAIR, f"least_{i}")}
    return fill("(:age - :least) / :unit", unit=literal(unit), **parts)


def _only(kept: Sql, values: Mapping[str, Sql]) -> dict[str, Sql]:
    return {name: exp.case().when(kept, value) for name, value in values.items()}


def _keys(values: Sequence[Sql]) -> dict[str, Sql]:
    return {f"key_{i}": value for i, value in enumerate(values, 1)}


def _over(function: Sql, peers: Sequence[Sql], order: Sql | None = None) -> Sql:
    ordering = order and exp.Order(expressions=[order.copy()])
    return exp.Window(this=function, partition_by=[each.copy() for each in peers], order=ordering)
