"""The stream of training tasks: real tables, formulas planted on them, and made-up tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.operator import REGISTRY, Reads
from fetchfe._fit.reading import read_problem
from fetchfe._models.problem import FEWEST_ROWS
from fetchfe._models.proxies import BoostingProxy, LinearProxy
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.base import Policy
from fetchfe._pretrain.effects import COUNTRY
from fetchfe._pretrain.events import event_task
from fetchfe._pretrain.retargeting import retargeted, sampled
from fetchfe._pretrain.synthetic import Task, planted_task, synthetic_task
from fetchfe._rows.sample import Fold
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS, Config
from fetchfe._search.loop import Search

_ATTEMPTS = 100
_SHARES = {"real": 0.68, "planted": 0.06, "synthetic": 0.16, "events": 0.1}
_NATURAL_SHARE = 0.6
_PAST_DRAWS = 250  # each sweeps a whole event table
_SETTINGS = {("lightgbm", "default"): 0.72, ("linear", "default"): 0.18, ("forest", "paper"): 0.1}
_SEARCHED_ROWS = 500, 1_000, 1_500, 2_000, 2_000, 2_500, 3_000
_UNSEEN_ROWS = 4_000
_PARTS = 30  # into which the rows are cut, to divide them
_FEWEST_UNSEEN = 1_000  # on fewer, a label is mostly noise
_ENOUGH_ROWS = 6_000  # larger tables are drawn no more often


class Drawn(NamedTuple):
    search: Search
    judge: BoostingProxy | LinearProxy | None  # from the searched rows to unseen ones, if many


def draw_search(
    tables: Sequence[Task],
    policy: Policy,
    rng: np.random.Generator,
    *,
    natural: bool = False,
    **changes: Any,
) -> Drawn:
    """A search of a random task, for a random model and preset, with `changes` to its config.

    With `natural`, a real table that has a target of its own keeps it.
    It has one thread and no clock, since tasks run side by side and must repeat exactly.
    """
    for _ in range(_ATTEMPTS):
        try:
            rows = int(rng.choice(_SEARCHED_ROWS))
            task = draw_task(tables, rng, rows + _UNSEEN_ROWS, natural)
            config = replace(_draw_config(task, rng), country=COUNTRY, **changes)
            scorers, unseen = scorers_for(task, config, int(rng.integers(2**30)), rows)
        except FetchError as error:  # a sample can lack columns or a target, or hold a single class
            cause = error
            continue
        workers = Workers(scorers, None, 1, None)
        is_clean = len(unseen.test) >= _FEWEST_UNSEEN and not config.climbing_steps
        judge = scorers.proxy_over([unseen]) if is_clean else None
        return Drawn(Search(scorers, workers, config, policy, Budget(None, None)), judge)
    raise FetchError(f"No usable training task was drawn in {_ATTEMPTS} attempts. {cause}")


def scorers_for(task: Task, config: Config, seed: int, rows: int) -> tuple[Scorers, Fold]:
    """Over at most so many rows, and the fold from those to the others, or the later ones."""
    kind = "classification" if task.classify else "regression"
    problem = read_problem(
        task.features,
        task.target,
        model=config.model,
        evaluation=config.evaluation,
        task=kind,
        **task.options or {},
    )
    whole, rng = problem.sample, np.random.default_rng(seed)
    part = whole.splitter.parts(_PARTS, seed)
    is_searched = part < _PARTS * min(rows / len(whole), 0.6)
    unseen = np.flatnonzero(~is_searched)
    searched = rng.permutation(whole.splitter.known_before(np.flatnonzero(is_searched), unseen))
    if len(searched) < FEWEST_ROWS or not whole.splitter[searched].search_folds(2, seed):
        raise FetchError("The table is too small to learn from.")
    given = problem.model, problem.metric, seed, problem.given_folds or ()
    return Scorers(whole[searched], problem.inputs, *given), Fold(whole, (searched, unseen), seed)


def draw_task(
    tables: Sequence[Task], rng: np.random.Generator, rows: int, natural: bool = False
) -> Task:
    source = rng.choice(list(_SHARES), p=[*_SHARES.values()])
    if source == "events":
        return event_task(rng, rows)
    if source == "synthetic" or not tables:
        return synthetic_task(rng, rows)
    # Large tables give the cleanest labels, and those with a target of their own the truest tasks.
    weights = np.array(
        [min(len(t.features), _ENOUGH_ROWS) ** 2 * (1 + 2 * t.has_target) for t in tables]
    )
    table, sizes = tables[rng.choice(len(tables), p=weights / weights.sum())], (rows, rows)
    if source == "planted":
        features = sampled(table, rng, sizes=sizes).features
        return planted_task(features, [int(rng.integers(1, 5))], rng)
    if table.has_target and (natural or rng.random() < _NATURAL_SHARE):
        return sampled(table, rng, sizes=sizes)
    return retargeted(table, rng, sizes)


def _draw_config(task: Task, rng: np.random.Generator) -> Config:
    model, preset = list(_SETTINGS)[rng.choice(len(_SETTINGS), p=[*_SETTINGS.values()])]
    if not task.options:
        return replace(PRESETS[preset], model=model)
    # The paper's preset has no action that reads the past.
    config = PRESETS["default"].linked()
    operators = config.operators
    if "horizon" not in task.options:  # as in a fit: it is unknown when a target could be read
        operators -= {name for name, each in REGISTRY.items() if each.reads is Reads.TARGET}
    return replace(
        config,
        model=model if preset == "default" else config.model,
        operators=operators,
        past_draws=(config.past_draws[0], _PAST_DRAWS),
    )
