"""A plan as one SELECT. Each step of the query adds columns, so that nothing is computed twice."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from sqlglot import Dialects, ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from fetchfe._errors import FetchError, listing, unknown
from fetchfe._export.sql_linked import Joins
from fetchfe._export.sql_states import Statistics, total
from fetchfe._export.sql_values import (
    Sql,
    column,
    double,
    fill,
    finite,
    identifier,
    literal,
    nonempty,
    read,
    table_named,
)
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Call, Column, Constant, Expr, calls
from fetchfe._plan.contents import Contents
from fetchfe._table.values import Kind

TESTED_DIALECTS = ("duckdb", "postgres", "sqlite")

_JOINS_PER_STEP = 20  # with the 40 that one more call may add, this stays under SQLite's 64
_ROW = "r"
_MAY_OVERFLOW = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Pow, exp.Cast)


def to_sql(
    contents: Contents,
    table: str,
    dialect: str,
    passthrough: Iterable[str],
    tables: Mapping[str, str],
) -> str:
    """A query for the kept and the computed columns. Dots in `table` set off its schema."""
    dialects = dict.fromkeys(
        [*TESTED_DIALECTS, *(known.value for known in Dialects if known.value)]
    )
    if dialect not in dialects:
        raise unknown("dialect", dialect, dialects)
    contents = _also_keeping(contents, passthrough)
    _check_exportable(contents)
    query = _Query(contents, dialect, tables).over(table_named(table))
    try:
        text = query.sql(dialect, copy=False, pretty=True, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise FetchError(f"This plan cannot be written for {dialect}: {error}") from None
    if dialect in TESTED_DIALECTS:
        return text
    return f"-- The {dialect} dialect is untested: compare the result with Plan.transform.\n{text}"


def _also_keeping(contents: Contents, names: Iterable[str]) -> Contents:
    kept = set(map(str, contents.kept))
    added = [name for name in dict.fromkeys(map(str, names)) if name not in kept]
    if clashes := [output.name for output in contents.outputs if output.name in added]:
        raise FetchError(f"Cannot pass {listing(clashes)} through: the plan computes that column.")
    return replace(contents, kept=(*added, *contents.kept))


def _check_exportable(contents: Contents) -> None:
    if not contents.kept and not contents.outputs:
        raise FetchError("This plan returns no columns, which a query cannot do.")
    for output in contents.outputs:
        for call in calls([output.expr]):
            if call.operator.sql is None:
                raise FetchError(
                    f"The feature {output.name!r} uses {call.operator.name}, which has no SQL "
                    "form. Drop it from the plan, or fit with exportable=True (--exportable)."
                )


class _Query:
    def __init__(self, contents: Contents, dialect: str, tables: Mapping[str, str]) -> None:
        self._contents, self._dialect = contents, dialect
        self._statistics = Statistics(dialect)
        self._inputs = {Column(field.label, field.kind): field for field in contents.needed}
        self._calls = sorted(calls(o.computed for o in contents.outputs), key=lambda c: c.depth)
        self._leaves = linked_parts(output.expr for output in contents.outputs)
        parts: list[Expr] = [*self._inputs, *self._leaves, *self._calls]
        self._names = dict(zip(parts, feature_names(parts, contents.kept), strict=True))
        keys = [Column(f"link {field.label}", field.kind) for field in contents.linking]
        names = feature_names(keys, [*contents.kept, *self._names.values()])
        self._keys = dict(zip(contents.linking, names, strict=True))
        self._joins = Joins(
            contents.schema,
            dialect,
            tables,
            "fetchfe_step_1",
            lambda f: column(_ROW, self._keys[f]),
        )

    def over(self, table: exp.Table) -> exp.Select:
        steps: dict[str, exp.Select] = {}
        for number, step in enumerate(self._steps(), 1):
            if step.args.get("from_"):  # the linked tables are read just before their step
                steps |= self._joins.tables()
            else:
                step = _select_from(step, table)
            steps[f"fetchfe_step_{number}"] = self._fenced(step)
            table = exp.table_(f"fetchfe_step_{number}")
        outputs = [self._value(o.computed).as_(identifier(o.name)) for o in self._contents.outputs]
        query = _select_from(exp.select(*self._kept(), *outputs), table)
        for name, body in (self._statistics.tables() | steps).items():
            query.with_(name, as_=body, copy=False)
        return query

    def _steps(self) -> Iterator[exp.Select]:
        """The inputs, what the linked tables say, and then the calls in order of depth."""
        inputs = [
            self._named(part, read(field, _ROW, self._dialect))
            for part, field in self._inputs.items()
        ]
        inputs += [read(f, _ROW, self._dialect).as_(identifier(n)) for f, n in self._keys.items()]
        if inputs:
            yield exp.select(*self._kept(), *inputs)
        if self._leaves:
            yield self._joins.step({leaf: self._names[leaf] for leaf in self._leaves})
        for _, level in groupby(self._calls, key=lambda call: call.depth):
            pending = list(level)
            while pending:
                added: list[Sql] = [exp.Column(this=exp.Star(), table=exp.to_identifier(_ROW))]
                joins = self._statistics.joins = []
                while pending and len(joins) < _JOINS_PER_STEP:
                    call = pending.pop(0)
                    added.append(self._named(call, self._computed(call)))
                yield exp.Select(expressions=added, joins=joins)

    def _fenced(self, step: exp.Select) -> exp.Select:
        """Stop the planner from pasting each column's formula into every use of that column."""
        return step.offset(0, copy=False) if self._dialect in ("postgres", "sqlite") else step

    def _kept(self) -> list[Sql]:
        return [column(_ROW, name).as_(identifier(name)) for name in self._contents.kept]

    def _named(self, part: Expr, value: Sql) -> Sql:
        return value.as_(identifier(self._names[part]), copy=False)

    def _value(self, part: Expr) -> Sql:
        if isinstance(part, Constant):
            return literal(part.value) if part.kind is Kind.TEXT else double(literal(part.value))
        return column(_ROW, self._names[part])

    def _computed(self, call: Call) -> Sql:
        value = self._filled(call)
        if call.kind is Kind.TEXT:
            return nonempty(value)
        if self._dialect == "postgres":  # it raises an error where others give an infinity
            return double(value)
        for wave in list(value.find_all(exp.Sin, exp.Cos)):  # DuckDB refuses an infinite angle
            wave.set("this", finite(wave.this))
        return finite(double(value)) if value.find(*_MAY_OVERFLOW) else double(value)

    def _filled(self, call: Call) -> Sql:
        """The operator's template, with SQL for every placeholder."""
        operands = [self._value(arg) for arg in call.args]
        slots = [f":operand_{i}" for i in range(len(operands))]
        parts = {slot[1:]: operand for slot, operand in zip(slots, operands, strict=True)}
        parts |= {name: _option(call, name) for name in call.options}
        words = _across(slots)
        if call.operator.state is not None:
            found = self._statistics.find(self._contents.states[call.text], operands)
            parts |= {"found": found[0], "passed": self._passed(found, operands[0])}

        def number(value: float) -> str:
            name = f"number_{len(parts)}"
            parts[name] = literal(value)
            return f":{name}"

        template = call.operator.sql
        if callable(template):
            template = template(slots, number, **call.options)
        words |= {name: f":{name}" for name in parts}
        return fill(_formatted(template, slots, words), self._dialect, **parts)

    def _passed(self, edges: list[Sql], x: Sql) -> Sql:
        below = "CASE WHEN :edge < :x THEN 1 ELSE 0 END"
        count = total([fill(below, self._dialect, edge=edge, x=x) for edge in edges])
        return fill("CASE WHEN :x IS NOT NULL THEN :count END", self._dialect, x=x, count=count)


def _select_from(select: exp.Select, table: exp.Table) -> exp.Select:
    return select.from_(table.as_(_ROW), copy=False)


def _option(call: Call, name: str) -> Sql:
    value = call.options[name]
    is_level = call.operator.options[name] is object
    if is_level and isinstance(value, str) != (call.args[0].kind is Kind.TEXT):
        return exp.Null()  # a text never equals a number, and some databases refuse to compare them
    return literal(value)


def _across(slots: list[str]) -> dict[str, str]:
    """The placeholders that stand for all operands at once."""
    known = " + ".join(f"CASE WHEN {slot} IS NULL THEN 0 ELSE 1 END" for slot in slots)
    added = " + ".join(f"COALESCE({slot}, 0)" for slot in slots)
    count = str(len(slots))
    return {"all": ", ".join(slots), "count": count, "known": f"({known})", "sum": f"({added})"}


def _formatted(template: Any, slots: list[str], words: Mapping[str, str]) -> Any:
    if isinstance(template, str):
        return template.format(*slots, **words)
    return {dialect: text.format(*slots, **words) for dialect, text in template.items()}
