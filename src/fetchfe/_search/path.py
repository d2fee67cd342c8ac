"""The gain for each number of features, and the shortest set that cannot be told from the best."""

from collections.abc import Iterator, Mapping

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of, is_costly
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.price import Price
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._table.values import Floats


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

    Where time is short, several go at once. Each set lists its formulas from the last to go. The
    required ones never do, and the `baseline` has no others.
    """

    def __init__(
        self,
        proxy: ProxyScorer,
        price: Price,
        config: Config,
        budget: Budget,
        features: FeatureSet,
        baseline: FeatureSet,
    ) -> None:
        self.proxy, self.price, self._config = proxy, price, config
        self._baseline, self._fixed = baseline, config.limits.completed(inputs_of(features))
        self._room = config.max_features - len(formulas_of(self._fixed))
        left, gone = [expr for expr in features if expr not in self._fixed], list[Expr]()
        ends = budget.spent() + config.path_share * budget.seconds
        self._raw_errors, errors = proxy.errors([proxy.inputs])[0], {0: proxy.errors([baseline])[0]}
        self.importance: dict[Expr, float] = {}
        while left:
            current = (*self._fixed, *left)
            errors[len(left)] = proxy.errors([current])[0]
            self.importance = proxy.study(current).importance | self.importance
            share = proxy.study(current).importance
            left.sort(key=lambda expr: -share[expr] / price.complexity(expr))
            left_over = max(budget.left(), ends - budget.spent())
            fits = left_over / max(budget.cost(look=proxy.looks), 1e-9)
            # Sizes that are evenly spaced on a log scale, as the first features matter most.
            size = int(len(left) ** (1 - 1 / fits) + 0.5) if fits >= 1 else 0
            size = min(size, len(left) - 1, self._room)
            left, gone = left[:size], [*left[size:], *gone]
        self._order = tuple(gone)
        if formulas_of(baseline):
            self.importance = proxy.study(baseline).importance | self.importance
        self.errors = {self._prefix(size): errors[size] for size in sorted(errors)}

    def gains(self) -> dict[int, float]:
        """By size: the share of the raw table's error that the set removes, in percent."""
        raw = max(self._raw_errors.mean(), 1e-300)
        return {
            len(formulas_of(f)): 100 * float(1 - e.mean() / raw) for f, e in self.errors.items()
        }

    def finalists(self, runners_up: Mapping[FeatureSet, float]) -> Iterator[FeatureSet]:
        """The sets that the user's model chooses among, the likeliest first."""
        return filter(self._config.limits.allow, self._finalists(runners_up))

    def _finalists(self, runners_up: Mapping[FeatureSet, float]) -> Iterator[FeatureSet]:
        allowed = {f: e for f, e in self.errors.items() if 0 < len(self._found(f)) <= self._room}
        if not allowed:
            allowed = {(*self._fixed, *self._order[: self._room]): self.errors[self._baseline]}
        chosen = shortest(allowed, self.price, self._config.tolerance)
        formulas, best = self._found(chosen), shortest(allowed, self.price, 0.0)
        yield from (chosen, (*self._baseline, *formulas), best)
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
        return (*self._fixed, *self._order[:size]) if size else self._baseline

    def _found(self, features: FeatureSet) -> FeatureSet:
        return tuple(expr for expr in formulas_of(features) if expr not in self._fixed)

    def _ordered(self, features: FeatureSet) -> FeatureSet:
        formulas = sorted(formulas_of(features), key=lambda e: -self.importance.get(e, 0.0))
        return self._config.limits.completed([*inputs_of(features), *formulas])
