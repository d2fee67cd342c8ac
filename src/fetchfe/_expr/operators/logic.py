"""Comparisons and choices, with SQL's rules for NULL. True is 1, and false is 0.

The search proposes none of these. Texts arrive as their positions among the levels of all.
"""

from functools import partial, reduce

import numpy as np

from fetchfe._expr.operator import Slot, operator
from fetchfe._expr.roles import A_TEST
from fetchfe._table.values import Floats

MOST_FALLBACKS = 12

_test = partial(operator, picks=0, discrete=True, uses=(A_TEST,))
_equality = partial(_test, Slot.ANY, Slot.ANY, alike_from=0, commutative=True)
_order = partial(_test, Slot.ORDERED, Slot.ORDERED, alike_from=0)  # databases sort text by locale
_joint = partial(_test, Slot.NUMBER, Slot.NUMBER, conditions=2)
_choice = partial(operator, picks=0, chooses=True)


def _comparison(symbol: str, words: str, holds: str, fails: str) -> dict[str, str]:
    return {
        "symbol": symbol,
        "sentence": f"whether {{0}} is {words}{{1}}",
        "sql": f"CASE WHEN {{0}} {holds} {{1}} THEN 1 WHEN {{0}} {fails} {{1}} THEN 0 END",
    }


def _verdict(true: np.ndarray, false: np.ndarray) -> Floats:
    """Missing where neither holds, as after any comparison with NaN."""
    return np.where(true | false, true, np.nan)


@_equality(**_comparison("==", "", "=", "<>"))
def equal(a: Floats, b: Floats) -> Floats:
    return _verdict(a == b, (a < b) | (a > b))


@_equality(**_comparison("!=", "not ", "<>", "="))
def not_equal(a: Floats, b: Floats) -> Floats:
    return _verdict((a < b) | (a > b), a == b)


@_order(**_comparison("<", "below ", "<", ">="))
def below(a: Floats, b: Floats) -> Floats:
    return _verdict(a < b, a >= b)


@_order(**_comparison("<=", "at most ", "<=", ">"))
def at_most(a: Floats, b: Floats) -> Floats:
    return _verdict(a <= b, a > b)


@_order(**_comparison(">", "above ", ">", "<="))
def above(a: Floats, b: Floats) -> Floats:
    return _verdict(a > b, a <= b)


@_order(**_comparison(">=", "at least ", ">=", "<"))
def at_least(a: Floats, b: Floats) -> Floats:
    return _verdict(a >= b, a < b)


def _holds(condition: Floats) -> np.ndarray:
    return abs(condition) > 0


@_joint(
    name="and",
    symbol="and",
    sentence="whether {0} and {1}",
    missing="an operand is missing, and the other is not false",
    sql="CASE WHEN {0} = 0 OR {1} = 0 THEN 0 WHEN {0} <> 0 AND {1} <> 0 THEN 1 END",
)
def both(a: Floats, b: Floats) -> Floats:
    return _verdict(_holds(a) & _holds(b), (a == 0) | (b == 0))


@_joint(
    name="or",
    symbol="or",
    sentence="whether {0} or {1}",
    missing="an operand is missing, and the other is not true",
    sql="CASE WHEN {0} <> 0 OR {1} <> 0 THEN 1 WHEN {0} = 0 AND {1} = 0 THEN 0 END",
)
def either(a: Floats, b: Floats) -> Floats:
    return _verdict(_holds(a) | _holds(b), (a == 0) & (b == 0))


@_test(
    Slot.NUMBER,
    name="not",
    symbol="not",
    conditions=1,
    complexity=0.5,
    sentence="whether it is false that {0}",
    sql="CASE WHEN {0} = 0 THEN 1 WHEN {0} <> 0 THEN 0 END",
)
def negation(a: Floats) -> Floats:
    return _verdict(a == 0, _holds(a))


@_choice(
    Slot.NUMBER,
    Slot.ANY,
    Slot.ANY,
    name="if",
    conditions=1,
    alike_from=1,
    sentence="{1} if {0}, and otherwise {2}",
    missing="the chosen operand is missing; a missing condition chooses the last",
    sql="CASE WHEN {0} <> 0 THEN {1} ELSE {2} END",
)
def if_else(condition: Floats, a: Floats, b: Floats) -> Floats:
    return np.where(_holds(condition), a, b)


@_choice(
    Slot.ANY,
    Slot.ANY,
    most_operands=MOST_FALLBACKS,
    alike_from=0,
    sentence="the first known value of {all}",
    missing="every operand is missing",
    sql="COALESCE({all})",
)
def coalesce(*columns: Floats) -> Floats:
    return reduce(lambda first, other: np.where(np.isnan(first), other, first), columns)
