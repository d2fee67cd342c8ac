"""The first feature set of a table with a past: forward selection among all plain questions.

Drawing finds a plain question only by chance, and trials of a few moves cannot tell which of many
correlated aggregates to keep. Sweeps are cheap, so all are asked, and least squares picks them one
at a time for what they add to those before.
"""

from collections.abc import Sequence
from copy import copy
from functools import reduce

import numpy as np

from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Expr
from fetchfe._kernels.binning import MISSING, N_BINS, bin_codes, quantile_edges
from fetchfe._rows.sample import FeatureSet, formulas_of, is_category
from fetchfe._rows.splits import CROSS_FIT_PERIODS
from fetchfe._search.budget import Deadline
from fetchfe._search.columns import Columns, ranks
from fetchfe._search.price import Price
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._table.values import Floats

_KNOTS = (-0.4, -0.2, 0.0, 0.2, 0.4)  # centred ranks at which a held column's effect may bend
_REFITS = (6, 9, 12, 15)  # after so many picks, the proxy says what is left to explain
_RIDGE = 0.02  # of a candidate's variance, so that a near copy of a held column gains nothing
_CHANCE = 0.6  # of what the best of so many useless columns gains, as most of them are correlated
_ALIKE = 0.5  # of a column's variance: if others hold more, it measures what they do
_SHRINKAGE = 0.25  # of a column's effect, that it takes from the columns that repeat it
_TIE = 0.05  # of a gain, for each unit of complexity


def survey(
    columns: Columns,
    formulas: FeatureSet,
    candidates: FeatureSet,
    proxy: ProxyScorer,
    price: Price,
    late: Deadline,
) -> tuple[FeatureSet, FeatureSet]:
    """The formulas and candidates to start from, once all plain questions have competed."""
    own = tuple(expr for expr in formulas if not linked_parts([expr]))
    held = columns.config.limits.completed((*columns.expected, *own))
    offered = [e for e in dict.fromkeys([*columns.plain, *formulas]) if e not in held]
    picked = _select(columns, held, offered, proxy, price, late)
    if columns.linear:  # a linear model needs each in a form, which the epoch gives it
        return formulas, (*picked, *candidates)
    picked = (*own, *picked)
    return picked, tuple(expr for expr in (*formulas, *candidates) if expr not in picked)


def _select(
    columns: Columns,
    held: FeatureSet,
    offered: Sequence[Expr],
    proxy: ProxyScorer,
    price: Price,
    late: Deadline,
) -> FeatureSet:
    """The offered formulas that pay beside the `held` columns. The first win ties, and the last
    are left out if it gets late."""
    config, target = columns.config, columns.fitter.target
    room = min(config.surveyed, config.max_features - len(formulas_of(held)))
    if not offered or room <= 0:
        return ()
    fit, importance = _LeastSquares(columns, offered, late), proxy.importance(held) if held else {}
    for expr in sorted(held, key=importance.__getitem__)[-config.columns_in_view :]:
        fit.hold(expr)
    offered = offered[: len(fit.candidates)]
    lengths = np.array(list(map(price.complexity, offered)))
    # Longer questions are more numerous, so the luckiest of them gains more.
    chance = _CHANCE * np.log(len(offered)) * lengths / len(target)
    prices = np.maximum(list(map(price.of_formula, offered)), chance) + price.unit
    places, left, repeats = list[int](), target.channels, 0
    picked, marginal = list[Expr](), copy(fit)
    while len(picked) < room:
        if len(picked) in _REFITS:
            left = target.channels - proxy.interpolated((*held, *picked))
        net = fit.gains(left) / (1 + _TIE * lengths) - prices
        if net.max() <= 0:
            break
        best = int(np.argmax(net >= 0.999 * net.max()))
        picked.append(offered[best])
        places.append(best)
        prices[best] = np.inf
        repeats += fit.spread[best] < _ALIKE * marginal.spread[best]
        fit.hold(offered[best])
    # Neighbouring rows may share their luck, which only folds in time order show.
    if not (picked and proxy.is_surely_better((*held, *picked), held or columns.inputs)):
        return ()

    # Where several noisy measures of one thing each paid, trees gain from averaging more of them.
    left = reduce(marginal.shrunk, places, target.channels)
    for _ in range(0 if columns.linear else min(repeats - 1, room - len(picked))):
        is_new = fit.spread > (1 - config.max_correlation**2) * marginal.spread
        net = np.where(is_new, marginal.gains(left) / (1 + _TIE * lengths) - prices, 0)
        if net.max() <= 0:
            break
        picked.append(offered[best := int(net.argmax())])
        prices[best], left = np.inf, marginal.shrunk(left, best)
        fit.hold(offered[best])
    return tuple(picked)


