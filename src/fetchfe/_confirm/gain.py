"""The gain on rows that each fold's search left out, and the rule that accepts a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec
import numpy as np
from scipy.special import stdtrit
from sklearn.metrics import roc_auc_score

from fetchfe._confirm.state import BASELINE, CONSTANT, PLAIN, PLAN, RAW, FoldResult
from fetchfe._models.metrics import Metric, jackknife
from fetchfe._plan.contents import Gain
from fetchfe._rows.sample import Sample
from fetchfe._rows.splits import Splitter
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices

_BEHIND_BY_LUCK, _CLEARLY_AHEAD = 0.7, 1.5  # standard errors
_LEAST_ERROR = 1e-6
_LEAST_DOUBT = 0.05  # of a gain: it differs by that much between two tunings of a model
_FEW_FOLDS_LEAN = 0.3  # of a gain, with one fold
_SMALLEST_CLASS = 3


def accepts(tested: "Tested") -> bool:
    """The one rule. The policy is cautious itself, and a refused plan loses its whole gain. So the
    folds' plans need only differ from the baseline, and not fall behind it by more than luck. On
    a target of noise a plan can gain just by overfitting less, so it must clearly beat a constant.
    """
    usual = tested.without_outliers()
    drop = usual.drop(BASELINE, PLAN)
    keeps_up = drop.share != 0 and drop.z >= -_BEHIND_BY_LUCK
    return keeps_up and usual.drop(CONSTANT, PLAN).z >= _CLEARLY_AHEAD


def upward_margin(folds: Sequence[FoldResult], searched_gain: float) -> tuple[float, float]:
    """How much more the final plan may gain than the folds' plans: a share of their gain where
    they are few, and as much as its searched gain exceeds theirs."""
    richer = searched_gain - float(np.mean([fold.searched_gain for fold in folds]))
    return _FEW_FOLDS_LEAN / len(folds) * (len(folds) <= 2), max(richer, 0.0)


class Drop(NamedTuple):
    """A relative drop in error, its standard error, and the number of blocks behind that."""

    share: float
    error: float
    blocks: int

    @property
    def z(self) -> float:
        return self.share / max(self.error, 1e-12)


def error_drop(
    metric: Metric, target: Target, before: Floats, after: Floats, blocks: Indices
) -> Drop:
    """How much of the distance to the best score `after` removes."""

    def drop(rows: np.ndarray | slice) -> float:
        part = target[rows]
        old, new = metric.score(part, before[rows]), metric.score(part, after[rows])
        return (new - old) / abs(metric.best - old) if old != metric.best else 0.0

    return Drop(*jackknife(drop, blocks))


@dataclass(frozen=True, eq=False)
class Tested:
    """The predictions of all folds, end to end. A row that two folds test is there twice."""

    metric: Metric
    target: Target
    rows: Indices
    blocks: Indices  # of rows that belong together
    folds: Indices
    predictions: Mapping[str, Floats]

    @classmethod
    def of(
        cls,
        sample: Sample,
        metric: Metric,
        parts: Sequence[tuple[Indices, Mapping[str, Floats]]],
        splitter: Splitter | None = None,
    ) -> Self:
        """`parts` are each fold's tested rows, and its predictions by name. A name that some fold
        lacks is left out."""
        rows = np.concatenate([own for own, _ in parts])
        distinct, place = np.unique(rows, return_inverse=True)
        blocks = (splitter or sample.splitter)[distinct].blocks(0)[place]
        folds = np.repeat(np.arange(len(parts)), [len(own) for own, _ in parts])
        names = [name for name in parts[0][1] if all(name in own for _, own in parts)]
        pooled = {name: np.concatenate([own[name] for _, own in parts]) for name in names}
        return cls(metric, sample.target[rows], rows, blocks, folds, pooled)

    def without_outliers(self) -> "Tested":
        """Without rows that would only add noise to a decision: those of a class too rare to be
        learned, or a far outlier from which any model extrapolates wildly."""
        values = self.target.values
        if self.target.classes:
            sane = np.bincount(values.astype(int))[values.astype(int)] >= _SMALLEST_CLASS
            sane |= len(np.unique(values[sane])) < 2
        else:
            sane = np.abs(self.predictions[BASELINE][:, 0] - values) <= 2 * np.ptp(values)
            sane |= sane.mean() < 0.99
        parts = self.target[np.flatnonzero(sane)], self.rows[sane], self.blocks[sane]
        predictions = {name: own[sane] for name, own in self.predictions.items()}
        return Tested(self.metric, *parts, self.folds[sane], predictions)

    def drop(self, before: str, after: str) -> Drop:
        """Its standard error is the larger of the rows' and the folds'."""
        pair = self.metric, self.target, self.predictions[before], self.predictions[after]
        by_rows, by_folds = error_drop(*pair, self.blocks), error_drop(*pair, self.folds)
        is_larger = by_rows.error < by_folds.error < np.inf
        return by_rows._replace(error=by_folds.error) if is_larger else by_rows

    def score(self, name: str) -> float:
        return self.metric.in_own_unit(self.target, self.predictions[name])

    def error(self, name: str) -> tuple[float, float]:
        """How far the model stays from the best score, and the standard error of that."""

        def distance(rows: np.ndarray | slice) -> float:
            score = self.metric.score(self.target[rows], self.predictions[name][rows])
            return abs(self.metric.best - score)

        return jackknife(distance, self.blocks)[:2]

    def gain(
        self,
        before: str,
        after: str,
        upward_margin: tuple[float, float] = (0, 0),
        learned: float = 1.0,
    ) -> Gain | None:
        """None if the metric is undefined on these rows.

        The interval is made on the logarithm of the errors' ratio, as no gain passes 100%.
        `learned` is the share of its rows that the model had time for. With more rows, trees find
        more by themselves, so the gain may fall with the root of their number.
        """
        drop = self.drop(before, after)
        if not np.isfinite(drop.error):
            return None
        left = max(1 - drop.share, _LEAST_ERROR)
        size = -np.log(left)
        error = max(drop.error / left, _LEAST_DOUBT * abs(size))
        margin = min(stdtrit(drop.blocks - 1, 0.975) * error, -np.log(_LEAST_ERROR))
        upward = max(upward_margin[0] * size, upward_margin[1])
        ends = min(size, size * np.sqrt(learned)) - margin, size + np.hypot(margin, upward)
        low, high = (-100 * float(np.expm1(-end)) for end in ends)
        estimate, scores = 100 * float(drop.share), (self.score(before), self.score(after))
        rows = len(np.unique(self.rows))
        return Gain(estimate, low, max(high, estimate), self.metric.name, rows, *scores)

    def beside_plain(self, gain: Gain, after: str, probabilities: bool) -> Gain:
        """The `gain` with the one over the plain features, and for two classes with the AUCs."""
        if PLAIN not in self.predictions or not (over := self.gain(PLAIN, after)):
            return gain
        if probabilities and self.target.task == "binary":
            raw, plain, plan = map(self._auc, (RAW, PLAIN, after))
            if np.isfinite(plan):
                gain = msgspec.structs.replace(gain, auc=(raw, plan))
                over = msgspec.structs.replace(over, auc=(plain, plan))
        return msgspec.structs.replace(gain, over_plain=over)

    def _auc(self, name: str) -> float:
        """The mean over the folds that have both classes. Pooled, the folds' base rates would
        rank the rows, and a constant would not score 0.5."""
        y, weight, predicted = self.target.values, self.target.weight, self.predictions[name][:, 1]
        folds = ((self.folds == fold) & (weight > 0) for fold in np.unique(self.folds))
        mixed = [rows for rows in folds if len(np.unique(y[rows])) == 2]
        scores = [roc_auc_score(y[r], predicted[r], sample_weight=weight[r]) for r in mixed]
        return float(np.average(scores, weights=[r.sum() for r in mixed])) if mixed else np.nan
