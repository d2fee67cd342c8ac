"""The network's head that proposes: a token per column, attention across columns, then an action,
a partner, and a verdict on the three together.

It is plain NumPy, which autograd differentiates, so nothing has to be compiled.
"""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import autograd.numpy as np
from autograd.tracer import getval
from numpy.random import Generator

from fetchfe._policy.spaces import (
    ACTIONS,
    COLUMN_FEATURES,
    COST,
    NEEDS_PARTNER,
    PAIR_FEATURES,
    Cost,
    Observation,
)

Array = Any

_MASKED = np.float32(-1e4)
_POINTER_WIDTH = 16


class Shape(NamedTuple):
    width: int = 48
    depth: int = 2
    heads: int = 4


def random_weights(rng: Generator, inputs: int, outputs: int, gain: float = 1.0) -> Array:
    drawn = rng.standard_normal((inputs, outputs)) * gain / np.sqrt(inputs)
    return drawn.astype(np.float32)


def normalised(tokens: Array) -> Array:
    return tokens * (np.mean(tokens**2, axis=-1, keepdims=True) + 1e-6) ** -0.5


def relu(values: Array) -> Array:
    return values * (values > 0)


def _log_softmax(logits: Array, allowed: Any = True) -> Array:
    logits = logits + np.where(allowed, np.float32(0), _MASKED)
    logits = logits - getval(logits).max(axis=-1, keepdims=True)
    return logits - np.log(np.sum(np.exp(logits), axis=-1, keepdims=True))


class Block(NamedTuple):
    """Attention biased by pair statistics, then a small network on each token."""

    attend: Array
    bias: Array
    merge: Array
    expand: Array
    contract: Array

    @classmethod
    def untrained(cls, shape: Shape, rng: Generator, pair_features: int = PAIR_FEATURES) -> Self:
        return cls(
            attend=random_weights(rng, shape.width, 3 * shape.width),
            bias=random_weights(rng, pair_features, shape.heads),
            merge=random_weights(rng, shape.width, shape.width, 0.3),
            expand=random_weights(rng, shape.width, 2 * shape.width),
            contract=random_weights(rng, 2 * shape.width, shape.width, 0.3),
        )

    def __call__(self, tokens: Array, pairs: Array) -> Array:
        heads = self.bias.shape[1]
        projected = (normalised(tokens) @ self.attend).reshape(len(tokens), 3, heads, -1)
        query, key, value = np.transpose(projected, (1, 2, 0, 3))
        logits = query @ np.swapaxes(key, 1, 2) * query.shape[-1] ** -0.5
        bias = np.dot(pairs.reshape(-1, len(self.bias)), self.bias).T.reshape(logits.shape)
        mixed = np.exp(_log_softmax(logits + bias)) @ value
        tokens = tokens + np.swapaxes(mixed, 0, 1).reshape(tokens.shape) @ self.merge
        return tokens + relu(normalised(tokens) @ self.expand) @ self.contract


class Network(NamedTuple):
    """All that is particular to an action sits in its row of `actions`, so that a saved policy
    can be matched to a later registry by name."""

    embed: Array
    blocks: list[Block]
    actions: Array
    hidden: Array
    point: Array
    key: Array
    value: Array  # unused, as a batch is its own baseline, but a part of every policy file
    relate: Array

    @classmethod
    def untrained(cls, shape: Shape, rng: Generator) -> Self:
        width = shape.width
        return cls(
            embed=random_weights(rng, COLUMN_FEATURES + PAIR_FEATURES + 1, width),
            blocks=[Block.untrained(shape, rng) for _ in range(shape.depth)],
            # Small, so that the policy starts close to uniform.
            actions=random_weights(rng, len(ACTIONS), 4 * width + 2 * PAIR_FEATURES + 1, 0.1),
            hidden=random_weights(rng, width, width),
            point=random_weights(rng, width, _POINTER_WIDTH + PAIR_FEATURES, 0.1),
            key=random_weights(rng, width, _POINTER_WIDTH),
            value=random_weights(rng, width, 1, 0.1),
            relate=random_weights(rng, PAIR_FEATURES + 2 * width, width),
        )

    @property
    def shape(self) -> Shape:
        return Shape(self.embed.shape[1], len(self.blocks), self.blocks[0].bias.shape[1])

    def _action_parts(self) -> list[Array]:
        """Per action: its mark on a column it made, its key, its query, its weights on a pair's
        and on a column's best pair statistics, and its verdict on a pair."""
        width = self.embed.shape[1]
        cuts = [0, width, 2 * width, 3 * width, 3 * width + PAIR_FEATURES, -width, None]
        return [self.actions[:, start:stop] for start, stop in pairwise(cuts)]

    def read(self, seen: Observation) -> Array:
        """Log weights [column, action, partner]."""
        mark, key, _, _, direct, verdict = self._action_parts()
        size = len(seen.columns)
        best_pair = (seen.pairs * ~np.eye(size, dtype=bool)[:, :, None]).max(axis=1)
        summary = np.hstack([best_pair, np.ones((size, 1), np.float32)])
        tokens = np.hstack([seen.columns, summary]) @ self.embed + mark[seen.made_by]
        for block in self.blocks:
            tokens = block(tokens, seen.pairs)
        tokens = normalised(tokens)
        legal = seen.allowed.any(axis=2) | (COST == Cost.IDLE)
        actions = _log_softmax(tokens @ key.T + summary @ direct.T, legal)
        # Most actions need no partner, and point at the column itself with certainty.
        paired = np.flatnonzero(NEEDS_PARTNER & legal.any(axis=0))
        spread = (np.arange(len(ACTIONS))[:, None] == paired).astype(np.float32)
        joint = actions[:, :, None] + spread @ self._partners(seen, tokens, paired)
        return joint + verdict @ self._relations(seen, tokens)

    def _relations(self, seen: Observation, tokens: Array) -> Array:
        """[column, feature, partner]: a layer over each pair's statistics and its two tokens."""
        size, width = tokens.shape
        own, left, right = (
            self.relate[: -2 * width],
            self.relate[-2 * width : -width],
            self.relate[-width:],
        )
        hidden = np.dot(seen.pairs.reshape(-1, PAIR_FEATURES), own).reshape(size, size, width)
        return np.swapaxes(relu(hidden + (tokens @ left)[:, None] + tokens @ right), 1, 2)

    def _partners(self, seen: Observation, tokens: Array, actions: Array) -> Array:
        """Log probabilities [column, action, partner] of the partners for those actions."""
        _, _, query, pair_weights, *_ = self._action_parts()
        hidden = relu((tokens @ self.hidden)[:, None] + 4 * query[actions]) @ self.point
        pointer = hidden[..., :_POINTER_WIDTH]
        weights = hidden[..., _POINTER_WIDTH:] + 4 * pair_weights[actions]
        logits = pointer @ (tokens @ self.key).T + weights @ np.swapaxes(seen.pairs, 1, 2)
        return _log_softmax(logits, seen.allowed[:, actions])
