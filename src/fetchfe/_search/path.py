"""The searched gain for each number of features."""

import numpy as np

from fetchfe._rows.sample import FeatureSet, formulas_of
from fetchfe._search.budget import Budget
from fetchfe._search.limits import Limits
from fetchfe._search.proxy_scorer import ProxyScorer


def path(
    proxy: ProxyScorer, features: FeatureSet, baseline: FeatureSet, limits: Limits, budget: Budget
) -> dict[int, float]:
    """By size: the share of the raw table's error that the strongest formulas remove, in percent.

    Where time is short, the sizes are evenly spaced on a log scale, as the first matter most.
    """
    importance = proxy.importance(features)
    found = [expr for expr in formulas_of(features) if expr not in limits.required]
    found.sort(key=lambda expr: -importance[expr])
    affordable = int(min(max(budget.left(), 0) / max(budget.cost(cv=1), 1e-9), 2 * len(found)))
    sizes = (
        range(len(found)) if affordable >= len(found) else np.geomspace(1, len(found), affordable)
    )
    sets = [tuple(e for e in features if e not in found[int(size) :]) for size in sizes if size]
    raw = max(proxy.error(proxy.inputs), 1e-300)
    return {
        len(formulas_of(each)): 100 * (1 - proxy.error(each) / raw)
        for each in (baseline, *sets, features)
    }
