"""A fold's feature set in a layout: the very columns that a plan fitted there would return."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operators.shaping import standardize
from fetchfe._expr.operators.target import target_mean
from fetchfe._plan.layout import NUMERIC, Layout, scaling_of
from fetchfe._rows.sample import FeatureSet, Fold, is_category
from fetchfe._table.values import Floats

MOST_DENSE_TERMS = 300  # past this, a dense linear fit takes seconds


class Design(NamedTuple):
    train: Any
    test: Any
    levels: list[int]  # how many each of the first columns has, which hold the codes of categories

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """With categories that an estimator recognises by their type."""
        sides = pd.DataFrame(self.train), pd.DataFrame(self.test)
        for side in sides:
            for i, count in enumerate(self.levels):
                side[i] = pd.Categorical.from_codes(side[i].fillna(-1).astype(int), range(count))
        return sides


def design(layout: Layout, fold: Fold, features: FeatureSet, is_sparse: bool = False) -> Design:
    blocks, levels = [], []
    for expr in sorted(features, key=lambda expr: not layout.is_category(expr)):
        sides = block(layout, fold, expr)
        if layout.is_category(expr) and len(sides[0]):
            levels.append(int(np.nanmax(sides[0])) + 1)
        blocks.append(tuple(map(sparse.csr_array, sides)) if is_sparse else sides)
    train, test = zip(*blocks, strict=True)
    if is_sparse:
        return Design(sparse.vstack(train).T.tocsr(), sparse.vstack(test).T.tocsr(), levels)
    return Design(np.vstack(train).T, np.vstack(test).T, levels)


def block(layout: Layout, fold: Fold, expr: Expr, refit: bool = True) -> tuple[Floats, Floats]:
    """An input's or a feature's columns on the two sides, with a row for each column."""
    columns = layout.columns(fold.fitter, expr)
    train, test = (np.empty((len(columns), len(rows))) for rows in (fold.train, fold.test))
    for i, column in enumerate(columns):
        if layout.is_category(column):
            train[i], test[i] = fold.codes(column, layout.most_levels)
            continue
        train[i], test[i] = fold.numbers(column, refit)
        if layout.scales(column):
            scaling = scaling_of(train[i], fold.smallest_group)
            for side in (train, test):
                side[i] = standardize.apply(side[i], scaling.centre, scaling.scale)
    return train, test


def dense_terms(fitter: Fitter, features: FeatureSet) -> FeatureSet:
    """For a quick linear fit: categories past the room for indicators stand as their means."""
    sizes = {
        expr: min(len(fitter.keys(expr).levels), NUMERIC.most_levels)
        for expr in filter(is_category, features)
    }
    order = sorted(sizes, key=sizes.__getitem__)
    totals = np.cumsum([sizes[expr] for expr in order])
    crowded = set(order[totals.searchsorted(MOST_DENSE_TERMS, "right") :])
    label = fitter.labels[0]
    return tuple(Call(target_mean, [e], label=label) if e in crowded else e for e in features)
