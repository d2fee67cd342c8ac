"""The user's real model and metric judge a few tables against the raw one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fetchfe._scoring.bench import Bench, Panel
from fetchfe._scoring.metrics import Drop, error_drop
from fetchfe._scoring.models import OutOfTime, constant_prediction
from fetchfe._scoring.sample import Table
from fetchfe._scoring.workers import Workers
from fetchfe._search import pacing, sizing
from fetchfe._search.budget import Budget
from fetchfe._search.memory import SHORTLIST
from fetchfe._search.tables import costly_parts, features_of, inputs_of
from fetchfe._table.values import Floats, Indices

# The significance rule, in standard errors.
_ON_FRESH_ROWS = 0.25
_ON_ALL_PLUS_FRESH = 2.5
_OVER_A_CONSTANT = 2.5

_PRICE = 1.5e-4  # of one feature, as a share of the error
_PARSIMONY = 0.15  # standard errors that a table may lose to be half as large
_DROPPING_COST, _MODEL_COST = 2, 8  # in features
_SMALLEST_CLASS = 3


@dataclass(frozen=True)
class Verdict:
    table: Table
    score: float  # the mean over the folds; under the paper's protocol only
    merit: float


class Confirmer:
    """Keeps the best table confirmed so far, which at first is the raw one."""

    def __init__(self, bench: Bench, workers: Workers, budget: Budget, raw: Table) -> None:
        self._bench, self._workers, self._budget, self._raw = bench, workers, budget, raw
        self.best = self.baseline = Verdict(raw, np.nan, -np.inf)
        self.judged: set[Table] = set()
        self.skipped = 0
        self.hurried = False  # some table went unjudged for lack of time
        self._noise = 0.0  # the standard error of the first gain confirmed
        self._searched_only = not len(bench.fresh)

    def start(self) -> None:
        """Score the raw table. An error here is the model's or the metric's, so it rises."""
        bench = self._bench
        self.panel: Panel = sizing.affordable_panel(
            bench, self._raw, self._budget, self._workers.width
        )
        sample, self._folds = bench.panel(self.panel)
        self._tested = np.unique(np.concatenate([fold.test for fold in self._folds]))
        self._sample = sample[self._tested]
        started = time.time()
        predictions = self._predict(Bench.predict, self._raw, self._budget.deadline)
        self._seconds, self._columns = time.time() - started, len(self._raw)
        self._before = self._pooled(predictions)
        bench.metric.score(self._sample.target, self._before)
        self.best = self.baseline = Verdict(self._raw, self._score(predictions), -np.inf)

    def seconds_for(self, table: Table) -> float:
        """To judge it, going by the last table. About half of a fit grows with the columns."""
        return self._seconds * (0.5 + 0.5 * len(table) / self._columns)

    def seconds_to_estimate(self, table: Table) -> float:
        """One fit beside another, on more rows than a fold has."""
        turns = -(-len(self._folds) // self._workers.width)
        larger = self.panel.folds / (self.panel.folds - 1)
        return self.seconds_for(table) / turns * larger * (1.2 if self._workers.width > 1 else 2)

    def reserve(self, table: Table) -> float:
        """The seconds to leave for choosing the result, if it is like this table."""
        each = self.seconds_for(table) * (1 + 0.25 * len(costly_parts(table)))
        wanted = each * (SHORTLIST if self._searched_only else sizing.TABLES)
        return max(each, min(wanted, pacing.CONFIRMING_SHARE * self._budget.seconds))

    def judge(self, table: Table, deadline: float) -> None:
        """Make it the best if it is, unless there is no time to find out."""
        if not table or table == self._raw or table in self.judged:
            return
        started = time.time()
        if started + 0.6 * self.seconds_for(table) > deadline:
            self.hurried = True
            return
        try:
            predictions = self._predict(_guarded_predict, table, deadline)
        except OutOfTime:
            self.hurried = True
            return
        self.judged.add(table)
        if any(part is None for part in predictions):
            self.skipped += 1
            return
        self._seconds, self._columns = time.time() - started, len(table)
        score = self._score(predictions)
        if self._searched_only:
            merit = score if score > self.baseline.score else -np.inf
        else:
            merit = self._merit(table, self._pooled(predictions))
        if merit > self.best.merit:
            self.best = Verdict(table, score, merit)

    def _merit(self, table: Table, after: Floats) -> float:
        """The drop in error less a price per change, if it passes the significance rule.

        Rows that the search saw flatter the table, so those that it never saw must agree. They
        must also show that the model beats a constant, which on a noise target it cannot.
        """
        bench, sample = self._bench, self._sample
        rows = self._telling_rows
        fresh = rows[np.isin(sample.splitter.rows[rows], bench.pool.splitter.rows[bench.fresh])]
        fresh = fresh if len(fresh) > 1 else rows
        overall, unseen = (self._drop(part, self._before, after) for part in (rows, fresh))
        signal = self._drop(fresh, constant_prediction(sample.target, len(sample)), after)
        clear = unseen.z >= _ON_FRESH_ROWS and overall.z + unseen.z >= _ON_ALL_PLUS_FRESH
        if not clear or signal.z < _OVER_A_CONSTANT:
            return -np.inf
        cost = len(features_of(table)) + _MODEL_COST * len(costly_parts(table))
        cost += _DROPPING_COST * (len(inputs_of(table)) < len(self._raw))
        share = (overall.share + unseen.share) / 2
        # A large gain makes room for more features; the price is then of the error that is left.
        net = share - _PRICE * cost * (1 - share)
        self._noise = self._noise or overall.error
        return net - _PARSIMONY * self._noise * np.log2(1 + cost) if net > 0 else -np.inf

    @cached_property
    def _telling_rows(self) -> Indices:
        """Without those that would only add noise: a class too rare to be learned, or a far
        outlier of an input, from which the model extrapolates wildly with or without features."""
        target = self._sample.target
        if target.classes:
            classes = target.values.astype(int)
            return np.flatnonzero(np.bincount(classes)[classes] >= _SMALLEST_CLASS)
        sane = np.abs(self._before[:, 0] - target.values) <= 2 * np.ptp(target.values)
        return np.flatnonzero(sane | (sane.mean() < 0.99))

    def _drop(self, rows: Indices, before: Floats, after: Floats) -> Drop:
        blocks = self._sample.splitter[rows].blocks(self._bench.seed)
        target = self._sample.target[rows]
        return error_drop(self._bench.metric, target, before[rows], after[rows], blocks)

    def _score(self, predictions: Sequence[Floats]) -> float:
        scores = map(self._bench.metric.score, (f.test_target for f in self._folds), predictions)
        return float(np.mean(list(scores))) if self._searched_only else np.nan

    def _pooled(self, predictions: Sequence[Floats]) -> Floats:
        """Each tested row's prediction, averaged over the folds that tested it."""
        total = np.zeros((len(self._tested), predictions[0].shape[1]))
        count = np.zeros((len(self._tested), 1))
        for fold, predicted in zip(self._folds, predictions, strict=True):
            rows = self._tested.searchsorted(fold.test)
            total[rows] += predicted
            count[rows] += 1
        return total / count

    def _predict(self, predict: Any, table: Table, deadline: float) -> list[Floats]:
        """Good features keep a model learning for far longer than the raw table does. Until one
        table has a verdict, each fold gets its share of the time, as a weaker model beats none."""
        now, turns = time.time(), np.arange(len(self._folds)) // self._workers.width + 1
        rationed = not self.judged and table != self._raw
        wrap_ups = now + (0.9 * (deadline - now) if rationed else np.inf) * turns / turns[-1]
        tasks = [(table, self.panel, i, deadline, at) for i, at in enumerate(wrap_ups.tolist())]
        return self._workers.map(predict, tasks)


def _guarded_predict(bench: Bench, *task: Any) -> Floats | None:
    try:
        predicted = bench.predict(*task)
    except OutOfTime:
        raise
    except Exception:  # the user's model may raise anything; the table is skipped and counted
        return None
    return predicted if np.isfinite(predicted).all() else None
