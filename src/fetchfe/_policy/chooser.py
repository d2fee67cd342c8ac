"""The network's head that chooses: it reads the moves together, and says what each would bring."""

from typing import Any, NamedTuple, Self

import autograd.numpy as np
from autograd.tracer import getval
from numpy.random import Generator

from fetchfe._policy.network import Array, Block, Shape, normalised, random_weights, relu
from fetchfe._policy.offer import (
    EVIDENCE_FEATURES,
    MOVE_FEATURES,
    MOVE_PAIR_FEATURES,
    UNIT,
    Evidence,
    Offer,
)

SHAPE = Shape(width=32, depth=1, heads=2)
_MATCH_WIDTH = 4
_UNTRAINED_OVERLAP = (6.0, 1.0, 0.0, 0.0)  # for each pair feature, beside a bias of -4


class Effects(NamedTuple):
    """On unseen rows. Benefits overlap, but every further column does its own harm."""

    benefit: Array  # [move]
    harm: Array  # [move]
    overlap: Array  # [move, other]: the share of its benefit that the other, if stronger, takes

    def of_sets(self, sets: Array) -> Array:
        """The gain of each set of moves, given as [set, move]."""
        size = getval(self.benefit)
        stronger = size[None, :] > size[:, None]
        left = np.exp(sets @ (np.log1p(-0.999 * self.overlap) * stronger).T)
        return np.sum(sets * (self.benefit * left - self.harm), axis=1)


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(values / 2)


class Chooser(NamedTuple):
    embed: Array
    block: Block
    verdict: Array
    match: Array
    link: Array

    @classmethod
    def untrained(cls, rng: Generator) -> Self:
        """It starts by trusting the trials, and by taking correlated columns for redundant."""
        return cls(
            embed=random_weights(rng, MOVE_FEATURES + EVIDENCE_FEATURES + 1, SHAPE.width),
            block=Block.untrained(SHAPE, rng, MOVE_PAIR_FEATURES),
            verdict=random_weights(rng, SHAPE.width, 4, 0.05),
            match=random_weights(rng, SHAPE.width, 2 * _MATCH_WIDTH, 0.2),
            link=np.array(_UNTRAINED_OVERLAP, np.float32),
        )

    def read(self, offer: Offer, evidence: Evidence) -> Effects:
        """Benefit and harm each have a part that is expected, and a share of what trials showed."""
        ones = np.ones((len(offer.moves), 1), np.float32)
        tokens = np.hstack([offer.moves, evidence.features(), ones]) @ self.embed
        tokens = normalised(self.block(relu(tokens), offer.pairs))
        good, bad, trust_good, trust_bad = (tokens @ self.verdict).T
        shown = evidence.effect.astype(np.float32)
        benefit = _size(good) + 1.2 * _sigmoid(trust_good) * relu(shown)
        harm = _size(bad) + 1.2 * _sigmoid(trust_bad) * relu(-shown)
        keys = tokens @ self.match
        alike = keys[:, :_MATCH_WIDTH] @ keys[:, _MATCH_WIDTH:].T
        return Effects(benefit, harm, _sigmoid(np.dot(offer.pairs, self.link) + alike - 4))

    def arrays(self) -> dict[str, Any]:
        own = {name: each for name, each in self._asdict().items() if name != "block"}
        parts = own | {f"block.{name}": each for name, each in self.block._asdict().items()}
        return {f"chooser.{name}": weights for name, weights in parts.items()}

    @classmethod
    def of(cls, arrays: dict[str, Any]) -> Self:
        block = Block(*(arrays[f"chooser.block.{name}"] for name in Block._fields))
        return cls._make(arrays.get(f"chooser.{name}", block) for name in cls._fields)


def _size(logarithm: Array) -> Array:
    return UNIT / 2 * np.exp(7 * np.tanh(logarithm / 5))
