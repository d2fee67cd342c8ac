"""Proximal policy optimisation, with a return for every action of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import autograd.numpy as np
from autograd.tracer import getval

from fetchfe._policy.chooser import Chooser
from fetchfe._policy.choosing import chances
from fetchfe._policy.network import Network
from fetchfe._policy.offer import Evidence, Offer
from fetchfe._policy.spaces import COST, Observation, weights_of
from fetchfe._table.values import Floats


@dataclass(frozen=True)
class Settings:
    clip: float = 0.2
    discount: float = 0.5  # of the best return that was built on an action's result
    entropy_weight: float = 0.01
    negligible: float = 0.1  # a draw's chance, as a share of the mean chance in its batch
    trial_weight: float = 0.5  # of a candidate's effect in trials, beside its action's own credit


SETTINGS = Settings()


class Experience(NamedTuple):
    """One step of an episode."""

    seen: Observation
    actions: Any  # [draw]: column, action and partner
    weights: Any  # [draw]: the log weights by which they were drawn
    returns: Floats  # [draw]


class Episodes(NamedTuple):
    """A batch of sampled sets of moves."""

    offer: Offer
    evidence: Evidence
    sets: Any  # [episode, move]
    chances: Floats  # [move], by which they were drawn
    rewards: Floats  # [episode]


class Diagnostics(NamedTuple):
    """Of an update of the policy."""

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


def log_chances(weights: Any, actions: Any) -> Any:
    """Each draw's, among the batch's draws of its cost, with which it competed for a place."""
    same_cost = np.unique(COST[actions[:, 1]])[:, None] == COST[actions[:, 1]]
    peaks = np.where(same_cost, getval(weights), -np.inf).max(axis=1)
    same_cost = same_cost.astype(np.float32)
    weights = weights - peaks @ same_cost
    return weights - np.dot(np.log(np.dot(same_cost, np.exp(weights))), same_cost)


def loss(network: Network, step: Experience) -> tuple[Any, Diagnostics]:
    """The draws of a cost share their state, so their own mean is their baseline. Each cost weighs
    the same, however many draws it has."""
    costs = COST[step.actions[:, 1]]
    now = log_chances(weights_of(network.read(step.seen), step.actions), step.actions)
    before = log_chances(step.weights, step.actions)
    sizes, advantage = np.bincount(costs)[costs], np.zeros(len(costs))
    for cost in np.unique(costs):
        advantage[costs == cost] = standardised(step.returns[costs == cost])
    # A batch has no repeats, so it holds unlikely candidates far more often than their chance says.
    # Pushed down in full every time, their log probabilities would fall without end. Only the
    # negligible are spared, since sparing more would flatten a policy that is rightly sure.
    push = np.minimum(np.exp(before) * sizes / SETTINGS.negligible, 1)
    advantage *= np.where(advantage < 0, push, 1)
    share = (1 / sizes / len(np.unique(costs))).astype(np.float32)
    ratio, advantage = np.exp(np.minimum(now - before, 5.0)), advantage.astype(np.float32)
    clipped = np.clip(ratio, 1 - SETTINGS.clip, 1 + SETTINGS.clip)
    surrogate = np.sum(share * np.minimum(ratio * advantage, clipped * advantage))
    entropy = -np.sum(np.exp(now) * now) / len(np.unique(costs))
    total = -surrogate - SETTINGS.entropy_weight * entropy
    kl, outside = share @ getval(ratio - 1 - now + before), share @ getval(ratio != clipped)
    return total, Diagnostics(float(getval(entropy)), float(kl), float(outside))


def choice_loss(chooser: Chooser, batch: Episodes) -> tuple[Any, None]:
    """The episodes share their state, so their mean reward is the baseline. Each move of a set,
    made or not, is an action with the set's advantage."""
    offer, evidence = batch.offer, batch.evidence
    now = chances(chooser.read(offer, evidence), offer, evidence)
    before = np.maximum(batch.chances, 1e-9)
    ratio = batch.sets * now / before + ~batch.sets * (1 - now) / (1 - before)
    advantage = standardised(batch.rewards)[:, None]
    clipped = np.clip(ratio, 1 - SETTINGS.clip, 1 + SETTINGS.clip)
    return -np.sum(np.minimum(ratio * advantage, clipped * advantage)) / len(ratio), None
