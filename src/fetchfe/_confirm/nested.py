"""Nested cross-validation: search inside each outer fold, then on all rows.

The folds decide whether that last plan stays, and measure its gain.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from fetchfe._confirm import doubts
from fetchfe._confirm.agreement import Agreement
from fetchfe._confirm.dependence import Dependence
from fetchfe._confirm.folds import outer_folds
from fetchfe._confirm.gain import Tested, accepts, upward_margin
from fetchfe._confirm.outer import Job, run_folds
from fetchfe._confirm.schedule import WIDER
from fetchfe._confirm.searching import rank_features, run_final_search
from fetchfe._confirm.state import BASELINE, INTERRUPT, OUT_OF_TIME, PLAN, RAW, RETURNED, FitState
from fetchfe._confirm.strict import StricterSplits
from fetchfe._expr.computing import Split
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers, open_workers
from fetchfe._plan.contents import Gain
from fetchfe._rows.sample import formulas_of
from fetchfe._search.budget import Budget
from fetchfe._search.loop import Search

_FEWEST_UNTIMED_FOLDS = 2
_OTHER_FOLDS = "The folds of cv leave too few rows to search, so other folds tested the features."


def search_and_confirm(
    fit: FitState, scorers: Scorers, n_jobs: int | None, scheduler: str | None
) -> None:
    if not (splits := _splits(fit)):
        return
    dependence = Dependence(fit.problem)
    fit.config = replace(fit.config, entities=dependence.entities)
    job, fit.stopped_by = Job(fit, splits), OUT_OF_TIME
    try:
        fit.tell("Timing the model")
        with open_workers(None, 1, None):
            job.time_model(fit.budget)
        with open_workers(job, n_jobs, scheduler) as workers:
            if fit.folds or fit.budget.allows(model=WIDER):
                run_folds(fit, job, workers)
            if fit.folds:
                _conclude(fit, job, scorers, workers.over(scorers), dependence)
    except KeyboardInterrupt:
        job.is_interrupted = True
    if job.is_interrupted:
        fit.stopped_by = INTERRUPT

    fit.skipped = sum(fold.failed for fold in fit.folds)
    if fit.features == job.inputs and (not fit.gain or fit.skipped == len(fit.folds)):
        fit.gain = Gain(0.0, 0.0, 0.0, job.metric.name, 0)  # nothing was tested
    # The final search's epochs build on those of the folds.
    epochs = max((fold.epochs + fit.state.epoch for fold in fit.folds), default=0)
    fit.warnings += doubts.all_failed(fit, len(fit.folds))
    fit.warnings += doubts.too_little_time(fit, scorers.sample, epochs)


def _splits(fit: FitState) -> list[Split]:
    sample, given = fit.problem.sample, fit.problem.given_folds
    if given and (splits := outer_folds(sample.splitter, sample.target.weight, fit.seed, given)):
        return splits
    splits = outer_folds(sample.splitter, sample.target.weight, fit.seed)
    fit.warnings += [_OTHER_FOLDS] if given and splits else []
    if fit.budget.timed:
        return splits
    # Without a clock the epochs say how much work is wanted: a fold for each.
    return splits[: int(min(len(splits), max(fit.budget.epochs, _FEWEST_UNTIMED_FOLDS)))]


def _conclude(
    fit: FitState, job: Job, scorers: Scorers, workers: Workers, dependence: Dependence
) -> None:
    """Search all rows, from what the folds agree on. Keep that plan if theirs helped."""
    tested = Tested.of(job.sample, job.metric, [(f.rows, f.predictions) for f in fit.folds])
    tested.score(BASELINE)  # an error here is the metric's, so it rises
    is_accepted, agreement = accepts(tested), Agreement(fit.folds, scorers)
    stricter, budget = StricterSplits(fit, job, dependence), _final_budget(fit)
    with budget.compiling_is_free():
        search = Search(scorers, workers, fit.config, fit.policy, budget)
        baseline = fit.features = search.baseline()
        if not fit.state.epoch:
            fit.state = search.start(*agreement.start())
        if not job.is_interrupted:
            run_final_search(fit, search, scorers, stricter.reserve)
            fit.budget.costs |= budget.costs
        fit.features = fit.state.features if is_accepted else baseline

        fit.tell("Estimating the gain")
        budget.reserved = fit.budget.reserved + stricter.reserve(fit.features)
        rank_features(fit, search, baseline)
    fit.found_again = {expr: agreement.count(expr) for expr in formulas_of(fit.features)}

    searched = math.log(search.proxy.error(job.inputs) / search.proxy.error(fit.state.features))
    table = BASELINE if fit.features == baseline else PLAN
    with _warning_if_it_fails(fit, "The gain could not be estimated"):
        fit.gain = _gain(fit, job, tested, table, searched)
    if fit.gain:
        with _warning_if_it_fails(fit, "The gain could not be checked on stricter splits"):
            stricter.check(fit.gain, tested.error(RETURNED[table]), workers)


def _final_budget(fit: FitState) -> Budget:
    """What is left, and on a resume also what the final search has had."""
    spent = fit.state.history[-1].seconds if fit.state.history else 0.0
    budget = Budget(max(fit.budget.left(), 1e-3) + spent, fit.budget.epochs)
    budget.charge(spent)
    budget.costs |= fit.budget.costs
    return budget


def _gain(fit: FitState, job: Job, tested: Tested, table: str, searched_gain: float) -> Gain | None:
    """Of the folds' plans, or of their baselines: whichever `table` stands for the fit's."""
    upward = upward_margin(fit.folds, searched_gain) if table == PLAN else (0.0, 0.0)
    if (gain := tested.gain(RAW, RETURNED[table], upward, job.learned)) is None:
        return None
    gain = tested.beside_plain(gain, RETURNED[table], job.model.gives_probabilities)
    splitter = job.sample.splitter
    if splitter.known_from is not None and not fit.problem.given_folds:
        rows = splitter.tested_on(*job.folds[0])
        gain = structs.replace(gain, tested_on=None if rows == "later rows" else rows)
    if fit.features != job.inputs:
        if beside := tested.gain(RAW, table, upward, job.learned):
            fit.warnings += doubts.without_the_inputs(gain, beside)
        fit.warnings += doubts.many_copies(splitter)
    return gain


@contextmanager
def _warning_if_it_fails(fit: FitState, consequence: str) -> Iterator[None]:
    """The user's model or metric may raise anything, and the accepted plan still stands."""
    try:
        yield
    except Exception as error:
        message = f"{consequence}: scoring the model raised {type(error).__name__}."
        fit.warnings.append(message)
        fit.quoting[message] = str(error)
