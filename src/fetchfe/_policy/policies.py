"""The policies that can drive the search. They all share one loop."""

import os
import threading
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from fetchfe._errors import unknown
from fetchfe._policy import file, ppo
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.spaces import ACTIONS, Draws, Observation, cut, draw, stack, take
from fetchfe._table.values import Floats

NAMES = ("pretrained", "scratch", "random", "blind")
SHIPPED = Path(str(files(__package__) / "pretrained.safetensors"))

TABLES_PER_UPDATE = 8  # a fixed size, since each new shape has to be compiled
FINE_TUNING_RATE = 3e-4
SCRATCH_RATE = 2e-3


class Policy:
    """Acts uniformly at random among legal actions, and learns nothing."""

    sees_data = False

    def act(self, seen: Observation, rng: np.random.Generator) -> Draws:
        """Draw for a stack of tables. Only JAX needs the padding, so it is left out meanwhile."""
        tables, window = seen.present.shape
        used = np.flatnonzero(seen.present.any(axis=0))[-1] + 1
        *draws, value = stack([self.choose(cut(take(seen, i), used), rng) for i in range(tables)])
        padding = [(0, 0), (0, window - used), (0, 0)]
        action, partner, log_probability = (np.pad(part, padding) for part in draws)
        return Draws(action, partner, log_probability, value)

    def choose(self, seen: Observation, rng: np.random.Generator) -> Draws:
        action = draw(seen.legal[:, None], rng)
        allowed = seen.partners[action] & ~np.eye(len(action), dtype=bool)[:, None]
        return Draws(action, draw(allowed, rng), np.zeros(action.shape), 0.0)

    def warmed_up(self, window: int) -> bool:
        """Whether `learn` would run without a wait. The first call sets off what it waits for."""
        return True

    def learn(
        self, rollout: ppo.Rollout, rewards: Floats, rng: np.random.Generator
    ) -> ppo.Progress:
        return ppo.Progress()

    def arrays(self) -> dict[str, np.ndarray]:
        """All that learning has changed, for a checkpoint."""
        return {}

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        """Take up what `arrays` returned, when the registry had these actions."""


class LearningPolicy(Policy):
    def __init__(self, network: Network, rate: float, sees_data: bool = True) -> None:
        self.network, self.rate, self.sees_data = network, rate, sees_data
        size = sum(weights.size for weights in file.network_arrays(network).values())
        self._moments = [np.zeros((), np.int32), *np.zeros((2, size), np.float32)]
        self._compiling: threading.Thread | None = None

    def choose(self, seen: Observation, rng: np.random.Generator) -> Draws:
        return self.network.sample(seen, rng)

    def warmed_up(self, window: int) -> bool:
        """JAX takes seconds to compile in each new process, so the search goes on meanwhile."""
        if self._compiling is None:
            batch = ppo.idle_batch(TABLES_PER_UPDATE, window)
            arguments = (_descent().ppo_loss, self.network, self._moments, batch, np.float32(0))
            self._compiling = threading.Thread(target=_descent().descend, args=arguments)
            self._compiling.start()
        return not self._compiling.is_alive()

    def learn(
        self, rollout: ppo.Rollout, rewards: Floats, rng: np.random.Generator
    ) -> ppo.Progress:
        if self._compiling is not None:
            self._compiling.join()
        batch = ppo.prepare(rollout, rewards)
        order = rng.permutation(len(batch.returns))
        # The last minibatch is filled up from the first.
        parts = np.resize(order, (-(-len(order) // TABLES_PER_UPDATE), TABLES_PER_UPDATE))
        reports = [self.descend(_descent().ppo_loss, take(batch, rows)) for rows in parts]
        return ppo.Progress(*np.mean(reports, axis=0).tolist())

    def descend(self, objective: Any, batch: Any) -> Any:
        self.network, self._moments, report = _descent().descend(
            objective, self.network, self._moments, batch, np.float32(self.rate)
        )
        return report

    def arrays(self) -> dict[str, np.ndarray]:
        named = {f"moment.{i}": leaf for i, leaf in enumerate(self._moments)}
        return file.network_arrays(self.network) | named

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        self.network = file.network_from(arrays, self.network.shape, actions)
        saved = [arrays.get(f"moment.{i}", np.empty(0)) for i in range(len(self._moments))]
        # After an upgrade that changes the operators, the optimiser starts afresh.
        same_shapes = [leaf.shape for leaf in saved] == [leaf.shape for leaf in self._moments]
        if same_shapes and actions == list(ACTIONS):
            self._moments = saved


def _descent() -> Any:
    """Never from a background thread: SciPy fails on a half-imported JAX that it finds."""
    from fetchfe._policy import descent

    return descent


def make_policy(policy: Any, seed: int) -> Policy:
    """The policy with that name, or the one saved in that file."""
    if isinstance(policy, Policy):
        return policy
    if policy == "random":
        return Policy()
    if policy in ("scratch", "blind"):
        network = Network.untrained(Shape(), np.random.default_rng(seed))
        return LearningPolicy(network, SCRATCH_RATE, sees_data=policy == "scratch")
    return LearningPolicy(saved_network(policy, "policy", NAMES), FINE_TUNING_RATE)


def saved_network(policy: Any, option: str, names: Sequence[str]) -> Network:
    """The shipped weights or a file's. Any other word is a mistake for one of the `names`."""
    path = SHIPPED if policy == "pretrained" else policy
    if not isinstance(path, str | os.PathLike) or not (Path(path).suffix or Path(path).exists()):
        raise unknown(option, policy, names)
    return file.load_network(path)
