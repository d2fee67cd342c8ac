"""The parts of a table, and the limits on them."""

from collections.abc import Mapping, Sequence

import numpy as np

from fetchfe._expr.nodes import Call, Column, Expr, calls
from fetchfe._scoring.sample import Table

MOST_COSTLY = 3  # distinct costly calls in a table, since each is refitted in every fold


def features_of(table: Table) -> Table:
    return tuple(expr for expr in table if isinstance(expr, Call))


def inputs_of(table: Table) -> Table:
    return tuple(expr for expr in table if isinstance(expr, Column))


def costly_parts(exprs: Sequence[Expr]) -> set[Call]:
    """The models within formulas, such as `neighbours`. One serves every class."""
    return {call.labelled(None) for call in calls(exprs) if call.operator.costly}


def without_models(table: Table) -> Table:
    return tuple(expr for expr in table if not costly_parts([expr]))


def ranked(table: Table, importance: Mapping[Expr, float]) -> Table:
    """In the order of the output: inputs, then features, the most useful or unmeasured first."""
    features = sorted(features_of(table), key=lambda expr: -importance.get(expr, np.inf))
    return (*inputs_of(table), *features)


def fits(table: Table, max_features: int) -> bool:
    features = features_of(table)
    return len(features) <= max_features and len(costly_parts(features)) <= MOST_COSTLY


def trimmed(table: Table, importance: Mapping[Expr, float], max_features: int) -> Table:
    """Without its least important features, as far as the limits ask."""
    kept: list[Expr] = []
    models: set[Call] = set()
    for feature in features_of(ranked(table, importance)):
        wanted = models | costly_parts([feature])
        if len(kept) < max_features and len(wanted) <= MOST_COSTLY:
            kept.append(feature)
            models = wanted
    return tuple(expr for expr in table if isinstance(expr, Column) or expr in kept)
