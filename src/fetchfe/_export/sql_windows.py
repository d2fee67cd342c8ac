"""One step of a query: statistics of one table in one window, at the cost of sorting its events.

The rows and their events go on one timeline, where running totals tell each row what came before
it. For a window with a start, the timeline is cut into blocks such that the window is the end of
one block and the beginning of the next. Totals run from that cut to both sides, and a row adds up
the two. No total is subtracted from another, so events outside a window cannot cost it a digit.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_text import Sql, all_of, column, double, form, literal, named
from fetchfe._export.sql_writer import parse
from fetchfe._history.clock import DAY

_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"  # Redshift has no default frame
_PREVIOUS = "ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING"
_MOMENT, _IS_ROW, _TIME, _STOP, _SIDE, _AGE = map(
    column, ("moment", "is_row", "time", "stop", "side", "age")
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


class Step:
    def __init__(self, dialect: Dialect, source: Source, frame: Frame) -> None:
        self._dialect, self._source, self._frame = dialect, source, frame
        self._keys = [self._grouping(key) for key in source.keys]
        is_one_time = frame.ranked and frame.width == 1
        self._has_sides = frame.width is not None and not is_one_time
        self._side = _SIDE if self._has_sides else "1"
        self._width = column("width") if isinstance(frame.width, str) else literal(frame.width or 0)
        within = {
            "width": isinstance(frame.width, str),
            "side": self._has_sides,
            "block": self._has_sides and not frame.distinct,
            "stop": is_one_time,
        }
        self._part = [*self._keys, *(self._grouping(name) for name in within if within[name])]
        self._place = column("place") if self._has_sides else _STOP
        self._marks: dict[Sql, str] = {}  # what the totals need to know of each event
        self._totals: dict[Sql, str] = {}

    def select(self, asked: Mapping[str, tuple[str, str]]) -> Sql:
        """For each name an aggregate, as a `Statistic` declares it, and its column of events."""
        results = {name: self._result(*each) for name, each in asked.items()}
        timeline = self._timeline(x for _, x in asked.values())
        if self._has_sides:
            timeline = self._on_both_sides(timeline)
        if self._marks:
            timeline = f"SELECT r.*, {_by_name(self._marks)} FROM ({timeline}) AS r"
        asking = [*self._source.keys, *(["moment"] if self._source.timed else [])]
        group = {name: column(name) for name in asking}
        passed = ", ".join([*group.values(), _IS_ROW, *([_SIDE] if self._has_sides else [])])
        # A row comes after the events at its own place if its window holds them.
        tie = _IS_ROW if self._frame.closed or self._frame.anchor else f"-{_IS_ROW}"
        tie += f" * {_SIDE}" if self._has_sides and not self._frame.distinct else ""
        totals = f"""SELECT {passed}, {_by_name(self._totals)} FROM ({timeline}) AS r
            WINDOW so_far AS {_window(self._part, f"{self._place}, {tie}", _SO_FAR)}"""
        step = f"SELECT {named(group | results)} FROM ({totals}) AS r WHERE {_IS_ROW} = 1"
        return f"{step} GROUP BY {', '.join(group.values())}" if group else step

    def _grouping(self, name: str) -> Sql:
        is_double = name not in (*self._source.texts, "side")
        return form(self._dialect.partition, x=column(name)) if is_double else column(name)

    def _timeline(self, columns: Iterable[str]) -> Sql:
        """The events, each of which starts and stops at its time, and then the rows."""
        source, frame = self._source, self._frame
        time, clauses = _TIME if source.timed else "0", ""
        pairs = {key: (column(key), column(key)) for key in source.keys} | {"is_row": ("0", "1")}
        if source.timed:
            pairs |= {"moment": ("NULL", _MOMENT), "time": (time, "NULL")}
        pairs["stop"] = time, column(frame.stop) if frame.stop else "1"
        if frame.start:
            pairs["start"] = time, column(frame.start)
        if isinstance(frame.width, str):  # each event goes on a timeline for each width
            own = ", ".join(map(column, [*source.keys, frame.width]))
            same = all_of(f"{column(key, 'w')} = {column(key)}" for key in source.keys)
            clauses = f"JOIN (SELECT DISTINCT {own} FROM {source.rows} AS r) AS w ON {same}"
            # A row with an empty window has no width, and so meets no event. A WHERE would do, but
            # Spark pushes it down by pasting in the calendar's formulas, which grow exponentially.
            pairs["width"] = f"COALESCE({column(frame.width, 'w')}, -1)", column(frame.width)
        if frame.anchor:
            clauses += f" WHERE {column(frame.anchor)} IS NOT NULL"
            rank = double(f"DENSE_RANK() OVER {_window(self._keys, time)}")
            pairs["reached"] = rank if frame.ranked else time, "NULL"
        pairs |= {name: (column(name), "NULL") for name in columns}
        events, rows = (named({name: pair[i] for name, pair in pairs.items()}) for i in (0, 1))
        both = f"""SELECT {events} FROM {source.events} AS r {clauses}
            UNION ALL SELECT {rows} FROM {source.rows} AS r"""
        if not frame.anchor:
            return both
        order = f"{_STOP}, {'' if frame.closed else '-'}{_IS_ROW}"
        stop = f'MAX(r."reached") OVER {_window(self._keys, order, _SO_FAR)}'
        stop += f" - {_IS_ROW} * {frame.skipped}" if frame.skipped else ""
        passed = ", ".join(column(name) for name in pairs if name not in ("stop", "reached"))
        return f'SELECT {passed}, {stop} AS "stop" FROM ({both}) AS r'

    def _on_both_sides(self, timeline: Sql) -> Sql:
        """Side 1 runs from a cut to a window's stop, and side -1 back to its start."""
        side, width = column("side", "s"), self._width
        start = column("start") if self._frame.start else f"({_STOP} - {_IS_ROW} * {width})"
        added = {"side": side}
        if not self._frame.distinct:  # whose totals both run forward, and count exactly
            onward = f"CASE WHEN {side} < 0 THEN 1 - {_IS_ROW} ELSE 0 END"
            added["block"], start = f"FLOOR({_STOP} / {width}) + {onward}", f"-{start}"
        added["place"] = f"CASE WHEN {side} > 0 THEN {_STOP} ELSE {start} END"
        return f"""SELECT r.*, {named(added)} FROM ({timeline}) AS r
            CROSS JOIN (SELECT 1 AS "side" UNION ALL SELECT -1) AS s"""

    def _result(self, aggregate: str, name: str) -> Sql:
        age = _AGE  # which no timeline has, so `_merged` finds another way
        if life := self._frame.half_life:  # from the cut, since only the weights' ratios count
            age = f'(r."block" * {self._width} - {_STOP}) / {literal(life)}'
            age = _where_known(column(name), age)
        tree = parse(aggregate.replace(":x", column(name)).replace(":age", age))
        return tree.transform(
            lambda node: (
                exp.var(self._merged(node, name)) if isinstance(node, exp.AggFunc) else node
            )
        ).sql("postgres")

    def _merged(self, call: exp.AggFunc, name: str) -> Sql:
        """An aggregate of a window's events, as one of the totals on its sides."""
        function, x = call.sql_name(), call.this.sql("postgres")
        time = _where_known(column(name), _TIME)
        match function:
            case "COUNT" if x == f"DISTINCT {column(name)}":
                return f"SUM({self._side} * {self._total('SUM', self._stretches(name))})"
            case "COUNT" if x == f"DISTINCT {_AGE}":
                same_time = [*self._part, form(self._dialect.partition, x=time)]
                number = self._mark(f"ROW_NUMBER() OVER {_window(same_time, self._place)}")
                return self._across("COUNT", f"CASE WHEN {number} = 1 THEN {time} END")
            case "MIN" | "MAX" if x == _AGE:
                past = self._across("MAX" if function == "MIN" else "MIN", time)
                return f"(({_MOMENT} - {past}) / {literal(DAY)})"
            case "COUNT" | "SUM" | "MIN" | "MAX" if _AGE not in x:
                return self._across(function, x)
            case "AVG" if _AGE not in x:
                return f"({self._across('SUM', x)} / NULLIF({self._across('COUNT', x)}, 0))"
            case "STDDEV_SAMP" if _AGE not in x:
                return f"SQRT({self._comoment(x, x)} / NULLIF({self._across('COUNT', x)} - 1, 0))"
            case "REGR_SLOPE":
                joint, spread = self._comoment(x, time), self._comoment(time, time)
                return f"({joint} / NULLIF({spread}, 0) * {DAY})"
        raise self._dialect.refusal(f"{function} over a window")

    def _stretches(self, name: str) -> Sql:
        """A value's events form a stretch while no pause is as long as the window. The distinct
        values are the stretches begun before its stop, less those ended before its start."""
        place = _where_known(column(name), f"{self._side} * {_STOP}")
        window = _window([*self._part, self._grouping(name)], place, _PREVIOUS)
        before = self._mark(f"MAX({place}) OVER {window}")
        is_near = f"{place} - {before} < {self._width}"
        goes_on = is_near if self._has_sides else f"{before} IS NOT NULL"
        return _where_known(column(name), f"CASE WHEN {goes_on} THEN 0 ELSE 1 END")

    def _comoment(self, a: Sql, b: Sql) -> Sql:
        """Σ(a − ā)(b − b̄): what lies within each side, and then what lies between the two."""
        (da, sum_a, apart_a), (db, sum_b, apart_b) = self._centred(a), self._centred(b)
        n, products = self._total("COUNT", a), self._total("SUM", f"({da}) * ({db})")
        within = f"SUM({products} - {sum_a} * {sum_b} / NULLIF({n}, 0))"
        between = f"{apart_a} * {apart_b} * MIN({n}) * MAX({n}) / NULLIF(SUM({n}), 0)"
        return f"({within} + {between})" if self._has_sides else within

    def _centred(self, x: Sql) -> tuple[Sql, Sql, Sql]:
        """Values less the first on their side, so that sums of squares cannot cancel; the total of
        those; and the difference between the sides' means."""
        part = [*self._part, f"CASE WHEN {x} IS NULL THEN 0 ELSE 1 END"]
        origin = self._mark(f"FIRST_VALUE({x}) OVER {_window(part, self._place, _SO_FAR)}")
        centred = f"{x} - {origin}"
        total, count = self._total("SUM", centred), self._total("COUNT", x)
        if not self._has_sides:
            return centred, total, "NULL"
        origins = f"SUM({_SIDE} * {self._total('MAX', origin)})"
        return centred, total, f"({origins} + SUM({_SIDE} * {total} / NULLIF({count}, 0)))"

    def _across(self, function: str, x: Sql) -> Sql:
        return f"{'SUM' if function == 'COUNT' else function}({self._total(function, x)})"

    def _total(self, function: str, x: Sql) -> Sql:
        name = f"{function.lower()}_{len(self._totals) + 1}"
        return column(self._totals.setdefault(f"{function}({x}) OVER so_far", name))

    def _mark(self, value: Sql) -> Sql:
        return column(self._marks.setdefault(value, f"mark_{len(self._marks) + 1}"))


def _where_known(x: Sql, value: Sql) -> Sql:
    return f"CASE WHEN {x} IS NOT NULL THEN {value} END"


def _by_name(values: Mapping[Sql, str]) -> Sql:
    return named({name: value for value, name in values.items()})


def _window(part: Sequence[Sql], order: Sql, frame: Sql = "") -> Sql:
    partition = f"PARTITION BY {', '.join(part)}" if part else ""
    return f"({partition} ORDER BY {order} {frame})"
