"""The gain for each number of features, and the shortest set that cannot be told from the best."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._scoring.proxy_scorer import ProxyScorer
from fetchfe._scoring.sample import FeatureSet, formulas_of, inputs_of, is_costly
from fetchfe._selection.complexity import Price
from fetchfe._table.values import Floats

if TYPE_CHECKING:
    from fetchfe._search.budget import Budget
    from fetchfe._search.config import Config


def shortest(errors: Mapping[FeatureSet, Floats], price: Price, tolerance: float) -> FeatureSet:
    """The cheapest set within `tolerance` standard errors of the best. Errors are by block."""
    net = {features: price.net_error(features, parts) for features, parts in errors.items()}
    best = min(net, key=net.__getitem__)
    return min(
        (
            f
            for f in net
            if net[f] - net[best] <= tolerance * standard_error(errors[f] - errors[best])
        ),
        key=price.total,
    )


def standard_error(parts: Floats) -> float:
    return float(parts.std() / np.sqrt(max(len(parts) - 1, 1)))


class Path:
    """Nested feature sets, by backward elimination: drop the weakest, refit, and again.

    Where time is short, several go at once. Each set lists its formulas from the last to go.
    """

    def __init__(
        self,
        proxy: ProxyScorer,
        price: Price,
        config: "Config",
        budget: "Budget",
        features: FeatureSet,
    ) -> None:
        self.proxy, self.price, self._config = proxy, price, config
        self._raw, self._inputs = proxy.inputs, inputs_of(features)
        self.importance: dict[Expr, float] = {}
        left, gone = list(formulas_of(features)), list[Expr]()
        ends = budget.spent() + config.path_share * budget.seconds
        errors = {0: proxy.errors([self._raw])[0]}
        while left:
            current = (*self._inputs, *left)
            errors[len(left)] = proxy.errors([current])[0]
            self.importance = proxy.study(current).importance | self.importance
            share = proxy.study(current).importance
            left.sort(key=lambda expr: -share[expr] / price.complexity(expr))
            left_over = max(budget.left(), ends - budget.spent())
            fits = left_over / max(budget.cost(look=proxy.looks), 1e-9)
            # Sizes that are evenly spaced on a log scale, as the first features matter most.
            size = int(len(left) ** (1 - 1 / fits) + 0.5) if fits >= 1 else 0
            size = min(size, len(left) - 1, config.max_features)
            left, gone = left[:size], [*left[size:], *gone]
        self._order = tuple(gone)
        self.errors = {self._prefix(size): errors[size] for size in sorted(errors)}

    def gains(self) -> dict[int, float]:
        """By size: the share of the raw table's error that the set removes, in percent."""
        raw = max(self.errors[self._raw].mean(), 1e-300)
        return {
            len(formulas_of(f)): 100 * float(1 - e.mean() / raw) for f, e in self.errors.items()
        }

    def finalists(self, runners_up: Mapping[FeatureSet, float]) -> Iterator[FeatureSet]:
        """The sets that the user's model chooses among, the likeliest first."""
        most = self._config.max_features
        allowed = {f: e for f, e in self.errors.items() if 0 < len(formulas_of(f)) <= most}
        if not allowed:
            allowed = {(*self._inputs, *self._order[:most]): self.errors[self._raw]}
        chosen = shortest(allowed, self.price, self._config.tolerance)
        formulas, best = formulas_of(chosen), shortest(allowed, self.price, 0.0)
        yield from (chosen, (*self._raw, *formulas), best)
        yield tuple(expr for expr in chosen if not is_costly(expr))
        # The last formulas to enter are the likeliest to be luck, which only unseen rows can show.
        count = len(formulas)
        yield from map(self._prefix, (count * 3 // 4, count // 2, min(count, 1)))
        if self._config.runners_up:
            # The proxy reads binned columns, so it prizes weak ones that refine a strong one.
            strongest = sorted(best, key=lambda expr: -self.importance.get(expr, 0.0))
            while strongest := strongest[: len(strongest) // 2]:
                yield tuple(expr for expr in best if expr in strongest)
            yield from map(self._ordered, runners_up)

    def _prefix(self, size: int) -> FeatureSet:
        return (*self._inputs, *self._order[:size]) if size else self._raw

    def _ordered(self, features: FeatureSet) -> FeatureSet:
        formulas = sorted(formulas_of(features), key=lambda e: -self.importance.get(e, 0.0))
        return (*inputs_of(features), *formulas)
