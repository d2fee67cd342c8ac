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
from fetchfe._policy.spaces import ACTIONS, COST, Observation

NAMES = ("pretrained", "heuristic", "scratch", "random", "blind")
SHIPPED = Path(str(files(__package__) / "pretrained.safetensors"))

FINE_TUNING_RATE = 1e-3
SCRATCH_RATE = 3e-3
_DECAYS = 0.9, 0.999  # of Adam's two running means


class Policy:
    """Gives each action the same weight, shared evenly among its candidates. It learns nothing."""

    sees_data = False

    def act(self, seen: Observation) -> tuple[np.ndarray, Any]:
        """Log weights [column, action, partner] to draw by, and what `learn` needs of them."""
        each = -np.log(np.maximum(seen.allowed.sum(axis=(0, 2)), 1))
        return np.broadcast_to(each[:, None], seen.allowed.shape), None

    def learn(self, steps: Sequence[ppo.Experience]) -> ppo.Progress:
        return ppo.Progress()

    def arrays(self) -> dict[str, np.ndarray]:
        """All that learning has changed, for a checkpoint."""
        return {}

    def restore(self, arrays: dict[str, np.ndarray], actions: list[str]) -> None:
        """Take up what `arrays` returned, when the registry had these actions."""


class HeuristicPolicy(Policy):
    sees_data = True

    def act(self, seen: Observation) -> tuple[np.ndarray, Any]:
        return heuristic(seen), None


class LearningPolicy(Policy):
    """A network. If `guided`, half of the draws are the heuristic's."""

    def __init__(
        self, network: Network, rate: float, sees_data: bool = True, guided: bool = False
    ) -> None:
        self.network, self.rate, self.sees_data, self._guided = network, rate, sees_data, guided
        size = sum(weights.size for weights in file.network_arrays(network).values())
        # Adam's count of steps, and its running means over all weights in a row.
        self._moments = [np.zeros((), np.int32), *np.zeros((2, size), np.float32)]

    def act(self, seen: Observation) -> tuple[np.ndarray, Any]:
        own = self.network.read(seen).joint
        if not self._guided:
            return own, own
        mixed = shares(np.exp(own), seen) + shares(np.exp(heuristic(seen)), seen)
        return np.log(mixed + 1e-30), own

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
        self.network = file.network_from(arrays, self.network.shape, actions)
        saved = [arrays.get(f"moment.{i}", np.empty(0)) for i in range(len(self._moments))]
        # After an upgrade that changes the actions, the optimiser starts afresh.
        same_shapes = [leaf.shape for leaf in saved] == [leaf.shape for leaf in self._moments]
        if same_shapes and actions == list(ACTIONS):
            self._moments = saved


def shares(weights: np.ndarray, seen: Observation) -> np.ndarray:
    """Weights that sum to one among the actions of each cost, which are drawn together."""
    weights = weights * seen.allowed
    totals = np.bincount(COST, weights.sum(axis=(0, 2)))[COST]
    return weights / (totals + 1e-30).astype(np.float32)[:, None]


def make_policy(policy: Any, seed: int) -> Policy:
    """The policy with that name, or the one saved in that file."""
    if isinstance(policy, Policy):
        return policy
    if policy in ("random", "heuristic"):
        return Policy() if policy == "random" else HeuristicPolicy()
    if policy in ("scratch", "blind"):
        network = Network.untrained(Shape(), np.random.default_rng(seed))
        return LearningPolicy(network, SCRATCH_RATE, sees_data=policy == "scratch")
    return LearningPolicy(saved_network(policy, "policy", NAMES), FINE_TUNING_RATE, guided=True)


def saved_network(policy: Any, option: str, names: Sequence[str]) -> Network:
    """The shipped weights or a file's. Any other word is a mistake for one of the `names`."""
    path = SHIPPED if policy == "pretrained" else policy
    if not isinstance(path, str | os.PathLike) or not (Path(path).suffix or Path(path).exists()):
        raise unknown(option, policy, names)
    return file.load_network(path)
