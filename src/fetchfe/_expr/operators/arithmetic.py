"""Arithmetic on the numbers of one row."""

from functools import partial

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr import roles
from fetchfe._expr.nodes import Constant, Expr
from fetchfe._expr.operator import Draft, Scene, Slot, operator, quantile, rounded
from fetchfe._expr.roles import AMOUNTS, DIAGONAL, ON_ONE_SCALE, QUANTITIES, Role, Use
from fetchfe._table.values import Floats

NUMBER = Slot.NUMBER
_STEPS = np.array([float(f"{digit}e{zeros}") for zeros in range(-6, 13) for digit in (1, 5)])
_STEP_ROWS = 4_096
_MOST_STRETCH = 2.0

# PostgreSQL raises an error where a result is too large or too small for a double. These are the
# logarithms of its limits.
_LEAST_LOG, _MOST_LOG = "-745.13e0", "709.78271289338e0"
# The exponent is held in a range in which this product cannot itself overflow or underflow.
_LOG_OF_POWER = (
    "LN(NULLIF(ABS({0}), 0)) * "
    "CASE WHEN ABS({1}) < 1e-30 THEN 0 WHEN ABS({1}) > 1e30 THEN SIGN({1}) * 1e30 ELSE {1} END"
)
_POWER = (
    "CASE WHEN {0} = 0 THEN CASE WHEN {1} > 0 THEN 0 WHEN {1} = 0 THEN 1 END "
    "WHEN {0} < 0 AND {1} <> FLOOR({1}) THEN NULL "
    f"WHEN {_LOG_OF_POWER} < {_LEAST_LOG} THEN 0 "
    f"WHEN {_LOG_OF_POWER} < {_MOST_LOG} THEN POWER({{0}}, {{1}}) END"
)

_unary = partial(operator, NUMBER, algebraic=True, nests=True)
_monotone = partial(_unary, monotone=True)
_basic = partial(_unary, NUMBER, prior=4.0)
_additive = partial(_basic, like_units=True, uses=(AMOUNTS, DIAGONAL))
_comparing = partial(
    operator, NUMBER, NUMBER, commutative=True, like_units=True, uses=(QUANTITIES, ON_ONE_SCALE)
)


@_unary(name="abs", sentence="the size of {0}", sql="ABS({0})")
def absolute(x: Floats) -> Floats:
    return np.abs(x)


@_unary(complexity=0.5, sentence="{0} squared", sql="{0} * {0}")
def square(x: Floats) -> Floats:
    return x * x


@_monotone(sentence="{0} cubed", sql="{0} * {0} * {0}")
def power3(x: Floats) -> Floats:
    return x * x * x


@_monotone(
    options={"exponent": float},
    picks=0,
    sentence="{0} to the power of {exponent}",
    missing="the operand is missing, zero under a negative power, or negative under a fraction",
    sql=_POWER.replace("{1}", "{exponent}"),
)
def power(x: Floats, exponent: float) -> Floats:
    return np.where(np.isnan(x), np.nan, x**exponent)  # NaN to the power of 0 is 1


@_monotone(
    sentence="one over {0}", missing="the operand is missing or zero", sql="1 / NULLIF({0}, 0)"
)
def inverse(x: Floats) -> Floats:
    return 1 / x


@_monotone(
    sentence="the logarithm of {0}",
    missing="the operand is missing, zero or negative",
    sql="LN(CASE WHEN {0} > 0 THEN {0} END)",
)
def log(x: Floats) -> Floats:
    return np.log(x)


@_monotone(
    picks=0,
    sentence="the logarithm of one plus {0}",
    missing="the operand is missing, or -1 or less",
    # Near zero, the sum would round the operand's digits away.
    sql=(
        "CASE WHEN ABS({0}) < 1e-5 THEN 2 * {0} / (2 + {0}) "
        "ELSE LN(CASE WHEN {0} > -1 THEN 1 + {0} END) END"
    ),
)
def log1p(x: Floats) -> Floats:
    return np.log1p(x)


@_monotone(
    picks=0,
    sentence="the exponential of {0}",
    sql=f"CASE WHEN {{0}} < {_LEAST_LOG} THEN 0 WHEN {{0}} < {_MOST_LOG} THEN EXP({{0}}) END",
)
def exp(x: Floats) -> Floats:
    return np.exp(x)


@_monotone(
    sentence="the square root of {0}",
    missing="the operand is missing or negative",
    sql="SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
)
def sqrt(x: Floats) -> Floats:
    return np.sqrt(x)


@_additive(symbol="+", commutative=True, sentence="{0} plus {1}", sql="{0} + {1}")
def add(a: Floats, b: Floats) -> Floats:
    return a + b


@_additive(
    symbol="-", uses=(AMOUNTS, ON_ONE_SCALE, DIAGONAL), sentence="{0} minus {1}", sql="{0} - {1}"
)
def subtract(a: Floats, b: Floats) -> Floats:
    return a - b


@_basic(
    symbol="*",
    commutative=True,
    uses=(QUANTITIES, Use(Role.AMOUNT, Role.AMOUNT, gives=Role.AMOUNT)),
    sentence="{0} times {1}",
    sql="{0} * {1}",
)
def multiply(a: Floats, b: Floats) -> Floats:
    return a * b


