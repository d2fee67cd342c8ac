"""The whole search inside each outer fold, and the model's predictions for the rows it left out."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from fetchfe._confirm.schedule import WIDER, Schedule, model_rows
from fetchfe._confirm.searching import RowCost, run_epochs
from fetchfe._confirm.state import (
    BASELINE,
    CONSTANT,
    INTERRUPT,
    PLAIN,
    PLAN,
    RAW,
    RETURNED,
    FitState,
    FoldResult,
)
from fetchfe._expr.computing import Split
from fetchfe._expr.linked import Linked
from fetchfe._expr.nodes import column_names
from fetchfe._history.plain import plain_queries
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._rows.sample import FeatureSet, Fold, formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.loop import Search
from fetchfe._table.values import Floats

FEWEST_TESTED_ROWS = 2_000  # however slow the model, as it predicts faster than it learns
_SEED_STEP = 7_919
_ROW_SECONDS = 2.5  # a fold searches as many rows as a whole fit would in so many times its time


class Job:
    """All of a fit that a worker needs to run a fold."""

    def __init__(self, fit: FitState, folds: Sequence[Split]) -> None:
        problem = fit.problem
        self.sample, self.inputs, self.folds = problem.sample, problem.inputs, folds
        self.model, self.metric = problem.model, problem.metric
        self.config, self.policy, self.seed = fit.config, fit.fresh_policy, fit.seed
        self.searched_rows, self.epochs = fit.searched_rows, fit.budget.epochs
        self.returns_inputs = problem.output != "new"
        self.model_rows = max(len(train) for train, _ in folds)
        self.learned = 1.0  # the share of the table that trees have time to learn from
        self.plain_seconds = 0.0  # for one fit with the plain features
        self.is_interrupted = False

    def time_model(self, budget: Budget) -> None:
        """Find how many rows the model can afford."""

        def fit(rows: int) -> None:
            fold = self.fold(self.folds[0], rows)
            predict = partial(self.model.predict, fold, seed=self.seed, late=budget.deadline())
            predict(self.inputs)
            self.predict_plain(predict, ())

        most, has_plain = self.model_rows, bool(self.plain)  # which sorts the tables, before timing
        readable = int(min(most, self.config.readable_rows(self.sample.text_width, budget.seconds)))
        self.model_rows = model_rows(self.model, self.sample, readable, budget, fit)
        self.plain_seconds = budget.cost(model=has_plain)
        if self.model_rows < most and self.model.family != "linear":
            self.learned = self.model_rows / len(self.sample)

    def fold(self, split: Split, rows: int | None = None) -> Fold:
        """On as many rows as the model can afford."""
        rows = rows or self.model_rows
        train, test = split[0][:rows], split[1][: max(rows, FEWEST_TESTED_ROWS)]
        return Fold(self.sample, (np.sort(train), np.sort(test)), self.seed)

    def returned(self, features: FeatureSet) -> FeatureSet:
        """A plan that changes nothing is measured as the raw table, whatever it returns."""
        return features if self.returns_inputs or features == self.inputs else formulas_of(features)

    @cached_property
    def plain(self) -> FeatureSet:
        """Recency, frequency and sums, of the related tables that have a time."""
        past, rows = self.sample.past, self.folds[0][0][:FEWEST_TESTED_ROWS]
        return tuple(map(Linked, plain_queries(past[rows]))) if past else ()

    def predict_plain(self, predict: Callable[[FeatureSet], Floats], plan: FeatureSet) -> Any:
        """From those and the inputs, less the keys and the time that the plan drops. A model
        learns these by heart, so the plan would win just by dropping them."""
        if not (self.plain and self.sample.past):
            return None
        schema = self.sample.past.schema
        keys = (key for table in schema.tables if not table.parent for key in table.parent_keys)
        dropped = {each.label for each in (*keys, schema.time) if each}
        dropped -= column_names(inputs_of(plan))
        inputs = (expr for expr in self.inputs if not column_names([expr]) & dropped)
        return _guarded(predict, self.returned((*inputs, *self.plain)))

    def run(
        self, index: int, seconds: float | None, slack: float, workers: Workers | None = None
    ) -> FoldResult | None:
        """Past its `seconds` and the `slack`, LightGBM makes do with the trees that it has."""
        if self.is_interrupted:
            return None
        budget, seed = Budget(seconds, self.epochs), self.seed + _SEED_STEP * (index + 1)
        width = len(self.inputs) + self.sample.text_width
        affordable = self.config.affordable_rows(width, _ROW_SECONDS * budget.seconds)
        searched = self.sample[self.folds[index][0][: min(self.searched_rows, affordable)]]
        scorers = Scorers(searched, self.inputs, self.model, self.metric, seed)
        workers = workers.over(scorers) if workers else Workers(scorers, None, 1, None)
        fold = self.fold(self.folds[index])

        @cache
        def predict(features: FeatureSet) -> Floats:
            return self.model.predict(fold, features, seed, budget.deadline(grace=slack))

        with budget.compiling_is_free():
            search = Search(scorers, workers, self.config, deepcopy(self.policy), budget)
            with budget.measure("model"):
                predict(self.inputs)
            baseline, row_cost = search.baseline(), RowCost(scorers, budget)
            tables = {CONSTANT: (), RAW: self.inputs, BASELINE: baseline}
            tables[RETURNED[BASELINE]] = self.returned(baseline)
            predictions = {name: predict(features) for name, features in tables.items()}
            raw_error = search.proxy.error(self.inputs)
            # A log may leave the raw table no column, so its fit says little of the plan's.
            budget.costs["model"] = max(budget.cost(model=1), self.plain_seconds / WIDER)

            def reserve(features: FeatureSet) -> float:
                fits = budget.cost(model=WIDER + (not self.returns_inputs)) + self.plain_seconds
                return fits + row_cost(features) * (len(fold.train) + len(fold.test))

            state, reason = run_epochs(search, search.start(), reserve, lambda: self.is_interrupted)
            self.is_interrupted |= reason == INTERRUPT
            if not state.epoch:
                return None
            budget.costs["features"] = row_cost(state.features) * (len(fold.train) + len(fold.test))
            own = [_guarded(predict, f) for f in (state.features, self.returned(state.features))]
            if (plain := self.predict_plain(predict, state.features)) is not None:
                predictions[PLAIN] = plain
        failed = any(each is None for each in own)
        if failed:
            own = [predictions[BASELINE], predictions[RETURNED[BASELINE]]]
        predictions |= zip((PLAN, RETURNED[PLAN]), own, strict=True)
        found = formulas_of(baseline if failed else state.features), state.candidates
        gain = math.log(raw_error / search.proxy.error(state.features))
        return FoldResult(*found, fold.test, predictions, gain, state.epoch, failed, budget.costs)


def _guarded(predict: Callable[[FeatureSet], Floats], features: FeatureSet) -> Any:
    try:
        predicted = predict(features)
    except Exception:  # the user's model may raise anything; the plan is skipped and counted
        return None
    return predicted if np.isfinite(predicted).all() else None


def run_folds(fit: FitState, job: Job, workers: Workers) -> None:
    """Add to the fit's folds. After a first Ctrl-C, the job is marked and the fit goes on."""
    try:
        fit.tell("Searching the outer folds")
        for fold in _in_waves(job, len(fit.folds), workers, fit.budget):
            fit.folds.append(fold)
            fit.budget.costs |= fold.costs
            if not job.is_interrupted:  # a fold that was cut short is run again on a resume
                fit.save(fit)
            fit.tell("Searching the outer folds")
    except BaseException as error:
        goes_on = isinstance(error, KeyboardInterrupt) and not job.is_interrupted
        job.is_interrupted = True  # so that the other threads stop
        if not goes_on:
            raise


