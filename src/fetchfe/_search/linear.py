"""What a linear model leaves unexplained, and what a further column would add to it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import logit

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import rounded
from fetchfe._expr.operators.shaping import curve_through
from fetchfe._expr.small_groups import without_extremes
from fetchfe._kernels.formulas import ITSELF, Operands, standard_scores
from fetchfe._models.designs import dense_terms
from fetchfe._plan.layout import NUMERIC
from fetchfe._rows.sample import is_category
from fetchfe._search.columns import Columns
from fetchfe._search.proxy_scorer import FitResult
from fetchfe._table.values import Floats

_KNOTS = np.array([0.005, 0.08, 0.25, 0.5, 0.75, 0.92, 0.995])  # quantiles


class LinearResiduals:
    """On the first rows, weighted as in a Newton step so that least squares serves for classes."""

    def __init__(self, columns: Columns, result: FitResult, rows: int) -> None:
        self._columns, self._rows = columns, rows
        target, fitted = columns.fitter.target[slice(rows)], result.fitted[:rows]
        curvature = fitted * (1 - fitted) + 1e-3 if target.classes else np.ones_like(fitted)
        # Rows without a residual would favour any formula that is zero on them.
        weight = target.weight * np.isin(np.arange(len(target)), result.tested)
        self._root = np.sqrt(weight * curvature.mean(axis=1)).astype(np.float32)
        blocks = [self._terms(expr) for expr in dense_terms(columns.fitter, result.features)]
        self._owners = [e for e, block in zip(result.features, blocks, strict=True) for _ in block]
        self._design = np.vstack([*blocks, np.ones((1, rows), np.float32)]) * self._root
        gram = (self._design @ self._design.T).astype(float)
        self._gram = gram + np.diag(1e-4 * gram.diagonal() + 1e-6)
        whitening = solve_triangular(np.linalg.cholesky(self._gram), np.eye(len(gram)), lower=True)
        self._basis = whitening.astype(np.float32) @ self._design
        steps = (target.channels - fitted) / curvature.mean(axis=1, keepdims=True)
        score = logit(np.clip(fitted, 1e-6, 1 - 1e-6)) if target.classes else fitted
        self._response = (score - score.mean(axis=0) + steps) * self._root[:, None]
        # In time order each fold's model is out of date in its own way, which a running mean would
        # seem to mend. There, the residuals are those of one fit to all the tested rows.
        left = self._response if columns.in_time_order else steps * self._root[:, None]
        scale = steps.std() or 1.0  # single precision cannot hold every target
        self.residuals = self._beyond((left.T / scale).astype(np.float32))

    def gains(self, scores: np.ndarray) -> Floats:
        """The share of the residual variance that each row of standard scores would remove."""
        scores *= self._root
        inside = scores @ self._basis.T
        spread = np.einsum("cr,cr->c", scores, scores) - np.einsum("cp,cp->c", inside, inside)
        return self._share(scores, self.residuals, spread)

    def beyond(self, exprs: Sequence[Expr]) -> np.ndarray:
        """The part of each column that the model does not have."""
        return self._beyond(self.scores(list(map(self._columns.numbers, exprs))) * self._root)

    def explained(self, columns: np.ndarray, residuals: np.ndarray) -> Floats:
        return self._share(columns, residuals, np.einsum("cr,cr->c", columns, columns))

    def scores(self, columns: Sequence[Floats]) -> np.ndarray:
        with np.errstate(over="ignore"):
            numbers = np.array([values[: self._rows] for values in columns], np.float32)
        each = np.arange(len(numbers))
        candidates = np.column_stack([np.full_like(each, ITSELF), each, each])
        return standard_scores(Operands.of_numbers(numbers), candidates, self._rows)

    def curve(self, expr: Expr) -> Expr:
        """The column's whole effect, beside the others', as straight lines between a few knots.

        Missing values get a height too, as in a scorecard, so the model needs no flag for them.
        """
        values = self._columns.numbers(expr)[: self._rows]
        missing = np.isnan(values)
        inner = without_extremes(values, self._columns.smallest_group)
        knots = _plain_knots(np.clip(inner[~np.isnan(inner)], -1e30, 1e30))
        hats = np.array([np.interp(values, knots, unit) for unit in np.eye(len(knots))[1:]])
        hats = (np.vstack([np.nan_to_num(hats), missing]) * self._root).astype(np.float32)
        others = [i for i, owner in enumerate(self._owners) if not _shapes(owner, expr)] + [-1]
        products = (self._design @ hats.T)[others]
        factor = cho_factor(self._gram[np.ix_(others, others)], check_finite=False)
        inside = cho_solve(factor, products, check_finite=False)
        gram = hats @ hats.T - products.T @ inside
        moment = hats @ self._response - inside.T @ self._moments[others]
        # Where few rows lie, neighbouring knots are pulled level.
        steps = np.diff(np.eye(len(hats) + 1)[:-1, 1:], axis=0)
        ridge = np.mean(self._root**2) * (2 * steps.T @ steps + 1e-3 * np.eye(len(hats)))
        has_missing = bool(missing.sum() >= self._columns.config.smallest_cell)
        heights = np.linalg.solve(gram + ridge, moment)[: len(knots) - 1 + has_missing]
        if heights.shape[1] > 1:  # one curve serves all classes: the shape that they most share
            heights = heights @ np.linalg.svd(heights)[2][:1].T
        if not (reach := np.abs(heights).max()) > 0:
            raise FetchError("The column has no effect.")
        decimals = 2 - int(np.floor(np.log10(reach)))
        plain = [0.0, *(round(h, decimals) for h in heights[:, 0].tolist())]
        return curve_through(expr, knots, plain[: len(knots)], *plain[len(knots) :])

    @cached_property
    def _moments(self) -> Floats:
        return self._design @ self._response

    def _share(self, columns: np.ndarray, residuals: np.ndarray, spread: np.ndarray) -> Floats:
        ridge = 1e-3 * np.sum(self._root**2)  # a near copy of the model's columns gains nothing
        removed = ((columns @ residuals.T) ** 2).sum(axis=1) / (np.maximum(spread, 0) + ridge)
        return np.minimum(removed / max(np.sum(residuals**2), 1e-30), 1 - 1e-6).astype(float)

    def _beyond(self, columns: np.ndarray) -> np.ndarray:
        return columns - (columns @ self._basis.T) @ self._basis

    def _terms(self, expr: Expr) -> np.ndarray:
        if is_category(expr):
            keys = self._columns.fitter.keys(expr)
            common = np.argsort(-keys.sizes(), kind="stable")[: NUMERIC.most_levels]
            return (keys.codes[: self._rows] == common[:, None]).astype(np.float32)
        values = self._columns.numbers(expr)
        flagged = NUMERIC.flags_missing(expr) and np.isnan(values).any()
        return self.scores([values, np.isnan(values)][: 1 + flagged])


def _shapes(column: Expr, expr: Expr) -> bool:
    is_transform = isinstance(column, Call) and column.operator.monotone
    return column == expr or (is_transform and _shapes(column.args[0], expr))


def _plain_knots(values: Floats) -> list[float]:
    """Quantiles, each with only the digits that tell it from its neighbours."""
    if not len(values) or len(knots := np.unique(np.quantile(values, _KNOTS, method="lower"))) < 3:
        raise FetchError("A curve needs three values.")
    room = np.fmin(np.diff(knots, prepend=np.nan), np.diff(knots, append=np.nan))
    digits = 2 + np.log10(1 + np.abs(knots) / room).astype(int)
    return sorted({rounded(k, min(d, 17)) for k, d in zip(knots, digits, strict=True)})
