"""The stream of training tasks: real tables, formulas planted on them, and synthetic tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fetchfe._data.problem import read_problem
from fetchfe._data.splits import divide
from fetchfe._errors import FetchError
from fetchfe._policy.policies import Policy
from fetchfe._pretrain.synthetic import Task, planted_task, synthetic_task
from fetchfe._scoring.scorers import Scorers
from fetchfe._scoring.workers import Workers
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS, Config
from fetchfe._search.loop import Search

_ROWS = 2_500
_ATTEMPTS = 100
_SHARES = {"real": 0.42, "planted": 0.13, "synthetic": 0.45}
_SETTINGS = {("lightgbm", "default"): 0.65, ("linear", "default"): 0.2, ("forest", "paper"): 0.15}
# Trials take most of an epoch, and label few actions.
_BRIEF: dict[str, Any] = {"trials": 3, "looks": 1}


def draw_search(
    tables: Sequence[Task], policy: Policy, rng: np.random.Generator, **changes: Any
) -> Search:
    """A search of a random task, for a random model and preset, with `changes` to its config.

    It has one thread and no clock, since tasks run side by side and must repeat exactly.
    """
    for _ in range(_ATTEMPTS):
        model, preset = list(_SETTINGS)[rng.choice(len(_SETTINGS), p=[*_SETTINGS.values()])]
        config = replace(PRESETS[preset], model=model, **_BRIEF | changes)
        task = _draw_task(tables, rng)
        try:
            scorers = scorers_for(task, config, int(rng.integers(2**30)))
        except FetchError as error:  # a sample can lack columns, or hold a single class
            cause = error
            continue
        return Search(scorers, Workers(scorers, None, 1, None), config, policy, Budget(None, None))
    raise FetchError(f"No usable training task was drawn in {_ATTEMPTS} attempts. {cause}")


def scorers_for(task: Task, config: Config, seed: int) -> Scorers:
    kind = "classification" if task.classify else "regression"
    problem = read_problem(
        task.features, task.target, model=config.model, evaluation=config.evaluation, task=kind
    )
    if (rows := divide(problem, seed, config.most_rows)) is None:
        raise FetchError("The table is too small to learn from.")
    return rows.scorers


def _draw_task(tables: Sequence[Task], rng: np.random.Generator) -> Task:
    source = rng.choice(list(_SHARES), p=[*_SHARES.values()])
    if source == "synthetic" or not tables:
        return synthetic_task(rng)
    table = tables[int(rng.integers(len(tables)))]
    rows = rng.permutation(len(table.target))[:_ROWS]
    # Leaving a few columns out turns one table into many tasks.
    kept = rng.random(table.features.shape[1]) < rng.choice([0.75, 1.0])
    features = table.features.iloc[rows, kept].reset_index(drop=True)
    if source == "planted":
        return planted_task(features, [int(rng.integers(1, 5))], rng)
    return Task(features, table.target[rows], table.classify)
