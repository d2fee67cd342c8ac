"""A fold's table as the matrices that models take."""

from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.sample import Fold, Table, is_category
from fetchfe._table.values import Floats

MOST_INDICATORS = 50
_MOST_LEVELS = 10_000


class Design(NamedTuple):
    train: Floats
    test: Floats
    categorical: list[int]


def plain_design(fold: Fold, table: Table) -> Design:
    """Every column as numbers, with gaps left in."""
    train, test = zip(*map(fold.numbers, table), strict=True)
    return Design(np.array(train).T, np.array(test).T, [])


def tree_design(fold: Fold, table: Table) -> Design:
    """As `plain_design`, with categories as codes from the training side."""
    sides = [
        [np.where(codes < 0, np.nan, codes) for codes in fold.levels(expr, _MOST_LEVELS)]
        if is_category(expr)
        else fold.numbers(expr)
        for expr in table
    ]
    train, test = zip(*sides, strict=True)
    categorical = [i for i, expr in enumerate(table) if is_category(expr)]
    return Design(np.array(train).T, np.array(test).T, categorical)


def dense_design(fold: Fold, table: Table) -> Design:
    train, test = zip(*(dense_block(fold, expr) for expr in table), strict=True)
    return Design(np.vstack(train).T, np.vstack(test).T, [])


def dense_block(fold: Fold, expr: Expr) -> tuple[Floats, Floats]:
    """One column without gaps, a row per term: indicators, or a standard score and a gap flag."""
    if is_category(expr):
        train_codes, test_codes = fold.levels(expr, MOST_INDICATORS - 1)
        levels = np.unique(train_codes)[:, None]
        return (train_codes == levels).astype(float), (test_codes == levels).astype(float)
    train, test = fold.numbers(expr)
    gaps = np.isnan(train)
    middle = 0.0 if gaps.all() else np.median(train[~gaps])
    blocks = [
        np.array([np.where(np.isnan(side), middle, side), np.isnan(side)][: 1 + gaps.any()])
        for side in (train, test)
    ]
    centre, scale = blocks[0].mean(axis=1, keepdims=True), blocks[0].std(axis=1, keepdims=True)
    flat = scale[:, 0] <= 1e-12 * np.abs(centre[:, 0])  # its mean and spread are rounding noise
    centre[flat], scale[flat] = blocks[0][flat, :1], 1.0
    return (blocks[0] - centre) / scale, (blocks[1] - centre) / scale
