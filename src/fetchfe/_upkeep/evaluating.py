"""Cross-validating a model without a plan, with it, and without each of its features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names

from fetchfe._confirm.gain import Tested
from fetchfe._errors import FetchError, listing, warn
from fetchfe._expr.computing import Split
from fetchfe._expr.nodes import Call, Column, Constant, Expr, column_names
from fetchfe._expr.operators.arithmetic import add
from fetchfe._fit.options import check_options, read_seed
from fetchfe._models import metrics
from fetchfe._models.models import NAMES, quiet_fits
from fetchfe._models.problem import HELD_OUT, Problem, pose
from fetchfe._models.workers import open_workers
from fetchfe._plan import batch
from fetchfe._plan.assessment import Assessment
from fetchfe._plan.contents import Contents, Gain, Output
from fetchfe._plan.tables import GivenRows
from fetchfe._rows.sample import FeatureSet, Fold, Sample
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Kind
from fetchfe._upkeep.rows import ReadRows, read_rows
from fetchfe._upkeep.seen import unseen_folds, were_searched

_FOLDS = 5
_ENOUGH_TESTED = 20_000  # rows; further folds would cost as much again and add little
_MOST_LEARNED = 100_000
_STAND_INS = {"linear": "linear", "forest": "forest"}
_OURS = (metrics.RMSE, metrics.LOG_LOSS, metrics.ACCURACY, metrics.MICRO_F1, metrics.ONE_MINUS_RAE)


def evaluate(
    contents: Contents,
    given: GivenRows,
    model: Any,
    metric: Any,
    cv: Any,
    frozen: bool,
    n_jobs: int | None,
    random_state: Any,
) -> Assessment:
    check_options({"model": model, "n_jobs": n_jobs})
    seed, rows = read_seed(random_state), read_rows(contents, given)
    found = [output for output in contents.outputs if output.found]
    if given.X is None:
        cv = unseen_folds(contents, rows.sample, _FOLDS if cv is None else cv, frozen)
    searched = given.X is not None and were_searched(contents, rows.sample, frozen)
    if absent := [field.name for field in contents.fields if field not in rows.fields]:
        warn(f"The rows lack {listing(absent)}, so the model goes without also before the plan.")
    sample, features = rows.sample, [output.expr for output in found]
    if frozen:
        sample, features = _with_stored_statistics(contents, found, rows)
    with quiet_fits():
        problem = _problem(contents, rows._replace(sample=sample), model, metric, cv)
        returned = (*_returned_inputs(contents, problem), *features)
        without = [tuple(expr for expr in returned if expr != one) for one in features]
        sets = [problem.inputs, returned, *without]
        tested = _tested(problem, sets, seed, n_jobs)
        gain = partial(_gain, tested)
        added = [
            (o.name, o.expr.text, g.estimate, g.low, g.high, g.before)
            for o, g in zip(found, map(gain, range(2, len(sets))), strict=True)
        ]
        scores = _scores(problem, tested.target, tested.predictions["0"], tested.predictions["1"])
        return Assessment(
            gain(0),
            pd.DataFrame(added, columns=["feature", "formula", "adds", "low", "high", "without"]),
            pd.DataFrame(scores, columns=["metric", "before", "after"]),
            problem.model.name,
            searched,
        )


def _with_stored_statistics(
    contents: Contents, found: Sequence[Output], rows: ReadRows
) -> tuple[Sample, list[Expr]]:
    """The features as further columns, which no fold then learns afresh."""
    sample = rows.sample
    frames = sample.past.index.tables if sample.past else {}
    tables = {name: frame.native for name, frame in frames.items()}
    unscaled = replace(contents, outputs=tuple(replace(o, scaling=None) for o in found))
    values = batch.compute(unscaled, rows.frame, sample.columns, tables)
    added = dict(zip((output.name for output in found), values, strict=True))
    # Bare, a column would be taken for an input, which the numeric output looks up by name.
    features = [Call(add, [Column(name, Kind.NUMBER), Constant(0)]) for name in added]
    return replace(sample, columns=sample.columns | added), list[Expr](features)


def _problem(contents: Contents, rows: ReadRows, model: Any, metric: Any, cv: Any) -> Problem:
    """A plan names its model and metric, but cannot hold the user's own."""
    options = contents.options
    if model is None and (model := contents.about.model or "lightgbm") not in NAMES:
        own, model = model, _STAND_INS.get(options.get("model_family", ""), "lightgbm")
        warn(f"The plan was made for {own}. Without model= (--model), {model!r} stands in for it.")
    name = options.get("metric", contents.about.gain.metric if contents.about.gain else "")
    ours = {each.name: each for each in _OURS}.get(name) if metric is None else None
    if metric is None and name in get_scorer_names():
        metric = name
    elif metric is None and name and ours is None:
        warn(f"The plan was made for {name}. Without metric= (--metric), the default stands in.")
    evaluation = replace(HELD_OUT, regression=ours, classification=ours) if ours else HELD_OUT
    is_scaled = any(output.scaling for output in contents.outputs)
    is_capped = options.get("output") == "categorical"
    output = "numeric" if is_scaled else "categorical" if is_capped else "all"
    return pose(*rows, model, metric, cv, evaluation, output)


