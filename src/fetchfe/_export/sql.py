"""A plan as one SELECT. Each step of the query adds columns, so that nothing is computed twice."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from sqlglot import exp

from fetchfe._errors import FetchError, listing, unknown, warn
from fetchfe._export.dialects import dialect_named
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_inputs import read_table
from fetchfe._export.sql_linked import Joins
from fetchfe._export.sql_lookups import lookup_tables
from fetchfe._export.sql_names import check_names, users_table
from fetchfe._export.sql_stages import Checks
from fetchfe._export.sql_states import Statistics
from fetchfe._export.sql_text import Parts, Sql, column, double, form, level, literal, named, total
from fetchfe._export.sql_words import has_phrase
from fetchfe._export.sql_writer import parse, write_query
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
    chosen = dialect_named(dialect)
    if lookups not in _LOOKUPS:
        raise unknown("value of lookups", lookups, _LOOKUPS)
    contents = _also_keeping(contents, passthrough)
    formulas = Formulas(contents, chosen, _table_names(contents, tables))
    query = write_query(chosen, *formulas.over(table, lookups == "inline"), "Plan.transform")
    if lookups == "inline" and len(query.encode()) > chosen.longest:
        warn(
            f"The query has {len(query):,} characters, which may be too many for {chosen.title}. "
            'Keep its lookups in tables, with lookups="join".'
        )
    return f"{_HEADER}\n{query}"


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
    """`tables` has the database's names for linked tables and for lookups, where those differ."""

    def __init__(self, contents: Contents, dialect: Dialect, tables: Mapping[str, str]) -> None:
        _check_exportable(contents)
        self._contents, self._dialect, self._tables = contents, dialect, tables
        self._statistics = Statistics(dialect)
        self._calls = sorted(calls(o.computed for o in contents.outputs), key=lambda c: c.depth)
        self._leaves = linked_parts(output.expr for output in contents.outputs)
        inputs = {field.label: Column(field.label, field.kind) for field in contents.needed}
        self._categories = {each: inputs[str(each.name)] for each in contents.categories}
        parts: list[Expr] = [*inputs.values(), *self._leaves, *self._calls]
        # These two are no parts of a formula, and need only names that nothing else has.
        keys = [Column(f"link {field.label}", field.kind) for field in contents.linking]
        levels = [Column(f"level {each.name}", Kind.TEXT) for each in contents.categories]
        names = (
            f"fetchfe_value_{i}" if re.search(dialect.unquotable, name) else name
            for i, name in enumerate(feature_names([*parts, *keys, *levels], contents.kept))
        )
        self._names: dict[Expr | Category, str] = {part: next(names) for part in parts}
        self._fields = {field: next(names) for field in contents.linking}
        self._fields |= {field: self._names[inputs[field.label]] for field in contents.needed}
        self._names |= {category: next(names) for category in contents.categories}
        self._parts: Parts = {}
        self._latest, self._steps = _FIRST_STEP, 1

    def over(self, table: str, inline: bool) -> tuple[Parts, Sql]:
        """The parts of a query on that table, and its last SELECT."""
        contents, dialect = self._contents, self._dialect
        self._read_inputs(table)
        self._read_linked_tables()
        self._compute(list(self._categories))
        for _, same_depth in groupby(self._calls, key=lambda call: call.depth):
            self._compute(list(same_depth))
        lookups, checks = {}, Checks(dialect)
        for frozen, alias in self._statistics.tables.items():
            stored = self._tables.get(frozen.name, frozen.name)
            lookups[alias] = frozen.inline(dialect) if inline else frozen.loaded(dialect, stored)
            if not inline:
                frozen.check(checks, alias, stored)
        recoded = {each.name for each in self._categories}
        result = {str(name): column(name) for name in contents.kept if name not in recoded}
        result |= {str(each.column): column(self._names[each]) for each in self._categories}
        result |= {output.name: self._value(output.computed) for output in contents.outputs}
        last = f"SELECT {named(result)} FROM {self._latest} AS r {checks.clause()}"
        return lookups | self._parts, last

    def _read_inputs(self, table: str) -> None:
        contents, dialect, kept = self._contents, self._dialect, list(map(str, self._contents.kept))
        check_names(dialect, "columns", [*kept, *(output.name for output in contents.outputs)])
        read = {*kept, *(field.label for field in self._fields)}
        used = [name for name in contents.inputs if str(name) in read]
        check_names(dialect, "columns", used, contents.inputs)
        if not self._fields:
            self._latest = users_table(dialect, table, kept)
            return
        fields = {name: field for field, name in self._fields.items()}
        times = [contents.schema.time] if contents.schema.time in contents.linking else []
        self._parts |= read_table(dialect, _FIRST_STEP, table, fields, times, kept)
        self._statistics.sources |= dict.fromkeys(map(column, fields), _FIRST_STEP)

    def _read_linked_tables(self) -> None:
        joins = Joins(self._contents.schema, self._dialect, self._tables, _FIRST_STEP, self._fields)
        leaves, size = [(leaf, self._names[leaf]) for leaf in self._leaves], _LEAVES_PER_STEP
        steps = [joins.step(dict(leaves[i : i + size])) for i in range(0, len(leaves), size)]
        self._parts |= joins.parts()  # which the steps share
        for values, clauses in steps:
            self._add_step(values, clauses)

    def _compute(self, pending: list[Call | Category]) -> None:
        """In as many steps as their joins need."""
        while pending:
            values = {}
            joins = self._statistics.joins = []
            while pending and len(joins) < _JOINS_PER_STEP:
                part = pending.pop(0)
                values[self._names[part]] = self._computed(part)
            self._parts |= self._statistics.scores
            self._add_step(values, " ".join(joins))

    def _add_step(self, values: Mapping[str, Sql], clauses: Sql) -> None:
        select = f"SELECT r.*, {named(values)} FROM {self._latest} AS r {clauses}"
        self._steps += 1
        self._latest = f"fetchfe_step_{self._steps}"
        self._parts[self._latest] = f"{select} {self._dialect.fence}"
        self._statistics.sources |= dict.fromkeys(map(column, values), self._latest)

    def _value(self, part: Expr) -> Sql:
        if not isinstance(part, Constant):
            return column(self._names[part])
        value = literal(part.value)
        return form(self._dialect.exact, x=value) if part.kind is Kind.TEXT else double(value)

    def _computed(self, part: Call | Category) -> Sql:
        if isinstance(part, Category):
            return self._statistics.among(part, self._value(self._categories[part]))
        dialect, name = self._dialect, part.operator.name
        if name in dialect.lacks:
            raise dialect.refusal(name, "Use duckdb, postgres or spark, or drop that feature.")
        operands = [self._value(arg) for arg in part.args]
        value = declared = self._filled(part, operands)
        if name in dialect.operators:
            value = form(dialect.operators[name], *operands)
        if part.kind is Kind.TEXT:
            return f"NULLIF({value}, '')"
        is_bounded = part.operator in (curve, standardize) or part.args[0].kind is Kind.DATE
        if dialect.stops_at_overflow or is_bounded or not parse(declared).find(*_MAY_OVERFLOW):
            return double(value)
        return dialect.finite(double(value))  # which doubles its length

    def _filled(self, call: Call, operands: Sequence[Sql]) -> Sql:
        """The operator's template, with SQL for every placeholder."""
        states = [self._contents.states[call.text]] if call.operator.state else []
        parts = {name: _option(call, name) for name in call.options} | {
            "all": ", ".join(operands),
            "count": str(len(operands)),
            "known": total(f"CASE WHEN {x} IS NULL THEN 0 ELSE 1 END" for x in operands),
            "sum": total(f"COALESCE({x}, 0)" for x in operands),
        }
        if states:
            x, found = operands[0], self._statistics.find(states[0], operands)
            passed = total(f"CASE WHEN {edge} < {x} THEN 1 ELSE 0 END" for edge in found)
            parts |= {"found": found[0], "passed": f"CASE WHEN {x} IS NOT NULL THEN {passed} END"}
        elif "word" in call.options:
            parts["found"] = has_phrase(self._dialect, operands[0], call.options["word"])

        def constant(value: float | str) -> str:
            """A placeholder, as a text may hold braces."""
            name = f"constant_{len(parts)}"
            parts[name] = literal(value)
            return f"{{{name}}}"

        template = call.operator.sql
        if callable(template):
            slots = [f"{{{i}}}" for i in range(len(operands))]
            template = template(*states, slots, constant, **call.options)
        return str(template).format(*operands, **parts)


def _option(call: Call, name: str) -> Sql:
    value = call.options[name]
    if call.operator.options[name] is not object:
        return literal(value)
    # A text never equals a number, and some databases refuse to compare them.
    return level(value) if isinstance(value, str) == (call.args[0].kind is Kind.TEXT) else "NULL"
