"""How a fit shares out its time. Without a clock, no rule here holds anything back."""

import sys

from fetchfe._search.budget import Budget

CONFIRMING_SHARE = 0.4  # of the budget
GRACE_SECONDS = 1.5  # that closing may overrun, to spare the plan or its estimate

_HURRIED, _LATE = 0.2, 0.45  # shares of the budget
_SCORING_SHARE = 0.06
_LEARNING_SECONDS, _LEARNING_EPOCHS = 6.0, 4
_LOADING_SECONDS = 6.0  # more, to import JAX


def is_hurried(budget: Budget) -> bool:
    """Whether the opening should shorten its costly part."""
    return budget.done(0) > _HURRIED


def is_late(budget: Budget) -> bool:
    """Whether the opening should leave its costly part out."""
    return budget.done(0) > _LATE


def scoring_seconds(budget: Budget) -> float:
    """For the tables of one epoch's episodes."""
    return _SCORING_SHARE * budget.seconds


def next_epoch_seconds(last_seconds: float, epoch: int) -> float:
    """An optimistic guess, more so after the first two, which also load and fill caches."""
    return last_seconds * (0.4 if epoch <= 2 else 0.8)


def learning_pays(seconds_left: float, epoch_seconds: float) -> bool:
    """With less left, compiling and running PPO would not pay back."""
    loading = 0 if "jax" in sys.modules else _LOADING_SECONDS
    return seconds_left - loading >= max(_LEARNING_SECONDS, _LEARNING_EPOCHS * epoch_seconds)
