"""A plan as one SELECT. Each step of the query adds columns, so that nothing is computed twice."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from sqlglot import exp

from fetchfe._errors import FetchError, listing, unknown, warn
from fetchfe._export.dialects import dialect_named
from fetchfe._export.sql_inputs import read_table
from fetchfe._export.sql_linked import Joins
from fetchfe._export.sql_lookups import lookup_tables
from fetchfe._export.sql_states import Statistics
from fetchfe._export.sql_values import (
    ROW,
    Sql,
    all_columns,
    column,
    double,
    fill,
    identifier,
    level,
    literal,
    named,
    total,
    without,
)
from fetchfe._export.sql_words import has_phrase
from fetchfe._export.sql_writer import Checks, Writer
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import Linked, linked_parts
from fetchfe._expr.nodes import Call, Column, Constant, Expr, calls
from fetchfe._expr.operators.shaping import curve, standardize
from fetchfe._expr.states import Lookup, Pairs
from fetchfe._plan import tables as linked
from fetchfe._plan.contents import Category, Contents
from fetchfe._table.values import Kind

_LOOKUPS = ("inline", "join")
_JOINS_PER_STEP = 20  # with the 40 that one more call may add, this stays within MySQL's 61
_LEAVES_PER_STEP = 50  # each of which may join a window
_FIRST_STEP = "fetchfe_step_1"
_MAY_OVERFLOW = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Pow, exp.Exp, exp.Cast)
_ROUNDS_ITS_OWN_WAY = re.compile(r"\b(LN|EXP|POWER|SIN|COS|SUM|AVG|STDDEV_SAMP|REGR_SLOPE)\(")
_HEADER = "-- For new rows. Through frozen statistics, a training row could see its own target."


def to_sql(
    contents: Contents,
    table: str,
    dialect: str,
    passthrough: Iterable[str],
    tables: Any,
    lookups: str,
) -> str:
    """A query for the kept and the computed columns. Dots in `table` set off its schema."""
    writer = Writer(dialect_named(dialect))
    if lookups not in _LOOKUPS:
        raise unknown("value of lookups", lookups, _LOOKUPS)
    contents = _also_keeping(contents, passthrough)
    check_exportable(contents)
    formulas = Formulas(contents, writer, _table_names(contents, tables))
    text = writer.query(*formulas.over(table, lookups == "inline"))
    if lookups == "inline" and len(text.encode()) > writer.dialect.longest:
        writer.doubts.append(
            f"The query has {len(text):,} characters, which may be too many for "
            f'{writer.dialect.title}. Keep its lookups in tables, with lookups="join".'
        )
    return f"{_HEADER}\n{with_doubts(writer, text, 'Plan.transform')}"


def with_doubts(writer: Writer, text: str, original: str) -> str:
    """Warn of them. An untested dialect's query says so too."""
    if not writer.dialect.tested:
        doubt = (
            f"The {writer.dialect.name} dialect is untested: compare the result with {original}."
        )
        writer.doubts.insert(0, doubt)
        text = f"-- {doubt}\n{text}"
    for doubt in dict.fromkeys(writer.doubts):
        warn(doubt)
    return text


def _table_names(contents: Contents, tables: Any) -> Mapping[str, str]:
    """The user's names for linked tables and for lookups, checked."""
    if not tables or not isinstance(tables, Mapping):
        return linked.given(contents, tables)
    lookups = lookup_tables(contents)
    linked.given(contents, {name: None for name in tables if name not in lookups})
    return tables


def _also_keeping(contents: Contents, names: Iterable[str]) -> Contents:
    kept = set(map(str, contents.kept))
    added = [name for name in dict.fromkeys(map(str, names)) if name not in kept]
    if clashes := [output.name for output in contents.outputs if output.name in added]:
        raise FetchError(f"Cannot pass {listing(clashes)} through: the plan computes that column.")
    return replace(contents, kept=(*added, *contents.kept))


def check_exportable(contents: Contents) -> None:
    if not contents.kept and not contents.outputs:
        raise FetchError("This plan returns no columns, which a query cannot do.")
    for output in contents.outputs:
        for call in calls([output.expr]):
            if call.operator.sql is None:
                raise FetchError(
                    f"The feature {output.name!r} uses {call.operator.name}, which has no SQL "
                    "form. Drop it from the plan, or fit with exportable=True (--exportable)."
                )
            keys = call.args[-1:] if call.operator.state is Lookup else ()
            keys = call.args if call.operator.state is Pairs else keys
            if inexact := [key.text for key in keys if _is_inexact(key)]:
                raise FetchError(
                    f"The feature {output.name!r} has the key {inexact[0]}, whose last digit can "
                    "differ in a database. Put that in bin or round_down, or drop the feature."
                )


