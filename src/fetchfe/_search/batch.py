"""A batch of candidates: rows of (operand, action, partner), drawn from a policy's weights.

An action that needs no partner has its operand in that place too.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fetchfe._expr.nodes import Expr
from fetchfe._policy.spaces import ACTIONS, COMMUTES, COST, Cost, weights_of

Batch = NDArray[np.int32]

_ACTION_HASHES = np.array([zlib.crc32(name.encode()) for name in ACTIONS], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def draw(
    weights: np.ndarray,
    open_: np.ndarray,
    quotas: Sequence[int],
    rng: np.random.Generator,
    every_action: bool = False,
) -> Batch:
    """For each `Cost`, so many of the open candidates, without replacement.

    `weights` are logarithms, [operand, action, partner]. With Gumbel noise on them, taking the
    largest is the same as drawing one after another. Operands that commute come in rising order.
    With `every_action`, each action that has to be built gets one draw at least, so that one which
    the policy has seldom met is still tried.
    """
    open_ = open_.copy()
    either = open_[:, COMMUTES] | open_[:, COMMUTES].T
    open_[:, COMMUTES] = either & ~np.tri(len(open_), k=-1, dtype=bool)[:, None]
    candidates = np.argwhere(open_).astype(np.int32)
    keys = weights_of(weights, candidates) - np.log(rng.standard_exponential(len(candidates)))
    costs, chosen = COST[candidates[:, 1]], []
    for cost, quota in enumerate(quotas):
        pool = np.flatnonzero(costs == cost)
        if every_action and quota and cost in (Cost.BUILT, Cost.COSTLY, Cost.WORDS):
            ranked = pool[np.argsort(-keys[pool])]
            chosen.append(ranked[np.unique(candidates[ranked, 1], return_index=True)[1]])
        chosen.append(
            pool[np.argpartition(-keys[pool], quota)[:quota]] if quota < len(pool) else pool
        )
    return candidates[np.unique(np.concatenate(chosen))]


def hashes(batch: Batch, operands: Sequence[Expr]) -> NDArray[np.uint64]:
    """The same for the same candidate in any step, so that each is counted once."""
    marks = np.array([zlib.crc32(operand.text.encode()) for operand in operands], np.uint64)
    left, right = marks[batch[:, 0]], marks[batch[:, 2]]
    swap = COMMUTES[batch[:, 1]] & (left > right)
    left, right = np.where(swap, right, left), np.where(swap, left, right)
    return (left << np.uint64(32) | right) * _MIXER + _ACTION_HASHES[batch[:, 1]]
