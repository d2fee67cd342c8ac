"""The policies that can drive the search. They differ only in the weights that they give."""

import os
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from autograd import grad
from autograd.misc import flatten

from fetchfe._errors import unknown
from fetchfe._policy import file, ppo
from fetchfe._policy.heuristic import heuristic
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.spaces import ACTIONS, Observation

NAMES = ("pretrained", "heuristic", "scratch", "random", "blind")
SHIPPED = Path(str(files(__package__) / "pretrained.safetensors"))

FINE_TUNING_RATE = 5e-3
SCRATCH_RATE = 2e-2
_DECAYS = 0.9, 0.999  # of Adam's two running means


class Policy:
    """Gives each action the same weight, shared evenly among its candidates. It learns nothing."""

    sees_data = False

    def act(self, seen: Observation) -> np.ndarray:
        """Log weights [column, action, partner] to draw by."""
        each = -np.log(np.maximum(seen.allowed.sum(axis=(0, 2)), 1))
        return np.broadcast_to(each[:, None], seen.allowed.shape)

    def learn(self, steps: Sequence[ppo.Experience]) -> ppo.Progress:
        return ppo.Progress()

    def arrays(self) -> dict[str, np.ndarray]:
        """All that learning has changed, for a checkpoint."""
        return {}

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        """Take up what `arrays` returned, when the registry had these actions."""


class HeuristicPolicy(Policy):
    sees_data = True

    def act(self, seen: Observation) -> np.ndarray:
        return heuristic(seen)


class LearningPolicy(Policy):
    def __init__(self, network: Network, rate: float, sees_data: bool = True) -> None:
        self.network, self.rate, self.sees_data = network, rate, sees_data
        self._moments = _fresh_moments(network)

    def act(self, seen: Observation) -> np.ndarray:
        return self.network.read(seen)

    def learn(self, steps: Sequence[ppo.Experience]) -> ppo.Progress:
        reports = [self.descend(ppo.loss, step) for step in steps if len(step.actions)]
        return ppo.Progress(*np.mean(reports, axis=0).tolist()) if reports else ppo.Progress()

    def descend(self, objective: Callable[..., tuple[Any, Any]], batch: Any) -> Any:
        """One Adam step on `objective(network, batch)`, which returns a loss and a report."""
        arrays, reports = file.network_arrays(self.network), []

        def loss(weights: dict[str, Any]) -> Any:
            value, report = objective(file.assembled(weights, self.network.shape), batch)
            reports.append(report)
            return value

        gradient, as_arrays = flatten(grad(loss)(arrays))
        gradient *= min(1, ppo.SETTINGS.largest_gradient / (np.linalg.norm(gradient) + 1e-12))
        count, *means = self._moments
        means = [
            d * mean + (1 - d) * g
            for d, mean, g in zip(_DECAYS, means, (gradient, gradient**2), strict=True)
        ]
        first, second = (
            mean / (1 - d ** (int(count) + 1)) for d, mean in zip(_DECAYS, means, strict=True)
        )
        weights = flatten(arrays)[0] - self.rate * first / (np.sqrt(second) + 1e-8)
        self._moments = [np.asarray(count + 1), *(mean.astype(np.float32) for mean in means)]
        self.network = file.assembled(as_arrays(weights.astype(np.float32)), self.network.shape)
        return reports[0]

    def arrays(self) -> dict[str, np.ndarray]:
        named = {f"moment.{i}": leaf for i, leaf in enumerate(self._moments)}
        return file.network_arrays(self.network) | named

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        self.network = file.network_from(arrays, file.shape_of(arrays), actions)
        self._moments = _fresh_moments(self.network)
        saved = [arrays.get(f"moment.{i}", np.empty(0)) for i in range(len(self._moments))]
        # After an upgrade that changes the actions, the optimiser starts afresh.
        same_shapes = [leaf.shape for leaf in saved] == [leaf.shape for leaf in self._moments]
        if same_shapes and actions == list(ACTIONS):
            self._moments = saved


def _fresh_moments(network: Network) -> list[np.ndarray]:
    """Adam's count of steps, and its running means over all weights in a row."""
    size = sum(weights.size for weights in file.network_arrays(network).values())
    return [np.zeros((), np.int32), *np.zeros((2, size), np.float32)]


def make_policy(policy: Any, seed: int) -> Policy:
    """The policy with that name, or the one saved in that file."""
    if isinstance(policy, Policy):
        return policy
    if policy in ("random", "heuristic"):
        return Policy() if policy == "random" else HeuristicPolicy()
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
