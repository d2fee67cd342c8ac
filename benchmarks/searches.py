"""The search alone, epoch by epoch, on all rows and with no clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.protocol import as_numbers
from benchmarks.tables import Table
from fetchfe._confirm.folds import on_all_rows
from fetchfe._fit.reading import read_problem
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import open_workers
from fetchfe._policy.policies import make_policy
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS
from fetchfe._search.loop import Search
from fetchfe._search.state import State


@contextmanager
def open_search(
    table: Table, policy: Any, seed: int, jobs: int, preset: str = "default"
) -> Iterator[tuple[Search, Scorers]]:
    config, task = PRESETS[preset], "classification" if table.classify else "regression"
    problem = read_problem(
        as_numbers(table).features,
        table.target,
        model=config.model,
        evaluation=config.evaluation,
        task=task,
    )
    if (scorers := on_all_rows(problem, seed, config.most_rows)) is None:
        raise SystemExit(f"{table.name} has too few rows to search.")
    with open_workers(scorers, jobs, None) as workers:
        search = Search(scorers, workers, config, make_policy(policy, seed), Budget(None, None))
        yield search, scorers


def epochs(search: Search) -> Iterator[State]:
    """The state after each epoch, without end."""
    state = search.start()
    while True:
        state = search.epoch(state)
        yield state
