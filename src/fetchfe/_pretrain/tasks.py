"""The stream of training tasks: real tables, formulas planted on them, and made-up tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fetchfe._confirm.folds import divide
from fetchfe._errors import FetchError
from fetchfe._expr.operator import REGISTRY, Reads
from fetchfe._models.problem import read_problem
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import Workers
from fetchfe._policy.rivals import Policy
from fetchfe._pretrain.events import event_task
from fetchfe._pretrain.retargeting import retargeted, sampled
from fetchfe._pretrain.synthetic import Task, planted_task, synthetic_task
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS, Config
from fetchfe._search.loop import Search

_ATTEMPTS = 100
_SHARES = {"real": 0.45, "planted": 0.08, "synthetic": 0.27, "events": 0.2}
_NATURAL_SHARE = 0.5
_PAST_DRAWS = 250  # each sweeps a whole event table
_SETTINGS = {("lightgbm", "default"): 0.65, ("linear", "default"): 0.2, ("forest", "paper"): 0.15}
# Trials take most of an epoch, and label few actions.
_BRIEF: dict[str, Any] = {"trials": 3, "looks": 1}


def draw_search(
    tables: Sequence[Task],
    policy: Policy,
    rng: np.random.Generator,
    *,
    natural: bool = False,
    **changes: Any,
) -> Search:
    """A search of a random task, for a random model and preset, with `changes` to its config.

    With `natural`, a real table that has a target of its own keeps it.
    It has one thread and no clock, since tasks run side by side and must repeat exactly.
    """
    for _ in range(_ATTEMPTS):
        try:
            task = draw_task(tables, rng, natural)
            config = replace(_draw_config(task, rng), **_BRIEF | changes)
            scorers = scorers_for(task, config, int(rng.integers(2**30)))
        except FetchError as error:  # a sample can lack columns or a target, or hold a single class
            cause = error
            continue
        return Search(scorers, Workers(scorers, None, 1, None), config, policy, Budget(None, None))
    raise FetchError(f"No usable training task was drawn in {_ATTEMPTS} attempts. {cause}")


def scorers_for(task: Task, config: Config, seed: int) -> Scorers:
    kind = "classification" if task.classify else "regression"
    problem = read_problem(
        task.features,
        task.target,
        model=config.model,
        evaluation=config.evaluation,
        task=kind,
        **task.options or {},
    )
    if (rows := divide(problem, seed, config.most_rows)) is None:
        raise FetchError("The table is too small to learn from.")
    return rows.scorers


def draw_task(tables: Sequence[Task], rng: np.random.Generator, natural: bool = False) -> Task:
    source = rng.choice(list(_SHARES), p=[*_SHARES.values()])
    if source == "events":
        return event_task(rng)
    if source == "synthetic" or not tables:
        return synthetic_task(rng)
    table = tables[int(rng.integers(len(tables)))]
    if source == "planted":
        return planted_task(sampled(table, rng).features, [int(rng.integers(1, 5))], rng)
    if table.has_target and (natural or rng.random() < _NATURAL_SHARE):
        return sampled(table, rng)
    return retargeted(table, rng)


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
