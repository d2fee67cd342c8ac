"""A plan as a module that needs only pandas and NumPy. Users' text enters only through `repr`."""

import builtins
import inspect
import keyword
import unicodedata
from collections.abc import Callable, Iterable
from pprint import pformat
from textwrap import indent
from typing import Any

import msgspec
import numpy as np

from fetchfe._export.python_linked import Reader
from fetchfe._export.python_source import Excerpt
from fetchfe._expr.describing import feature_names
from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Call, Column, Constant, Expr, Text, calls
from fetchfe._expr.operator import Reads, Slot, on_shared_levels
from fetchfe._expr.printing import ARITHMETIC
from fetchfe._plan.contents import Contents
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind, finite

_WIDTH = 76  # of a list, before it is indented
_TAB = "    "
_MODULE = '''\
"""Features exported by fetchfe. Call `transform` on a pandas DataFrame.

It is for new rows. On the training rows, a statistic of the target would include each row's own.
"""

{imports}
from numpy import inf, nan

FORMULAS = {formulas}
KEPT = {kept}
KNOWN = {known}


@np.errstate(all="ignore")
def transform(frame: pd.DataFrame{tables}) -> pd.DataFrame:
    """Return the kept columns, then the new ones. An undefined result is NaN."""
    inputs = Table(frame, KNOWN)
{steps}
    new = {new}
    return inputs.beside({returned}, new)
'''
_RESERVED = (
    *keyword.kwlist,
    *dir(builtins),
    "inf",
    "nan",
    "frame",
    "inputs",
    "tables",
    "new",
    "categories",
    "FORMULAS",
    "KEPT",
    "KNOWN",
    "STATISTICS",
)


def to_python(contents: Contents) -> str:
    """The formulas, then the code that they call, then the frozen statistics."""
    return _Module(contents).source()


