"""From a finished search to the plan, with its statistics fitted on all rows, and the findings."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fetchfe._confirm.state import FitState
from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Expr, column_names
from fetchfe._fit.findings import Findings, Tried
from fetchfe._fit.profiles import Profiles, profiles
from fetchfe._fit.record import stamped
from fetchfe._plan import building
from fetchfe._plan.contents import About, Contents, Record
from fetchfe._rows.protected import proxies
from fetchfe._rows.sample import formulas_of, inputs_of
from fetchfe._search.config import Config
from fetchfe._search.state import State
from fetchfe._search.verdicts import KEPT
from fetchfe._table.values import Floats

_PLOTTED_ROWS = 4_000


def freeze(fit: FitState, record: Record, warnings: list[str]) -> tuple[Findings, Floats]:
    """The findings, which hold the plan, and the computed columns of the training rows."""
    problem, sample, target = fit.problem, fit.problem.sample, fit.problem.sample.target
    shares, fitter = _contributions(fit), sample.fitter(fit.seed)
    contents = building.build(
        fitter,
        problem.frame.names,
        problem.fields,
        list(shares),
        column_names(problem.inputs) - column_names(inputs_of(fit.features)),
        problem.layout,
        About(target.name, target.task, problem.model.name, len(sample), fit.gain, tuple(warnings)),
        problem.schema,
        fit.config.names,
    )
    contents = stamped(contents, record, sample, searched=True)
    values = building.training_values(fitter, contents)

    names = dict(zip(shares, (o.name for o in contents.outputs if o.found), strict=True))
    shuffled = np.random.default_rng(fit.seed).permutation(np.flatnonzero(target.weight))
    returned = {name: sample.columns[str(name)] for name in contents.kept}
    returned |= zip((output.name for output in contents.outputs), values, strict=True)
    findings = Findings(
        contents,
        metric=problem.metric.name,
        seconds=fit.budget.spent(),
        stopped_by=fit.stopped_by,
        history=list(fit.state.history),
        contributions={names[expr]: share for expr, share in shares.items()},
        searched=fit.searched,
        warnings=warnings,
        skipped=fit.skipped,
        favoured=fit.state.favoured,
        profiles=_profiles(fit, fitter, contents, values),
        path=tuple(fit.path.items()),
        proxies=proxies(returned, problem.protected, shuffled),
        folds=len(fit.folds),
        found_again={names[expr]: count for expr, count in fit.found_again.items()},
        tried=_tried(fit.state, list(shares), fit.config),
    )
    return findings, values


def _contributions(fit: FitState) -> dict[Expr, float]:
    """In the plan's order: the required formulas as they were given, then the largest first."""
    formulas = formulas_of(fit.features)
    sizes = np.maximum([fit.contributions.get(expr, np.nan) for expr in formulas], 0.0)
    shares = dict(zip(formulas, (sizes / (sizes.sum() or 1.0)).tolist(), strict=True))
    ranked = sorted(formulas, key=lambda expr: -shares[expr])
    return {expr: shares[expr] for expr in (*formulas_of(fit.config.limits.required), *ranked)}


def _profiles(fit: FitState, fitter: Fitter, contents: Contents, values: Floats) -> Profiles:
    """In each formula's own unit. Copies of a row count as one row, with their total weight."""
    sample = fit.problem.sample
    originals, place = sample.splitter.originals()
    weight = np.bincount(place, sample.target.weight)
    drawn = np.random.default_rng(fit.seed).permutation(np.flatnonzero(weight))[:_PLOTTED_ROWS]
    rows = originals[drawn]
    features = {
        output.name: (fitter.values(output.expr) if output.scaling else column)[rows]
        for output, column in zip(contents.outputs, values, strict=True)
        if output.found
    }
    target = replace(sample.target[rows], weight=weight[drawn])
    return profiles(features, target, contents.smallest_group)


def _tried(state: State, kept: Sequence[Expr], config: Config) -> tuple[Tried, ...]:
    """The plan's formulas in its order, then the user's others, then the rest by their effect."""
    limits, rows = config.limits, dict[str, Tried]()
    # The model, and not the search, has the last word on the set that the search ended with.
    overruled = "another set scored better" if config.runners_up else "the plan was refused"

    def add(text: str, reason: str) -> None:
        effect = state.tried[text].effect if text in state.tried else math.nan
        rows.setdefault(text, Tried(text, effect, reason))

    for expr in kept:
        add(expr.text, "required" if expr in limits.required else KEPT)
    for expr in formulas_of(state.features):
        add(expr.text, overruled)
    reasons = {text: "no room" if v.reason == KEPT else v.reason for text, v in state.tried.items()}
    for expr in config.starts:
        untried = "was not tried" if limits.is_short(expr) else "is longer than max_complexity"
        add(expr.text, reasons.get(expr.text, untried))
    for text, reason in reasons.items():
        add(text, reason)
    return tuple(rows.values())
