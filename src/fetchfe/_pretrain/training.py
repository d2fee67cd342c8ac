"""The training loop: steps of imitation, then steps of PPO, keeping what validation favours."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._policy.policies import TABLES_PER_UPDATE, LearningPolicy
from fetchfe._policy.spaces import stack
from fetchfe._pretrain import rounds
from fetchfe._pretrain.teaching import Lesson, imitation_loss
from fetchfe._scoring.workers import Workers
from fetchfe._search.budget import Budget


@dataclass(frozen=True)
class Recipe:
    tasks_per_step: int = 8
    updates_per_step: int = 48
    replayed_steps: int = 60
    imitation_share: float = 0.88  # of the run; PPO has the rest
    imitation_rate: float = 3e-3  # falls in a straight line, to a twentieth
    ppo_rate: float = 1e-4
    validation_tasks: int = 24
    validations: int = 6  # over the run, besides one when imitation ends


RECIPE = Recipe()
_VALIDATION_SEED = 2**30  # beyond any user's seed, and the same for all, so that runs compare
_EXAM_SHARE = 0.04  # of the time budget, for each exam


class Exam(msgspec.Struct, forbid_unknown_fields=True):
    step: int
    done: float  # the share of the run
    phase: str
    credit: float
    tasks: Annotated[int, msgspec.Meta(ge=1, le=10_000)]


class Trainer:
    """Each step's tasks follow from the seed and its number, so a resumed run repeats them."""

    def __init__(self, policy: LearningPolicy, workers: Workers, seed: int, budget: Budget) -> None:
        self.policy, self._workers, self._seed, self._budget = policy, workers, seed, budget
        self._replay: deque[list[Lesson]] = deque(maxlen=RECIPE.replayed_steps)

    def step(self, number: int, done: float) -> None:
        rng = np.random.default_rng([self._seed, number])
        if phase(done) == "imitation":
            self._imitate(number, done, rng)
        else:
            self._reinforce(number, rng)

    def first_exam(self) -> Exam:
        """On as many tasks as the clock allows. Later exams take the same ones, to compare."""
        deadline = time.time() + _EXAM_SHARE * self._budget.seconds
        credits = self._validate(RECIPE.validation_tasks, deadline) or self._validate(1)
        return Exam(0, 0.0, "start", float(np.mean(credits)), len(credits))

    def credit(self, tasks: int) -> float:
        return float(np.mean(self._validate(tasks)))

    def _validate(self, count: int, deadline: float = math.inf) -> list[float]:
        tasks = [((_VALIDATION_SEED, i), self.policy.network) for i in range(count)]
        return self._until(deadline, rounds.examine, tasks)

    def _until(self, deadline: float, work: Callable[..., Any], tasks: list[Any]) -> list[Any]:
        """The results of the leading tasks that started in time."""
        results = self._workers.map(rounds.before, [(deadline, work, *task) for task in tasks])
        return list(takewhile(lambda result: result is not None, results))

    def _imitate(self, number: int, done: float, rng: np.random.Generator) -> None:
        # Lessons are too large to save, so after a resume the recent ones are made again.
        # Against a clock that could take all the time left, and no run repeats exactly anyway.
        remake = not self._replay and not self._budget.timed
        first = max(0, number + 1 - RECIPE.replayed_steps) if remake else number
        for step in range(first, number + 1):
            tasks = [(seed,) for seed in self._seeds(step)]
            taught = self._until(self._budget.deadline, rounds.teach, tasks)
            self._replay.append([lesson for task in taught for lesson in task])
        replay = [lesson for lessons in self._replay for lesson in lessons]
        windows = np.array([len(lesson.weight) for lesson in replay])
        self.policy.rate = RECIPE.imitation_rate * (1 - 0.95 * done / RECIPE.imitation_share)
        # Few lessons would be learned by heart, so early steps are short.
        for _ in range(min(RECIPE.updates_per_step, len(replay) // 4)):
            if self._budget.left() <= 0:
                break
            alike = np.flatnonzero(windows == rng.choice(windows))
            batch = stack([replay[i] for i in rng.choice(alike, TABLES_PER_UPDATE)])
            self.policy.descend(imitation_loss, batch)

    def _reinforce(self, number: int, rng: np.random.Generator) -> None:
        self.policy.rate = RECIPE.ppo_rate
        tasks = [(seed, self.policy.network) for seed in self._seeds(number)]
        for rollout, rewards in self._until(self._budget.deadline, rounds.practise, tasks):
            if self._budget.left() <= 0:
                break
            self.policy.learn(rollout, rewards, rng)

    def _seeds(self, step: int) -> list[rounds.Seed]:
        return [(self._seed, step, task + 1) for task in range(RECIPE.tasks_per_step)]


def phase(done: float) -> str:
    return "imitation" if done < RECIPE.imitation_share else "PPO"


def exam_is_due(exams: list[Exam], done: float) -> bool:
    last = exams[-1].done
    moved_on = int(done * RECIPE.validations) != int(last * RECIPE.validations)
    return done == 1 or moved_on or phase(done) != phase(last)
