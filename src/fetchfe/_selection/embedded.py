"""Judging a whole shortlist at once, inside one fit of the proxy."""

import numpy as np

from fetchfe._candidates.generation import Generator
from fetchfe._candidates.shortlist import Shortlist
from fetchfe._expr.nodes import Expr
from fetchfe._scoring.proxy_scorer import ProxyScorer
from fetchfe._scoring.sample import is_costly
from fetchfe._selection.complexity import Price


def worth(
    proxy: ProxyScorer, generator: Generator, shortlist: Shortlist, price: Price
) -> dict[Expr, float]:
    """The share of the error that each column removes: those of the feature set, and candidates.

    Only a trial can say what a candidate adds. This decides which get one, and in what order.
    """
    features = generator.study.features
    candidates = [expr for expr in shortlist.origins if expr not in shortlist.swaps]
    if proxy.linear:
        return proxy.study(features).importance | _forward(generator, candidates, price)
    # A fitted model's output would mask every rival, so it goes straight to a trial.
    rivals = tuple(expr for expr in candidates if not is_costly(expr))
    models = {expr: np.inf for expr in candidates if is_costly(expr)}
    return proxy.study(features, rivals).importance | models


def _forward(generator: Generator, candidates: list[Expr], price: Price) -> dict[Expr, float]:
    """Forward selection by least squares: each column's gain beyond those before it."""
    forms = [form for expr in candidates for form in generator.linear_forms(expr)]
    if not forms:
        return {}
    model = generator.linear_model
    columns, residuals = model.beyond(forms), model.residuals.copy()
    prices = price.unit * np.array([price.complexity(form) for form in forms])
    chosen: dict[Expr, float] = {}
    while len(chosen) < generator.config.max_features:
        gains = -np.log1p(-model.explained(columns, residuals)) / 2
        best = int(np.argmax(gains - prices))
        if gains[best] <= prices[best]:
            break
        chosen[forms[best]], prices[best] = float(gains[best]), np.inf
        direction = columns[best] / np.linalg.norm(columns[best])
        columns -= np.outer(columns @ direction, direction)
        residuals -= np.outer(residuals @ direction, direction)
    return chosen
