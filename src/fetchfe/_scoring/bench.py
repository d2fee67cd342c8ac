"""Everything that a worker needs to score tables. It is sent once; then only formulas travel."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fetchfe._expr.computing import Fitter, Split
from fetchfe._scoring.metrics import Metric
from fetchfe._scoring.models import Model
from fetchfe._scoring.proxies import BoostingProxy, ForestProxy, LinearProxy, Trial
from fetchfe._scoring.sample import Fold, Sample, Table
from fetchfe._table.values import Floats, Indices

FIRST_RUNG_ROWS = 5_000
_MOST_CACHED_FOLDS = 12


@dataclass(frozen=True)
class Panel:
    """Names the folds on which the real model confirms: how many, over how many rows."""

    rows: int
    folds: int
    repeats: int = 1


@dataclass(eq=False)
class Bench:
    """`searched` and `fresh` are positions in `pool`, each in random order.

    The search sees only the searched rows. Confirmation uses both. With `given` splits of the
    user's table, it uses those; and with no fresh rows the forest proxy does too.
    """

    pool: Sample
    searched: Indices
    fresh: Indices
    given: Sequence[Split] | None
    model: Model
    metric: Metric
    forest_metric: Metric
    seed: int

    def __post_init__(self) -> None:
        self._panels: dict[Panel, tuple[Sample, list[Fold]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Bench, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def sample(self) -> Sample:
        return self.pool[self.searched]

    @cached_property
    def rungs(self) -> list[Fitter]:
        """Fitters over growing leading parts of the searched rows, for successive halving."""
        whole = self.sample.fitter(self.seed)
        if len(self.sample) < 1.5 * FIRST_RUNG_ROWS:
            return [whole]
        return [self.sample[np.arange(FIRST_RUNG_ROWS)].fitter(self.seed), whole]

    @cached_property
    def guide(self) -> BoostingProxy | LinearProxy:
        """The proxy that also yields residuals and importances."""
        rows = len(self.sample)
        splits = self.sample.splitter.folds(
            5 if rows < 2_000 else 3 if rows < 12_000 else 2, self.seed
        )
        folds = [Fold(self.sample, split, self.seed, self.rungs[-1]) for split in splits]
        return LinearProxy(folds) if self.model.family == "linear" else BoostingProxy(folds)

    @cached_property
    def forest(self) -> ForestProxy:
        given = [] if len(self.fresh) else self.sample.splitter.restrict(self.given or [])
        splits = given or [(fold.train, fold.test) for fold in self.guide.folds]
        return ForestProxy(self.rungs[-1], splits, self.forest_metric)

    def panel(self, panel: Panel) -> tuple[Sample, list[Fold]]:
        """The rows keep the order of the user's table. If not all fit, most are fresh ones; but
        not all, since those may be of one group or period."""
        if panel not in self._panels:
            others = np.setdiff1d(np.arange(len(self.pool)), np.r_[self.fresh, self.searched])
            first, rest = np.split(self.fresh, [panel.rows * 3 // 4])
            sample = self.pool[np.sort(np.r_[first, self.searched, rest, others][: panel.rows])]
            seeds = range(self.seed + 1, self.seed + 1 + panel.repeats)
            splits = sample.splitter.restrict(self.given or []) or [
                split for seed in seeds for split in sample.splitter.folds(panel.folds, seed)
            ]
            # The paper computes features once over the whole table, then cross-validates.
            shared = None if len(self.fresh) else sample.fitter(self.seed)
            folds = [Fold(sample, split, self.seed, shared) for split in splits]
            self._panels = {panel: (sample, folds)}
        return self._panels[panel]

    def guide_trial(self, table: Table, fold: int, seed: int, crowded: bool) -> Trial:
        return self.guide.trial(table, fold, seed, crowded)

    def guide_score(self, table: Table, fold: int, seed: int) -> float:
        return self.guide.trial(table, fold, seed).score

    def forest_scores(self, table: Table, seed: int) -> Floats:
        return self.forest.scores(table, seed)

    def predict(
        self, table: Table, panel: Panel, fold: int, deadline: float, wrap_up: float = np.inf
    ) -> Floats:
        folds = self.panel(panel)[1]
        # A fold keeps its columns for the next table, which many folds have no room for.
        sides = folds[fold] if len(folds) <= _MOST_CACHED_FOLDS else copy(folds[fold])
        return self.model.predict(sides, table, self.seed + fold, deadline, wrap_up, peek=True)
