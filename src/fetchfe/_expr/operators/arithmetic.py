"""Arithmetic on the numbers of one row."""

from functools import partial
from itertools import combinations

import numpy as np

from fetchfe._expr.nodes import Constant, Expr
from fetchfe._expr.operator import Draft, Role, Scene, operator, rounded
from fetchfe._table.values import Floats

NUMBER = Role.NUMBER
_LEADING_COLUMNS = 10


def _leading_pairs(scene: Scene) -> list[Draft]:
    return [(pair, {}) for pair in combinations(scene.ranked(NUMBER)[:_LEADING_COLUMNS], 2)]


_basic = partial(operator, NUMBER, NUMBER, openers=_leading_pairs)


@operator(NUMBER, name="abs", sentence="the size of {0}", sql="ABS({0})")
def absolute(x: Floats) -> Floats:
    return np.abs(x)


@operator(NUMBER, sentence="{0} squared", sql="{0} * {0}")
def square(x: Floats) -> Floats:
    return x * x


@operator(NUMBER, monotone=True, sentence="{0} cubed", sql="{0} * {0} * {0}")
def power3(x: Floats) -> Floats:
    return x * x * x


@operator(
    NUMBER,
    monotone=True,
    sentence="one over {0}",
    missing="the operand is missing or zero",
    sql="1 / NULLIF({0}, 0)",
)
def inverse(x: Floats) -> Floats:
    return 1 / x


@operator(
    NUMBER,
    monotone=True,
    sentence="the logarithm of {0}",
    missing="the operand is missing, zero or negative",
    sql="LN(CASE WHEN {0} > 0 THEN {0} END)",
)
def log(x: Floats) -> Floats:
    return np.log(x)


@operator(
    NUMBER,
    monotone=True,
    sentence="the square root of {0}",
    missing="the operand is missing or negative",
    sql="SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
)
def sqrt(x: Floats) -> Floats:
    return np.sqrt(x)


@_basic(symbol="+", commutative=True, sentence="{0} plus {1}", sql="{0} + {1}")
def add(a: Floats, b: Floats) -> Floats:
    return a + b


@_basic(symbol="-", sentence="{0} minus {1}", sql="{0} - {1}")
def subtract(a: Floats, b: Floats) -> Floats:
    return a - b


@_basic(symbol="*", commutative=True, sentence="{0} times {1}", sql="{0} * {1}")
def multiply(a: Floats, b: Floats) -> Floats:
    return a * b


@_basic(
    symbol="/",
    sentence="{0} divided by {1}",
    missing="an operand is missing, or the divisor is zero",
    sql="{0} / NULLIF({1}, 0)",
)
def divide(a: Floats, b: Floats) -> Floats:
    return a / b


@operator(
    NUMBER,
    NUMBER,
    name="min",
    commutative=True,
    sentence="the smaller of {0} and {1}",
    sql="CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN {1} END",
)
def minimum(a: Floats, b: Floats) -> Floats:
    return np.minimum(a, b)


@operator(
    NUMBER,
    NUMBER,
    name="max",
    commutative=True,
    sentence="the larger of {0} and {1}",
    sql="CASE WHEN {0} >= {1} THEN {0} WHEN {0} < {1} THEN {1} END",
)
def maximum(a: Floats, b: Floats) -> Floats:
    return np.maximum(a, b)


@operator(
    NUMBER,
    NUMBER,
    commutative=True,
    sentence="the gap between {0} and {1}",
    sql="ABS({0} - {1})",
)
def abs_diff(a: Floats, b: Floats) -> Floats:
    return np.abs(a - b)


def _second_point(scene: Scene, x: Expr, y: Expr) -> Draft:
    """Measure to a related pair of columns if there is one, or else to a training row."""
    twins = [next((c for c in scene.related(axis) if c not in (x, y)), None) for axis in (x, y)]
    if twins[0] and twins[1] and twins[0] != twins[1] and scene.rng.random() < 0.7:
        return [x, y, twins[0], twins[1]], {}
    row = scene.rng.integers(len(scene.values(x)))
    return [x, y, *(Constant(rounded(scene.values(axis)[row], 5)) for axis in (x, y))], {}


@operator(
    *[NUMBER] * 4,
    picks=2,
    complete=_second_point,
    sentence="the straight-line distance from ({0}, {1}) to ({2}, {3})",
    sql="SQRT(({0} - {2}) * ({0} - {2}) + ({1} - {3}) * ({1} - {3}))",
)
def distance(x1: Floats, y1: Floats, x2: Floats, y2: Floats) -> Floats:
    return np.sqrt((x1 - x2) ** 2 + (y1 - y2) ** 2)
