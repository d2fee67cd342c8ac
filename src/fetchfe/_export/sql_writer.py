"""Trees to the text of one dialect, with that dialect's forms where SQLGlot will not do."""

import re
import sys
from collections.abc import Collection, Iterable, Mapping
from string import Formatter

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from fetchfe._errors import FetchError
from fetchfe._export.sql_forms import Dialect
from fetchfe._export.sql_layout import laid_out
from fetchfe._export.sql_values import ROW, Sql, column, fill, literal, named, table_named


class Writer:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.doubts: list[str] = []  # to warn of, once the query is written

    def form(self, form: str, /, *operands: Sql, **parts: Sql) -> Sql:
        """One of the dialect's forms, filled in."""
        if form[1:-1] in parts:
            return parts[form[1:-1]].copy()
        texts = {name: self._operand(parts[name]) for name in slots(form) if name in parts}
        return exp.Var(this=form.format(*map(self._operand, operands), **texts))

    def refusal(self, what: str, remedy: str = "Drop the features that need it.") -> FetchError:
        return FetchError(f"We know no correct SQL in {self.dialect.title} for {what}. {remedy}")

    def finite(self, value: Sql) -> Sql:
        """NULL in place of an infinity, or of NaN, which is never below a number."""
        if not self.dialect.holds_infinities:
            return value
        return fill(
            "CASE WHEN ABS(:x) <= :most THEN :x END", x=value, most=literal(sys.float_info.max)
        )

    def cast_to_text(self, cell: Sql) -> Sql:
        return self.form(self.dialect.text, x=cell, cast=exp.cast(cell, "TEXT"))

    def as_text(self, cell: Sql) -> Sql:
        return self.exact(self.cast_to_text(cell))

    def exact(self, text: Sql) -> Sql:
        if self.dialect.contains is None:
            raise self.refusal("texts")
        return self.form(self.dialect.exact, x=text)

    def contains(self, text: Sql, pattern: str, glob: str = "") -> Sql:
        """Of an exact text. A pattern beyond classes of characters and `.*` needs its GLOB."""
        assert self.dialect.contains is not None
        shape = literal(f"*{glob or pattern.replace('.*', '*')}*")
        return self.form(self.dialect.contains, x=text, pattern=literal(pattern), glob=shape)

    def numeric_key(self, number: Sql) -> Sql:
        return self.form(self.dialect.numeric_key, x=number)

    def table(self, name: str | list[str], columns: Collection[str]) -> Sql:
        """One of the user's tables, with those columns under the names that the plan has for them.

        Where names are stored in capitals, they are so written, unless the table's is in quotes.
        """
        if not self.dialect.capitalises:
            return table_named(name).as_(ROW, copy=False)
        table = table_named(name, _as_stored).as_(ROW, copy=False)
        if isinstance(name, str) and name.endswith('"'):
            return table
        stored = {own: _capitalised(own) for own in columns}
        if len(set(stored.values())) < len(stored):
            raise FetchError(
                f"Some columns of {name!r} differ only in case, so {self.dialect.title} needs "
                "quoted names for them. Give the table's name in double quotes."
            )
        renamed = named({own: column(ROW, spelling) for own, spelling in stored.items()})
        return exp.select(*renamed).from_(table).subquery(ROW) if renamed else table

    def fenced(self, select: exp.Select) -> exp.Select:
        select.meta["fenced"] = True
        return select

    def check_names(self, used: Iterable[object], known: Iterable[object], what: str) -> None:
        """Where case does not count, a name finds only the first of its spellings in `known`."""
        if not self.dialect.ignores_case:
            return
        first: dict[str | bytes, str] = {}
        for name in map(str, known):
            first.setdefault(self._folded(name), name)
        for name in map(str, used):
            if (other := first.setdefault(self._folded(name), name)) != name:
                raise FetchError(
                    f"The {what} {other!r} and {name!r} differ only in case, so "
                    f"{self.dialect.title} takes them for one. Rename one of them."
                )

    def _folded(self, name: str) -> str | bytes:
        ascii_only = self.dialect.ignores_case == "ascii"
        return name.encode(errors="replace").lower() if ascii_only else name.lower()

    def query(self, parts: Mapping[str, exp.Select], last: exp.Select) -> str:
        """The last SELECT, after a WITH of the parts."""
        bodies = [f"{name} AS (\n{self._block(part, 2)}\n)" for name, part in parts.items()]
        return ("WITH " + ", ".join(bodies) + "\n" if parts else "") + self._block(last, 0)

    def _block(self, select: exp.Select, indent: int) -> str:
        fence = self.dialect.fence if select.meta.get("fenced") else ""
        text = f"{self.text(select)} {fence}".rstrip(" ")
        return laid_out(text, self.dialect.name, indent, packed=bool(select.meta.get("packed")))

    def text(self, tree: Sql) -> str:
        """It uses up the tree."""
        for node in reversed(list(tree.walk())):  # arguments before their functions
            if (own := self._own(node)) is not node:
                tree = own if node is tree else tree
                node.replace(own)
        try:
            return tree.sql(self.dialect.name, copy=False, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            raise self.refusal(f"this plan: {error}", "Try another dialect.") from None

    def _operand(self, tree: Sql) -> str:
        text = self.text(tree.copy())
        return f"({text})" if isinstance(tree, exp.Binary | exp.Not) or text[0] == "-" else text

    def _own(self, node: Sql) -> Sql:
        dialect = self.dialect
        if isinstance(node, exp.Literal):
            return self._respelt(node) if node.is_string else self._double(node)
        if isinstance(node, exp.Identifier) and (found := re.search(dialect.unquotable, node.name)):
            raise FetchError(
                f"A name in {dialect.title} cannot have {found[0]!r} where {node.name!r} has it. "
                "Rename that column or table."
            )
        if node.key in dialect.functions:
            return self.form(dialect.functions[node.key], **node.args)
        if isinstance(node, exp.Greatest | exp.Least) and not dialect.extremes_skip_nulls:
            return _skipping_nulls(node) if node.args.get("ignore_nulls") else node
        return node

    def _respelt(self, text: exp.Literal) -> Sql:
        if not self.dialect.respelt or not re.search(self.dialect.respelt[0], text.name):
            return text
        return exp.Var(this=self.dialect.respelt[1].format(hex=text.name.encode().hex()))

    def _double(self, number: exp.Literal) -> Sql:
        if not self.dialect.double or number.name.lstrip("-").isdigit():
            return number
        return exp.Var(this=self.dialect.double.format(digits=number.name))


class Checks:
    """What stops the query, with a message.

    They are conditions of a WHERE, which a planner must evaluate even if no column is used.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer, self._conditions = writer, dict[str, Sql]()

    def add(self, bad: Sql, message: str, cell: Sql | None = None) -> None:
        """The message quotes the cell where the dialect can."""
        told = quoting = literal(message)
        if cell is not None:
            found = literal(f"{message} It has: ")
            quoting = fill(":found || CAST(:x AS TEXT)", found=found, x=cell)
        if form := self._writer.dialect.stop:
            check = self._writer.form(form, when=bad, message=told, quoting=quoting)
        else:  # a cast inside the CASE could be tried in advance
            template = "CAST(CASE WHEN :bad THEN :quoting ELSE '1' END AS INTEGER) <> 0"
            check = fill(template, bad=bad, quoting=quoting)
        self._conditions[check.sql()] = check

    def on(self, select: exp.Select) -> exp.Select:
        return select.where(*self._conditions.values(), copy=False)


def _as_stored(name: str) -> str:
    return name[1:-1] if re.fullmatch('".+"', name) else _capitalised(name)


def _capitalised(name: str) -> str:
    """A name that needs quotes was stored as it is."""
    return name.upper() if re.fullmatch("[A-Za-z_][A-Za-z0-9_$]*", name) else name


def slots(form: str) -> list[str]:
    """The {names} in a form, each as often as it occurs."""
    return [name for _, name, _, _ in Formatter().parse(form) if name]


def _skipping_nulls(extreme: Sql) -> Sql:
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
