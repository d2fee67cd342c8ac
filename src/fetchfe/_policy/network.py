"""The network: a token per column, attention across columns, then an action and a partner.

It uses only the array API, so the same code trains under JAX and acts under NumPy, which has
nothing to compile and loads seconds sooner. JAX takes named tuples of weights as they are.
"""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from fetchfe._policy.spaces import (
    ACTIONS,
    COLUMN_FEATURES,
    NEEDS_PARTNER,
    PAIR_FEATURES,
    Draws,
    Observation,
    draw,
)

Array = Any

_MASKED = -1e9
_POINTER_WIDTH = 16


class Shape(NamedTuple):
    width: int = 32
    depth: int = 1
    heads: int = 4


def _weights(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> Array:
    drawn = rng.standard_normal((inputs, outputs)) * gain / np.sqrt(inputs)
    return drawn.astype(np.float32)


def _library(array: Array) -> Any:
    return array.__array_namespace__()


def _normalised(tokens: Array) -> Array:
    return tokens * ((tokens**2).mean(axis=-1, keepdims=True) + 1e-6) ** -0.5


def _relu(values: Array) -> Array:
    return values * (values > 0)


def _one_hot(positions: Array, size: int) -> Array:
    return (positions[..., None] == np.arange(size)).astype(np.float32)


def _log_softmax(logits: Array, allowed: Array) -> Array:
    xp = _library(logits)
    logits = xp.where(allowed, logits, _MASKED)
    logits -= logits.max(axis=-1, keepdims=True)
    return logits - xp.log(xp.exp(logits).sum(axis=-1, keepdims=True))


class Block(NamedTuple):
    """Attention biased by pair statistics, then a small network on each token."""

    attend: Array
    bias: Array
    merge: Array
    expand: Array
    contract: Array

    @classmethod
    def untrained(cls, shape: Shape, rng: np.random.Generator) -> Self:
        return cls(
            attend=_weights(rng, shape.width, 3 * shape.width),
            bias=_weights(rng, PAIR_FEATURES, shape.heads),
            merge=_weights(rng, shape.width, shape.width, 0.3),
            expand=_weights(rng, shape.width, 2 * shape.width),
            contract=_weights(rng, 2 * shape.width, shape.width, 0.3),
        )

    def __call__(self, tokens: Array, pairs: Array, present: Array) -> Array:
        heads = self.bias.shape[1]
        projected = (_normalised(tokens) @ self.attend).reshape(len(tokens), 3, heads, -1)
        query, key, value = projected.transpose(1, 2, 0, 3)
        logits = query @ key.transpose(0, 2, 1) * query.shape[-1] ** -0.5
        logits += (pairs @ self.bias).transpose(2, 0, 1)
        mixed = _library(logits).exp(_log_softmax(logits, present)) @ value
        tokens += mixed.transpose(1, 0, 2).reshape(tokens.shape) @ self.merge
        return tokens + _relu(_normalised(tokens) @ self.expand) @ self.contract


class Reading(NamedTuple):
    """What the network makes of one table."""

    tokens: Array
    actions: Array  # [column, action] log probabilities
    value: Array


class Network(NamedTuple):
    """All that is particular to an action sits in its row of `actions`, so that a saved policy
    can be matched to a later registry by name."""

    embed: Array
    blocks: list[Block]
    actions: Array
    hidden: Array
    point: Array
    key: Array
    value: Array

    @classmethod
    def untrained(cls, shape: Shape, rng: np.random.Generator) -> Self:
        width = shape.width
        return cls(
            embed=_weights(rng, COLUMN_FEATURES + PAIR_FEATURES + 1, width),
            blocks=[Block.untrained(shape, rng) for _ in range(shape.depth)],
            # Small, so that the policy starts close to uniform.
            actions=_weights(rng, len(ACTIONS), 3 * width + 2 * PAIR_FEATURES + 1, 0.1),
            hidden=_weights(rng, width, width),
            point=_weights(rng, width, _POINTER_WIDTH + PAIR_FEATURES, 0.1),
            key=_weights(rng, width, _POINTER_WIDTH),
            value=_weights(rng, width, 1, 0.1),
        )

    @property
    def shape(self) -> Shape:
        return Shape(self.embed.shape[1], len(self.blocks), self.blocks[0].bias.shape[1])

    def _action_parts(self) -> list[Array]:
        """Per action: its mark on a column it made, its key, its query, and its pair weights."""
        width = self.embed.shape[1]
        cuts = [0, width, 2 * width, 3 * width, 3 * width + PAIR_FEATURES, None]
        return [self.actions[:, start:stop] for start, stop in pairwise(cuts)]

    def read(self, seen: Observation) -> Reading:
        xp = _library(self.embed)
        mark, key, _, _, direct = self._action_parts()
        others = seen.present & ~np.eye(len(seen.present), dtype=bool)
        best_pair = (seen.pairs * others[:, :, None]).max(axis=1)
        summary = xp.concat([best_pair, xp.ones_like(best_pair[:, :1])], axis=1)
        tokens = xp.concat([seen.columns, summary], axis=1) @ self.embed
        tokens += _one_hot(seen.made_by, len(mark)) @ mark
        for block in self.blocks:
            tokens = block(tokens, seen.pairs, seen.present)
        tokens = _normalised(tokens)
        logits = tokens @ key.T + summary @ direct.T
        value = seen.present @ (tokens @ self.value)[:, 0] / xp.maximum(seen.present.sum(), 1)
        return Reading(tokens, _log_softmax(logits, seen.legal), value)

    def partners(self, seen: Observation, tokens: Array, action: Array) -> Array:
        """Log probabilities [column, draw, partner], given actions [column, draw]."""
        _, _, query, pair_weights, _ = self._action_parts()
        chosen = _one_hot(action, len(query))
        hidden = _relu((tokens @ self.hidden)[:, None] + 4 * chosen @ query) @ self.point
        pointer = hidden[..., :_POINTER_WIDTH]
        weights = hidden[..., _POINTER_WIDTH:] + 4 * chosen @ pair_weights
        logits = pointer @ (tokens @ self.key).T + weights @ seen.pairs.transpose(0, 2, 1)
        allowed = seen.partners[action] & ~np.eye(len(tokens), dtype=bool)[:, None]
        return _log_softmax(logits, allowed)

    def log_probability(
        self, seen: Observation, action: Array, partner: Array
    ) -> tuple[Array, Reading]:
        """Of whole choices, each [column, draw]."""
        reading = self.read(seen)
        partners = self.partners(seen, reading.tokens, action)
        return _joint(reading.actions, partners, action, partner), reading

    def sample(self, seen: Observation, rng: np.random.Generator) -> Draws:
        reading = self.read(seen)
        action = draw(np.exp(reading.actions)[:, None], rng)
        partners = self.partners(seen, reading.tokens, action)
        partner = draw(np.exp(partners), rng)
        log_probability = _joint(reading.actions, partners, action, partner)
        return Draws(action, partner, log_probability, np.float32(reading.value))


def _joint(actions: Array, partners: Array, action: Array, partner: Array) -> Array:
    chosen = _one_hot(action, actions.shape[-1])
    second = (_one_hot(partner, partners.shape[-1]) * partners).sum(axis=-1)
    return (chosen * (actions[:, None] + second[..., None] * NEEDS_PARTNER)).sum(axis=-1)