def _in_waves(job: Job, done: int, workers: Workers, budget: Budget) -> Iterator[FoldResult]:
    """The job's folds after the first `done`, in order, while there is time for them."""
    indices = range(len(job.folds))
    waves = [indices[start : start + workers.width] for start in indices[done :: workers.width]]
    schedule = Schedule(budget, len(waves)) if budget.timed else None
    for wave in waves:
        if job.is_interrupted or (wave.start and schedule and not schedule.allows_wave()):
            return
        started = budget.spent()
        seconds = schedule.seconds if schedule else None
        slack = budget.left() - (seconds or 0.0)
        if len(wave) == 1 and not workers.is_remote:  # a lone fold may as well use every thread
            yield from filter(None, [job.run(wave.start, seconds, slack, workers)])
        else:
            yield from _awaited(job, workers, [(index, seconds, slack) for index in wave])
        if schedule:
            schedule.note(budget.spent() - started)


def _awaited(job: Job, workers: Workers, tasks: list[tuple[Any, ...]]) -> Iterator[FoldResult]:
    """After Ctrl-C, threads end their epoch and test what they have. A second one gives up."""
    for wait in workers.start(Job.run, tasks):
        try:
            result = wait()
        except KeyboardInterrupt:
            if job.is_interrupted or workers.is_remote:
                raise
            job.is_interrupted = True
            result = wait()
        if result:
            yield result
