"""Imitation of hindsight: the network learns to draw the candidates that turned out to pay."""

from typing import Any

import autograd.numpy as np
from autograd.tracer import getval

from fetchfe._policy.network import Network
from fetchfe._policy.ppo import Experience, log_chances
from fetchfe._policy.spaces import COST, weights_of

SHARPNESS = 2.0
"""Chances in proportion to worth would spend most draws on the many that are worth little."""
_LEAST_EARNINGS = 1.0  # a batch that earned less shows mostly luck, and teaches that much less
_SAVING, _BEST = 20, 3  # an exam allows one draw in so many, and counts the best few


def wanted(step: Experience) -> Any:
    """[draw]: its share of what the draws of its cost earned."""
    earned, costs = np.expm1(np.maximum(step.returns, 0)), COST[step.actions[:, 1]]  # a logarithm
    return (earned / np.maximum(np.bincount(costs, earned), _LEAST_EARNINGS)[costs]).astype("f4")


def imitation_loss(network: Network, step: Experience) -> tuple[Any, float]:
    """Cross-entropy among the draws alone, so it does not matter which policy drew them."""
    weights = weights_of(network.read(step.seen), step.actions)
    loss = -np.dot(wanted(step), log_chances(weights / SHARPNESS, step.actions))
    return loss, float(getval(loss))


def reached(network: Network, step: Experience) -> list[float]:
    """For each cost that earned anything: the share of its best draws' earnings that the network
    would have reached with far fewer draws."""
    weights = weights_of(network.read(step.seen), step.actions)
    costs, shares = COST[step.actions[:, 1]], []
    for cost in np.unique(costs):
        earned = np.maximum(step.returns[costs == cost], 0)
        favoured = earned[np.argsort(-weights[costs == cost])[: len(earned) // _SAVING or 1]]
        if np.expm1(earned).sum() > _LEAST_EARNINGS:
            best = min(len(favoured), _BEST)
            shares.append(float(np.sort(favoured)[-best:].sum() / np.sort(earned)[-best:].sum()))
    return shares
