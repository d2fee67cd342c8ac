"""What a worker does with one task. The task follows from a seed, so no table travels twice."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fetchfe._policy import ppo
from fetchfe._policy.network import Network
from fetchfe._policy.policies import LearningPolicy, Policy
from fetchfe._pretrain.synthetic import Task
from fetchfe._pretrain.tasks import draw_search
from fetchfe._pretrain.teaching import Lesson, lessons
from fetchfe._search.memory import Memory
from fetchfe._search.playing import as_rollout
from fetchfe._table.values import Floats

_BEST_CANDIDATES = 20
Seed = Sequence[int]


class Corpus(NamedTuple):
    training: list[Task]
    validation: list[Task]


def before(corpus: Corpus, deadline: float, work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of one of the functions below, or None if it is too late to start it."""
    return work(corpus, *arguments) if time.time() < deadline else None


def teach(corpus: Corpus, seed: Seed) -> list[Lesson]:
    rng = np.random.default_rng(seed)
    return lessons(draw_search(corpus.training, Policy(), rng), rng)


def practise(corpus: Corpus, seed: Seed, network: Network) -> tuple[ppo.Rollout, Floats]:
    """An epoch of the policy's own play, and its rewards."""
    search = draw_search(corpus.training, LearningPolicy(network, 0), np.random.default_rng(seed))
    stage = search.stage(Memory(search.inputs))
    turns = stage.play(search.policy)
    return as_rollout(turns), stage.score(turns)[0]


def examine(corpus: Corpus, seed: Seed, network: Network) -> float:
    """The mean credit of the best candidates of one epoch, on a table left out of training."""
    policy = LearningPolicy(network, 0)
    search = draw_search(corpus.validation, policy, np.random.default_rng(seed))
    stage = search.stage(Memory(search.inputs))
    stage.play(policy)
    return sum(sorted(stage.environment.credits.values())[-_BEST_CANDIDATES:]) / _BEST_CANDIDATES
