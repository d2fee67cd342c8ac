"""Fast stand-ins for the user's model, which score whole feature sets in milliseconds."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy.special import expit

from fetchfe._expr.computing import CACHE_BYTES, Fitter, Split
from fetchfe._expr.regression import fit_logistic, fit_ridge
from fetchfe._kernels.binning import N_BINS, bin_codes, quantile_edges
from fetchfe._kernels.boosting import COLUMN_SHARE, boost
from fetchfe._kernels.forest import Forest, forest_codes
from fetchfe._models.designs import block, dense_terms
from fetchfe._models.metrics import Metric
from fetchfe._plan.layout import NUMERIC, Layout
from fetchfe._rows.sample import FeatureSet, Fold, as_numbers, is_costly
from fetchfe._table.target import Target
from fetchfe._table.values import Floats

_TREES, _LEARNING_RATE = 130, 0.15
_MOST_COLUMNS_A_TREE = 100
_CATEGORIES = Layout("categories", N_BINS - 1)


class Outcome(NamedTuple):
    """Of one fold. `losses` and `fitted`, a column per target channel, are of its test rows."""

    losses: Floats  # squared errors or log losses
    fitted: Floats
    importance: Floats


class _Memo:
    """Prepared columns by key, so that sets which share a column prepare it once."""

    def __init__(self) -> None:
        self._cache: Any = LRUCache(
            CACHE_BYTES // 2, lambda parts: sum(p.nbytes for p in parts) + 1
        )
        self._lock = threading.Lock()

    def get(self, prepare: Callable[..., tuple[Any, ...]], *key: Any) -> tuple[Any, ...]:
        with self._lock:
            parts = self._cache.get(key)
        if parts is None:
            parts = prepare(*key)
            with self._lock:
                self._cache[key] = parts
        return parts


class ForestProxy:
    """The compiled 10-tree forest."""

    def __init__(self, fitter: Fitter, splits: Sequence[Split], metric: Metric) -> None:
        self._fitter, self._splits, self._metric = fitter, splits, metric
        self._tested = [fitter.target[test] for _, test in splits]
        self._weight = None if (fitter.target.weight == 1).all() else fitter.target.weight
        self._memo = _Memo()

    def scores(self, features: FeatureSet, seed: int) -> Floats:
        codes = np.array([self.codes(expr) for expr in features])
        return self.fold_scores(codes, seed, range(len(self._splits)))

    def codes(self, expr: Any) -> np.ndarray:
        return self._memo.get(self._codes, expr)[0]

    def fold_scores(self, codes: np.ndarray, seed: int, folds: Iterable[int]) -> Floats:
        target = self._fitter.target
        forest = Forest(codes, target.values, len(target.classes), self._weight)
        predicted = {i: forest.predict(*self._splits[i], seed + i) for i in folds}
        return np.array([self._metric.score(self._tested[i], p) for i, p in predicted.items()])

    def _codes(self, expr: Any) -> tuple[Any]:
        return (forest_codes(as_numbers(self._fitter.values(expr))),)


class BoostingProxy:
    """Compiled gradient boosting. A column's importance is measured on the test rows."""

    def __init__(self, folds: Sequence[Fold], layout: Layout) -> None:
        # Trees split an input's indicators as they would its categories, which take one column.
        self.folds, self._layout = folds, layout if layout.inputs == "codes" else _CATEGORIES
        self._memo = _Memo()

    def outcome(self, features: FeatureSet, index: int, seed: int) -> Outcome:
        """A model such as `neighbours` is cross-fitted once and not again in the fold, which is
        much quicker and flatters only a little."""
        fold = self.folds[index]
        codes = (self._memo.get(self._codes, index, expr) for expr in features)
        train, test = zip(*codes, strict=True)
        (train_y, classes), (test_y, _) = map(_merged, (fold.train_target, fold.test_target))
        result = boost(
            np.array(train),
            np.array(test),
            np.array([self._layout.is_category(expr) for expr in features]),
            train_y,
            test_y,
            fold.train_target.weight,
            fold.test_target.weight,
            classes,
            trees=_TREES,
            depth=4 if len(fold.train) < 2_000 else 5 if len(fold.train) < 8_000 else 6,
            learning_rate=_LEARNING_RATE,
            seed=seed + index,
            column_share=min(COLUMN_SHARE, _MOST_COLUMNS_A_TREE / len(features)),
        )
        if not classes:
            importance = result.importance / max(2 * result.loss, 1e-300)
            return Outcome((result.prediction[:, 0] - test_y) ** 2, result.prediction, importance)
        fitted = result.prediction[:, 1:] if classes == 2 else result.prediction
        importance = result.importance / max(result.loss, 1e-300)
        return Outcome(_log_losses(result.prediction, test_y), fitted, importance)

    def _codes(self, index: int, expr: Any) -> tuple[Any, ...]:
        blocks = block(self._layout, self.folds[index], expr, refit=not is_costly(expr))
        sides = [each[0] if len(each) else np.full(each.shape[1], np.nan) for each in blocks]
        if self._layout.is_category(expr):
            return tuple(np.nan_to_num(codes + 1).astype(np.uint8) for codes in sides)
        edges = quantile_edges(sides[0])
        return tuple(bin_codes(side, edges) for side in sides)


