"""A step of training: play tasks, teach the head that proposes, and gather lessons in choosing."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, cycle, islice, takewhile
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._models.workers import Workers
from fetchfe._policy import ppo
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.network import Network
from fetchfe._policy.policies import LearningPolicy
from fetchfe._pretrain import rounds
from fetchfe._pretrain.lessons import Lesson
from fetchfe._pretrain.rounds import CHOOSING, PROPOSING, Played
from fetchfe._pretrain.teaching import imitation_loss, reached
from fetchfe._search.budget import Budget, Deadline


@dataclass(frozen=True)
class Recipe:
    tasks_per_step: int = 16
    left_out_per_step: int = 4  # further tasks, whose lessons validate the head that chooses
    updates_per_step: int = 216  # two for each state of those tasks' searches
    imitation_share: float = 0.92  # of the run; PPO has the rest
    imitation_rate: float = 3e-3  # falls in a straight line, to a twentieth
    ppo_rate: float = 1e-4
    validation_tasks: int = 48
    validations: int = 8  # over the run, besides one when imitation ends


RECIPE = Recipe()
_VALIDATION_SEED = 2**30  # beyond any user's seed, and the same for all, so that runs compare
_EXAM_SHARE = 0.1  # of the time budget, to record the exam's states
_SEARCH_SHARE = 0.7  # of the time that is left, so that a last step also learns
_NEVER = Deadline(math.inf)


class Exam(msgspec.Struct, forbid_unknown_fields=True):
    step: int
    done: float  # the share of the run
    phase: str
    credit: float | None  # of the head that proposes, if it is trained
    tasks: Annotated[int, msgspec.Meta(ge=1, le=10_000)]
    lessons: int = 0  # that the head that chooses has learned from
    loss: float | None = None  # of that head, on the lessons left out


class Trainer:
    """Each step's tasks follow from the seed and its number, so a resumed run repeats them."""

    def __init__(
        self,
        policy: LearningPolicy,
        heads: Collection[str],
        workers: Workers,
        seed: int,
        budget: Budget,
    ) -> None:
        self.policy, self._heads, self._workers = policy, heads, workers
        self._seed, self._budget = seed, budget
        self._exam: list[list[ppo.Experience]] = []

    def step(self, number: int, done: float) -> tuple[list[Lesson], list[Lesson]]:
        """Return new lessons in choosing: to learn from, and from the tables left out."""
        own = LearningPolicy(self.policy.network, self.policy.chooser, 0)
        proposes, imitates = PROPOSING in self._heads, phase(done) == "imitation"
        # The heuristic's draws keep the network meeting what it has come to overlook.
        actors = [HeuristicPolicy(), own] if proposes and imitates else [own]
        turns = enumerate(islice(cycle(actors), RECIPE.tasks_per_step), start=1)
        # Those left out come first, so that a step that the clock cuts short can be validated.
        count = RECIPE.left_out_per_step * (CHOOSING in self._heads)
        tasks: list[Any] = [
            ((_VALIDATION_SEED, number, i), own, True, [CHOOSING]) for i in range(count)
        ]
        tasks += [((self._seed, number, i), actor, False, self._heads) for i, actor in turns]
        share = _SEARCH_SHARE * (1 - self._budget.done(0))
        played = self._until(self._budget.deadline(share), tasks)
        left_out, taught = played[:count], played[count:]
        self._learn(number, done, [step for each in taught for step in each.steps])
        return _lessons(taught), _lessons(left_out)

    def first_exam(self) -> Exam:
        """On as many tasks as the clock allows. Later exams take the same ones, to compare."""
        if PROPOSING in self._heads:
            self._set_exam(RECIPE.validation_tasks, self._budget.deadline(_EXAM_SHARE))
        tasks = max(len(self._exam), 1)
        return Exam(0, 0.0, "start", self.credit(self.policy.network, tasks), tasks)

    def credit(self, network: Network, tasks: int) -> float | None:
        """On recorded states, as a search of the network's own would add more luck than there is
        between two exams."""
        if PROPOSING not in self._heads:
            return None
        if len(self._exam) != tasks:
            self._set_exam(tasks, _NEVER)
        shares = [share for step in chain(*self._exam) for share in reached(network, step)]
        return float(np.mean(shares or [0.0]))

    def _set_exam(self, count: int, late: Deadline) -> None:
        tasks = [
            ((_VALIDATION_SEED, i), HeuristicPolicy(), True, [PROPOSING]) for i in range(count)
        ]
        self._exam = [played.steps for played in self._until(late, tasks)]

    def _learn(self, number: int, done: float, states: list[ppo.Experience]) -> None:
        """From the states that the searches passed through, one at a time."""
        late, rng = self._budget.deadline(), np.random.default_rng([self._seed, number])
        loss: Any = ppo.loss
        self.policy.optimiser.rate = RECIPE.ppo_rate
        if phase(done) == "imitation":
            rate = RECIPE.imitation_rate * (1 - 0.95 * done / RECIPE.imitation_share)
            loss, self.policy.optimiser.rate = imitation_loss, rate
        for index in islice(cycle(rng.permutation(len(states))), RECIPE.updates_per_step):
            self.policy.descend(loss, states[index])
            if late():
                break

    def _until(self, late: Deadline, tasks: list[Any]) -> list[Played]:
        """The results of the leading tasks that started in time."""
        results = self._workers.map(rounds.before, [(late, *task) for task in tasks])
        return list(takewhile(lambda result: result is not None, results))


def _lessons(played: list[Played]) -> list[Lesson]:
    return [lesson for each in played for lesson in each.lessons]


def phase(done: float) -> str:
    return "imitation" if done < RECIPE.imitation_share else "PPO"


def exam_is_due(exams: list[Exam], done: float) -> bool:
    last = exams[-1].done
    moved_on = int(done * RECIPE.validations) != int(last * RECIPE.validations)
    return done == 1 or moved_on or phase(done) != phase(last)
