"""Summaries across the columns of one row, and its missing values."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import Draft, Scene, Slot, operator
from fetchfe._expr.roles import A_TEST, AMOUNTS
from fetchfe._table.values import Floats, Values, missing_mask

MOST_COLUMNS = 12


def _family(scene: Scene, column: Expr) -> list[Expr]:
    if len(family := scene.related(column)) < 2:
        raise FetchError("Two columns are no family: arithmetic serves for them.")
    return family


def _with_family(scene: Scene, column: Expr) -> Draft:
    family = _family(scene, column)[: MOST_COLUMNS - 1]
    if len(family) > 2 and scene.rng.random() < 0.5:
        family = family[: scene.rng.integers(2, len(family))]
    return [column, *family], {}


_summary = partial(
    operator,
    Slot.NUMBER,
    Slot.NUMBER,
    most_operands=MOST_COLUMNS,
    commutative=True,
    picks=1,
    complete=_with_family,
    uses=(AMOUNTS,),
    prior=0.7,
    missing="every operand is missing",
)


def _total_and_known(columns: tuple[Floats, ...]) -> tuple[Floats, Floats]:
    total, known = np.zeros((2, len(columns[0])))
    for column in columns:
        missing = np.isnan(column)
        total += np.where(missing, 0, column)
        known += ~missing
    return total, known


@_summary(algebraic=True, sentence="the sum of {all}", sql="CASE WHEN {known} > 0 THEN {sum} END")
def row_sum(*columns: Floats) -> Floats:
    total, known = _total_and_known(columns)
    return np.where(known > 0, total, np.nan)


@_summary(algebraic=True, sentence="the mean of {all}", sql="{sum} / NULLIF({known}, 0)")
def row_mean(*columns: Floats) -> Floats:
    total, known = _total_and_known(columns)
    return total / known


def _std_in_sql(columns: list[str], number: Callable[[float], str]) -> str:
    deviations = [f"({column} - {{sum}} / NULLIF({{known}}, 0))" for column in columns]
    squares = " + ".join(f"COALESCE(POWER({deviation}, 2), 0)" for deviation in deviations)
    return f"SQRT(({squares}) / NULLIF({{known}}, 0))"


@_summary(sentence="the spread of {all}", sql=_std_in_sql)
def row_std(*columns: Floats) -> Floats:
    total, known = _total_and_known(columns)
    mean, squares = total / known, np.zeros(len(total))
    for column in columns:
        squares += np.where(np.isnan(column), 0, (column - mean) ** 2)
    return np.sqrt(squares / known)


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


def _natural_order(column: Expr) -> list[str | int]:
    """pay_2 comes before pay_10."""
    parts = re.split(r"([0-9]+)", column.text.strip("`"))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _ahead_of_family(scene: Scene, column: Expr) -> Draft:
    (_, *family), _ = _with_family(scene, column)
    return [column, *sorted(family, key=_natural_order)], {}


@_summary(
    commutative=False,
    complete=_ahead_of_family,
    sentence="the share of {0} in the sum of {all}",
    missing="the first operand is missing, or the known operands sum to zero",
    sql="{0} / NULLIF({sum}, 0)",
)
def row_share(*columns: Floats) -> Floats:
    return columns[0] / _total_and_known(columns)[0]


def _as_series(scene: Scene, column: Expr) -> Draft:
    """Names that differ only in their numbers make a series, without the rest of the family."""
    family, stem = _family(scene, column), _natural_order(column)[::2]
    series = [other for other in family if _natural_order(other)[::2] == stem] or family
    return sorted([column, *series[: MOST_COLUMNS - 1]], key=_natural_order), {}


def _trend_in_sql(columns: list[str], number: Callable[[float], str]) -> str:
    def over_known(term: str) -> str:
        case = f"CASE WHEN {{x}} IS NULL THEN 0 ELSE {term} END"
        return f"({' + '.join(case.format(x=x, i=i) for i, x in enumerate(columns))})"

    places, squares, moment = map(over_known, ["{i}", "{i} * {i}", "{i} * {x}"])
    spread = f"{{known}} * {squares} - {places} * {places}"
    return f"({{known}} * {moment} - {places} * {{sum}}) / NULLIF({spread}, 0)"


@_summary(
    commutative=False,
    complete=_as_series,
    sentence="the trend per step across {all}",
    missing="fewer than two operands are known",
    sql=_trend_in_sql,
)
def row_trend(*columns: Floats) -> Floats:
    """The least-squares slope against 0, 1, 2 and so on. A missing value keeps its place."""
    total, known = _total_and_known(columns)
    places, squares, moment = np.zeros((3, len(total)))
    for i, column in enumerate(columns):
        present = ~np.isnan(column)
        places += i * present
        squares += i * i * present
        moment += np.where(present, i * column, 0)
    return (known * moment - places * total) / (known * squares - places * places)


def _with_other_incomplete(scene: Scene, column: Expr) -> Draft:
    incomplete = [each for each in scene.ranked(Slot.ANY) if missing_mask(scene.values(each)).any()]
    return incomplete[:MOST_COLUMNS], {}


@operator(
    Slot.ANY,
    discrete=True,
    uses=(A_TEST,),
    sentence="whether {0} is missing",
    missing="never",
    sql="CASE WHEN {0} IS NULL THEN 1 ELSE 0 END",
)
def is_missing(column: Values) -> Floats:
    return missing_mask(column).astype(float)


@operator(
    Slot.ANY,
    Slot.ANY,
    most_operands=MOST_COLUMNS,
    commutative=True,
    discrete=True,
    picks=1,
    complete=_with_other_incomplete,
    sentence="how many of {all} are missing",
    missing="never",
    sql="{count} - {known}",
)
def missing_count(*columns: Values) -> Floats:
    return np.sum([missing_mask(column) for column in columns], axis=0, dtype=float)
