"""Fast stand-ins for the user's model, which score whole tables in milliseconds."""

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
from fetchfe._scoring.designs import dense_block
from fetchfe._scoring.metrics import LOG_LOSS, RMSE, Metric
from fetchfe._scoring.sample import Fold, Table, as_numbers, is_category
from fetchfe._table.target import Target
from fetchfe._table.values import Floats

_CROWDED_SHARE = 0.3


class Trial(NamedTuple):
    """One fold's outcome. `fitted` has a column per target channel, for the test rows."""

    score: float
    fitted: Floats
    importance: Floats


class _Memo:
    """Prepared columns by key, so that tables which share a column prepare it once."""

    def __init__(self) -> None:
        self._cache: Any = LRUCache(CACHE_BYTES, lambda parts: sum(p.nbytes for p in parts) + 1)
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

    def scores(self, table: Table, seed: int) -> Floats:
        codes = np.array([self.codes(expr) for expr in table])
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

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.folds = folds
        self._memo = _Memo()

    def trial(self, table: Table, index: int, seed: int, crowded: bool = False) -> Trial:
        """In a `crowded` table each tree sees few columns, so that none can mask the others."""
        fold = self.folds[index]
        train, test = zip(*(self._memo.get(self._codes, index, e) for e in table), strict=True)
        (train_y, classes), (test_y, _) = map(_merged, (fold.train_target, fold.test_target))
        result = boost(
            np.array(train),
            np.array(test),
            np.array([is_category(expr) for expr in table]),
            train_y,
            test_y,
            fold.train_target.weight,
            fold.test_target.weight,
            classes,
            trees=100,
            depth=4 if len(fold.train) < 2_000 else 5 if len(fold.train) < 8_000 else 6,
            learning_rate=0.2,
            seed=seed + index,
            column_share=_CROWDED_SHARE if crowded else COLUMN_SHARE,
        )
        if not classes:
            importance = result.importance / max(2 * result.loss, 1e-300)
            return Trial(-np.sqrt(result.loss), result.prediction, importance)
        fitted = result.prediction[:, 1:] if classes == 2 else result.prediction
        return Trial(-result.loss, fitted, result.importance / max(result.loss, 1e-300))

    def _codes(self, index: int, expr: Any) -> tuple[Any, ...]:
        fold = self.folds[index]
        if is_category(expr):
            return tuple((codes + 1).astype(np.uint8) for codes in fold.levels(expr, N_BINS - 1))
        sides = fold.numbers(expr)
        edges = quantile_edges(sides[0])
        return tuple(bin_codes(side, edges) for side in sides)


def _merged(target: Target) -> tuple[Floats, int]:
    """The target with a class per channel: any that are not followed join the last one."""
    if len(target.classes) <= max(len(target.followed), 2):
        return target.values, len(target.classes)
    channels = target.channels
    last = channels.shape[1] - 1
    return np.where(channels.any(axis=1), channels.argmax(axis=1), last).astype(float), last + 1


class LinearProxy:
    """Ridge or logistic regression by Newton steps. Importance is the loss without the column."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.folds = folds
        self._memo = _Memo()

    def trial(self, table: Table, index: int, seed: int, crowded: bool = False) -> Trial:
        fold = self.folds[index]
        target = fold.train_target
        blocks = [self._memo.get(self._block, index, expr) for expr in table]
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
            merged = Target(_merged(fold.test_target)[0], fold.test_target.weight)
            score = LOG_LOSS.score(merged, shares)
            curvature, loss = (fitted * (1 - fitted)).mean(), -2 * score
        else:
            # One wild extrapolation from an outlier would decide between all tables.
            margin = np.ptp(target.values) / 2
            fitted = np.clip(fitted, target.values.min() - margin, target.values.max() + margin)
            score = RMSE.score(fold.test_target, fitted)
            curvature, loss = 1.0, 2 * score**2
        sizes = [len(block) for block, _ in blocks]
        lost = _loss_without_each(train, weights, sizes) * curvature
        return Trial(score, fitted, lost / max(loss, 1e-300))

    def _block(self, index: int, expr: Any) -> tuple[Any, ...]:
        sides = dense_block(self.folds[index], expr)
        return tuple(np.clip(side, -1e6, 1e6).astype(np.float32) for side in sides)


def _loss_without_each(design: np.ndarray, weights: Floats, sizes: list[int]) -> Floats:
    """The rise in mean squared error if a block of terms is left out and the rest refitted."""
    inverse = np.linalg.inv((design @ design.T).astype(float) + np.eye(len(design)))
    ends = 1 + np.cumsum(sizes)
    blocks = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
    lost = [
        np.sum(weights[:, b].T * np.linalg.solve(inverse[b, b], weights[:, b].T)) for b in blocks
    ]
    return np.array(lost) / design.shape[1]
