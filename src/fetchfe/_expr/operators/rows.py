"""Summaries across the columns of one row, and its gaps."""

from functools import partial

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Role, Scene, operator
from fetchfe._table.values import Floats, Values, is_gap

MOST_COLUMNS = 12


def _with_family(scene: Scene, column: Expr) -> Draft:
    family = scene.related(column)[: MOST_COLUMNS - 1]
    if len(family) > 2 and scene.rng.random() < 0.5:
        family = family[: scene.rng.integers(2, len(family))]
    return [column, *family], {}


_summary = partial(
    operator,
    Role.NUMBER,
    Role.NUMBER,
    most_operands=MOST_COLUMNS,
    commutative=True,
    picks=1,
    complete=_with_family,
    missing="every operand is missing",
)


@_summary(sentence="the mean of {all}", sql="{sum} / NULLIF({known}, 0)")
def row_mean(*columns: Floats) -> Floats:
    total, known = np.zeros((2, len(columns[0])))
    for column in columns:
        gaps = np.isnan(column)
        total += np.where(gaps, 0, column)
        known += ~gaps
    return total / known


@_summary(sentence="the smallest of {all}", sql="LEAST({all})")
def row_min(*columns: Floats) -> Floats:
    return np.fmin.reduce(columns)


@_summary(sentence="the largest of {all}", sql="GREATEST({all})")
def row_max(*columns: Floats) -> Floats:
    return np.fmax.reduce(columns)


@_summary(
    sentence="the range from the smallest to the largest of {all}",
    sql="GREATEST({all}) - LEAST({all})",
)
def row_range(*columns: Floats) -> Floats:
    return np.fmax.reduce(columns) - np.fmin.reduce(columns)


def _with_gaps(scene: Scene) -> list[Expr]:
    return [column for column in scene.ranked(Role.ANY) if is_gap(scene.values(column)).any()]


def _with_others_that_have_gaps(scene: Scene, column: Expr) -> Draft:
    return list(dict.fromkeys([column, *_with_gaps(scene)]))[:MOST_COLUMNS], {}


@operator(
    Role.ANY,
    discrete=True,
    openers=lambda scene: [([column], {}) for column in _with_gaps(scene)],
    sentence="whether {0} is missing",
    missing="never",
    sql="CASE WHEN {0} IS NULL THEN 1 ELSE 0 END",
)
def is_missing(column: Values) -> Floats:
    return is_gap(column).astype(float)


@operator(
    Role.ANY,
    Role.ANY,
    most_operands=MOST_COLUMNS,
    commutative=True,
    discrete=True,
    picks=1,
    complete=_with_others_that_have_gaps,
    openers=lambda scene: [(_with_gaps(scene)[:MOST_COLUMNS], {})],
    sentence="how many of {all} are missing",
    missing="never",
    sql="{count} - {known}",
)
def missing_count(*columns: Values) -> Floats:
    return np.sum([is_gap(column) for column in columns], axis=0, dtype=float)
