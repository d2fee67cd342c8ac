"""The lowest rung: how much of the target, and of the residuals, one column explains."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import Reads
from fetchfe._expr.operators.target import target_mean
from fetchfe._kernels.screen import ARITHMETIC, screen_arithmetic, screen_columns
from fetchfe._scoring.designs import MOST_INDICATORS
from fetchfe._scoring.sample import Table, is_category
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Kind

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

TARGET, RESIDUAL = 0, 1  # the two views, as columns of what `gains` returns
_BATCH = 48
_WINSOR = 4.0


def stand_in(fitter: Fitter, expr: Expr) -> Floats:
    """A column as numbers. A category stands as its cross-fitted mean target."""
    if is_category(expr) or expr.kind is Kind.TEXT:
        return fitter.values(Call(target_mean, [expr], label=fitter.labels[0]))
    values = fitter.values(expr)
    return values - np.nanmin(values, initial=np.inf) if expr.kind is Kind.DATE else values


def _single(columns: Iterable[Floats]) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.array(list(columns), dtype=np.float32)


def _signal(channels: Floats, weight: Floats) -> Floats:
    """Centred, with outliers pulled in and a total variance of one."""
    centred = (channels - channels.mean(axis=0)) * np.sqrt(weight)[:, None]
    bound = _WINSOR * np.sqrt(centred.var(axis=0).sum())
    centred = np.clip(centred, -bound, bound)
    centred -= centred.mean(axis=0)
    return centred / max(np.sqrt(centred.var(axis=0).sum()), 1e-300)


class _Residuals(Target):
    """A target whose `values` already have a column per channel."""

    @property
    def channels(self) -> Floats:
        return self.values


class BinnedScreen:
    """For tree models: the variance that 32 quantile bins explain, beyond chance."""

    def __init__(self, fitter: Fitter, fitted: Floats) -> None:
        self.fitter = fitter
        target = fitter.target
        views = (target.channels, target.channels - fitted[: fitter.rows])
        self.views = [_signal(view, target.weight) for view in views]
        self._signals = np.ascontiguousarray(np.hstack(self.views), dtype=np.float32)
        residuals = _Residuals(self.views[RESIDUAL], target.weight)
        self._fold_residuals = [residuals[train] for train, _ in fitter.cross_fit.splits]
        # The spread of a useless column's gain: a chi-squared with 31 degrees per channel.
        self.noise = np.sqrt(62 / target.channels.shape[1]) / fitter.rows

    def gains(self, exprs: Sequence[Expr], parallel: Map) -> Floats:
        """A row per expression: the share of each view that it explains."""
        jobs: dict[Any, list[int]] = {}
        for i, expr in enumerate(exprs):
            # Calls that differ only in their class share their work, so they go to one thread.
            method = self._method(expr)
            alone = isinstance(expr, Call) and expr.operator.reads is Reads.TARGET
            size = 8 * _BATCH if method == self._fused else _BATCH
            jobs.setdefault((method, expr.args if alone else i // size), []).append(i)
        results = parallel(lambda job: job[0][0]([exprs[i] for i in job[1]]), jobs.items())
        gains = np.zeros((len(exprs), 2))
        for positions, result in zip(jobs.values(), results, strict=True):
            gains[positions] = result
        return np.nan_to_num(gains, posinf=0.0, neginf=0.0)

    def complementary(self, pool: Sequence[Expr], most: int) -> list[Expr]:
        """Greedily, the columns that explain the most of what those before them left."""
        columns = _single(stand_in(self.fitter, expr) for expr in pool)
        left = self.views[RESIDUAL].astype(np.float32, order="C")
        chosen: list[int] = []
        while len(chosen) < min(most, len(pool)):
            gains = screen_columns(columns, left).sum(axis=1)
            gains[chosen] = 0
            if gains.max() < 2 * self.noise:
                break
            chosen.append(int(gains.argmax()))
            column = columns[chosen[-1]]
            bins = np.sort(column).searchsorted(column) * 32 // len(column)
            for channel in left.T:
                channel -= (np.bincount(bins, channel) / (np.bincount(bins) + 1))[bins]
        return [pool[i] for i in chosen]

    def _method(self, expr: Expr) -> Callable[[Any], Floats]:
        if isinstance(expr, Call) and expr.operator.name in ARITHMETIC:
            return self._fused
        return (
            self._averaged if isinstance(expr, Call) and expr.operator.averages else self._computed
        )

    def _averaged(self, calls: Sequence[Call]) -> Floats:
        """An average of the target mostly repeats what the model knows, which would drown the rest.
        So ask instead how well the same rows' residuals predict a row's own."""
        explained = {}
        for shared in dict.fromkeys(call.labelled(None) for call in calls):
            with np.errstate(all="ignore"):
                guess = np.nan_to_num(self.fitter.cross_fitted(shared, self._fold_residuals))
            guess -= guess.mean(axis=0)
            agreement = np.maximum((guess * self.views[RESIDUAL]).mean(axis=0), 0)
            explained[shared] = agreement**2 / (guess.var(axis=0) + 1e-12)
        labels = self.fitter.labels
        return np.array([[0, explained[c.labelled(None)][labels.index(c.label)]] for c in calls])

    def _fused(self, calls: Sequence[Call]) -> Floats:
        operands = list(dict.fromkeys(arg for call in calls for arg in call.args))
        position = {expr: i for i, expr in enumerate(operands)}
        left, right = (np.array([position[call.args[i]] for call in calls]) for i in (0, 1))
        operation = np.array([ARITHMETIC[call.operator.name] for call in calls])
        columns = _single(map(self.fitter.values, operands))
        gains = screen_arithmetic(columns, operation, left, right, self._signals)
        return gains.reshape(len(calls), 2, -1).sum(axis=2)

    def _computed(self, exprs: Sequence[Expr]) -> Floats:
        columns = _single(stand_in(self.fitter, expr) for expr in exprs)
        return screen_columns(columns, self._signals).reshape(len(exprs), 2, -1).sum(axis=2)


class LinearScreen(BinnedScreen):
    """For linear models: the residual variance that a column explains beyond the table's."""

    def __init__(self, fitter: Fitter, fitted: Floats, table: Table) -> None:
        super().__init__(fitter, fitted)
        target, fitted = fitter.target, fitted[: fitter.rows]
        curvature = (fitted * (1 - fitted)).mean(axis=1) + 1e-3 if target.classes else 1.0
        self._root = np.sqrt(target.weight * curvature).astype(np.float32)
        design = np.vstack([np.ones((1, fitter.rows), np.float32), *map(self._terms, table)])
        design *= self._root
        gram = design.astype(float) @ design.T
        factor = np.linalg.cholesky(gram + np.diag(1e-6 * gram.diagonal() + 1e-6))
        self._basis = solve_triangular(factor, design, lower=True).astype(np.float32)
        residuals = self.views[RESIDUAL] / np.sqrt(curvature * np.ones(fitter.rows))[:, None]
        self._left = self._beyond_table(residuals.T.astype(np.float32))
        self._left /= max(np.linalg.norm(self._left), 1e-30)
        self.noise = 4 / fitter.rows

    def complementary(self, pool: Sequence[Expr], most: int) -> list[Expr]:
        columns, left = self._candidates(pool), self._left.copy()
        chosen: list[Expr] = []
        while len(chosen) < min(most, len(pool)):
            gains = self._explained(columns, left)
            best = int(gains.argmax())
            if gains[best] < 2 * self.noise * np.sum(left**2):
                break
            chosen.append(pool[best])
            direction = columns[best] / np.linalg.norm(columns[best])
            columns -= np.outer(columns @ direction, direction)
            left -= np.outer(left @ direction, direction)
        return chosen

    def _method(self, expr: Expr) -> Callable[[Any], Floats]:
        return self._computed

    def _computed(self, exprs: Sequence[Expr]) -> Floats:
        explained = self._explained(self._candidates(exprs), self._left)
        return np.column_stack([np.zeros(len(exprs)), explained])

    def _explained(self, columns: np.ndarray, left: np.ndarray) -> Floats:
        ridge = 1e-3 * np.sum(self._root**2)  # a near copy of the table gains nothing
        spread = np.einsum("cr,cr->c", columns, columns)
        return ((columns @ left.T) ** 2).sum(axis=1) / (spread + ridge)

    def _candidates(self, exprs: Sequence[Expr]) -> np.ndarray:
        columns = _standard([stand_in(self.fitter, expr) for expr in exprs])
        return self._beyond_table(columns * self._root)

    def _beyond_table(self, columns: np.ndarray) -> np.ndarray:
        return columns - (columns @ self._basis.T) @ self._basis

    def _terms(self, expr: Expr) -> np.ndarray:
        if is_category(expr):
            keys = self.fitter.keys(expr)
            common = np.argsort(-keys.sizes(), kind="stable")[:MOST_INDICATORS]
            return (keys.codes == common[:, None]).astype(np.float32)
        values = self.fitter.values(expr)
        return _standard([values, np.isnan(values)][: 1 + np.isnan(values).any()])


def _standard(columns: Sequence[Any]) -> np.ndarray:
    """Standard scores with gaps at the mean, a row per column."""
    block = np.clip(np.array(columns, dtype=float), -1e100, 1e100)
    gaps = np.isnan(block)
    block[gaps] = 0
    block -= block.sum(axis=1, keepdims=True) / np.maximum((~gaps).sum(axis=1, keepdims=True), 1)
    block[gaps] = 0
    spread = np.sqrt(np.einsum("cr,cr->c", block, block) / block.shape[1])
    return (block / np.maximum(spread, 1e-100)[:, None]).astype(np.float32)
