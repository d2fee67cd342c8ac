"""The search alone, epoch by epoch, with no clock and no validation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.protocol import as_numbers
from benchmarks.tables import Table
from fetchfe._models.scorers import Scorers
from fetchfe._models.workers import open_workers
from fetchfe._policy.policies import make_policy
from fetchfe._pretrain.synthetic import Task
from fetchfe._pretrain.tasks import scorers_for
from fetchfe._search.budget import Budget
from fetchfe._search.config import PRESETS
from fetchfe._search.loop import Search
from fetchfe._search.state import State


def paper_task(table: Table) -> Task:
    return Task(as_numbers(table).features, table.target, table.classify)


@contextmanager
def open_search(
    task: Task, policy: Any, seed: int, jobs: int, preset: str = "default"
) -> Iterator[tuple[Search, Scorers]]:
    config = PRESETS[preset]
    scorers = scorers_for(task, config, seed)
    with open_workers(scorers, jobs, None) as workers:
        search = Search(scorers, workers, config, make_policy(policy, seed), Budget(None, None))
        yield search, scorers


def epochs(search: Search) -> Iterator[State]:
    """The state after each epoch, without end."""
    state = search.start()
    while True:
        state = search.epoch(state)
        yield state
