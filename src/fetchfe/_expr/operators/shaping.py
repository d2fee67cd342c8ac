"""Bends and scales that let a linear model use a column."""

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Option, Reads, Role, Scene, operator, quantile, rounded
from fetchfe._expr.operators.keys import quantile_cuts
from fetchfe._expr.states import Steps
from fetchfe._table.values import Floats, Keys, as_keys

RANK_STEPS = 64


def _at_some_quantile(scene: Scene, x: Expr) -> Draft:
    return [x], {"at": rounded(quantile(scene.values(x), scene.rng.integers(1, 10) / 10))}


@operator(
    Role.NUMBER,
    options={"at": float},
    complete=_at_some_quantile,
    monotone=True,
    sentence="how far {0} exceeds {at}",
    sql="CASE WHEN {0} > {at} THEN {0} - {at} WHEN {0} <= {at} THEN 0 END",
)
def hinge(x: Floats, at: float) -> Floats:
    return np.maximum(x - at, 0)


def _central_range(scene: Scene, x: Expr) -> Draft:
    low, high = (rounded(quantile(scene.values(x), level)) for level in (0.01, 0.99))
    return [x], {"low": low, "high": high}


@operator(
    Role.NUMBER,
    options={"low": float, "high": float},
    complete=_central_range,
    monotone=True,
    sentence="{0}, held between {low} and {high}",
    sql="CASE WHEN {0} > {high} THEN {high} WHEN {0} < {low} THEN {low} ELSE {0} END",
)
def clip(x: Floats, low: float, high: float) -> Floats:
    return np.where(x > high, high, np.where(x < low, low, x))


@operator(
    Role.NUMBER,
    reads=Reads.COLUMN,
    fit=lambda x: Steps(quantile_cuts(x, RANK_STEPS + 1)),
    state=Steps,
    discrete=True,
    monotone=True,
    sentence="the rank of {0} among training rows, from 0 to 1",
    sql=f"{{found}} / {RANK_STEPS}.0",
)
def rank(steps: Steps, x: Floats) -> Floats:
    return steps.find(x) / RANK_STEPS


@operator(
    Role.NUMBER,
    monotone=True,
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
    Role.KEY,
    options={"level": object},
    discrete=True,
    complete=_some_level,
    sentence="whether {0} is {level}",
    missing="never: a missing key gives 0",
    sql="CASE WHEN {0} = {level} THEN 1 ELSE 0 END",
)
def equals(key: Keys, level: Option) -> Floats:
    return (key.spread(key.levels == level) == 1).astype(float)


@operator(
    Role.STORED_NUMBER,  # the all-numeric output also scales bands and pairs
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
