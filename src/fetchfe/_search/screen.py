"""The screen: what each candidate explains beyond its operands, by successive halving."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit, logit

from fetchfe._expr.linked_actions import QUESTIONS, asked
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operators.keys import cross
from fetchfe._expr.operators.shaping import log_odds
from fetchfe._kernels.cells import screen_cells
from fetchfe._kernels.formulas import ITSELF, OPERATIONS, Operands, standard_scores
from fetchfe._kernels.screen import screen
from fetchfe._models.workers import Workers
from fetchfe._policy.spaces import ACTIONS, COST, Cost
from fetchfe._rows.sample import is_category, is_costly
from fetchfe._search.batch import Batch, hashes
from fetchfe._search.columns import Columns, ranks, remembered
from fetchfe._search.generation import Generator, operand
from fetchfe._search.linear import LinearResiduals
from fetchfe._search.price import Price
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices, Kind

_OPERATION = np.array([OPERATIONS.index(a) if a in OPERATIONS else ITSELF for a in ACTIONS])
_BUILT = (Cost.BUILT, Cost.FITTED, Cost.COSTLY, Cost.WORDS)
_CELLS_A_TASK = 2**20  # candidates × rows
_QUESTIONS_A_TASK = 64
_WINSOR = 4.0
_BANDS = 16


class View(IntEnum):
    """What a candidate is asked to explain."""

    TARGET = 0
    RESIDUAL = 1
    # For trees, what the columns leave when each acts alone. For a linear model, its residual
    # again, but by a straight line and beyond its columns.
    INTERACTION = 2


class Screened(NamedTuple):
    operands: Sequence[Expr]
    batch: Batch
    hashes: np.ndarray
    merit: Floats  # [candidate, view]: the share of the error that it would remove, less its price
    credit: Floats  # the logarithm of how clearly it beats chance
    built: dict[int, Expr]  # the candidates that had to be built to be screened


class Screen:
    """Lives for an epoch, as the residuals do."""

    def __init__(self, generator: Generator, price: Price, workers: Workers) -> None:
        self._generator, self._price, self._workers = generator, price, workers
        self._columns = columns = generator.columns
        self._config, fitter, channels = columns.config, columns.fitter, generator.channels
        residuals = (fitter.target.channels - generator.result.fitted)[:, channels]
        variance = fitter.target.channels[:, channels].var(axis=0).sum()
        self.explained = float(np.clip(1 - residuals.var(axis=0).sum() / (variance or 1), 0, 1))
        third = residuals if columns.linear else _interactions(generator)
        views = (columns.target_ranks[:, channels], residuals, third)
        self.views = [_signal(view, fitter.target.weight) for view in views]
        self._signals = np.ascontiguousarray(np.hstack(self.views), np.float32)
        self._rungs = [fitter.rows]
        while self._rungs[0] >= self._config.first_rung * 2:
            self._rungs.insert(
                0, max(self._rungs[0] // self._config.halving, self._config.first_rung)
            )
        self._lines = {fitter.rows: generator.linear_model} if columns.linear else {}
        for rows in self._rungs[:-1] if columns.linear else ():
            self._lines[rows] = LinearResiduals(columns, generator.result, rows)
        self._noise = np.sqrt(62 / len(channels)) / fitter.rows  # the spread of a useless gain

    def screen(self, operands: Sequence[Expr], batch: Batch) -> Screened:
        arrays, costs = _as_arrays(self._columns, operands), COST[batch[:, 1]]
        candidates = np.column_stack([_OPERATION[batch[:, 1]], batch[:, 0], batch[:, 2]])
        complexity = self._price.of_batch(operands, batch)
        merit = np.full((len(batch), len(View)), -np.inf)

        alive = np.flatnonzero(costs == Cost.FUSED)
        for rows in self._rungs:
            own = self._gains(arrays, _each(len(operands)), rows)
            # Any sum with a mean of the target explains more of it, which shows nothing new.
            own[[expr.reads_target for expr in operands], View.TARGET] = 1
            gains = self._in_parallel(
                partial(self._gains, arrays, rows=rows), candidates[alive], rows
            )
            inherited = np.maximum(own[batch[alive, 0]], own[batch[alive, 2]])
            merit[alive] = self._merit(gains, inherited, complexity[alive])
            if rows < self._rungs[-1]:
                promoted = _leaders(merit[alive], len(alive) // self._config.halving // len(View))
                merit[alive], alive = -np.inf, alive[promoted]

        crossed = np.flatnonzero(costs == Cost.CELLS)
        gains = self._in_parallel(partial(self._cell_gains, arrays), candidates[crossed], rows)
        merit[crossed] = self._merit(gains, 0 * gains, complexity[crossed] + 1)

        if len(swept := np.flatnonzero(costs == Cost.SWEPT)):
            tasks = np.array_split(batch[swept], 1 + len(swept) // _QUESTIONS_A_TASK)
            answers = self._workers.local(partial(self._swept, operands), tasks)
            gains, lengths = map(np.concatenate, zip(*answers, strict=True))
            merit[swept] = self._merit(gains, 0 * gains, lengths)

        built = self._build(operands, batch, np.isin(costs, _BUILT))
        own[[expr.kind in (Kind.TEXT, Kind.DATE) for expr in operands], View.TARGET] = 0
        for index, (formula, gain) in built.items():
            inherited = np.maximum(own[batch[index, 0]], own[batch[index, 2]])
            inherited *= not _averages(formula)
            merit[index] = self._merit(gain, inherited, np.array(self._price.complexity(formula)))
        formulas = {index: formula for index, (formula, _) in built.items()}
        reads_target = costs == Cost.CELLS
        reads_target[list(formulas)] = [formula.reads_target for formula in formulas.values()]
        credit = self._credit(merit, reads_target)
        return Screened(operands, batch, hashes(batch, operands), merit, credit, formulas)

    def gains(self, exprs: Sequence[Expr]) -> Floats:
        """[column, view]: the share of each view's variance that it explains."""
        numbers = _single([self._columns.numbers(expr) for expr in exprs])
        return self._gains(Operands.of_numbers(numbers), _each(len(exprs)), self._rungs[-1])

    def best_of(self, formulas: Sequence[Expr]) -> tuple[Expr, Floats]:
        """Of one formula for each class, the most promising, with its gains."""
        core = _core(formulas[0])
        on_words = isinstance(core, Call) and core.operator.on_words
        if isinstance(core, Call) and core.operator.averages:
            gains = self._averaged([cast(Call, _core(formula)) for formula in formulas])
        elif is_costly(core) and not on_words:  # words need all of the rows
            numbers = _single(list(map(self._columns.quick_fitter.values, formulas)))
            gains = self._gains(
                Operands.of_numbers(numbers), _each(len(formulas)), numbers.shape[1]
            )
        else:
            gains = self.gains(formulas)
        gains[:, View.TARGET] *= not core.reads_target
        best = int(gains[:, View.TARGET + 1 :].sum(axis=1).argmax())
        return formulas[best], gains[best]

    def _build(
        self, operands: Sequence[Expr], batch: Batch, wanted: np.ndarray
    ) -> dict[int, tuple[Expr, Floats]]:
        drafts: dict[tuple[Expr, ...], int] = {}
        for index in np.flatnonzero(wanted).tolist():
            left, action, right = batch[index]
            formulas = self._generator.formulas(ACTIONS[action], operands[left], operands[right])
            if formulas and formulas[0] not in self._generator.result.features:
                drafts.setdefault(tuple(formulas), index)
        return dict(zip(drafts.values(), self._workers.local(self.best_of, drafts), strict=True))

    def _swept(self, operands: Sequence[Expr], batch: Batch) -> tuple[Floats, Floats]:
        """The gains and complexities of questions to linked tables, whose values are not kept."""
        past, leaves = self._columns.past, []
        assert past is not None
        for left, action, right in batch.tolist():
            question = QUESTIONS[ACTIONS[action]]
            leaves.append(asked(question, *(operands[left], operands[right])[: question.picks]))
        numbers = Operands.of_numbers(_single([past.values(leaf.query) for leaf in leaves]))
        gains = self._gains(numbers, _each(len(leaves)), self._rungs[-1])
        return gains, np.array(list(map(self._price.complexity, leaves)))

    def _merit(self, gains: Floats, inherited: Floats, complexity: Floats) -> Floats:
        left, before = (1 - np.clip(share, 0, 0.9999) for share in (gains, inherited))
        removed = np.log(before / left) / 2 * self._config.view_weights
        return removed - self._price.screened * complexity[..., None]

    def _credit(self, merit: Floats, reads_target: np.ndarray) -> Floats:
        """Views that agree add up."""
        trust = np.where(reads_target & (not self._columns.linear), self._config.target_trust, 1)
        return np.log1p(np.maximum(merit, 0) @ self._config.credit_weights * trust / self._noise)

    def _in_parallel(self, gains: Callable[..., Floats], candidates: Indices, rows: int) -> Floats:
        tasks = np.array_split(candidates, 1 + len(candidates) * rows // _CELLS_A_TASK)
        return np.concatenate(self._workers.local(gains, tasks))

    def _gains(self, arrays: Operands, candidates: Indices, rows: int) -> Floats:
        gains = self._by_view(screen(arrays, candidates, self._signals[:rows]))
        if rows in self._lines:
            straight = self._lines[rows].gains(standard_scores(arrays, candidates, rows))
            gains[:, View.INTERACTION] = straight
        return gains

    def _cell_gains(self, arrays: Operands, candidates: Indices) -> Floats:
        rule = self._config.smallest_cell, self._config.defined_share
        gains = screen_cells(arrays, candidates, np.hstack(self.views[1:]), *rule)
        return self._by_view(np.hstack([0 * gains[:, : gains.shape[1] // 2], gains]))

    def _by_view(self, gains: Floats) -> Floats:
        by_channel = gains.reshape(len(gains), len(View), self.views[0].shape[1])
        return np.nan_to_num(by_channel.sum(axis=2), posinf=0.0, neginf=0.0)

    def _averaged(self, calls: Sequence[Call]) -> Floats:
        """An average of the target mostly repeats what the model knows, which would drown the rest.
        So ask instead how well the same rows' residuals predict a row's own. The calls differ in
        their class alone."""
        call = calls[0]
        fitter = self._columns.quick_fitter if call.operator.costly else self._columns.fitter
        signals = np.hstack(self.views[1:])[: fitter.rows]
        with np.errstate(all="ignore"):
            weight = fitter.target.weight
            folds = [Target(signals[train], weight[train]) for train, _ in fitter.cross_fit.splits]
            guess = np.nan_to_num(fitter.cross_fitted(call, folds))
        guess -= guess.mean(axis=0)
        agreement = np.maximum((guess * signals).mean(axis=0), 0)
        gains = (agreement**2 / (guess.var(axis=0) + 1e-12)).reshape(2, -1).T
        labels = self._columns.fitter.target.channel_labels
        by_class = dict(zip((labels[c] for c in self._generator.channels), gains, strict=True))
        return np.array([[0.0, *by_class.get(each.label, (0.0, 0.0))] for each in calls])


def _core(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Call) and expr.operator is log_odds else expr


def _averages(expr: Expr) -> bool:
    return any(isinstance(part, Call) and part.operator.averages for part in (expr, *expr.args))


def _each(count: int) -> Indices:
    """The candidates that leave each operand as it is."""
    return np.column_stack([np.full(count, ITSELF), np.arange(count), np.arange(count)])


def _leaders(merit: Floats, count: int) -> Indices:
    """The best in each view."""
    return np.unique(np.argsort(-merit, axis=0, kind="stable")[: max(count, 64)])


def _single(columns: Sequence[Floats]) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.array(columns, dtype=np.float32)


def _as_arrays(columns: Columns, operands: Sequence[Expr]) -> Operands:
    keys = np.array([_key_codes(columns, expr) for expr in operands])
    return Operands(_single(list(map(columns.numbers, operands))), keys, keys.max(axis=1) + 1)


def _key_codes(columns: Columns, expr: Expr) -> np.ndarray:
    if (key := operand(columns, expr, cross, 0)) is None:
        return np.zeros(columns.fitter.rows, np.int32)
    return columns.fitter.keys(key).codes.astype(np.int32) + 1


def _signal(channels: Floats, weight: Floats) -> Floats:
    """Centred, with outliers pulled in and a total variance of one."""
    centred = (channels - channels.mean(axis=0)) * np.sqrt(weight)[:, None]
    bound = _WINSOR * np.sqrt(centred.var(axis=0).sum())
    centred = np.clip(centred, -bound, bound)
    centred -= centred.mean(axis=0)
    return centred / max(np.sqrt(centred.var(axis=0).sum()), 1e-300)


@remembered
def _bands(columns: Columns, expr: Expr) -> np.ndarray:
    if is_category(expr):
        return (columns.fitter.keys(expr).codes + 1).astype(np.uint32)
    return (ranks(columns.numbers(expr)) * _BANDS).astype(np.uint8)


def _interactions(generator: Generator) -> Floats:
    """The residuals of an additive model of the important columns, fitted by backfitting."""
    columns, importance = generator.columns, generator.result.importance
    leading = sorted(importance, key=lambda expr: -importance[expr])[
        : columns.config.columns_in_view
    ]
    target, residuals = columns.fitter.target, []
    link = expit if target.classes else np.positive
    for y in target.channels.T[generator.channels]:
        score = np.full(
            len(y), logit(np.clip(y.mean(), 1e-3, 1 - 1e-3)) if target.classes else y.mean()
        )
        for expr in leading * 2:
            bands, fitted = _bands(columns, expr), link(score)
            curvature = np.bincount(bands, fitted * (1 - fitted) if target.classes else None)
            score += (np.bincount(bands, y - fitted) / (curvature + 5))[bands]
        residuals.append(y - link(score))
    return np.column_stack(residuals)
