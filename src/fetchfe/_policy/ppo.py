"""Proximal policy optimisation, with a return for every action of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import autograd.numpy as np
from autograd.tracer import getval

from fetchfe._policy.network import Network
from fetchfe._policy.spaces import Observation
from fetchfe._table.values import Floats


@dataclass(frozen=True)
class Settings:
    clip: float = 0.2
    discount: float = 0.5  # of the best return that was built on an action's result
    value_weight: float = 0.25
    entropy_weight: float = 0.01
    trial_weight: float = 0.5  # of a feature set's reward, beside an action's own credit
    largest_gradient: float = 1.0


SETTINGS = Settings()


class Experience(NamedTuple):
    """One step of an episode."""

    seen: Observation
    actions: Any  # [draw]: column, action and partner
    log_probability: Any  # [column, action, partner], when they were drawn
    returns: Floats  # [draw]


class Progress(NamedTuple):
    entropy: Any = np.nan
    kl: Any = np.nan
    clip_fraction: Any = np.nan


def standardised(rewards: Sequence[float] | Floats) -> Floats:
    """The same in any unit. An undefined reward counts as the worst, to keep weights finite."""
    rewards = np.asarray(rewards, float)
    defined = np.isfinite(rewards)
    if not defined.any() or not np.ptp(rewards[defined]):
        return np.zeros_like(rewards)
    worst, spread = rewards[defined].min(), np.ptp(rewards[defined])
    shares = np.where(defined, (rewards - worst) / spread, 0.0)
    return (shares - shares.mean()) / shares.std()


def loss(network: Network, step: Experience) -> tuple[Any, Progress]:
    """The draws share their state, so their own mean is the baseline of their advantages."""
    reading, taken = network.read(step.seen), tuple(step.actions.T)
    advantage = standardised(step.returns).astype(np.float32)
    # A batch has no repeats, so it holds unlikely candidates far more often than their chance says.
    # Pushed down in full every time, their log probabilities would fall without end.
    chance = np.exp(step.log_probability[taken])
    advantage *= np.where(advantage < 0, np.minimum(chance / (chance.mean() + 1e-30), 1), 1)
    log_ratio = reading.joint[taken] - step.log_probability[taken]
    ratio = np.exp(np.minimum(log_ratio, 5.0))
    clipped = np.clip(ratio, 1 - SETTINGS.clip, 1 + SETTINGS.clip)
    surrogate = np.mean(np.minimum(ratio * advantage, clipped * advantage))
    entropy = -np.mean(np.sum(np.exp(reading.actions) * reading.actions, axis=-1))
    value_error = (reading.value - step.returns.mean()) ** 2
    total = SETTINGS.value_weight * value_error - surrogate - SETTINGS.entropy_weight * entropy
    kl, outside = np.mean(getval(ratio - 1 - log_ratio)), np.mean(getval(ratio != clipped))
    return total, Progress(float(getval(entropy)), float(kl), float(outside))