@_basic(
    symbol="/",
    uses=(QUANTITIES, Use(Role.AMOUNT, Role.QUANTITY, gives=Role.AMOUNT)),
    sentence="{0} divided by {1}",
    missing="an operand is missing, or the divisor is zero",
    sql="{0} / NULLIF({1}, 0)",
)
def divide(a: Floats, b: Floats) -> Floats:
    return a / b


@_basic(
    name="pow",
    symbol="**",
    picks=0,
    sentence="{0} to the power of {1}",
    missing="an operand is missing, or the base is zero under a negative power or negative under "
    "a fraction",
    sql=_POWER,
)
def raised(base: Floats, exponent: Floats) -> Floats:
    # NaN to the power of 0 is 1, and so is 1 to the power of NaN.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


@_comparing(
    name="min",
    sentence="the smaller of {0} and {1}",
    sql="CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN {1} END",
)
def minimum(a: Floats, b: Floats) -> Floats:
    return np.minimum(a, b)


@_comparing(
    name="max",
    sentence="the larger of {0} and {1}",
    sql="CASE WHEN {0} >= {1} THEN {0} WHEN {0} < {1} THEN {1} END",
)
def maximum(a: Floats, b: Floats) -> Floats:
    return np.maximum(a, b)


@_comparing(
    uses=(AMOUNTS, ON_ONE_SCALE), sentence="the gap between {0} and {1}", sql="ABS({0} - {1})"
)
def abs_diff(a: Floats, b: Floats) -> Floats:
    return np.abs(a - b)


def _second_point(scene: Scene, x: Expr, y: Expr) -> Draft:
    """Measure to a related pair of columns if there is one, or else to a place among the rows."""
    known = [values[~np.isnan(values)] for values in map(scene.values, (x, y))]
    spreads = [values.std() if len(values) else 0.0 for values in known]
    if not max(spreads) < _MOST_STRETCH * min(spreads):
        raise FetchError("The axes of a distance must have one scale.")
    to_x, to_y = (next((c for c in scene.related(a) if c not in (x, y)), None) for a in (x, y))
    if to_x and to_y and to_x != to_y and scene.rng.random() < 0.7:
        return [x, y, to_x, to_y], {}
    points = np.column_stack([scene.values(x), scene.values(y)])
    middle = middle_around(points, int(scene.rng.integers(len(points))), scene.smallest_group)
    return [x, y, *(Constant(rounded(value, 5)) for value in middle)], {}


def middle_around(points: Floats, row: int, fewest: int) -> Floats:
    """The middle of the `fewest` distinct points nearest to a row, which is no row's position."""
    nearest = np.unique(np.hypot(*(points - points[row]).T), return_index=True)[1][:fewest]
    middle = points[nearest].mean(axis=0)
    if len(nearest) < fewest or np.isnan(middle).any():
        raise FetchError("Too few rows have both coordinates.")
    return middle


@operator(
    *[NUMBER] * 4,
    picks=2,
    complete=_second_point,
    uses=(QUANTITIES, roles.ON_A_PLANE),
    sentence="the straight-line distance from ({0}, {1}) to ({2}, {3})",
    sql="SQRT(({0} - {2}) * ({0} - {2}) + ({1} - {3}) * ({1} - {3}))",
)
def distance(x1: Floats, y1: Floats, x2: Floats, y2: Floats) -> Floats:
    return np.sqrt((x1 - x2) ** 2 + (y1 - y2) ** 2)


def _some_step(scene: Scene, x: Expr) -> Draft:
    """A round step that holds several of the column's values and fits twice into its range."""
    values = scene.values(x)[:_STEP_ROWS]
    levels = np.unique(values[~np.isnan(values)])
    resolution = np.diff(levels).min(initial=np.inf)
    span = quantile(values, 0.99) - quantile(values, 0.01)
    suitable = _STEPS[(4 * resolution <= _STEPS) & (span / 2 >= _STEPS)]
    # A float holds whole steps exactly, whereas 0.3 / 0.1 falls just short of 3.
    steps = suitable[suitable >= 1] if (suitable >= 1).any() else suitable[-3:]
    return [x], {"step": float(scene.rng.choice(steps)) if len(steps) else 1.0}


_stepped = partial(
    operator,
    NUMBER,
    options={"step": float},
    complete=_some_step,
    uses=(roles.IN_ORDER,),
    prior=0.5,
    discrete=True,
    missing="the operand is missing, or the step is zero",
)
_ROUNDED_DOWN = "FLOOR({0} / NULLIF({step}, 0)) * {step}"


@_stepped(monotone=True, sentence="{0} rounded down to a multiple of {step}", sql=_ROUNDED_DOWN)
def round_down(x: Floats, step: float) -> Floats:
    return np.floor(x / step) * step


@_stepped(
    complexity=2.0,
    sentence="the remainder of {0} after dividing by {step}",
    missing="the operand is missing, or the step is zero; the result is rounded to nine decimals",
    sql=f"FLOOR(({{0}} - {_ROUNDED_DOWN}) * 1e9 + 0.5e0) / 1e9",
)
def remainder(x: Floats, step: float) -> Floats:
    # Unrounded, the cents of 9.99 and of 19.99 would be two different keys.
    return np.floor((x - np.floor(x / step) * step) * 1e9 + 0.5) / 1e9
