"""The policies that can drive the search. They all share one loop."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import jax
import numpy as np

from fetchfe._errors import unknown
from fetchfe._policy import file, ppo
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.spaces import DRAWS, Draws, Observation, take
from fetchfe._table.values import Floats

NAMES = ("pretrained", "scratch", "random", "blind")
SHIPPED = Path(str(files(__package__) / "pretrained.safetensors"))

TABLES_PER_CALL = 8  # a fixed size, since each new shape has to be compiled
FINE_TUNING_RATE = 3e-4
SCRATCH_RATE = 2e-3


class Policy:
    """Acts uniformly at random among legal actions, and learns nothing."""

    sees_data = False

    def act(self, seen: Observation, rng: np.random.Generator) -> Draws:
        action = draw(seen.legal[:, :, None], rng)
        allowed = seen.partners[np.arange(len(action))[:, None, None], action]
        allowed &= ~np.eye(action.shape[1], dtype=bool)[:, None]
        return Draws(action, draw(allowed, rng), np.zeros(action.shape), np.zeros(len(action)))

    def learn(
        self, rollout: ppo.Rollout, rewards: Floats, rng: np.random.Generator
    ) -> ppo.Progress:
        return ppo.Progress()

    def arrays(self) -> dict[str, np.ndarray]:
        """All that learning has changed, for a checkpoint."""
        return {}

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        """Take up what `arrays` returned, when the registry had these actions."""


def draw(weights: Any, rng: np.random.Generator) -> Any:
    """Positions [table, column, draw] along the last axis, in proportion to the weights."""
    cumulative = np.cumsum(weights, axis=-1, dtype=np.float32)
    uniform = rng.random((*weights.shape[:2], DRAWS, 1), dtype=np.float32)
    return np.argmax(cumulative > uniform * cumulative[..., -1:], axis=-1)


@jax.jit
def _sample(network: Network, seen: Observation, uniform: Any) -> Any:
    return jax.vmap(network.sample)(seen, uniform)


def batches(order: Any) -> Any:
    """Rows of a fixed length that cover `order`, the last filled up from its start."""
    return np.resize(order, (-(-len(order) // TABLES_PER_CALL), TABLES_PER_CALL))


class LearningPolicy(Policy):
    def __init__(self, network: Network, rate: float, sees_data: bool = True) -> None:
        self.network, self.rate, self.sees_data = network, rate, sees_data
        shapes = jax.eval_shape(ppo.OPTIMISER.init, network)
        self._moments = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def act(self, seen: Observation, rng: np.random.Generator) -> Draws:
        tables, columns = seen.present.shape
        uniform = rng.random((tables, 2, columns, DRAWS), dtype=np.float32)
        parts = [
            _sample(self.network, take(seen, rows), uniform[rows])
            for rows in batches(np.arange(tables))
        ]
        return Draws(*(np.concatenate(part)[:tables] for part in zip(*parts, strict=True)))

    def learn(
        self, rollout: ppo.Rollout, rewards: Floats, rng: np.random.Generator
    ) -> ppo.Progress:
        batch = ppo.prepare(rollout, rewards)
        order = rng.permutation(len(batch.returns))
        reports = [self.descend(ppo.loss, take(batch, rows)) for rows in batches(order)]
        return ppo.Progress(*np.mean(reports, axis=0).tolist())

    def descend(self, objective: Any, batch: Any) -> Any:
        step = ppo.descend(objective, self.network, self._moments, batch, np.float32(self.rate))
        self.network, self._moments, report = step
        return report

    def arrays(self) -> dict[str, np.ndarray]:
        moments = jax.tree.leaves(self._moments)
        named = {f"moment.{i}": np.asarray(leaf) for i, leaf in enumerate(moments)}
        return file.network_arrays(self.network) | named

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        self.network = file.network_from(arrays, self.network.shape, actions)
        blank, structure = jax.tree.flatten(self._moments)
        saved = [arrays.get(f"moment.{i}") for i in range(len(blank))]
        # After an upgrade that adds an operator, the optimiser starts afresh.
        if [np.shape(leaf) for leaf in saved] == [leaf.shape for leaf in blank]:
            self._moments = jax.tree.unflatten(structure, saved)


def make_policy(policy: Any, seed: int) -> Policy:
    """The policy with that name, or the one saved in that file."""
    if isinstance(policy, Policy):
        return policy
    if policy == "random":
        return Policy()
    if policy in ("scratch", "blind"):
        network = Network(Shape(), np.random.default_rng(seed))
        return LearningPolicy(network, SCRATCH_RATE, sees_data=policy == "scratch")
    path = SHIPPED if policy == "pretrained" else policy
    if not isinstance(path, str | os.PathLike) or not (Path(path).suffix or Path(path).exists()):
        raise unknown("policy", policy, NAMES)
    return LearningPolicy(file.load_network(path), FINE_TUNING_RATE)