def _log_losses(shares: Floats, classes: Floats) -> Floats:
    return -np.log(np.maximum(shares[np.arange(len(classes)), classes.astype(int)], 1e-6))


def _merged(target: Target) -> tuple[Floats, int]:
    """The target with a class per channel: any that are not followed join the last one."""
    if len(target.classes) <= max(len(target.followed), 2):
        return target.values, len(target.classes)
    channels = target.channels
    last = channels.shape[1] - 1
    return np.where(channels.any(axis=1), channels.argmax(axis=1), last).astype(float), last + 1


class LinearProxy:
    """Ridge or logistic regression by Newton steps. Importance is the loss without the column."""

    def __init__(self, folds: Sequence[Fold], fitter: Fitter) -> None:
        self.folds, self._fitter = folds, fitter
        self._memo = _Memo()

    def outcome(self, features: FeatureSet, index: int, seed: int) -> Outcome:
        fold = self.folds[index]
        target = fold.train_target
        terms = dense_terms(self._fitter, features)
        blocks = [self._memo.get(self._block, index, expr) for expr in terms]
        train, test = (
            np.vstack([np.ones((1, side[0].shape[1]), np.float32), *side])
            for side in zip(*blocks, strict=True)
        )
        fit = fit_logistic if target.classes else fit_ridge
        weights = np.array([fit(train, y, target.weight) for y in target.channels.T])
        fitted = (weights @ test).T
        if target.classes:
            fitted = np.clip(expit(fitted), 1e-6, 1 - 1e-6)
            shares = np.column_stack([1 - fitted, fitted]) if len(weights) == 1 else fitted
            shares = shares / shares.sum(axis=1, keepdims=True)
            fitted = shares[:, -len(weights) :]
            losses = _log_losses(shares, _merged(fold.test_target)[0])
            curvature = (fitted * (1 - fitted)).mean()
        else:
            # One wild extrapolation from an outlier would decide between all sets.
            margin = np.ptp(target.values) / 2
            fitted = np.clip(fitted, target.values.min() - margin, target.values.max() + margin)
            losses, curvature = (fitted[:, 0] - fold.test_target.values) ** 2, 1.0
        sizes = [len(terms) for terms, _ in blocks]
        lost = _loss_without_each(train, weights, sizes) * curvature
        loss = np.average(losses, weights=fold.test_target.weight)
        return Outcome(losses, fitted, lost / max(2 * loss, 1e-300))

    def _block(self, index: int, expr: Any) -> tuple[Any, ...]:
        sides = block(NUMERIC, self.folds[index], expr, refit=not is_costly(expr))
        return tuple(side.astype(np.float32) for side in sides)


def _loss_without_each(design: np.ndarray, weights: Floats, sizes: list[int]) -> Floats:
    """The rise in mean squared error if a block of terms is left out and the rest refitted."""
    inverse = np.linalg.inv((design @ design.T).astype(float) + np.eye(len(design)))
    ends = 1 + np.cumsum(sizes)
    blocks = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
    lost = [
        np.sum(weights[:, b].T * np.linalg.solve(inverse[b, b], weights[:, b].T)) for b in blocks
    ]
    return np.array(lost) / design.shape[1]