class _Module:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._excerpt = excerpt = Excerpt()
        self._inputs = {Column(field.label, field.kind): field for field in contents.needed}
        self._calls = calls(output.computed for output in contents.outputs)
        self._leaves = linked_parts(output.expr for output in contents.outputs)
        for name in ("np", "pd", "Table"):
            excerpt.add(name)
        # Variables must not hide the functions that get copied, which a first pass reveals.
        parts: list[Expr] = [*self._inputs, *self._leaves, *self._calls]
        self._names = dict.fromkeys(parts, "")
        self._steps()
        names = feature_names(parts, [*_RESERVED, *excerpt.names])
        variables = [name if _is_variable(name) else f"_value_{i}" for i, name in enumerate(names)]
        self._names = dict(zip(parts, variables, strict=True))

    def source(self) -> str:
        contents = self._contents
        states = {
            self._names[call]: self._data(contents.states[call.text])
            for call in self._calls
            if call.operator.state is not None
        }
        new = _dictionary({o.name: self._value(o.computed) for o in contents.outputs})
        head = _MODULE.format(
            formulas=_dictionary({o.name: repr(o.expr.text) for o in contents.outputs}),
            tables=", tables: dict | None = None" * bool(self._leaves),
            kept=_filled(contents.kept),
            known=_filled([*contents.inputs, contents.about.target]),
            returned="categories" if contents.categories else "KEPT",
            steps=indent("\n".join(self._steps()), _TAB),
            new=indent(new, _TAB).lstrip(),
            imports=self._excerpt.imports(),
        )
        statistics = [f"STATISTICS = {_dictionary(states)}"] if states else []
        sections = [head.rstrip(), *self._excerpt.definitions.values(), *statistics]
        return "\n\n\n".join(sections) + "\n"

    def _steps(self) -> list[str]:
        reader = Reader(self._contents.schema, self._excerpt, self._read)
        answers = [f"{self._names[leaf]} = {reader.answer(leaf)}" for leaf in self._leaves]
        return [
            *(f"{self._names[part]} = {self._read(field)}" for part, field in self._inputs.items()),
            *reader.lines(),
            *answers,
            "",
            *(f"{self._names[call]} = {self._computed(call)}" for call in self._calls),
            *self._categories(),
        ]

    def _categories(self) -> list[str]:
        names = {field.name: self._names[part] for part, field in self._inputs.items()}
        coded = {
            each.column: self._helper(
                "as_category", names[each.name], _filled(each.levels), _filled(each.labels)
            )
            for each in self._contents.categories
        }
        return [f"categories = {_dictionary(coded)}"] if coded else []

    def _read(self, field: Field, frame: str = "inputs") -> str:
        read, arguments = field.reader, [repr(field.name), f"{frame}[{field.name!r}]"]
        for name, parameter in inspect.signature(read.func).parameters.items():
            if (rule := read.keywords.get(name, parameter.default)) != parameter.default:
                arguments.append(f"{name}={self._copied(rule) if callable(rule) else repr(rule)}")
        return f"{self._copied(read.func)}({', '.join(arguments)})"

    def _finite(self, code: str) -> str:
        return f"{self._copied(finite)}({code})"

    def _copied(self, function: Callable[..., Any]) -> str:
        return self._excerpt.add(function.__name__, function.__module__)

    def _computed(self, call: Call) -> str:
        operator = call.operator
        if call.symbol in ARITHMETIC and not all(isinstance(arg, Constant) for arg in call.args):
            left, right = (a.text if isinstance(a, Constant) else self._value(a) for a in call.args)
            return self._finite(f"{left} {call.symbol} {right}")
        function = self._copied(operator.apply)
        operands = [self._operand(arg, operator.slot(i)) for i, arg in enumerate(call.args)]
        options = [f"{name}={value!r}" for name, value in call.options.items()]
        if operator.inputs == (Slot.TEXT,) and operator.state is None:
            if call.kind is Kind.TEXT:
                return self._helper("as_text", function, *operands, *options)
            return self._finite(self._helper("as_numbers", function, *operands, *options))
        if operator.alike_from is not None and call.args[-1].kind is Kind.TEXT:
            shared = f"{self._copied(on_shared_levels)}({', '.join([function, *operands])})"
            return (
                self._helper("at_positions", f"*{shared}") if operator.chooses else f"{shared}[1]"
            )
        state = [f"STATISTICS[{self._names[call]!r}]"] if operator.state is not None else []
        channel = "[:, 0]" if operator.reads is Reads.TARGET else ""
        arguments = ", ".join([*state, *operands, *options])
        return self._finite(f"{function}({arguments}){channel}")

    def _operand(self, arg: Expr, role: Slot) -> str:
        if role is Slot.KEY and arg.kind is not Kind.TEXT:
            return self._helper("as_keys", self._value(arg))
        return self._value(arg)

    def _value(self, part: Expr) -> str:
        if isinstance(part, Text):
            return f"{self._excerpt.add('Keys')}.of_labels([{part.value!r}], [0] * len(frame))"
        if isinstance(part, Constant):
            return f"np.full(len(frame), {part.value!r})"
        return self._names[part]

    def _helper(self, name: str, *arguments: str) -> str:
        return f"{self._excerpt.add(name)}({', '.join(arguments)})"

    def _data(self, value: Any) -> str:
        """A state, or a part of one, as the code that makes it."""
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value).items()
            block = _block(f"{name}={self._data(part)}" for name, part in fields)
            return f"{self._copied(type(value))}({block})"
        if isinstance(value, np.ndarray):
            dtype = ", dtype=object" if value.dtype == object else ""
            return f"np.array({_filled(value.tolist())}{dtype})"
        if isinstance(value, list):
            return f"[{_block(map(self._data, value))}]"
        return repr(value)


def _is_variable(name: str) -> bool:
    """Python normalizes names, so two that are not in normal form could turn out the same."""
    return name.isidentifier() and unicodedata.is_normalized("NFKC", name)


def _block(items: Iterable[str]) -> str:
    """What goes between brackets, with an item to a line."""
    lines = "".join(f"{item},\n" for item in items)
    return f"\n{indent(lines, _TAB)}" if lines else ""


def _dictionary(items: dict[Any, str]) -> str:
    return "{" + _block(f"{key!r}: {value}" for key, value in items.items()) + "}"


def _filled(values: Iterable[Any]) -> str:
    """A list with as many items to a line as fit."""
    text = pformat(list(values), len(_TAB), _WIDTH, compact=True)
    return f"[\n {text[1:-1]},\n]" if "\n" in text else text
