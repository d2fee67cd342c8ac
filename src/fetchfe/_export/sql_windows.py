"""One step of a query: statistics of one table in one window, at the cost of sorting its events.

The rows and their events go on one timeline, where running totals tell each row what came before
it. For a window with a start, the timeline is cut into blocks such that the window is the end of
one block and the beginning of the next. Totals run from that cut to both sides, and a row adds up
the two. No total is subtracted from another, so events outside a window cannot cost it a digit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from fetchfe._export.sql_values import ROW, Sql, all_columns, column, double, fill, literal, named
from fetchfe._export.sql_writer import Writer
from fetchfe._history.clock import DAY

# Redshift has no default frame.
_SO_FAR = exp.WindowSpec(kind="ROWS", start="UNBOUNDED", start_side="PRECEDING", end="CURRENT ROW")
_PREVIOUS = exp.WindowSpec(
    kind="ROWS", start="1", start_side="PRECEDING", end="1", end_side="PRECEDING"
)
_MOMENT, _IS_ROW, _TIME, _START, _STOP, _WIDTH, _SIDE, _BLOCK, _PLACE = (
    column(ROW, name)
    for name in ("moment", "is_row", "time", "start", "stop", "width", "side", "block", "place")
)


class Source(NamedTuple):
    """The parts of the query that hold a link's distinct rows and its events."""

    rows: str
    events: str
    keys: Sequence[str]
    texts: Sequence[str]  # the keys and the events' columns that are no numbers
    timed: bool


class Frame(NamedTuple):
    """A window. Its texts name columns of the rows."""

    stop: str | None = None
    start: str | None = None
    closed: bool = False  # it holds its stop and not its start, in place of the reverse
    width: float | str | None = None  # of a block
    # In place of a start: the window ends `skipped` times before the latest known value of this
    # column of the events, and is a block wide, as counted in distinct times if it is `ranked`.
    anchor: str | None = None
    ranked: bool = False
    skipped: int = 0
    half_life: float | None = None
    distinct: bool = False  # it counts distinct values, for which `width` is its exact length


def counts_distinct(aggregate: str) -> bool:
    return "DISTINCT :x" in aggregate


