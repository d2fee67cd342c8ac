"""A whole fit: read the table, search, let the user's model decide, and freeze the plan."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fetchfe._confirm import doubts, nested, paper
from fetchfe._confirm.folds import on_all_rows
from fetchfe._confirm.state import FitState
from fetchfe._errors import overheard
from fetchfe._fit.checkpoint import Checkpoint
from fetchfe._fit.findings import Findings, Listener
from fetchfe._fit.freezing import freeze
from fetchfe._fit.given import CanExport, left_out
from fetchfe._fit.options import Options, check_options, read_seed, search_config
from fetchfe._fit.reading import read_problem
from fetchfe._fit.record import new_record
from fetchfe._labels.unfinished import warn_of_unfinished_labels
from fetchfe._policy.policies import make_policy
from fetchfe._rows.diagnostics import Leaks, warn_of_rare_classes
from fetchfe._rows.sample import formulas_of
from fetchfe._search.budget import Budget
from fetchfe._table.values import Floats


def run_fit(
    options: Options, data: Sequence[Any], can_export: CanExport, listener: Listener
) -> tuple[FitState, Findings, Floats]:
    """`data` are the arguments of `fit`. The last result is the training rows' computed columns."""
    check_options(vars(options))
    budget, seed = Budget(options.time_budget, options.max_epochs), read_seed(options.random_state)
    with overheard() as warned:
        problem = read_problem(*data, **vars(options))
        target, past = problem.sample.target, problem.sample.past
        warn_of_rare_classes(target)
        if past and options.question is None:
            warn_of_unfinished_labels(past.index, target)
    config = search_config(problem, options, can_export)

    checkpoint = Checkpoint(problem, options)
    seed = checkpoint.saved.seed if checkpoint.saved else seed
    policy = make_policy(options.policy, seed)
    fit = FitState(problem, config, budget, seed, policy, listener.progressed, checkpoint.save)
    checkpoint.restore(fit)
    record = new_record(problem, vars(options), seed, config.limits.required)

    listener.started(problem.fields, target, problem.model.name, problem.metric.name)
    try:
        if options.question is None:  # a Labels prints its own links
            listener.linked(problem.schema.lines())
        _search(fit, options)
        fit.warnings += doubts.too_small(fit) + left_out(config.starts, fit.features, config.limits)
        # A first Ctrl-C only restarts the freezing, so that a finished search is not lost.
        with suppress(KeyboardInterrupt):
            return fit, *freeze(fit, record, warned + fit.warnings)
        return fit, *freeze(fit, record, warned + fit.warnings)
    finally:
        listener.stopped()


def _search(fit: FitState, options: Options) -> None:
    """By the preset's protocol, with a look for leaks before and after."""
    if not (scorers := on_all_rows(fit.problem, fit.seed, fit.searched_rows)):
        return
    leaks = Leaks(scorers.sample)
    fit.warnings += leaks.among_inputs(fit.problem.inputs)
    protocol = nested if fit.problem.evaluation.held_out else paper
    with fit.budget.compiling_is_free():
        protocol.search_and_confirm(fit, scorers, options.n_jobs, options.scheduler)
    # A formula of a plan that was refused shows a leak all the same.
    found = {expr: fit.importance[expr] for expr in formulas_of(fit.importance)}
    ordinary = fit.gain.splits.ordinary if fit.gain and fit.gain.splits else fit.gain
    fit.warnings += leaks.among_formulas(found, ordinary)
