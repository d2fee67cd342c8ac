"""Proximal policy optimisation, with an advantage for each column's action.

Its loss needs JAX, so is in `descent`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fetchfe._policy.spaces import Observation, blank, stack
from fetchfe._table.values import Floats


@dataclass(frozen=True)
class Settings:
    clip: float = 0.2
    discount: float = 0.9
    trace_decay: float = 0.95  # λ of generalised advantage estimation
    value_weight: float = 0.25
    entropy_weight: float = 0.01
    table_weight: float = 0.5  # of a table's advantage, beside an action's own credit
    largest_gradient: float = 1.0


SETTINGS = Settings()


class Rollout(NamedTuple):
    """An epoch of play. Arrays are [step, episode], or [step, episode, column]."""

    seen: Observation  # flattened to [step × episode]
    action: Any
    partner: Any
    log_probability: Any
    acted: Any  # the column was active
    admitted: Any  # its action changed the table
    credit: Any
    value: Any


class Batch(NamedTuple):
    seen: Observation
    action: Any
    partner: Any
    acted: Any
    log_probability: Any
    advantage: Any
    returns: Any


class Progress(NamedTuple):
    entropy: Any = np.nan
    kl: Any = np.nan
    clip_fraction: Any = np.nan


def advantages(rewards: Floats, values: Floats, discount: float, decay: float) -> Floats:
    """Generalised advantage estimates, [step, episode], with nothing after the last step."""
    result = np.zeros_like(rewards)
    next_value = next_advantage = np.zeros_like(rewards[0])
    for step in reversed(range(len(rewards))):
        surprise = rewards[step] + discount * next_value - values[step]
        result[step] = next_advantage = surprise + discount * decay * next_advantage
        next_value = values[step]
    return result


def _standardised(rewards: Floats) -> Floats:
    """The same in any unit. An undefined reward counts as the worst, to keep weights finite."""
    defined = np.isfinite(rewards)
    if not defined.any() or not np.ptp(rewards[defined]):
        return np.zeros_like(rewards)
    worst, spread = rewards[defined].min(), np.ptp(rewards[defined])
    shares = np.where(defined, (rewards - worst) / spread, 0.0)
    return (shares - shares.mean()) / shares.std()


def prepare(rollout: Rollout, rewards: Floats) -> Batch:
    """Each action earns its own credit, and a share of the table's reward if it was admitted."""
    scaled = _standardised(rewards)
    table = advantages(scaled, rollout.value, SETTINGS.discount, SETTINGS.trace_decay)
    acted = rollout.acted
    # Episodes share their first columns, so each position's mean credit is a fair baseline.
    usual = (rollout.credit * acted).sum(axis=(0, 1)) / np.maximum(acted.sum(axis=(0, 1)), 1)
    own = (rollout.credit - usual) * acted
    own /= np.sqrt((own**2).sum() / max(acted.sum(), 1)) + 1e-3
    advantage = own + SETTINGS.table_weight * table[:, :, None] * rollout.admitted
    figures = (rollout.log_probability, advantage, table + rollout.value)
    parts = (rollout.action, rollout.partner, acted, *(f.astype(np.float32) for f in figures))
    return Batch(rollout.seen, *(part.reshape(-1, *part.shape[2:]) for part in parts))


def idle_batch(tables: int, columns: int) -> Batch:
    """One in which nothing happened, with the shapes and types of a real one."""
    whole, real = np.zeros((tables, columns), int), np.zeros((tables, columns), np.float32)
    return Batch(stack([blank(columns)] * tables), whole, whole, whole > 0, real, real, real[:, 0])