class Step:
    def __init__(self, writer: Writer, source: Source, frame: Frame) -> None:
        self._writer, self._source, self._frame = writer, source, frame
        self._keys = [self._grouping(key) for key in source.keys]
        is_one_time = frame.ranked and frame.width == 1
        self._has_sides = frame.width is not None and not is_one_time
        self._side = _SIDE if self._has_sides else exp.Literal.number(1)
        self._width = _WIDTH if isinstance(frame.width, str) else literal(frame.width or 0)
        within = {
            "width": isinstance(frame.width, str),
            "side": self._has_sides,
            "block": self._has_sides and not frame.distinct,
            "stop": is_one_time,
        }
        self._part = [*self._keys, *(self._grouping(name) for name in within if within[name])]
        self._place = _PLACE if self._has_sides else _STOP
        self._marks: dict[Sql, str] = {}  # what the totals need to know of each event
        self._totals: dict[Sql, str] = {}

    def select(self, asked: Mapping[str, tuple[str, str]]) -> exp.Select:
        """For each name an aggregate, as a `Statistic` declares it, and its column of events."""
        results = {name: self._result(*each) for name, each in asked.items()}
        timeline = self._timeline(list(dict.fromkeys(x for _, x in asked.values())))
        if self._has_sides:
            timeline = self._on_both_sides(timeline)
        if self._marks:
            timeline = _over_rows(timeline, all_columns(), *_by_name(self._marks))
        asking = [*self._source.keys, *(["moment"] if self._source.timed else [])]
        group = {name: column(ROW, name) for name in asking}
        passed = [*group.values(), _IS_ROW, *([_SIDE] if self._has_sides else [])]
        totals = _over_rows(timeline, *passed, *_by_name(self._totals))
        # A row comes after the events at its own place if its window holds them.
        tie: Sql = _IS_ROW if self._frame.closed or self._frame.anchor else -_IS_ROW
        tie = tie * _SIDE if self._has_sides and not self._frame.distinct else tie
        so_far = _window(exp.to_identifier("so_far"), self._part, [self._place, tie], _SO_FAR)
        totals.set("windows", [so_far])
        step = _over_rows(totals, *named(group | results)).where(_IS_ROW.eq(1), copy=False)
        return step.group_by(*group.values(), copy=False)

    def _grouping(self, name: str) -> Sql:
        if name in (*self._source.texts, "side"):
            return column(ROW, name)
        return self._writer.form(self._writer.dialect.partition, x=column(ROW, name))

    def _timeline(self, columns: Sequence[str]) -> exp.Query:
        """The events, each of which starts and stops at its time, and then the rows."""
        source, frame, null = self._source, self._frame, exp.Null()
        zero, one = map(exp.Literal.number, (0, 1))
        time = _TIME if source.timed else zero
        pairs: dict[str, tuple[Sql, Sql]] = {key: (column(ROW, key),) * 2 for key in source.keys}
        pairs["is_row"] = zero, one
        if source.timed:
            pairs |= {"moment": (null, _MOMENT), "time": (time, null)}
        pairs["stop"] = time, column(ROW, frame.stop) if frame.stop else one
        events, rows = (
            exp.Select().from_(exp.table_(name).as_(ROW)) for name in (source.events, source.rows)
        )
        if frame.start:
            pairs["start"] = time, column(ROW, frame.start)
        if isinstance(frame.width, str):  # each event goes on a timeline for each width
            own = column(ROW, frame.width)
            widths = rows.select(*(column(ROW, key) for key in source.keys), own).distinct()
            same = (column("w", key).eq(column(ROW, key)) for key in source.keys)
            events.join(widths.subquery("w"), on=all_of(*same), copy=False)
            # A row with an empty window has no width, and so meets no event. A WHERE would do, but
            # Spark pushes it down by pasting in the calendar's formulas, which grow exponentially.
            pairs["width"] = fill("COALESCE(:x, -1)", x=column("w", frame.width)), own
        if frame.anchor:
            events.where(column(ROW, frame.anchor).is_(null).not_(), copy=False)
            rank = double(_window(exp.func("DENSE_RANK"), self._keys, [time]))
            pairs["reached"] = rank if frame.ranked else time, null
        pairs |= {name: (column(ROW, name), null) for name in columns}
        for i, select in enumerate((events, rows)):
            select.select(*named({name: pair[i] for name, pair in pairs.items()}), copy=False)
        both = exp.union(events, rows, distinct=False, copy=False)
        if not frame.anchor:
            return both
        order = [_STOP, _IS_ROW if frame.closed else -_IS_ROW]
        latest = _window(exp.Max(this=column(ROW, "reached")), self._keys, order, _SO_FAR)
        stop = latest - _IS_ROW * frame.skipped if frame.skipped else latest
        passed = (column(ROW, name) for name in pairs if name not in ("stop", "reached"))
        return _over_rows(both, *passed, *named({"stop": stop}))

    def _on_both_sides(self, timeline: exp.Query) -> exp.Select:
        """Side 1 runs from a cut to a window's stop, and side -1 back to its start."""
        side, parts = column("s", "side"), {"stop": _STOP, "width": self._width, "is_row": _IS_ROW}
        start = _START if self._frame.start else fill("(:stop - :is_row * :width)", **parts)
        added: dict[str, Sql] = {"side": side}
        if not self._frame.distinct:  # whose totals both run forward, and count exactly
            template = "FLOOR(:stop / :width) + CASE WHEN :side < 0 THEN 1 - :is_row ELSE 0 END"
            added["block"], start = fill(template, side=side, **parts), -start
        added["place"] = exp.case().when(side > 0, _STOP).else_(start)
        sides = fill('(SELECT 1 AS "side" UNION ALL SELECT -1)').as_("s")
        select = _over_rows(timeline, all_columns(), *named(added))
        return select.join(sides, join_type="cross", copy=False)

    def _result(self, aggregate: str, name: str) -> Sql:
        x = column(ROW, name)
        parts: dict[str, Sql] = {"x": x, "age": exp.Placeholder(this="age")}
        if life := self._frame.half_life:  # from the cut, since only the weights' ratios count
            cut = {"block": _BLOCK, "width": self._width, "stop": _STOP}
            age = fill("(:block * :width - :stop) / :life", life=literal(life), **cut)
            parts["age"] = _where_known(x, age)
        return fill(aggregate, **parts).transform(
            lambda node: self._merged(node, name) if isinstance(node, exp.AggFunc) else node
        )

    def _merged(self, call: exp.AggFunc, name: str) -> Sql:
        """An aggregate of a window's events, as one of the totals on its sides."""
        x, time = call.this, _where_known(column(ROW, name), _TIME)
        of_age = isinstance(x, exp.Placeholder)
        match call:
            case exp.Count() if isinstance(x, exp.Distinct) and self._frame.distinct:
                return exp.Sum(this=self._side * self._total(exp.Sum, self._stretches(name)))
            case exp.Count() if isinstance(x, exp.Distinct):
                same = self._writer.form(self._writer.dialect.partition, x=time)
                number = self._mark(_window(exp.RowNumber(), [*self._part, same], [self._place]))
                return self._across(exp.Count, exp.case().when(number.eq(1), time))
            case exp.Min() | exp.Max() if of_age:
                past = self._across(exp.Max if isinstance(call, exp.Min) else exp.Min, time)
                return fill("((:now - :past) / :day)", now=_MOMENT, past=past, day=literal(DAY))
            case exp.Count() | exp.Sum() | exp.Min() | exp.Max() if not call.find(exp.Placeholder):
                return self._across(type(call), x)
            case exp.Avg() if not call.find(exp.Placeholder):
                total, count = self._across(exp.Sum, x), self._across(exp.Count, x)
                return fill("(:total / NULLIF(:count, 0))", total=total, count=count)
            case exp.StddevSamp() if not call.find(exp.Placeholder):
                spread, count = self._comoment(x, x), self._across(exp.Count, x)
                return fill("SQRT(:spread / NULLIF(:count - 1, 0))", spread=spread, count=count)
            case exp.RegrSlope():
                joint, spread = self._comoment(x, time), self._comoment(time, time)
                return fill(f"(:joint / NULLIF(:spread, 0) * {DAY})", joint=joint, spread=spread)
        raise self._writer.refusal(f"{call.sql_name()} over a window")

    def _stretches(self, name: str) -> Sql:
        """A value's events form a stretch while no pause is as long as the window. The distinct
        values are the stretches begun before its stop, less those ended before its start."""
        x = column(ROW, name)
        place = _where_known(x, self._side * _STOP)
        part = [*self._part, self._grouping(name)]
        before = self._mark(_window(exp.Max(this=place), part, [place], _PREVIOUS))
        goes_on = place - before < self._width if self._has_sides else before.is_(exp.Null()).not_()
        return _where_known(x, exp.case().when(goes_on, "0").else_("1"))

    def _comoment(self, a: Sql, b: Sql) -> Sql:
        """Σ(a − ā)(b − b̄): what lies within each side, and then what lies between the two."""
        (da, sum_a, apart_a), (db, sum_b, apart_b) = self._centred(a), self._centred(b)
        parts = {"n": self._total(exp.Count, a), "ab": self._total(exp.Sum, da * db)}
        within = fill("SUM(:ab - :a * :b / NULLIF(:n, 0))", a=sum_a, b=sum_b, **parts)
        if not self._has_sides:
            return within
        template = "(:within + :a * :b * MIN(:n) * MAX(:n) / NULLIF(SUM(:n), 0))"
        return fill(template, within=within, a=apart_a, b=apart_b, **parts)

    def _centred(self, x: Sql) -> tuple[Sql, Sql, Sql]:
        """Values less the first on their side, so that sums of squares cannot cancel; the total of
        those; and the difference between the sides' means."""
        known = fill("CASE WHEN :x IS NULL THEN 0 ELSE 1 END", x=x)
        first = exp.FirstValue(this=x.copy())
        origin = self._mark(_window(first, [*self._part, known], [self._place], _SO_FAR))
        total, count = self._total(exp.Sum, x - origin), self._total(exp.Count, x)
        template = "(SUM(:side * :origin) + SUM(:side * :total / NULLIF(:count, 0)))"
        parts = {"side": self._side, "total": total, "count": count}
        if not self._has_sides:
            return x - origin, total, exp.Null()
        return x - origin, total, fill(template, origin=self._total(exp.Max, origin), **parts)

    def _across(self, kind: type[exp.AggFunc], x: Sql) -> Sql:
        return (exp.Sum if kind is exp.Count else kind)(this=self._total(kind, x))

    def _total(self, kind: type[exp.AggFunc], x: Sql) -> Sql:
        total = exp.Window(this=kind(this=x.copy()), alias=exp.to_identifier("so_far"))
        return column(ROW, self._totals.setdefault(total, f"{kind.key}_{len(self._totals) + 1}"))

    def _mark(self, value: Sql) -> Sql:
        return column(ROW, self._marks.setdefault(value, f"mark_{len(self._marks) + 1}"))


def all_of(*conditions: Sql) -> Sql:
    return exp.and_(*conditions) if conditions else fill("1 = 1")


def _where_known(x: Sql, value: Sql) -> Sql:
    return exp.case().when(x.is_(exp.Null()).not_(), value)


def _by_name(values: Mapping[Sql, str]) -> list[Sql]:
    return named({name: value for value, name in values.items()})


def _over_rows(inner: exp.Query, *columns: Sql) -> exp.Select:
    select = exp.Select(expressions=[each.copy() for each in columns])
    return select.from_(inner.subquery(ROW, copy=False), copy=False)


def _window(this: Sql, part: Sequence[Sql], order: Sequence[Sql], spec: Sql | None = None) -> Sql:
    ordering = exp.Order(expressions=[each.copy() for each in order])
    parts = [each.copy() for each in part]
    return exp.Window(
        this=this.copy(), partition_by=parts, order=ordering, spec=spec and spec.copy()
    )
