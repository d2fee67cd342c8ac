"""What a policy sees when it chooses: the moves on offer, and what trials showed of each.

A move adds a candidate to the feature set, or deletes a column from it. All effects are drops in
the logarithm of the error, so 0.01 is about 1%.
"""

from typing import NamedTuple

import numpy as np

from fetchfe._table.values import Floats

MOVE_FEATURES, EVIDENCE_FEATURES, MOVE_PAIR_FEATURES = 45, 10, 4
# The features that the heuristic reads: of a move, and of a pair of moves.
DELETES, SCREENED, IMPORTANCE = 0, 1, 2
CORRELATION = 0
UNIT = 0.002  # an effect that is just worth having

_REFITS = 6


def squashed(effects: Floats) -> Floats:
    """Linear near zero and logarithmic beyond, since effects span three powers of ten."""
    return np.arcsinh(np.asarray(effects) / UNIT) / 3


def unsquashed(features: np.ndarray) -> Floats:
    return np.sinh(3 * features.astype(float)) * UNIT


class Offer(NamedTuple):
    moves: np.ndarray  # [move, feature]
    pairs: np.ndarray  # [move, move, feature]
    prices: Floats  # what each adds to the price of the set; infinite for one that is only context
    conflicts: np.ndarray  # [move, move]: whether the two cannot be made together
    surcharges: np.ndarray  # [move, other]: what it pays on top, once the other has been made


class Trials(NamedTuple):
    """Sampled sets of moves, scored in batches. A batch shares one split and seed."""

    sets: np.ndarray  # [batch, episode, move]
    gains: Floats  # [batch, episode]: over the set as it stands
    importance: Floats  # [batch, episode, move]: of each added column, on the test rows

    @classmethod
    def none(cls, episodes: int, moves: int) -> "Trials":
        shape = 0, episodes, moves
        return cls(np.zeros(shape, bool), np.zeros(shape[:2]), np.zeros(shape))

    def extended(self, *batch: np.ndarray) -> "Trials":
        return Trials(*(np.concatenate([old, [new]]) for old, new in zip(self, batch, strict=True)))

    def first(self, batches: int) -> "Trials":
        return Trials(*(part[:batches] for part in self))


class Evidence(NamedTuple):
    """For each move, from a regression of the trials' gains on the moves in each set."""

    effect: Floats
    error: Floats  # its standard error
    tries: Floats  # the sets that had the move
    importance: Floats
    noise: float  # of one trial

    @classmethod
    def of(cls, trials: Trials) -> "Evidence":
        """A few effects are far larger than the rest, so each gets a prior variance of its own."""
        count = trials.sets.sum(axis=(0, 1))
        importance = trials.importance.sum(axis=(0, 1)) / np.maximum(count, 1)
        effect, error, tried = np.zeros(len(count)), np.zeros(len(count)), count > 0
        if not tried.any():
            return cls(effect, error, count, importance, 0.0)
        # The set as it stands is one more episode, and a batch's own luck cancels in its mean.
        X = np.pad(trials.sets[:, :, tried], [(0, 0), (0, 1), (0, 0)]).astype(float)
        y = np.pad(trials.gains, [(0, 0), (0, 1)])
        X, y = (part - part.mean(axis=1, keepdims=True) for part in (X, y))
        X, y, freedom = X.reshape(-1, X.shape[2]), y.ravel(), trials.gains.size
        gram, moment, least = X.T @ X, X.T @ y, (UNIT / 20) ** 2
        noise = y.var() / 4 + least
        priors = np.full(len(gram), noise)
        for _ in range(_REFITS):
            covariance = np.linalg.inv(gram / noise + np.diag(1 / priors))
            mean, variance = covariance @ moment / noise, covariance.diagonal()
            left = max(freedom - np.sum(1 - variance / priors), 1.0)
            noise = np.sum((y - X @ mean) ** 2) / left + least
            priors = (mean**2 + variance + noise / 2) / 2
        effect[tried], error[tried] = mean, np.sqrt(variance)
        return cls(effect, error, count, importance, float(np.sqrt(noise)))

    def features(self) -> np.ndarray:
        effect, error, count, importance, noise = self
        parts = [
            *map(squashed, (effect, error, importance, effect - error, effect + error)),
            np.arcsinh(effect / np.maximum(error, 1e-12)) / 2,
            np.log1p(count) / 3,
            count == 0,
            np.full(len(count), squashed(np.array(noise))),
            np.full(len(count), np.log1p(count.sum()) / 6),
        ]
        return np.column_stack(parts).astype(np.float32)
