"""`Policy`, the base of all policies, and the baselines that learn nothing."""

from collections.abc import Sequence

import numpy as np

from fetchfe._policy import choosing, ppo
from fetchfe._policy.chooser import Effects
from fetchfe._policy.choosing import Choice
from fetchfe._policy.heuristic import expected_effects, heuristic
from fetchfe._policy.offer import Evidence, Offer, Trials
from fetchfe._policy.spaces import Observation
from fetchfe._table.values import Floats
from fetchfe._tensors import Arrays


class Policy:
    """Proposes and tries at random, and keeps the best set that it tried."""

    sees_data = False

    def act(self, seen: Observation) -> np.ndarray:
        """Log weights [column, action, partner] to draw candidates by."""
        each = -np.log(np.maximum(seen.allowed.sum(axis=(0, 2)), 1))
        return np.broadcast_to(each[:, None], seen.allowed.shape)

    def chances(self, offer: Offer, evidence: Evidence) -> Floats:
        """Of each move to be in an episode's set."""
        return choosing.capped(np.zeros(len(offer.prices)), np.isfinite(offer.prices))

    def choose(self, offer: Offer, trials: Trials) -> Choice:
        return best_tried(offer, trials)

    def learn(self, steps: Sequence[ppo.Experience]) -> ppo.Diagnostics:
        return ppo.Diagnostics()

    def learn_to_choose(self, episodes: ppo.Episodes) -> None:
        pass

    def arrays(self) -> Arrays:
        """All that learning has changed, for a checkpoint."""
        return {}

    def restore(self, arrays: Arrays, actions: list[str]) -> None:
        """Take up what `arrays` returned, when the registry had these actions."""


class HeuristicPolicy(Policy):
    """Proposes by fixed rules, and chooses by the screen and a regression on the trials."""

    sees_data = True

    def act(self, seen: Observation) -> np.ndarray:
        return heuristic(seen)

    def effects(self, offer: Offer, evidence: Evidence) -> Effects:
        return expected_effects(offer, evidence)

    def chances(self, offer: Offer, evidence: Evidence) -> Floats:
        return choosing.chances(self.effects(offer, evidence), offer, evidence)

    def choose(self, offer: Offer, trials: Trials) -> Choice:
        return choosing.greedy(self.effects(offer, Evidence.of(trials)), offer)


def best_tried(offer: Offer, trials: Trials) -> Choice:
    sets, effects = trials.sets.reshape(-1, len(offer.prices)), Evidence.of(trials).effect
    net = trials.gains.ravel() - np.where(sets, offer.prices, 0).sum(axis=1)
    moves = np.flatnonzero(sets[net.argmax()]).tolist() if net.max(initial=0) > 0 else []
    return Choice(sorted(moves, key=lambda move: -effects[move]), effects, effects)
