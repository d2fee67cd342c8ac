"""Teaching the head that chooses to foresee what a set of moves gains on unseen rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import autograd.numpy as np
from numpy.random import Generator

from fetchfe._policy.adam import Adam
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.offer import UNIT, Evidence
from fetchfe._pretrain.lessons import Lesson
from fetchfe._tensors import Arrays


@dataclass(frozen=True)
class Recipe:
    passes: int = 10  # over the lessons
    rate: float = 3e-3  # falls in a straight line, to zero
    decay: float = 0.03  # of the weights, for each unit of the rate


RECIPE = Recipe()


def taught(
    chooser: Chooser, lessons: Sequence[Lesson], rng: Generator, late: Callable[[], bool] = bool
) -> Chooser:
    """Each update sees only the first few batches of a lesson's trials, as a short search would."""
    weights, updates = chooser.arrays(), RECIPE.passes * len(lessons)
    adam = Adam(weights, RECIPE.rate)
    turns = (i for _ in range(RECIPE.passes) for i in rng.permutation(len(lessons)))
    for number, lesson in enumerate(lessons[i] for i in turns):
        batches = len(lesson.trials.gains)
        seen = lesson.trials.first(min(int(rng.integers(3 * batches // 2 + 1)), batches))
        adam.rate = RECIPE.rate * (1 - number / updates)
        weights, _ = adam.step(weights, partial(_objective, lesson, Evidence.of(seen)))
        weights = {name: each * (1 - adam.rate * RECIPE.decay) for name, each in weights.items()}
        if late():
            break
    return Chooser.of(weights)


def _objective(lesson: Lesson, evidence: Evidence, weights: Arrays) -> tuple[Any, None]:
    return _loss(Chooser.of(weights), lesson, evidence), None


def _loss(chooser: Chooser, lesson: Lesson, evidence: Evidence) -> Any:
    """A smooth Huber loss in units of the lesson's own spread, so that no table drowns the rest."""
    foreseen = chooser.read(lesson.offer, evidence).of_sets(lesson.sets.astype(np.float32))
    scale = 2 * UNIT + np.sqrt(np.mean(lesson.gains**2))
    return np.mean(np.sqrt(1 + ((foreseen - lesson.gains) / scale) ** 2) - 1)


def loss(chooser: Chooser, lessons: Sequence[Lesson]) -> float:
    return float(np.mean([_loss(chooser, each, Evidence.of(each.trials)) for each in lessons]))
