"""The search alone, epoch by epoch, with no clock and no confirming."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.protocol import as_numbers
from benchmarks.tables import Table
from fetchfe._policy.policies import make_policy
from fetchfe._pretrain import tasks
from fetchfe._pretrain.synthetic import Task
from fetchfe._scoring.workers import open_workers
from fetchfe._search.budget import Budget
from fetchfe._search.ladder import Ladder
from fetchfe._search.loop import Search
from fetchfe._search.memory import Memory

PAPER = {"model": "forest", "preset": "paper"}


def paper_task(table: Table) -> Task:
    return Task(as_numbers(table).features, table.target, table.classify)


@contextmanager
def open_search(task: Task, policy: Any, seed: int, jobs: int, **preset: str) -> Iterator[Search]:
    plain = tasks.open_search(task, make_policy(policy, seed), seed, **preset)
    with open_workers(plain.ladder.bench, jobs, None) as workers:
        ladder = Ladder(plain.ladder.bench, workers)
        yield Search(ladder, plain.settings, plain.inputs, plain.policy, Budget(None, None))


def epochs(search: Search) -> Iterator[Memory]:
    """What the search knows after each epoch, without end. In epoch 0 the policy does not act."""
    memory = Memory(search.inputs)
    while True:
        memory = search.epoch(memory)
        yield memory
