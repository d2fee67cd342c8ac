"""All that a worker needs to score feature sets. It is sent once; then only formulas travel."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fetchfe._expr.computing import Fitter, Split
from fetchfe._models.metrics import Metric
from fetchfe._models.models import Model, constant_prediction
from fetchfe._models.proxies import BoostingProxy, ForestProxy, LinearProxy, Outcome
from fetchfe._rows.sample import FeatureSet, Fold, Sample
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

FEWEST_TESTED_ROWS = 2_000  # however few rows a slow model learns from
_MOST_CACHED_FOLDS = 12


@dataclass(eq=False)
class Scorers:
    """`train` and `validation` are positions in `pool`, each in random order.

    The search sees the first `searched` train rows. `given` are the user's folds, or the paper's.
    """

    pool: Sample
    inputs: FeatureSet
    train: Indices
    validation: Indices
    searched: int
    given: Sequence[Split] | None
    model: Model
    metric: Metric
    seed: int

    def __post_init__(self) -> None:
        self._model_folds: dict[int, list[Fold]] = {}
        self._proxies: dict[int, BoostingProxy | LinearProxy] = {}
        self.linear = self.model.family == "linear"

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorers, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def sample(self) -> Sample:
        return self.pool[self.train[: self.searched]]

    @cached_property
    def fitter(self) -> Fitter:
        return self.sample.fitter(self.seed)

    def proxy(self, deal: int) -> BoostingProxy | LinearProxy:
        """Over one of the ways to deal the searched rows into folds."""
        if deal not in self._proxies:
            count = 4 if len(self.sample) < 4_000 else 2
            splits = self.sample.splitter.search_folds(count, self.seed + deal)
            folds = [Fold(self.sample, split, self.seed, self.fitter) for split in splits]
            self._proxies[deal] = (
                LinearProxy(folds, self.fitter)
                if self.linear
                else BoostingProxy(folds, self.model.layout)
            )
        return self._proxies[deal]

    @cached_property
    def forest(self) -> ForestProxy | None:
        """Where the searched folds themselves decide, a forest on them is the closest proxy."""
        splits = [] if len(self.validation) else self.sample.splitter.restrict(self.given or [])
        splits = [split for split in splits if self.can_score(self.sample.target[split[1]])]
        if self.model.family != "forest" or not splits:
            return None
        return ForestProxy(self.fitter, splits, self.metric)

    def can_score(self, rows: Target) -> bool:
        """The area under a ROC curve, for one, is undefined on rows of a single class."""
        try:
            guess = constant_prediction(self.pool.target, len(rows))
            return bool(np.isfinite(self.metric.score(rows, guess)))
        except ValueError:
            return False

    def model_folds(self, rows: int) -> list[Fold]:
        """The folds of the user's model, if it can learn from so many rows."""
        if rows not in self._model_folds:
            splitter = self.pool.splitter
            held_out = splitter.known_before(self.train, self.validation), self.validation
            splits = splitter.restrict(self.given or []) or [held_out]
            turn = np.argsort(np.r_[self.train, self.validation])

            def some(side: Indices, most: int) -> Indices:
                return np.sort(side[np.argsort(turn[side])[:most]])

            tested = max(rows, FEWEST_TESTED_ROWS)
            splits = [(some(train, rows), some(test, tested)) for train, test in splits]
            # The paper computes features once over the whole table, then cross-validates.
            shared = None if len(self.validation) else self.pool.fitter(self.seed)
            self._model_folds = {rows: [Fold(self.pool, s, self.seed, shared) for s in splits]}
        return self._model_folds[rows]

    def proxy_outcome(
        self, features: FeatureSet, deal: int, seed: int, rivals: int, fold: int
    ) -> Outcome:
        return self.proxy(deal).outcome(features, fold, seed, rivals)

    def forest_scores(self, features: FeatureSet, seed: int) -> Floats:
        assert self.forest is not None
        return self.forest.scores(features, seed)

    def predict(
        self, features: FeatureSet, rows: int, fold: int, seed: int, late: Callable[[], bool]
    ) -> Floats:
        folds = self.model_folds(rows)
        # A fold keeps its columns for the next feature set, which many folds have no room for.
        sides = folds[fold] if len(folds) <= _MOST_CACHED_FOLDS else copy(folds[fold])
        return self.model.predict(sides, features, seed, late, peek=True)
