"""A policy written by hand: customary operators, important columns, and pairs with a signal."""

import numpy as np

from fetchfe._expr.actions import CATALOGUE
from fetchfe._policy.spaces import (
    ACTIONS,
    COST,
    DELETE,
    EXPLAINED,
    IMPORTANCE,
    NEEDS_PARTNER,
    PAIR_SIGNALS,
    POSITION,
    SIZE,
    Cost,
    Observation,
)

_PRIORS = np.array(
    [CATALOGUE[a].facts.prior if a in CATALOGUE else 1.0 for a in ACTIONS], np.float32
)
# The fewer draws an action gets, the more they go to its likeliest candidates.
_SHARPNESS = np.select([COST == Cost.COSTLY, COST == Cost.FUSED], [3, 1], 1.5).astype(np.float32)
_CURIOSITY = 0.08  # the worth of a column that the model does not use
_SIGNAL_WEIGHT = 2.0


def heuristic(seen: Observation) -> np.ndarray:
    """Log weights [column, action, partner]. Each action's weights sum to its prior."""
    importance, size = seen.columns[:, IMPORTANCE], seen.columns[:, SIZE]
    # A formula that has just been made has no importance yet, but was promising enough to keep.
    promise = (size > 0) * (_CURIOSITY + seen.columns[:, EXPLAINED] / 4)
    worth = np.log(_CURIOSITY + np.maximum(importance, promise)) - size
    pair = worth[:, None] + worth + _SIGNAL_WEIGHT * seen.pairs[:, :, :PAIR_SIGNALS].max(axis=2)
    appeal = np.where(NEEDS_PARTNER[:, None], pair[:, None], worth[:, None, None])
    appeal *= _SHARPNESS[:, None]
    appeal[:, POSITION[DELETE]] *= -1
    totals = (np.exp(appeal) * seen.allowed).sum(axis=(0, 2))
    return appeal + np.log(_PRIORS / (totals + 1e-30))[:, None]