def _is_inexact(part: Expr) -> bool:
    if isinstance(part, Linked):
        how = part.query.statistic if part.kind is Kind.NUMBER else None
        return bool(how and _ROUNDS_ITS_OWN_WAY.search(how.sql))
    if not isinstance(part, Call) or part.operator.discrete or part.operator.state:
        return False
    return bool(_ROUNDS_ITS_OWN_WAY.search(str(part.operator.sql))) or any(
        map(_is_inexact, part.args)
    )


class Formulas:
    def __init__(self, contents: Contents, writer: Writer, tables: Mapping[str, str]) -> None:
        self._contents, self._writer, self._tables = contents, writer, tables
        self._statistics = Statistics(writer)
        self._calls = sorted(calls(o.computed for o in contents.outputs), key=lambda c: c.depth)
        self._leaves = linked_parts(output.expr for output in contents.outputs)
        inputs = {field.label: Column(field.label, field.kind) for field in contents.needed}
        self._categories = {each: inputs[str(each.name)] for each in contents.categories}
        parts: list[Expr] = [*inputs.values(), *self._leaves, *self._calls]
        # These two are no parts of a formula, and need only names that nothing else has.
        keys = [Column(f"link {field.label}", field.kind) for field in contents.linking]
        levels = [Column(f"level {each.name}", Kind.TEXT) for each in contents.categories]
        names = iter(feature_names([*parts, *keys, *levels], contents.kept))
        self._names: dict[Expr | Category, str] = {part: next(names) for part in parts}
        linking = {field: next(names) for field in contents.linking}
        linking |= {f: self._names[inputs[f.label]] for f in contents.needed if f in linking}
        self._names |= {category: next(names) for category in contents.categories}
        self._fields = {self._names[inputs[field.label]]: field for field in contents.needed}
        self._fields |= {name: field for field, name in linking.items()}
        self._joins = Joins(
            contents.schema, writer, tables, _FIRST_STEP, lambda field: column(ROW, linking[field])
        )

    def over(self, name: str, inline: bool) -> tuple[dict[str, exp.Select], exp.Select]:
        """The parts of a query on that table, and its last SELECT."""
        contents, writer = self._contents, self._writer
        self._check_names()
        parts: dict[str, exp.Select] = {}
        table = writer.table(name, list(map(str, contents.kept)))
        if self._fields:
            times = [contents.schema.time] if contents.schema.time in contents.linking else []
            parts = read_table(writer, _FIRST_STEP, name, self._fields, times, contents.kept)
            table = exp.table_(_FIRST_STEP).as_(ROW)
            self._statistics.sources = dict.fromkeys(self._fields, _FIRST_STEP)
        for number, step in enumerate(self._steps(), 2):
            if self._leaves and number == 2:  # the linked tables are read just before their steps
                parts |= self._joins.tables()
            step.from_(table, copy=False)
            part = f"fetchfe_step_{number}"
            parts |= self._statistics.scores | {part: writer.fenced(step)}
            self._statistics.sources |= dict.fromkeys(step.named_selects, part)
            table = exp.table_(part).as_(ROW)
        lookups, checks = {}, Checks(writer)
        for alias, frozen in self._statistics.tables.items():
            stored = self._tables.get(frozen.name, frozen.name)
            lookups[alias] = frozen.inline(writer) if inline else frozen.loaded(writer, stored)
            if not inline:
                frozen.check(checks, alias, stored)
        recoded = {each.name for each in self._categories}
        result: dict[str, Sql] = {str(n): column(ROW, n) for n in contents.kept if n not in recoded}
        result |= {str(each.column): column(ROW, self._names[each]) for each in self._categories}
        result |= {output.name: self._value(output.computed) for output in contents.outputs}
        return lookups | parts, checks.on(exp.select(*named(result)).from_(table))

    def _check_names(self) -> None:
        contents, check = self._contents, self._writer.check_names
        check([*contents.kept, *(output.name for output in contents.outputs)], (), "columns")
        read = {field.label for field in self._fields.values()} | set(map(str, contents.kept))
        check([name for name in contents.inputs if str(name) in read], contents.inputs, "columns")

    def _steps(self) -> Iterator[exp.Select]:
        """After the inputs: what the linked tables say, and then the calls in order of depth."""
        leaves, size = [(leaf, self._names[leaf]) for leaf in self._leaves], _LEAVES_PER_STEP
        # All are written before the first is given out, since they share the tables' parts.
        yield from [
            self._joins.step(dict(leaves[i : i + size])) for i in range(0, len(leaves), size)
        ]
        yield from self._adding(list(self._categories))
        for _, same_depth in groupby(self._calls, key=lambda call: call.depth):
            yield from self._adding(list(same_depth))

    def _adding(self, parts: Sequence[Call | Category]) -> Iterator[exp.Select]:
        pending = list(parts)
        while pending:
            added: list[Sql] = [all_columns()]
            joins = self._statistics.joins = []
            while pending and len(joins) < _JOINS_PER_STEP:
                part = pending.pop(0)
                added.append(self._computed(part).as_(identifier(self._names[part]), copy=False))
            yield exp.Select(expressions=added, joins=joins)

    def _value(self, part: Expr) -> Sql:
        if not isinstance(part, Constant):
            return column(ROW, self._names[part])
        value = literal(part.value)
        return self._writer.exact(value) if part.kind is Kind.TEXT else double(value)

    def _computed(self, part: Call | Category) -> Sql:
        if isinstance(part, Category):
            return self._statistics.among(part, self._value(self._categories[part]))
        writer, name = self._writer, part.operator.name
        if name in writer.dialect.lacks:
            raise writer.refusal(name, "Use duckdb, postgres or spark, or drop that feature.")
        operands = [self._value(arg) for arg in part.args]
        value = declared = self._filled(part, operands)
        if name in writer.dialect.operators:
            value = writer.form(writer.dialect.operators[name], *operands)
        if part.kind is Kind.TEXT:
            return without(value, [""])
        if writer.dialect.stops_at_overflow:
            return double(value)
        for wave in list(value.find_all(exp.Sin, exp.Cos)):  # DuckDB refuses an infinite angle
            wave.set("this", writer.finite(wave.this))
        is_bounded = part.operator in (curve, standardize) or part.args[0].kind is Kind.DATE
        may_overflow = not is_bounded and declared.find(*_MAY_OVERFLOW)  # guarding it doubles it
        return writer.finite(double(value)) if may_overflow else double(value)

    def _filled(self, call: Call, operands: Sequence[Sql]) -> Sql:
        """The operator's template, with SQL for every placeholder."""
        slots = [f":operand_{i}" for i in range(len(operands))]
        parts = {slot[1:]: operand for slot, operand in zip(slots, operands, strict=True)}
        parts |= {name: _option(call, name) for name in call.options}
        if call.operator.state is not None:
            found = self._statistics.find(self._contents.states[call.text], operands)
            parts |= {"found": found[0], "passed": _passed(found, operands[0])}
        elif "word" in call.options:
            parts["found"] = has_phrase(self._writer, operands[0], call.options["word"])

        def number(value: float | str) -> str:
            name = f"number_{len(parts)}"
            parts[name] = literal(value)
            return f":{name}"

        template = call.operator.sql
        if callable(template):
            frozen = [self._contents.states[call.text]] if call.operator.state else []
            template = template(*frozen, slots, number, **call.options)
        assert isinstance(template, str)
        words = _across(slots) | {name: f":{name}" for name in parts}
        return fill(template.format(*slots, **words), **parts)


def _passed(edges: list[Sql], x: Sql) -> Sql:
    count = total([fill("CASE WHEN :edge < :x THEN 1 ELSE 0 END", edge=e, x=x) for e in edges])
    return fill("CASE WHEN :x IS NOT NULL THEN :count END", x=x, count=count)


def _option(call: Call, name: str) -> Sql:
    value = call.options[name]
    if call.operator.options[name] is not object:
        return literal(value)
    # A text never equals a number, and some databases refuse to compare them.
    return (
        level(value) if isinstance(value, str) == (call.args[0].kind is Kind.TEXT) else exp.Null()
    )


def _across(slots: list[str]) -> dict[str, str]:
    """The placeholders that stand for all operands at once."""
    known = " + ".join(f"CASE WHEN {slot} IS NULL THEN 0 ELSE 1 END" for slot in slots)
    added = " + ".join(f"COALESCE({slot}, 0)" for slot in slots)
    count = str(len(slots))
    return {"all": ", ".join(slots), "count": count, "known": f"({known})", "sum": f"({added})"}
