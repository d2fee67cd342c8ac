"""The stream of training tasks: real tables, formulas planted on them, and synthetic tables."""

from collections.abc import Sequence

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._policy.policies import Policy
from fetchfe._pretrain.synthetic import Task, planted_task, synthetic_task
from fetchfe._scoring.workers import Workers
from fetchfe._search.budget import Budget
from fetchfe._search.dividing import divide
from fetchfe._search.ladder import Ladder
from fetchfe._search.loop import Search
from fetchfe._search.options import search_settings
from fetchfe._search.problem import read_problem

_ROWS = 2_500
_ATTEMPTS = 100
_SHARES = {"real": 0.42, "planted": 0.13, "synthetic": 0.45}
_SETTINGS = {("lightgbm", "default"): 0.65, ("linear", "default"): 0.2, ("forest", "paper"): 0.15}


def draw_search(tables: Sequence[Task], policy: Policy, rng: np.random.Generator) -> Search:
    """A search of a random task, for a random model and preset."""
    for _ in range(_ATTEMPTS):
        model, preset = list(_SETTINGS)[rng.choice(len(_SETTINGS), p=[*_SETTINGS.values()])]
        task = _draw_task(tables, rng)
        try:
            return open_search(task, policy, int(rng.integers(2**30)), model, preset)
        except FetchError as error:  # a sample can lack columns, or hold a single class
            cause = error
    raise FetchError(f"No usable training task was drawn in {_ATTEMPTS} attempts. {cause}")


def open_search(
    task: Task, policy: Policy, seed: int, model: str = "lightgbm", preset: str = "default"
) -> Search:
    """On one thread and with no clock, since tasks run side by side and must repeat exactly."""
    kind = "classification" if task.classify else "regression"
    problem = read_problem(
        task.features, task.target, model=model, paper=preset == "paper", task=kind
    )
    if (division := divide(problem, seed)) is None:
        raise FetchError("The table is too small to learn from.")
    ladder = Ladder(division.bench, Workers(division.bench, None, 1, None))
    settings = search_settings(problem, preset)
    return Search(ladder, settings, problem.inputs, policy, Budget(None, None))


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
