"""The two ways to arrive at a plan: by outer folds, or as the paper does."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from msgspec import structs

from fetchfe._confirm import doubts, strict
from fetchfe._confirm.agreement import Agreement
from fetchfe._confirm.dependence import Dependence, Suspect
from fetchfe._confirm.folds import outer_folds
from fetchfe._confirm.gain import Tested, accepts, upward_margin
from fetchfe._confirm.outer import BASELINE, PLAN, RAW, RETURNED, Job, run_folds
from fetchfe._confirm.paper import SearchedScores
from fetchfe._confirm.schedule import FOLD_FITS, model_rows, untimed_folds
from fetchfe._confirm.searching import INTERRUPT, OUT_OF_TIME
from fetchfe._expr.computing import Split
from fetchfe._expr.nodes import Expr
from fetchfe._fit.stages import Outcome, Stages
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers, open_workers
from fetchfe._plan.contents import Gain
from fetchfe._policy.base import Policy
from fetchfe._rows.sample import FeatureSet, formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.loop import Search

_STRICT_SHARE = 0.08  # of the budget, for stricter splits
_OTHER_FOLDS = "The folds of cv leave too few rows to search, so other folds tested the features."


class OuterFolds:
    """Search inside each outer fold, then on all rows. The folds decide whether that plan stays."""

    def __init__(self, stages: Stages, scorers: Scorers, outcome: Outcome, policy: Policy) -> None:
        self._stages, self._scorers, self._outcome, self._policy = stages, scorers, outcome, policy
        self._problem, self._budget = stages.problem, stages.budget
        self._progress, self._folds = stages.progress, stages.progress.folds
        self._dependence = Dependence(self._problem)
        stages.config = replace(stages.config, entities=self._dependence.entities)
        self._learned = 1.0  # the share of the table that trees had time to learn from

    def run(self, n_jobs: int | None, scheduler: str | None) -> None:
        if not (splits := self._splits()):
            return
        outcome, folds, job = self._outcome, self._folds, self._job(splits)
        outcome.stopped_by = OUT_OF_TIME
        try:
            self._stages.tell("Timing the model")
            with open_workers(None, 1, None):
                self._fit_model_to_budget(job)
            with open_workers(job, n_jobs, scheduler) as workers:
                if folds or self._budget.allows(model=FOLD_FITS - 1):
                    self._run_folds(job, workers)
                if folds:
                    self._search_all_rows_and_judge(job, workers.over(self._scorers))
        except KeyboardInterrupt:
            job.is_interrupted = True
        if job.is_interrupted:
            outcome.stopped_by = INTERRUPT
        outcome.skipped = sum(fold.failed for fold in folds)
        if outcome.features == job.inputs and (not outcome.gain or outcome.skipped == len(folds)):
            outcome.gain = Gain(0.0, 0.0, 0.0, job.metric.name, 0)  # nothing was tested
        state = self._progress.state  # whose epochs build on those of the folds
        epochs = max(fold.epochs for fold in folds) + (state.epoch if state else 0) if folds else 0
        outcome.warnings += self._stages.shortcomings(self._scorers, outcome, len(folds), epochs)

    def _splits(self) -> list[Split]:
        sample, given = self._problem.sample, self._problem.given_folds
        rows = sample.splitter, sample.target.weight, self._progress.seed
        if given and (splits := outer_folds(*rows, given)):
            return splits
        splits = outer_folds(*rows)
        self._outcome.warnings += [_OTHER_FOLDS] if given and splits else []
        return splits if self._budget.timed else splits[: untimed_folds(self._budget, len(splits))]

    def _job(self, splits: list[Split]) -> Job:
        problem, progress = self._problem, self._progress
        return Job(
            problem.sample,
            problem.inputs,
            problem.model,
            problem.metric,
            self._stages.config,
            self._policy,
            splits,
            progress.seed,
            progress.searched_rows,
            max(len(train) for train, _ in splits),
            progress.effort.epochs,
            returns_inputs=problem.output != "new",
        )

    def _fit_model_to_budget(self, job: Job) -> None:
        def fit(rows: int) -> None:
            fold, late = job.fold(job.folds[0], rows), self._budget.deadline()
            predict = partial(job.model.predict, fold, seed=job.seed, late=late)
            predict(job.inputs)
            job.predict_plain(predict, ())

        most, has_plain = job.model_rows, bool(job.plain)  # which sorts the tables, before timing
        readable = job.config.readable_rows(job.sample.text_width, self._budget.seconds)
        job.model_rows = model_rows(self._problem, int(min(most, readable)), self._budget, fit)
        job.plain_seconds = self._budget.cost(model=has_plain)
        if job.model_rows < most and not self._scorers.linear:
            self._learned = job.model_rows / len(job.sample)

    def _run_folds(self, job: Job, workers: Workers) -> None:
        try:
            self._stages.tell("Searching the outer folds")
            for fold in run_folds(job, len(self._folds), workers, self._budget):
                self._folds.append(fold)
                self._budget.costs |= fold.costs
                if not job.is_interrupted:  # a fold that was cut short is run again on a resume
                    self._stages.save()
                self._stages.tell("Searching the outer folds")
        except KeyboardInterrupt:
            if job.is_interrupted:
                raise
            job.is_interrupted = True
        except Exception:
            job.is_interrupted = True  # so that the other threads stop
            raise

    def _search_all_rows_and_judge(self, job: Job, workers: Workers) -> None:
        stages, outcome, folds = self._stages, self._outcome, self._folds
        tested = Tested.of(job.sample, job.metric, [(f.rows, f.predictions) for f in folds])
        tested.score(BASELINE)  # an error here is the metric's, so it rises
        is_accepted, agreement = accepts(tested), Agreement(folds, self._scorers)
        budget = self._final_budget()
        with budget.compiling_is_free():
            search = Search(self._scorers, workers, stages.config, self._progress.policy, budget)
            baseline = outcome.features = search.baseline()
            state = self._progress.state = self._progress.state or search.start(*agreement.start())
            # Where even one epoch would overrun, the plan is what the folds agree on.
            is_late = budget.cost(step=1, batch=1, cv=3) > budget.left() + self._budget.grace
            if not job.is_interrupted and (state.epoch or not is_late):
                outcome.stopped_by = stages.search(
                    search, self._scorers, state, self._strict_reserve
                )
                self._budget.costs |= budget.costs
            features = self._progress.state.features
            outcome.features = features if is_accepted else baseline

            stages.tell("Estimating the gain")
            budget.reserved = self._budget.reserved + self._strict_reserve(outcome.features)
            stages.describe(search, baseline, outcome)
        outcome.found_again = {e: agreement.count(e) for e in formulas_of(outcome.features)}
        searched_gain = math.log(search.proxy.error(job.inputs) / search.proxy.error(features))
        name = BASELINE if outcome.features == baseline else PLAN
        upward = upward_margin(folds, searched_gain) if name == PLAN else (0.0, 0.0)
        with self._warning_if_it_fails("The gain could not be estimated"):
            self._measure(job, workers, tested, name, upward)

    def _final_budget(self) -> Budget:
        """What is left, and on a resume also what the final search has had."""
        state, whole = self._progress.state, self._budget
        spent = state.history[-1].seconds if state else 0.0
        budget = Budget(max(whole.left(), 1e-3) + spent, self._progress.effort.epochs)
        budget.charge(spent)
        budget.costs |= whole.costs
        return budget

    def _measure(
        self, job: Job, workers: Workers, tested: Tested, name: str, upward: tuple[float, float]
    ) -> None:
        outcome = self._outcome
        gain = outcome.gain = tested.gain(RAW, RETURNED[name], upward, self._learned)
        if gain is None:
            return
        gain = tested.beside_plain(gain, RETURNED[name], job.model.gives_probabilities)
        splitter = job.sample.splitter
        if splitter.settled is not None and not self._problem.given_folds:
            rows = splitter.tested_on(*job.folds[0])
            gain = structs.replace(gain, tested_on=None if rows == "later rows" else rows)
        outcome.gain = gain
        if outcome.features != job.inputs:
            if beside := tested.gain(RAW, name, upward, self._learned):
                outcome.warnings += doubts.without_the_inputs(gain, beside)
            outcome.warnings += doubts.many_copies(job.sample.splitter)
        with self._warning_if_it_fails("The gain could not be checked on stricter splits"):
            others, suspects = [], self._suspects(outcome.features)
            each = max(self._strict_cost(), 1e-9)
            affordable = min(max(self._budget.left() / each, 1), len(suspects) * len(self._folds))
            for suspect in suspects[: int(affordable)]:
                most = max(int(affordable) // len(suspects), 1)
                arguments = job, suspect, outcome.features, most, workers, self._budget
                if own := strict.strictly_tested(*arguments):
                    others.append((suspect, own))
            if others:
                error = tested.error(RETURNED[name])
                outcome.gain = strict.worse_of(gain, error, others, self._problem.frame)
                outcome.warnings += doubts.of_stricter_splits(outcome.gain)

    def _suspects(self, features: FeatureSet) -> list[Suspect]:
        """Folds of the user's own say how new rows will relate to these."""
        return [] if self._problem.given_folds else self._dependence.suspects(features)

    def _strict_reserve(self, features: FeatureSet) -> float:
        """Seconds for the stricter splits: for one fold at least, if any is called for."""
        each, count = self._strict_cost(), len(self._suspects(features))
        wanted = each * count * len(self._folds)
        return min(wanted, max(each, _STRICT_SHARE * self._budget.seconds))

    def _strict_cost(self) -> float:
        """Seconds for one fold of a stricter split: its features, and the model's fits."""
        return self._budget.cost(model=FOLD_FITS, features=1)

    @contextmanager
    def _warning_if_it_fails(self, consequence: str) -> Iterator[None]:
        """The user's model or metric may raise anything, and the accepted plan still stands."""
        try:
            yield
        except Exception as error:
            message = f"{consequence}: scoring the model raised {type(error).__name__}."
            self._outcome.warnings.append(message)
            self._outcome.quoting[message] = str(error)


