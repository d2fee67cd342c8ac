"""The search's access to the proxy: a feature set's errors, residuals and importances."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from fetchfe._expr.nodes import Expr
from fetchfe._models.proxies import Outcome
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._rows.sample import FeatureSet, Fold
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._table.values import Floats


class Study(NamedTuple):
    features: FeatureSet
    errors: Floats  # in blocks of rows; their mean is the error of all
    fitted: Floats  # out-of-fold predictions of the target's channels
    importance: dict[Expr, float]  # the share of the error that each column removes


class ProxyScorer:
    """Between two fits of a tree model, noise is larger than what most formulas add. So a feature
    set gets several looks, each with other folds and seeds, which are the same for every set."""

    def __init__(self, scorers: Scorers, workers: Workers, config: Config, budget: Budget) -> None:
        self._scorers, self._workers, self._config, self._budget = scorers, workers, config, budget
        self.inputs, self.linear = scorers.inputs, scorers.linear
        self._forest, folds = scorers.forest is not None, scorers.proxy(0).folds
        self.width = max(1, workers.width // (1 if self._forest else len(folds)))  # sets at once
        self._tested = np.sort(np.concatenate([fold.test for fold in folds]))
        blocks = scorers.sample.splitter[self._tested].blocks(scorers.seed)
        self._blocks = np.unique(blocks, return_inverse=True)[1]
        self.best_score = scorers.metric.best if self._forest else 0.0
        self._studies: Any = LRUCache(64)
        self._forest_scores: Any = LRUCache(1_024)
        self.reseed(0)

    def reseed(self, epoch: int) -> None:
        """Under one seed for good, the search would fit that seed's luck."""
        self._epoch, self.looks = epoch * (not self.linear), 1
        if self._budget.timed and not self.linear and not self._budget.cost(look=1):
            self.errors([self.inputs])  # to learn what a look costs
        room = self._config.look_share * self._budget.seconds / (self._budget.cost(look=1) + 1e-9)
        self.looks = 1 if self.linear else int(np.clip(room, 1, self._config.looks))

    def errors(self, sets: Sequence[FeatureSet], looks: int | None = None) -> Floats:
        """[set, block]: the mean over the first so many looks, or over all."""
        looks = looks or self.looks
        if not self._forest:
            return np.array(
                [
                    self._study(f, each).errors
                    for f, each in zip(sets, self._outcomes(sets, looks), strict=True)
                ]
            )
        keys = [(features, self._seed(look)) for features in sets for look in range(looks)]
        scores = self._cached(
            self._forest_scores, keys, lambda new: self._workers.map(Scorers.forest_scores, new)
        )
        return self.best_score - np.reshape(scores, (len(sets), looks, -1)).mean(axis=1)

    def score(self, errors: Floats) -> float:
        """Higher is better, as users expect of a score."""
        return float(self.best_score - errors.mean())

    def study(self, features: FeatureSet, rivals: FeatureSet = ()) -> Study:
        """With `rivals`, of one model in which each of those gets trees to show its worth."""
        columns = (*features, *rivals)
        looks = 1 if self._forest else -(-self.looks // 2) if rivals else self.looks
        return self._study(columns, self._outcomes([columns], looks, len(rivals))[0])

    def importance(self, features: FeatureSet) -> dict[Expr, float]:
        """From one look, which is enough to find the weakest."""
        return self._study(features, self._outcomes([features], 1)[0]).importance

    def _seed(self, look: int) -> int:
        return self._scorers.seed + 1_000 * self._epoch + 100 * look

    def _outcomes(
        self, sets: Sequence[FeatureSet], looks: int, rivals: int = 0
    ) -> list[list[Outcome]]:
        """[set][look], each over all tested rows."""

        def compute(new: list[Any]) -> list[Outcome]:
            folds = [self._scorers.proxy(key[1]).folds for key in new]
            tasks = [
                (*key, i) for key, each in zip(new, folds, strict=True) for i in range(len(each))
            ]
            parts = iter(self._workers.map(Scorers.proxy_outcome, tasks))
            return [_joined([next(parts) for _ in each], each) for each in folds]

        turns = [
            ((self._epoch + look) % self._config.looks, self._seed(look)) for look in range(looks)
        ]
        keys = [(features, deal, seed, rivals) for features in sets for deal, seed in turns]
        outcomes = self._cached(self._studies, keys, compute, timed=not (rivals or self._forest))
        return [outcomes[start : start + looks] for start in range(0, len(keys), looks)]

    def _cached(
        self,
        cache: Any,
        keys: list[Any],
        compute: Callable[[list[Any]], list[Any]],
        timed: bool = True,
    ) -> list[Any]:
        known = {key: cache.get(key) for key in keys}
        if new := [key for key, value in known.items() if value is None]:
            with self._budget.measure("look" if timed else "study", len(new)):
                computed = dict(zip(new, compute(new), strict=True))
            known |= computed
            cache.update(computed)
        return [known[key] for key in keys]

    def _study(self, features: FeatureSet, looks: Sequence[Outcome]) -> Study:
        target = self._scorers.sample.target
        losses, tested, importance = (np.mean(part, axis=0) for part in zip(*looks, strict=True))
        fitted = target.channels.copy()  # untested rows have no residual
        fitted[self._tested], weight = tested, target.weight[self._tested]
        totals, sizes = (
            np.bincount(self._blocks, weight * losses),
            np.bincount(self._blocks, weight),
        )
        loss = totals.sum() / weight.sum()
        # Each block's pull on the loss, to first order. Regression is judged by its root.
        pull, root = (totals - loss * sizes) / sizes.mean(), max(np.sqrt(loss), 1e-300)
        errors = loss + pull if target.classes else root + pull / (2 * root)
        return Study(
            features, errors, fitted, dict(zip(features, importance.tolist(), strict=True))
        )


def _joined(outcomes: Sequence[Outcome], folds: Sequence[Fold]) -> Outcome:
    order = np.argsort(np.concatenate([fold.test for fold in folds]))
    losses, fitted, importance = zip(*outcomes, strict=True)
    return Outcome(
        np.concatenate(losses)[order], np.concatenate(fitted)[order], np.mean(importance, axis=0)
    )
