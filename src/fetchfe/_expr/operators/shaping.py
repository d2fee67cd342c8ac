"""Transforms and scales that let a linear model use a column."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr import printing
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import Draft, Option, Reads, Scene, Slot, operator, quantile, rounded
from fetchfe._expr.operators.keys import quantile_cuts
from fetchfe._expr.roles import A_TEST, IN_ORDER
from fetchfe._expr.small_groups import without_extremes
from fetchfe._expr.states import Steps
from fetchfe._table.values import Floats, Keys, as_keys

RANK_STEPS = 64
MOST_CURVE_POINTS = 32

_NUMBER = r"-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_POINT = re.compile(rf"\( *({_NUMBER}) *, *({_NUMBER}) *\)")
_MISSING_POINT = re.compile(rf"\( *missing *, *({_NUMBER}) *\) *$")

_transform = partial(operator, Slot.NUMBER, uses=(IN_ORDER,), monotone=True)


def _at_some_quantile(scene: Scene, x: Expr) -> Draft:
    values = without_extremes(scene.values(x), scene.smallest_group)
    return [x], {"at": rounded(quantile(values, scene.rng.integers(1, 10) / 10))}


@_transform(
    options={"at": float},
    complete=_at_some_quantile,
    sentence="how far {0} exceeds {at}",
    sql="CASE WHEN {0} > {at} THEN {0} - {at} WHEN {0} <= {at} THEN 0 END",
)
def hinge(x: Floats, at: float) -> Floats:
    return np.maximum(x - at, 0)


def _central_range(scene: Scene, x: Expr) -> Draft:
    values = without_extremes(scene.values(x), scene.smallest_group)
    low, high = (rounded(quantile(values, level)) for level in (0.01, 0.99))
    return [x], {"low": low, "high": high}


@_transform(
    options={"low": float, "high": float},
    complete=_central_range,
    nests=True,
    prior=0.3,
    complexity=0.5,
    sentence="{0}, held between {low} and {high}",
    sql="CASE WHEN {0} > {high} THEN {high} WHEN {0} < {low} THEN {low} ELSE {0} END",
)
def clip(x: Floats, low: float, high: float) -> Floats:
    return np.where(x > high, high, np.where(x < low, low, x))


def _points(through: str) -> list[tuple[float, float]]:
    return [(float(x), float(y)) for x, y in _POINT.findall(through)]


def _missing_height(through: str) -> float | None:
    return float(found[1]) if (found := _MISSING_POINT.search(through)) else None


def _written(points: Iterable[tuple[float, float]], if_missing: float | None) -> str:
    line = " ".join(f"({printing.literal(x)}, {printing.literal(y)})" for x, y in points)
    return line if if_missing is None else f"{line} (missing, {printing.literal(if_missing)})"


def valid_points(through: Option) -> str:
    """The points written afresh from their numbers, so that no other text is ever kept."""
    if not isinstance(through, str) or _POINT.sub("", _MISSING_POINT.sub("", through)).strip():
        raise FetchError('through in curve must list finite points, as in "(1, 0) (7, 12.5)".')
    points = _points(through)
    if not 2 <= len(points) <= MOST_CURVE_POINTS:
        raise FetchError(f"A curve needs 2 to {MOST_CURVE_POINTS} points, not {len(points)}.")
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 >= x1:
            raise FetchError("Each point of a curve must lie to the right of the one before.")
        if not (math.isfinite(x1 - x0) and math.isfinite((y1 - y0) / (x1 - x0))):
            raise FetchError("The points of a curve, and the slopes between them, must be finite.")
    if not math.isfinite((if_missing := _missing_height(through)) or 0.0):
        raise FetchError("The height of a curve where its operand is missing must be finite.")
    return _written(points, if_missing)


def _curve_in_sql(operands: list[str], number: Callable[[float], str], through: str) -> str:
    (x,), points = operands, _points(through)
    (first, low), (last, high) = points[0], points[-1]
    lines = " ".join(
        f"WHEN {x} < {number(x1)} "
        f"THEN {number((y1 - y0) / (x1 - x0))} * ({x} - {number(x0)}) + {number(y0)}"
        for (x0, y0), (x1, y1) in pairwise(points)
    )
    if_missing = _missing_height(through)
    otherwise = "" if if_missing is None else f"ELSE {number(if_missing)} "
    return (
        f"CASE WHEN {x} < {number(first)} THEN {number(low)} {lines} "
        f"WHEN {x} >= {number(last)} THEN {number(high)} {otherwise}END"
    )


@_transform(
    options={"through": valid_points},
    nests=True,
    complexity=2.0,
    picks=0,
    sentence="{0} read off the straight lines through {through}",
    missing=(
        "the operand is missing, unless the points end with one such as (missing, 1.5); "
        "beyond the first and the last point the curve is flat"
    ),
    sql=_curve_in_sql,
)
def curve(x: Floats, through: str) -> Floats:
    xs, ys = np.array(_points(through)).T
    heights, if_missing = np.interp(x, xs, ys), _missing_height(through)
    return heights if if_missing is None else np.where(np.isnan(x), if_missing, heights)


def free_heights(call: Call) -> int:
    """How many numbers of a curve were fitted. The first height is always 0."""
    through = call.options["through"]
    return len(_points(through)) - (_missing_height(through) is None)


def curve_through(
    operand: Expr, xs: Iterable[float], ys: Iterable[float], if_missing: float | None = None
) -> Call:
    return Call(curve, [operand], {"through": _written(zip(xs, ys, strict=True), if_missing)})


@_transform(
    reads=Reads.COLUMN,
    fit=lambda x: Steps(quantile_cuts(x, RANK_STEPS + 1)),
    state=Steps,
    discrete=True,
    sentence="the rank of {0} among training rows, from 0 to 1",
    sql=f"{{found}} / {RANK_STEPS}.0",
)
def rank(steps: Steps, x: Floats) -> Floats:
    return steps.find(x) / RANK_STEPS


@operator(
    Slot.NUMBER,
    monotone=True,
    prior=0.1,
    complexity=1.5,
    sentence="the log odds of {0}",
    missing="the operand is missing or outside 0 to 1; 0.01 is added to both sides of the odds",
    sql="LN(CASE WHEN {0} BETWEEN 0 AND 1 THEN ({0} + 0.01e0) / (1.01e0 - {0}) END)",
)
def log_odds(share: Floats) -> Floats:
    return np.where((share >= 0) & (share <= 1), np.log((share + 0.01) / (1.01 - share)), np.nan)


def _some_level(scene: Scene, key: Expr) -> Draft:
    keys = as_keys(scene.values(key))
    known = keys.codes[keys.codes >= 0]
    level = keys.levels[scene.rng.choice(known)] if len(known) else 0.0
    return [key], {"level": level if isinstance(level, str) else float(level)}


@operator(
    Slot.KEY,
    options={"level": object},
    discrete=True,
    complete=_some_level,
    uses=(A_TEST,),
    sentence="whether {0} is {level}",
    missing="never: a missing key gives 0",
    sql="CASE WHEN {0} = {level} THEN 1 ELSE 0 END",
)
def equals(key: Keys, level: Option) -> Floats:
    return (key.spread(key.levels == level) == 1).astype(float)


@operator(
    Slot.STORED_NUMBER,  # the all-numeric output also scales bands and pairs
    options={"centre": float, "scale": float},
    picks=0,
    sentence="{0} less {centre}, in units of {scale}",
    missing="never: a missing operand gives 0, and the result is held within a million",
    sql=(
        "CASE WHEN {0} IS NULL OR {scale} = 0 THEN 0 "
        "ELSE GREATEST(LEAST(({0} - {centre}) / NULLIF({scale}, 0), 1e6), -1e6) END"
    ),
)
def standardize(x: Floats, centre: float, scale: float) -> Floats:
    return np.where(np.isnan(x) | (scale == 0), 0, np.clip((x - centre) / scale, -1e6, 1e6))
