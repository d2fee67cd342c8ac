"""For a linear model: the form of each shortlisted formula that adds most beside the others."""

from collections.abc import Iterable

import numpy as np

from fetchfe._expr.linked_actions import bare_aggregates
from fetchfe._expr.nodes import Expr
from fetchfe._search.generation import Generator
from fetchfe._search.price import Price


def forward_selection(
    generator: Generator, candidates: Iterable[Expr], finished: Iterable[Expr], price: Price
) -> dict[Expr, tuple[Expr, float]]:
    """By least squares. For each form: its candidate, and its gain beyond the forms before it.

    The `finished` formulas compete as they are, so that no longer copy takes their place.
    """
    sources = {expr: expr for expr in finished}
    for expr in candidates:
        for form in [*generator.linear_forms(expr), *bare_aggregates(expr)]:
            sources.setdefault(form, expr)
    forms, model = list(sources), generator.linear_model
    if not forms:
        return {}
    columns, residuals = model.beyond(forms), model.residuals.copy()
    prices = np.array(list(map(price.of_formula, forms)))
    chosen: dict[Expr, tuple[Expr, float]] = {}
    while len(chosen) < generator.config.max_features:
        gains = -np.log1p(-model.explained(columns, residuals)) / 2
        best = int(np.argmax(gains - prices))
        if gains[best] <= prices[best]:
            break
        chosen[forms[best]], prices[best] = (sources[forms[best]], float(gains[best])), np.inf
        direction = columns[best] / np.linalg.norm(columns[best])
        columns -= np.outer(columns @ direction, direction)
        residuals -= np.outer(residuals @ direction, direction)
    return chosen
