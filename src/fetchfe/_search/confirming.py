"""The top rungs: the user's real model chooses among a few tables, then the gain is estimated."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from fetchfe._expr.nodes import Expr
from fetchfe._plan.contents import Gain
from fetchfe._scoring.bench import Bench, Panel
from fetchfe._scoring.metrics import Drop, error_drop
from fetchfe._scoring.models import OutOfTime, constant_prediction
from fetchfe._scoring.sample import Fold, Sample, Table, is_category
from fetchfe._scoring.workers import Workers
from fetchfe._search.budget import Budget
from fetchfe._search.climbing import features_of, inputs_of
from fetchfe._search.memory import Memory
from fetchfe._table.values import Floats, Indices

_BLOCKS = 30
_MANY_LEVELS = 50
_MOST_ROWS = 100_000
_PILOT_ROWS = 400
_CONFIRMING_SHARE = 0.35  # of the budget
_TABLES = 5  # that confirming has time for, besides the raw one
_WIDER_TABLE = 1.6  # how much longer a fit takes with the new features
_UNTIMED_SHORTLIST = 16


@dataclass(frozen=True)
class Verdict:
    """`merit` is None for a table that is not clearly better than the raw one."""

    table: Table
    score: float
    merit: float | None


class Confirmer:
    """Keeps the best table confirmed so far, which at first is the raw one."""

    def __init__(self, bench: Bench, workers: Workers, budget: Budget, raw: Table) -> None:
        self._bench, self._workers, self._budget, self._raw = bench, workers, budget, raw
        self.best = self.baseline = Verdict(raw, np.nan, 0.0)
        self.skipped = 0
        self.seconds_per_table = 0.0
        self._searched_only = not len(bench.fresh)
        self.judged: set[Table] = set()

    def start(self) -> None:
        """Score the raw table. An error here is the model's own, so it is not caught."""
        self._panel = self._affordable_panel()
        sample, self._folds = self._bench.panel(self._panel)
        self._tested = np.unique(np.concatenate([fold.test for fold in self._folds]))
        self._sample = sample[self._tested]
        started = time.time()
        (predictions,) = self._predict([self._raw], self._budget.deadline, guarded=False)
        self.seconds_per_table = time.time() - started
        self._before = self._pooled(predictions)
        self.best = self.baseline = Verdict(self._raw, self._score(predictions), 0.0)

    @property
    def seconds_per_fit(self) -> float:
        return self.seconds_per_table / -(-len(self._folds) // self._workers.width)

    @property
    def training_rows(self) -> int:
        return self._panel.rows

    def reserve(self) -> float:
        """The seconds to leave for choosing the result."""
        if self._searched_only:
            wanted = 200 * _WIDER_TABLE * self.seconds_per_table
        else:
            wanted = _TABLES * _WIDER_TABLE * self.seconds_per_table
        least = _WIDER_TABLE * self.seconds_per_table
        return max(least, min(wanted, _CONFIRMING_SHARE * self._budget.seconds))

    def choose(self, memory: Memory, importance: Mapping[Expr, float], spare: float) -> None:
        """Judge tables, the likeliest first, until only `spare` seconds are left."""
        deadline = self._budget.deadline - spare
        found = ranked(memory.table, importance)
        if self._searched_only:
            others = list(memory.shortlist)[: None if self._budget.timed else _UNTIMED_SHORTLIST]
            tables = [found, *(ranked(table, importance) for table in others)]
            for table in tables:
                self.judge(table, deadline)
            return
        features = features_of(found)
        whole = (*self._raw, *features)
        self.judge(whole, deadline)
        self.judge((*self._raw, *features[: (len(features) + 1) // 2]), deadline)
        self.judge(
            (*self._without_idle(found, importance), *features_of(self.best.table)), deadline
        )
        inputs = inputs_of(self.best.table)
        self.judge((*inputs, *features_of(ranked(memory.opening, importance))), deadline)
        self.judge((*inputs, *features[: (len(features) + 4) // 5]), deadline)
        self._prune(deadline)

    def judge(self, table: Table, deadline: float) -> None:
        expected = self.seconds_per_table
        if (
            table == self._raw
            or not table
            or table in self.judged
            or time.time() + expected > deadline
        ):
            return
        self.judged.add(table)
        started = time.time()
        try:
            (predictions,) = self._predict([table], deadline, guarded=True)
        except OutOfTime:
            return
        self.seconds_per_table = time.time() - started
        if any(part is None for part in predictions):
            self.skipped += 1
            return
        score = self._score(predictions)
        merit = (
            score - self.baseline.score if self._searched_only else self._merit(table, predictions)
        )
        if merit is not None and merit > (self.best.merit or 0.0):
            self.best = Verdict(table, score, merit)

    def _prune(self, deadline: float) -> None:
        """Drop the last quarter of the features for as long as that does no harm."""
        while len(features := features_of(self.best.table)) > 1:
            before = self.best
            self.judge((*inputs_of(before.table), *features[: len(features) * 3 // 4]), deadline)
            if self.best is before:
                return

    def _without_idle(self, found: Table, importance: Mapping[Expr, float]) -> Table:
        """The inputs that the search kept, less categories with so many levels that they mislead."""
        keys = self._bench.rungs[-1].keys
        crowded = [e for e in found if is_category(e) and len(keys(e).levels) > _MANY_LEVELS]
        linear = self._bench.model.family == "linear"
        return tuple(expr for expr in inputs_of(found) if linear or expr not in crowded)

    def _merit(self, table: Table, predictions: Sequence[Floats]) -> float | None:
        """The drop in error, less a price per change, if it passes the significance rule.

        Rows that the search saw flatter the table, so those that it never saw must agree. They
        must also show that the model beats a constant, which on a noise target it cannot.
        """
        bench, sample, after = self._bench, self._sample, self._pooled(predictions)
        fresh = np.flatnonzero(np.isin(sample.splitter.rows, bench.pool.splitter.rows[bench.fresh]))
        if len(fresh) < 2:
            fresh = np.arange(len(sample))
        overall = self._drop(np.arange(len(sample)), self._before, after)
        unseen = self._drop(fresh, self._before, after)
        signal = self._drop(fresh, constant_prediction(sample.target, len(sample)), after)
        if bench.__dict__.get("trace") is not None:
            bench.trace.append((table, overall, unseen, signal))
        if overall.z < 1.5 or unseen.z < 0.75 or signal.z < 2:
            return None
        changes = len(features_of(table)) + 2 * (len(self._raw) > len(inputs_of(table)))
        return (overall.share + unseen.share) / 2 - 2e-4 * changes

    def _drop(self, rows: Indices, before: Floats, after: Floats) -> Drop:
        blocks = self._sample.splitter[rows].parts(_BLOCKS, self._bench.seed)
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

    def _predict(
        self, tables: Sequence[Table], deadline: float, guarded: bool
    ) -> list[list[Floats]]:
        count = len(self._folds)
        tasks = [(table, self._panel, fold, deadline) for table in tables for fold in range(count)]
        results = self._workers.map(_guarded_predict if guarded else Bench.predict, tasks)
        return [results[i : i + count] for i in range(0, len(results), count)]

    def _affordable_panel(self) -> Panel:
        """As many rows and folds as the budget allows, found by timing ever larger fits."""
        bench, rows = self._bench, min(len(self._bench.pool), _MOST_ROWS)
        if self._searched_only:
            rows = len(bench.pool)
        folds, repeats = (4, 3) if rows < 1_500 else (4, 2) if rows < 5_000 else (4, 1)
        if not self._budget.timed:
            return Panel(rows, folds, repeats)
        tables = 2 if self._searched_only else 1 + _TABLES * _WIDER_TABLE
        share = _CONFIRMING_SHARE * self._budget.seconds * self._workers.width
        allowance = share / tables / len(bench.given or range(folds))
        size = min(rows, _PILOT_ROWS)
        while True:
            started = time.time()
            bench.predict(self._raw, Panel(size, folds), 0, self._budget.deadline)
            took = time.time() - started
            affordable = int(size * max(allowance / took, 1))
            if (
                size == rows
                or affordable >= rows * repeats
                or affordable < 2 * size
                or size * 3 > rows
            ):
                break
            size = min(rows, 4 * size, affordable)
        if affordable < rows * 0.7:
            return Panel(min(rows, int(1.5 * affordable)) if took < allowance else size, 2)
        return Panel(rows, folds, int(np.clip(affordable // rows, 1, repeats)))


def _guarded_predict(bench: Bench, *task: object) -> Floats | None:
    try:
        predicted = bench.predict(*task)  # type: ignore[arg-type]
    except OutOfTime:
        raise
    except Exception:  # the user's model may raise anything; the table is skipped and counted
        return None
    return predicted if np.isfinite(predicted).all() else None


def ranked(table: Table, importance: Mapping[Expr, float]) -> Table:
    """The table in the order of the output: inputs, then features, the most useful first."""
    features = sorted(features_of(table), key=lambda expr: -importance.get(expr, 0.0))
    return (*inputs_of(table), *features)


def estimate(
    bench: Bench,
    workers: Workers,
    whole: Sample,
    aside: Indices,
    tables: Sequence[Table],
    rows: int,
) -> Gain | None:
    """The gain of the second table over the first, on rows that took no part in choosing."""
    known = np.setdiff1d(bench.pool.splitter.rows, aside)
    train = np.sort(np.random.default_rng(bench.seed).permutation(known)[:rows])
    fold = Fold(whole, (train, aside), bench.seed)
    before, after = workers.local(
        lambda table: bench.model.predict(fold, table, bench.seed), tables
    )
    blocks = whole.splitter[aside].parts(_BLOCKS, bench.seed)
    drop = error_drop(bench.metric, fold.test_target, before, after, blocks)
    if not np.isfinite(drop.error):
        return None
    margin = stats.t.ppf(0.975, drop.blocks - 1) * drop.error
    figures = (100 * float(drop.share + side * margin) for side in (0, -1, 1))
    return Gain(*figures, metric=bench.metric.name, rows=len(aside))
