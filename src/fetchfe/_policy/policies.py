"""The policies that learn, and every policy by its name."""

import os
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from fetchfe._errors import unknown
from fetchfe._policy import choosing, file, ppo
from fetchfe._policy.adam import Adam
from fetchfe._policy.base import HeuristicPolicy, Policy
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.choosing import Choice
from fetchfe._policy.network import Network, Shape
from fetchfe._policy.offer import Evidence, Offer, Trials
from fetchfe._policy.spaces import ACTIONS, Observation
from fetchfe._table.values import Floats
from fetchfe._tensors import Arrays

NAMES = ("pretrained", "heuristic", "scratch", "random", "blind")
SHIPPED = Path(str(files(__package__) / "pretrained.safetensors"))

FINE_TUNING_RATE = 2.5e-3  # at twice that, what a few epochs gain is lost again by the eighth
SCRATCH_RATE = 2e-2
_CHOOSING_SHARE = 0.2  # of the rate: a dozen episodes say less than thousands of screened draws
_PASSES = 2  # over a batch of episodes


class LearningPolicy(Policy):
    """PPO fine-tunes both heads on the table. It would go on to fit the luck of the table's own
    folds, so the final choice is left to the `chooser` as it came."""

    def __init__(
        self, network: Network, chooser: Chooser, rate: float, sees_data: bool = True
    ) -> None:
        self.network, self.chooser, self.sees_data = network, chooser, sees_data
        self.optimiser = Adam(file.network_arrays(network), rate)
        self._tuned, self._tuner = chooser, Adam(chooser.arrays(), _CHOOSING_SHARE * rate)

    def act(self, seen: Observation) -> np.ndarray:
        return self.network.read(seen)

    def chances(self, offer: Offer, evidence: Evidence) -> Floats:
        return choosing.chances(self._tuned.read(offer, evidence), offer, evidence)

    def choose(self, offer: Offer, trials: Trials) -> Choice:
        return choosing.greedy(self.chooser.read(offer, Evidence.of(trials)), offer)

    def learn(self, steps: Sequence[ppo.Experience]) -> ppo.Diagnostics:
        if not self.optimiser.rate:
            return ppo.Diagnostics()
        reports = [self.descend(ppo.loss, step) for step in steps if len(step.actions)]
        return ppo.Diagnostics(*np.mean(reports, axis=0).tolist()) if reports else ppo.Diagnostics()

    def learn_to_choose(self, episodes: ppo.Episodes) -> None:
        for _ in range(_PASSES if self._tuner.rate else 0):
            arrays, _ = self._tuner.step(
                self._tuned.arrays(), lambda own: ppo.choice_loss(Chooser.of(own), episodes)
            )
            self._tuned = Chooser.of(arrays)

    def descend(self, objective: Callable[..., tuple[Any, Any]], batch: Any) -> Any:
        """One step on `objective(network, batch)`, which returns a loss and a report."""
        shape, arrays = self.network.shape, file.network_arrays(self.network)
        arrays, report = self.optimiser.step(
            arrays, lambda own: objective(file.assembled(own, shape), batch)
        )
        self.network = file.assembled(arrays, shape)
        return report

    def arrays(self) -> Arrays:
        tuned = {f"tuned.{name}": weights for name, weights in self._tuned.arrays().items()}
        moments = self.optimiser.arrays("moment") | self._tuner.arrays("tuned.moment")
        return file.network_arrays(self.network) | self.chooser.arrays() | tuned | moments

    def restore(self, arrays: Arrays, actions: list[str]) -> None:
        self.network = file.network_from(arrays, file.shape_of(arrays), actions)
        self.optimiser = Adam(file.network_arrays(self.network), self.optimiser.rate)
        if actions == list(ACTIONS):
            self.optimiser.restore(arrays, "moment")
        self.chooser = file.chooser_from(arrays) or self.chooser
        self._tuned = file.chooser_from(arrays, "tuned.") or self.chooser
        self._tuner.restore(arrays, "tuned.moment")


def make_policy(policy: Any, seed: int) -> Policy:
    """The policy with that name, or the one saved in that file."""
    if isinstance(policy, Policy):
        return policy
    if policy in ("random", "heuristic"):
        return Policy() if policy == "random" else HeuristicPolicy()
    if policy in ("scratch", "blind"):
        rng = np.random.default_rng(seed)
        heads = Network.untrained(Shape(), rng), Chooser.untrained(rng)
        return LearningPolicy(*heads, SCRATCH_RATE, sees_data=policy == "scratch")
    return LearningPolicy(*saved_heads(policy, "policy", NAMES), FINE_TUNING_RATE)


def saved_heads(policy: Any, option: str, names: Sequence[str]) -> tuple[Network, Chooser]:
    """The shipped weights or a file's. Any other word is a mistake for one of the `names`.

    An older file only proposes, and the shipped head chooses.
    """
    path = SHIPPED if policy == "pretrained" else policy
    if not isinstance(path, str | os.PathLike) or not (Path(path).suffix or Path(path).exists()):
        raise unknown(option, policy, names)
    network, chooser = file.load(path)
    chooser = chooser or file.load(SHIPPED)[1]
    assert chooser is not None
    return network, chooser
