"""What a worker does with one task. The task follows from a seed, so no table travels twice."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from fetchfe._policy.base import Policy
from fetchfe._policy.ppo import Diagnostics, Experience
from fetchfe._pretrain.lessons import Lesson, labelled
from fetchfe._pretrain.synthetic import Task
from fetchfe._pretrain.tasks import draw_search
from fetchfe._search.budget import Deadline

_EPOCHS = 1, 2, 2, 3  # most is to be learned early, but a fit also acts once the easy finds are in
_LESSON_DRAWS = (4_000, 150, 40, 5, 0, 20)  # as in a search of a few seconds
_BATCHES = 3, 4, 6, 8, 12
LEFT_OUT = slice(1, None, 6)  # the tables that validate
HEADS = PROPOSING, CHOOSING = "proposing", "choosing"
Seed = Sequence[int]


class Corpus(NamedTuple):
    training: list[Task]
    validation: list[Task]


class Played(NamedTuple):
    steps: list[Experience]  # for the head that proposes, with what each action earned
    lessons: list[Lesson]  # for the head that chooses


class _Recorder(Policy):
    """Acts as another policy does, and keeps the experience instead of learning from it."""

    def __init__(self, policy: Policy) -> None:
        self.steps: list[Experience] = []
        self.sees_data = policy.sees_data
        vars(self).update(act=policy.act, chances=policy.chances, choose=policy.choose)

    def learn(self, steps: Sequence[Experience]) -> Diagnostics:
        self.steps += steps
        return Diagnostics()


def before(corpus: Corpus, late: Deadline, *arguments: Any) -> Played | None:
    """The result of `play`, or None if it is too late to start it."""
    return None if late() else play(corpus, *arguments)


def play(corpus: Corpus, seed: Seed, policy: Policy, exam: bool, heads: Collection[str]) -> Played:
    """A short search, and what it has to teach those heads."""
    recorder, rng, lessons = _Recorder(policy), np.random.default_rng(seed), []
    tables = corpus.validation if exam else corpus.training
    changes: dict[str, Any] = {"draws": _LESSON_DRAWS, "batches": int(rng.choice(_BATCHES))}
    search, judge = draw_search(tables, recorder, rng, natural=exam, **changes)
    state = search.start()
    for _ in range(rng.choice(_EPOCHS) if judge or PROPOSING in heads else 0):
        state = search.epoch(state)
        if judge and CHOOSING in heads and len(search.latest[1].gains):
            lessons.append(labelled(*search.latest, policy, judge, rng))
    steps = [step for step in recorder.steps if len(step.actions) and PROPOSING in heads]
    return Played(steps, [lesson for lesson in lessons if len(lesson.gains)])
