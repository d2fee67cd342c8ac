"""Judging a whole shortlist at once, inside one fit of the proxy."""

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._rows.sample import formulas_of, is_costly
from fetchfe._search.generation import Generator
from fetchfe._search.linear import LinearResiduals
from fetchfe._search.price import Price, complexity
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._search.shortlist import Shortlist


def worth(
    proxy: ProxyScorer, generator: Generator, shortlist: Shortlist, price: Price
) -> dict[Expr, float]:
    """The share of the error that each column removes: those of the feature set, and candidates.

    Only a trial can say what a candidate adds. This decides which get one, and in what order.
    """
    features = generator.study.features
    candidates = [expr for expr in shortlist.origins if expr not in shortlist.swaps]
    if proxy.linear:
        importance, model = generator.study.importance, generator.linear_model
        formulas = sorted(formulas_of(features), key=lambda e: -importance[e] / complexity(e))
        # In a full set a newcomer takes a formula's place, so it is ranked without that one.
        if evicted := formulas[max(generator.config.max_features - 1, 0) :]:
            rest = proxy.study(tuple(e for e in features if e not in evicted) or proxy.inputs)
            model = LinearResiduals(generator.columns, rest, generator.columns.fitter.rows)
        return _forward(generator, model, candidates, price) | importance
    # A fitted model's output would mask every rival, so it goes straight to a trial.
    rivals = tuple(expr for expr in candidates if not is_costly(expr))
    models = {expr: np.inf for expr in candidates if is_costly(expr)}
    return proxy.study(features, rivals).importance | models


def _forward(
    generator: Generator, model: LinearResiduals, candidates: list[Expr], price: Price
) -> dict[Expr, float]:
    """Forward selection by least squares: each column's gain beyond those before it."""
    forms = [form for expr in candidates for form in generator.linear_forms(expr)]
    if not forms:
        return {}
    columns, residuals = model.beyond(forms), model.residuals.copy()
    prices = np.array(list(map(price.of_formula, forms)))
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
