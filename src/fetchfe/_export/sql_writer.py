"""A query for PostgreSQL in another dialect: by SQLGlot, and by forms where that will not do."""

import re

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from fetchfe._errors import FetchError, warn
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_layout import laid_out
from fetchfe._export.sql_text import Parts, Sql


def write_query(dialect: Dialect, parts: Parts, last: Sql, original: str) -> str:
    """The last SELECT, after a WITH of the parts. It stands for the `original` in Python."""
    bodies = [f"{name} AS (\n{_select(dialect, part, 2)}\n)" for name, part in parts.items()]
    query = ("WITH " + ", ".join(bodies) + "\n" if parts else "") + _select(dialect, last, 0)
    if dialect.tested:
        return query
    caution = f"The {dialect.name} dialect is untested: compare the result with {original}."
    warn(caution)
    return f"-- {caution}\n{query}"


def parse(text: Sql) -> exp.Expr:
    return sqlglot.parse_one(text, dialect="postgres")


def _select(dialect: Dialect, select: Sql, indent: int) -> str:
    tree = parse(select)
    is_lookup = tree.find(exp.Values) is not None
    for node in reversed(list(tree.walk())):  # arguments before their functions
        if (own := _rewritten(dialect, node)) is not node:
            node.replace(own)
    return laid_out(_text(dialect, tree), dialect.name, indent, packed=is_lookup)


def _text(dialect: Dialect, tree: exp.Expr) -> str:
    try:
        return tree.sql(dialect.name, copy=False, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise dialect.refusal(f"this plan: {error}", "Try another dialect.") from None


def _operand(dialect: Dialect, tree: exp.Expr) -> str:
    text = _text(dialect, tree)
    return f"({text})" if isinstance(tree, exp.Binary | exp.Not | exp.Neg) else text


def _rewritten(dialect: Dialect, node: exp.Expr) -> exp.Expr:
    """What stands for the node in the dialect. SQLGlot prints a variable as it is."""
    match node:
        case exp.Anonymous(name="FORM", expressions=[template, *values]):
            return exp.var(template.name.format(*(_operand(dialect, each) for each in values)))
        case exp.Func(key=key) if key in dialect.functions:
            named = {str(arg.arg_key): _operand(dialect, arg) for arg in node.iter_expressions()}
            return exp.var(dialect.functions[key].format_map(named))
        case exp.Values() if dialect.values:
            rows = ", ".join(_text(dialect, row) for row in node.expressions)
            return exp.var(f"{dialect.values[0].format(rows=rows)} AS {node.alias}")
        case exp.Literal(is_string=True, name=text):
            if dialect.respelt and re.search(dialect.respelt[0], text):
                return exp.var(dialect.respelt[1].format(hex=text.encode().hex()))
        case exp.Literal(name=digits) if dialect.double and not digits.isdigit():
            return exp.var(dialect.double.format(digits=digits))
        case exp.Identifier(name=name) if found := re.search(dialect.unquotable, name):
            raise FetchError(
                f"A name in {dialect.title} cannot have {found[0]!r} where {name!r} has it. "
                "Rename that column or table."
            )
        case exp.Greatest() | exp.Least() if not dialect.extremes_skip_nulls:
            return _skipping_nulls(node)
        case exp.Ordered():  # no window depends on where NULL sorts, which SQLGlot would spell out
            return node.this
        case exp.Paren(parent=exp.Alias() | exp.Paren() | exp.Cast() | exp.Floor()):
            return node.this
        case exp.Cast(this=exp.Cast(to=inner)) if inner == node.to:
            return node.this
    return node


def _skipping_nulls(extreme: exp.Expr) -> exp.Expr:
    """Another of the values stands in for one that is NULL, which cannot change the result."""
    values = [extreme.this, *extreme.expressions]
    constants = [value for value in values if value.is_number][:1]
    first, *rest = (
        value
        if value.is_number
        else exp.func("COALESCE", value, *(constants or values[:i] + values[i + 1 :]))
        for i, value in enumerate(values)
    )
    return type(extreme)(this=first, expressions=rest, ignore_nulls=False)
