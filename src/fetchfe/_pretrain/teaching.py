"""Imitation: the network learns to draw as the heuristic does, and what the screen credited."""

from typing import Any

import autograd.numpy as np
from autograd.tracer import getval

from fetchfe._policy.heuristic import heuristic
from fetchfe._policy.network import Network
from fetchfe._policy.policies import shares
from fetchfe._policy.ppo import Experience
from fetchfe._policy.spaces import COST, Cost

_IN_COST = (np.arange(len(Cost))[:, None] == COST).astype(np.float32)


def wanted(step: Experience) -> Any:
    """Weights [column, action, partner]: the heuristic's, and as much again for what paid."""
    earned = np.zeros(step.seen.allowed.shape, np.float32)
    earned[tuple(step.actions.T)] = np.expm1(np.maximum(step.returns, 0))  # credit is a logarithm
    return shares(np.exp(heuristic(step.seen)), step.seen) + shares(earned, step.seen)


def imitation_loss(network: Network, step: Experience) -> tuple[Any, float]:
    """Cross-entropy among the candidates of each cost, since those compete for the same draws."""
    joint, target = network.read(step.seen).joint, wanted(step)
    totals = _IN_COST @ np.sum(np.exp(joint) * step.seen.allowed, axis=(0, 2))
    mass = _IN_COST @ target.sum(axis=(0, 2))
    loss = (mass @ np.log(totals + 1e-12) - np.sum(target * joint)) / max(mass.sum(), 1)
    return loss, float(getval(loss))