class PaperProtocol:
    """One search. The model then scores its best sets on the same folds, and the best one stays."""

    def __init__(self, stages: Stages, scorers: Scorers, outcome: Outcome) -> None:
        self._stages, self._scorers, self._outcome = stages, scorers, outcome

    def run(self, n_jobs: int | None, scheduler: str | None) -> None:
        stages, outcome, scorers = self._stages, self._outcome, self._scorers
        outcome.stopped_by = OUT_OF_TIME
        with open_workers(scorers, n_jobs, scheduler) as workers:
            search = Search(scorers, workers, stages.config, stages.progress.policy, stages.budget)
            judge = SearchedScores(stages.problem, scorers, workers, stages.budget)
            try:
                self._find(search, judge)
            except KeyboardInterrupt:
                outcome.stopped_by = INTERRUPT
        if scores := judge.scores:
            outcome.features = judge.best
            outcome.searched = next(iter(scores.values())), scores[judge.best]
        outcome.skipped, state = judge.skipped, stages.progress.state
        tried = max(len(scores) - 1, 0) + judge.skipped
        outcome.warnings += stages.shortcomings(
            scorers, outcome, tried, state.epoch if state else 0
        )

    def _find(self, search: Search, judge: SearchedScores) -> None:
        stages, outcome, config = self._stages, self._outcome, self._stages.config
        stages.tell("Scoring the raw table")
        baseline = outcome.features = search.baseline()
        judge.score_baseline(baseline)
        if not stages.budget.allows(model=1):
            return
        state = stages.progress.state or search.start()
        outcome.stopped_by = stages.search(search, self._scorers, state, lambda _: judge.reserve())
        state = stages.progress.state or state

        stages.tell("Scoring the best sets")
        stages.budget.reserved = judge.reserve()
        stages.describe(search, baseline, outcome)
        stages.budget.reserved = stages.budget.cost(cv=2)
        allowed = (
            features
            for features in (state.features, *state.runners_up)
            if config.limits.allow(features) and len(formulas_of(features)) <= config.max_features
        )
        importances: dict[FeatureSet, dict[Expr, float]] = {}

        def as_returned(features: FeatureSet) -> FeatureSet:
            """A forest's score depends on the order of its columns."""
            own = search.proxy.importance(features)
            ranked = sorted(formulas_of(features), key=lambda expr: -own[expr])
            ordered = config.limits.completed((*inputs_of(features), *ranked))
            importances[ordered] = own
            return ordered

        judge.compare(map(as_returned, allowed), 2 if outcome.stopped_by == INTERRUPT else None)
        outcome.contributions = importances.get(judge.best, outcome.contributions)
