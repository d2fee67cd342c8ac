"""Recognising a formula that explains the target by itself."""

from collections.abc import Iterable

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._rows.sample import formulas_of
from fetchfe._search.columns import Columns
from fetchfe._search.price import Price
from fetchfe._search.proxy_scorer import FitResult
from fetchfe._search.screen import View


def closest(columns: Columns, price: Price, formulas: Iterable[Expr]) -> Expr | None:
    """The formula that orders the rows most as the target does, for its price. Trials cannot find
    it, as the proxy's bins hardly tell a law from a near copy."""

    def cost(expr: Expr) -> float:
        weight = columns.config.view_weights[View.TARGET]
        return weight * float(np.log(columns.rank_error(expr))) + price.of_formula(expr)

    if columns.linear or columns.fitter.target.channels.shape[1] > 1:
        return None
    return min((e for e in formulas_of(formulas) if not e.reads_target), key=cost, default=None)


def is_law(columns: Columns, formula: Expr, result: FitResult) -> bool:
    """Whether it orders the rows as well as the whole model does. Other formulas are then copies
    of it with noise attached, which only refine the model's bins."""
    return columns.rank_error(formula) <= columns.rank_error_of(result.fitted[:, 0])
