"""What a worker does with one task. The task follows from a seed, so no table travels twice."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fetchfe._policy.rivals import Policy
from fetchfe._policy.ppo import Experience, Progress
from fetchfe._policy.spaces import Observation
from fetchfe._pretrain.synthetic import Task
from fetchfe._pretrain.tasks import draw_search
from fetchfe._search.budget import Deadline

_EPOCHS = 1, 2, 2, 4  # most is to be learned early, but a fit also acts once the easy finds are in
_LESSON_DRAWS = (2_500, 120, 56, 10, 6, 24)  # enough of each cost to compare, and little more
LEFT_OUT = slice(1, None, 6)  # the tables that validate
Seed = Sequence[int]


class Corpus(NamedTuple):
    training: list[Task]
    validation: list[Task]


class _Recorder(Policy):
    """Acts as another policy does, and keeps the experience instead of learning from it."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.sees_data = policy, policy.sees_data
        self.steps: list[Experience] = []

    def act(self, seen: Observation) -> np.ndarray:
        return self._policy.act(seen)

    def learn(self, steps: Sequence[Experience]) -> Progress:
        self.steps += steps
        return Progress()


def before(corpus: Corpus, late: Deadline, work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `play`, or None if it is too late to start it."""
    return None if late() else work(corpus, *arguments)


def play(corpus: Corpus, seed: Seed, policy: Policy, exam: bool = False) -> list[Experience]:
    """Every step of a short search, with what its actions earned."""
    recorder, rng = _Recorder(policy), np.random.default_rng(seed)
    tables = corpus.validation if exam else corpus.training
    search = draw_search(tables, recorder, rng, natural=exam, draws=_LESSON_DRAWS)
    state = search.start()
    for _ in range(rng.choice(_EPOCHS)):
        state = search.epoch(state)
    return [step for step in recorder.steps if len(step.actions)]
