"""A fold's feature set as the matrices that models take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Call, Constant, Expr, column_names
from fetchfe._expr.operators.target import target_mean
from fetchfe._plan.building import numeric_outputs
from fetchfe._scoring.sample import FeatureSet, Fold, formulas_of, inputs_of, is_category
from fetchfe._table.schema import Field
from fetchfe._table.values import Floats

MOST_INDICATORS = 50
MOST_DENSE_TERMS = 300  # past this, a dense linear fit takes seconds
_MOST_LEVELS = 10_000


class Design(NamedTuple):
    train: Floats
    test: Floats
    categorical: list[int]


def plain_design(fold: Fold, features: FeatureSet) -> Design:
    """Every column as numbers, with gaps left in."""
    train, test = zip(*map(fold.numbers, features), strict=True)
    return Design(np.array(train).T, np.array(test).T, [])


def numeric_design(fields: Sequence[Field], fold: Fold, features: FeatureSet) -> Design:
    """The very columns that `output="numeric"` would return after a fit on the training side."""
    kept = column_names(inputs_of(features))
    fields = [field for field in fields if field.label in kept]
    outputs = numeric_outputs(fold.fitter, fields, formulas_of(features))
    # A column without a single value has no indicator, but a model needs something.
    return plain_design(fold, tuple(output.computed for output in outputs) or (Constant(0.0),))


def tree_design(fold: Fold, features: FeatureSet) -> Design:
    """As `plain_design`, with categories as codes from the training side."""
    sides = [
        [np.where(codes < 0, np.nan, codes) for codes in fold.levels(expr, _MOST_LEVELS)]
        if is_category(expr)
        else fold.numbers(expr)
        for expr in features
    ]
    train, test = zip(*sides, strict=True)
    categorical = [i for i, expr in enumerate(features) if is_category(expr)]
    return Design(np.array(train).T, np.array(test).T, categorical)


def dense_design(fold: Fold, features: FeatureSet) -> Design:
    train, test = zip(*(dense_block(fold, expr) for expr in features), strict=True)
    return Design(np.vstack(train).T, np.vstack(test).T, [])


def gapped_design(fold: Fold, features: FeatureSet) -> Design:
    """Indicators and plain numbers. A model that fills gaps its own way must not get our flags."""
    blocks = (dense_block(fold, e) if is_category(e) else fold.numbers(e) for e in features)
    train, test = zip(*blocks, strict=True)
    return Design(np.vstack(train).T, np.vstack(test).T, [])


def sparse_design(fold: Fold, features: FeatureSet) -> Design:
    """The numbers of `dense_design`, for a table with many indicators."""
    blocks = [
        _sparse_indicators(fold, expr) if is_category(expr) else dense_block(fold, expr)
        for expr in features
    ]
    train, test = (
        sparse.vstack(list(map(sparse.csr_array, side))) for side in zip(*blocks, strict=True)
    )
    return Design(train.T.tocsr(), test.T.tocsr(), [])


def _sparse_indicators(fold: Fold, expr: Expr) -> list[sparse.csc_array]:
    return [
        sparse.csc_array(
            (
                np.ones(len(codes)),
                (codes + 1).astype(np.int32),
                np.arange(len(codes) + 1, dtype=np.int32),
            ),
            (MOST_INDICATORS, len(codes)),
        )
        for codes in fold.levels(expr, MOST_INDICATORS - 1)
    ]


def dense_terms(fitter: Fitter, features: FeatureSet) -> FeatureSet:
    """For a quick linear fit: categories past the room for indicators stand as their means."""
    sizes = {
        expr: min(len(fitter.keys(expr).levels), MOST_INDICATORS)
        for expr in filter(is_category, features)
    }
    order = sorted(sizes, key=sizes.__getitem__)
    totals = np.cumsum([sizes[expr] for expr in order])
    crowded = set(order[totals.searchsorted(MOST_DENSE_TERMS, "right") :])
    label = fitter.labels[0]
    return tuple(Call(target_mean, [e], label=label) if e in crowded else e for e in features)


def dense_block(fold: Fold, expr: Expr, refit: bool = True) -> tuple[Floats, Floats]:
    """One column without gaps, a row per term: indicators, or a standard score and a gap flag."""
    if is_category(expr):
        train_codes, test_codes = fold.levels(expr, MOST_INDICATORS - 1)
        levels = np.unique(train_codes)[:, None]
        return (train_codes == levels).astype(float), (test_codes == levels).astype(float)
    train, test = fold.numbers(expr, refit)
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
