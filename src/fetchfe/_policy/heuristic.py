"""A policy written by hand: customary operators, important columns, and pairs with a signal."""

import numpy as np

from fetchfe._expr.actions import CATALOGUE
from fetchfe._policy import offer as described
from fetchfe._policy.chooser import Effects
from fetchfe._policy.offer import UNIT, Evidence, Offer, unsquashed
from fetchfe._policy.spaces import (
    ACTIONS,
    COST,
    EXPLAINED,
    IMPORTANCE,
    NEEDS_PARTNER,
    PAIR_SIGNALS,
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
_SCREEN_TRUST, _TRIAL_TRUST = 0.15, 0.8  # the shares of what they show that come true
_DILUTION = 0.001  # the harm that any further column does


def heuristic(seen: Observation) -> np.ndarray:
    """Log weights [column, action, partner]. Each action's weights sum to its prior."""
    importance, size = seen.columns[:, IMPORTANCE], seen.columns[:, SIZE]
    # A formula that has just been made has no importance yet, but was promising enough to keep.
    expected = (size > 0) * (_CURIOSITY + seen.columns[:, EXPLAINED] / 4)
    log_weight = np.log(_CURIOSITY + np.maximum(importance, expected)) - size
    pair = (
        log_weight[:, None]
        + log_weight
        + _SIGNAL_WEIGHT * seen.pairs[:, :, :PAIR_SIGNALS].max(axis=2)
    )
    appeal = np.where(NEEDS_PARTNER[:, None], pair[:, None], log_weight[:, None, None])
    appeal *= _SHARPNESS[:, None]
    totals = (np.exp(appeal) * seen.allowed).sum(axis=(0, 2))
    return appeal + np.log(_PRIORS / (totals + 1e-30))[:, None]


def expected_effects(offer: Offer, evidence: Evidence) -> Effects:
    """The screen's or the importance's word, until the trials are surer than it."""
    deletes = offer.moves[:, described.DELETES] > 0
    screened, importance = unsquashed(offer.moves[:, [described.SCREENED, described.IMPORTANCE]]).T
    prior = _SCREEN_TRUST * np.where(deletes, -importance, screened)
    shown = np.sign(evidence.effect) * np.maximum(np.abs(evidence.effect) - evidence.error, 0)
    spread = (UNIT + np.abs(prior) + np.abs(shown)) ** 2
    weight = (evidence.tries > 0) * spread / (spread + 4 * evidence.error**2)
    effect = prior + weight * (_TRIAL_TRUST * shown - prior)
    harm = np.maximum(-effect, 0) + _DILUTION * ~deletes
    return Effects(np.maximum(effect, 0), harm, offer.pairs[:, :, described.CORRELATION])