def _returned_inputs(contents: Contents, problem: Problem) -> FeatureSet:
    recoded = column_names(output.expr for output in contents.outputs if not output.found)
    names = {*map(str, contents.kept), *recoded}
    return tuple(expr for expr in problem.inputs if column_names([expr]) <= names)


def _tested(problem: Problem, sets: Sequence[FeatureSet], seed: int, n_jobs: int | None) -> Tested:
    """Each set's predictions, named by its place among the `sets`."""
    distinct, parts = list(dict.fromkeys(sets)), []
    with open_workers(None, n_jobs, None) as workers:
        for split in _splits(problem, seed):
            predict = partial(problem.model.predict, Fold(problem.sample, split, seed), seed=seed)
            own = dict(zip(distinct, workers.local(predict, distinct), strict=True))
            parts.append((split[1], {str(i): own[features] for i, features in enumerate(sets)}))
    return Tested.of(problem.sample, problem.metric, parts)


def _splits(problem: Problem, seed: int) -> list[Split]:
    sample, rng = problem.sample, np.random.default_rng(seed)
    weighted, splits = sample.target.weight > 0, list[Split]()
    # Under time order the last folds have learned most, as the user's model will have.
    for train, test in (problem.given_folds or sample.splitter.folds(_FOLDS, seed))[::-1]:
        if problem.given_folds or sum(len(rows) for _, rows in splits) < _ENOUGH_TESTED:
            train, test = train[weighted[train]], test[weighted[test]]
            some = np.sort(rng.permutation(train)[:_MOST_LEARNED])
            splits += [(some, test)] if len(some) and len(test) else []
    if not splits:
        raise FetchError("The rows, groups or periods are too few to hold any out.")
    return splits


def _gain(tested: Tested, before: int) -> Gain:
    """Of the plan, which is the second set, over another."""
    if (gain := tested.gain(str(before), "1")) is None:
        raise FetchError(f"The metric {tested.metric.name} is undefined on these rows.")
    return gain


def _scores(
    problem: Problem, target: Target, before: Floats, after: Floats
) -> list[tuple[str, float, float]]:
    """The chosen metric, and then those that are usual for the task and not the same."""

    def row(metric: metrics.Metric) -> tuple[str, float, float]:
        return metric.name, metric.in_own_unit(target, before), metric.in_own_unit(target, after)

    chosen = row(problem.metric)
    usual = map(row, metrics.usual(target, problem.model.gives_probabilities))
    return [chosen, *(other for other in usual if not np.allclose(other[1:], chosen[1:], 1e-9, 0))]
