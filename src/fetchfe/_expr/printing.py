"""The canonical text of a formula, which `parsing` reads back exactly."""

import json
import re
from collections.abc import Sequence

from fetchfe._expr.expression import Expr
from fetchfe._expr.operator import Operator, Options

ARITHMETIC = ("+", "-", "*", "/")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LOOSEST_FIRST = [["or"], ["and"], ["not"], COMPARISONS, ["+", "-"], ["*", "/"], ["**"]]
PRECEDENCE = {symbol: level for level, peers in enumerate(_LOOSEST_FIRST, 1) for symbol in peers}
PLAIN_NAME = r"[^\W\d]\w*"
# No word is reserved: saved plans find their statistics by texts that have such columns unquoted.
JOINING_WORDS = ("and", "or", "if", "else")
_ATOM = len(_LOOSEST_FIRST) + 1


def column(name: str) -> str:
    return name if re.fullmatch(PLAIN_NAME, name) else "`" + name.replace("`", "``") + "`"


def literal(value: float | str) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return repr(float(value) + 0.0).removesuffix(".0")


def call(operator: Operator, args: Sequence[Expr], options: Options, label: str | None) -> str:
    if operator.symbol == "not":
        return f"not {_negated(args[0])}"
    if operator.symbol:
        return _infix(args[0], operator.symbol, args[1])
    parts = [arg.text for arg in args]
    for name, value in options.items():
        parts.append(literal(value) if operator.positional else f"{name}={literal(value)}")
    if label is not None:
        parts.append(f"class={literal(label)}")
    return f"{operator.name}({', '.join(parts)})"


def _infix(left: Expr, symbol: str, right: Expr) -> str:
    level = PRECEDENCE[symbol]
    if symbol == "**":
        base = f"({left.text})" if left.symbol or left.text.startswith("-") else left.text
        return f"{base} ** {_bracketed(right, level)}"
    # Floating point is not associative, so a + (b + c) keeps its brackets. a < b < c is a chain.
    first = _bracketed(left, level + (symbol in COMPARISONS))
    return f"{first} {symbol} {_bracketed(right, level + 1)}"


def _negated(expr: Expr) -> str:
    """In brackets also where the `not` before it could be taken for a column of that name."""
    could_join = re.match(rf"-|({'|'.join(JOINING_WORDS)})\b", expr.text, re.IGNORECASE)
    return f"({expr.text})" if expr.symbol or could_join else expr.text


def _bracketed(expr: Expr, least: int) -> str:
    return expr.text if PRECEDENCE.get(expr.symbol or "", _ATOM) >= least else f"({expr.text})"
