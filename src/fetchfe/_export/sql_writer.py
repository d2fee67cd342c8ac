"""Trees to the text of one dialect, with that dialect's forms where SQLGlot will not do."""

import re
import sys
from collections.abc import Iterable, Mapping
from string import Formatter

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from fetchfe._errors import FetchError
from fetchfe._export.dialects import Dialect
from fetchfe._export.sql_layout import laid_out
from fetchfe._export.sql_values import Sql, double, fill, literal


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

    def as_text(self, cell: Sql) -> Sql:
        if self.dialect.text is None:
            raise self.refusal("comparing texts")
        return self.form(self.dialect.text, x=cell, cast=exp.cast(cell, "TEXT"))

    def exact(self, text: Sql) -> Sql:
        return self.form(self.dialect.exact, x=text)

    def numeric_key(self, number: Sql) -> Sql:
        return self.form(self.dialect.numeric_key, x=number)

    def unless(self, bad: Sql, value: Sql, message: str, cell: Sql) -> Sql:
        """The number, but an error that stops the query if the cell is bad."""
        text = exp.cast(cell, "TEXT")
        parts = {"when": bad, "message": literal(message), "cell": text}
        error = (
            self.form(self.dialect.stop, **parts)
            if self.dialect.stop
            else fill(":message || :cell", **parts)
        )
        return fill("CASE WHEN :bad THEN :error ELSE :x END", bad=bad, error=double(error), x=value)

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
            return self._respelt(node) if node.is_string else node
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
        spellings = {"quoted": text.sql(self.dialect.name), "hex": text.name.encode().hex()}
        return exp.Var(this=self.dialect.respelt[1].format(**spellings))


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
