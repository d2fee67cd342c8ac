"""The canonical text of a formula, which `parsing` reads back exactly."""

import json
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fetchfe._expr.nodes import Call, Expr

PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
PLAIN_NAME = r"[^\W\d]\w*"
_ATOM = 3


def column(name: str) -> str:
    return name if re.fullmatch(PLAIN_NAME, name) else "`" + name.replace("`", "``") + "`"


def literal(value: float | str) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return repr(float(value) + 0.0).removesuffix(".0")


def call(node: "Call") -> str:
    if node.symbol:
        level = PRECEDENCE[node.symbol]
        left, right = node.args
        # Floating point is not associative, so a + (b + c) keeps its brackets.
        return f"{_bracketed(left, level)} {node.symbol} {_bracketed(right, level + 1)}"
    parts = [arg.text for arg in node.args]
    parts += [f"{name}={literal(value)}" for name, value in node.options.items()]
    if node.label is not None:
        parts.append(f"class={literal(node.label)}")
    return f"{node.operator.name}({', '.join(parts)})"


def _bracketed(expr: "Expr", least: int) -> str:
    return expr.text if PRECEDENCE.get(expr.symbol or "", _ATOM) >= least else f"({expr.text})"