class _LeastSquares:
    """On ranks. Later rows weigh more and each period has its own level, so that a column gains
    nothing by drifting as the target once did."""

    def __init__(self, columns: Columns, offered: Sequence[Expr], late: Deadline) -> None:
        self._columns, target, splitter = columns, columns.fitter.target, columns.splitter
        self._offered, self._guide = offered, columns.target_ranks[:, 0]
        weight, periods = target.weight / target.weight.mean(), np.zeros(len(target), int)
        if splitter.times is not None:
            weight, periods = (
                weight * ranks(splitter.times.astype(float)),
                splitter.parts(CROSS_FIT_PERIODS, 0),
            )
        self._periods = periods
        self._root = np.sqrt(weight).astype(np.float32)
        self.candidates = np.empty((len(offered), len(target)), np.float32)
        for place, expr in enumerate(offered):
            self.candidates[place] = self._ranks(expr)[0] * self._root
            if late():
                self.candidates = self.candidates[: place + 1]
                break
        self._basis = np.empty((0, len(target)), np.float32)
        self.spread = np.einsum("cr,cr->c", self.candidates, self.candidates)
        self._extend(periods == np.unique(periods)[:, None])
        self._ridge = _RIDGE * np.maximum(self.spread, 0) + 1e-4 * len(target)

    def hold(self, expr: Expr) -> None:
        rank, missing = self._ranks(expr)
        if not is_category(expr):
            self._extend(np.array([rank, missing, *(np.maximum(rank - k, 0) for k in _KNOTS)]))
        elif self._columns.levels(expr) > self._columns.config.few_levels:
            self._extend(rank[None])
        else:  # each level has its own mean in each period, or questions would serve to name those
            codes = self._columns.fitter.keys(expr).codes + 1
            cells = codes * CROSS_FIT_PERIODS + self._periods
            weight, channels = self._root**2, self._columns.fitter.target.channels
            sums = np.array([np.bincount(cells, weight * y) for y in _scaled(channels)])
            self._extend(sums[:, cells] / np.bincount(cells, weight)[cells])

    def gains(self, channels: Floats) -> Floats:
        """The share of the error in these channels that each candidate would remove."""
        left = self._beyond(_scaled(channels))
        removed = np.square(self.candidates @ left.T).sum(axis=1)
        spread = np.maximum(self.spread, 0) + self._ridge
        return removed / spread / (2 * np.square(left).sum() + 1e-6)

    def shrunk(self, channels: Floats, place: int) -> Floats:
        """The channels without a part of the candidate's effect on them."""
        column = self._beyond(self._ranks(self._offered[place])[0])
        effect = column @ (channels * self._root[:, None]) / (column @ column + 1e-6)
        return channels - _SHRINKAGE * np.outer(column / self._root, effect)

    def _beyond(self, terms: np.ndarray) -> np.ndarray:
        terms = terms.astype(np.float32) * self._root
        return terms - (terms @ self._basis.T) @ self._basis

    def _extend(self, terms: np.ndarray) -> None:
        _, sizes, directions = np.linalg.svd(self._beyond(terms), full_matrices=False)
        new = directions[sizes > 0.1]
        self._basis = np.vstack([self._basis, new])
        self.spread = self.spread - np.square(self.candidates @ new.T).sum(axis=1)

    def _ranks(self, expr: Expr) -> tuple[Floats, np.ndarray]:
        """And which rows have none. Those take the rank at which the others have their mean
        target, as a tree would put them on the side that they resemble."""
        values = self._columns.numbers(expr)
        codes = bin_codes(values, quantile_edges(values))
        sizes, totals = (np.bincount(codes, each, N_BINS) for each in (None, self._guide))
        known = np.where(np.arange(N_BINS) == MISSING, 0, sizes)
        rank = (np.cumsum(known) - known / 2) / max(known.sum(), 1) - 0.5
        rank[MISSING] = 0
        if sizes[MISSING] and (covariance := rank @ np.where(known, totals, 0)):
            excess = totals[MISSING] / sizes[MISSING] - totals[known > 0].sum() / known.sum()
            rank[MISSING] = np.clip(excess * (known @ rank**2) / covariance, -0.5, 0.5)
        return rank[codes], codes == MISSING


def _scaled(channels: Floats) -> Floats:
    """[channel, row], centred and of a size that single precision holds."""
    centred = channels - channels.mean(axis=0)
    return centred.T / (np.abs(centred).max() or 1.0)
