"""All that a worker needs to score feature sets. It is sent once; then only formulas travel."""

from collections.abc import Sequence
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
from fetchfe._table.values import Floats


@dataclass(eq=False)
class Scorers:
    """The `sample` is the rows of one search, in random order. `searched_folds` are the paper's,
    as splits of the user's table."""

    sample: Sample
    inputs: FeatureSet
    model: Model
    metric: Metric
    seed: int
    searched_folds: Sequence[Split] = ()

    def __post_init__(self) -> None:
        self._proxies: dict[int, BoostingProxy | LinearProxy] = {}
        self.linear = self.model.family == "linear"

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorers, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def fitter(self) -> Fitter:
        return self.sample.fitter(self.seed)

    def proxy(self, assignment: int) -> BoostingProxy | LinearProxy:
        """Over one of the ways to assign the rows to folds."""
        if assignment not in self._proxies:
            count = 4 if len(self.sample) < 4_000 else 2
            splits = self.sample.splitter.search_folds(count, self.seed + assignment)
            folds = [Fold(self.sample, split, self.seed, self.fitter) for split in splits]
            self._proxies[assignment] = self.proxy_over(folds)
        return self._proxies[assignment]

    def proxy_over(self, folds: Sequence[Fold]) -> BoostingProxy | LinearProxy:
        if self.linear:
            return LinearProxy(folds, self.fitter)
        return BoostingProxy(folds, self.model.layout)

    @cached_property
    def forest(self) -> ForestProxy | None:
        """Where the searched folds themselves decide, a forest on them is the closest proxy."""
        splits = self.sample.splitter.restrict(self.searched_folds)
        splits = [split for split in splits if self.can_score(self.sample.target[split[1]])]
        if self.model.family != "forest" or not splits:
            return None
        return ForestProxy(self.fitter, splits, self.metric)

    def can_score(self, rows: Target) -> bool:
        """The area under a ROC curve, for one, is undefined on rows of a single class."""
        try:
            guess = constant_prediction(self.sample.target, len(rows))
            return bool(np.isfinite(self.metric.score(rows, guess)))
        except ValueError:
            return False

    def proxy_outcome(self, features: FeatureSet, assignment: int, fold: int, seed: int) -> Outcome:
        return self.proxy(assignment).outcome(features, fold, seed)

    def forest_scores(self, features: FeatureSet, seed: int) -> Floats:
        assert self.forest is not None
        return self.forest.scores(features, seed)
