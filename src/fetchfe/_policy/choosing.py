"""From the effects that a policy expects to the sets that it tries, and the set that it keeps."""

from typing import Any, NamedTuple

import autograd.numpy as np
from autograd.tracer import getval
from numpy.random import Generator

from fetchfe._policy.chooser import Effects
from fetchfe._policy.offer import UNIT, Evidence, Offer
from fetchfe._table.values import Floats

SET_SIZE = 6  # moves in an episode, on average
_MOST_CHANCE = 0.5  # a move shows its effect only against sets that lack it
_SHARPNESS = 1.0
_CURIOSITY = 1.0  # standard errors that a move's effect is given the benefit of


class Choice(NamedTuple):
    moves: list[int]  # the most useful first
    effects: Floats  # of each move, as estimated beside those that were made before it
    marginal: Floats  # the same without any other move


def chances(effects: Effects, offer: Offer, evidence: Evidence) -> Any:
    """Of each move to be in an episode. Trials go to what is promising or still unsure."""
    open_ = np.isfinite(offer.prices)
    doubt = np.where(evidence.tries > 0, evidence.error, UNIT + evidence.noise)
    hope = effects.benefit - effects.harm - np.where(open_, offer.prices, 0) + _CURIOSITY * doubt
    return capped(_SHARPNESS * np.arcsinh(hope / (UNIT + evidence.noise / 4)), open_)


def capped(logits: Any, open_: Any) -> Any:
    """Chances that rise with the logits, shifted until they sum to the size of a set.

    Where few moves are open the sets are smaller, or each would hold the worst moves too.
    """

    def shifted(logits: Any, shift: float) -> Any:
        return open_ * _MOST_CHANCE / (1 + np.exp(-logits - shift))

    low, high = -20.0, 20.0
    for _ in range(16):
        middle = (low + high) / 2
        is_short = shifted(getval(logits), middle).sum() < min(SET_SIZE, open_.sum() / 4)
        low, high = (middle, high) if is_short else (low, middle)
    # The shift takes back what all logits gain together, so that must not enter the gradient.
    chance = shifted(getval(logits), low)
    slope = chance * (_MOST_CHANCE - chance)
    return shifted(logits - np.dot(slope, logits - getval(logits)) / (slope.sum() + 1e-12), low)


def sample_sets(chance: Floats, offer: Offer, episodes: int, rng: Generator) -> Any:
    """[episode, move]. Each move is in its share of the episodes, give or take one."""
    places = np.argsort(rng.random((episodes, len(chance))), axis=0)
    sets = (places + rng.random(len(chance))) / episodes < chance
    for moves in sets:
        for move in rng.permutation(np.flatnonzero(moves & (moves @ offer.conflicts))):
            moves[move] = not (moves & offer.conflicts[move]).any()
    return sets


def greedy(effects: Effects, offer: Offer) -> Choice:
    """Make the move that pays most beyond its price, again and again. Terminate when none pays."""
    benefit, prices, moves = np.array(effects.benefit, float), offer.prices.copy(), []
    marginal = benefit - effects.harm
    estimates = marginal.copy()
    while len(prices) and (net := benefit - effects.harm - prices).max() > 0:
        moves.append(move := int(net.argmax()))
        prices = np.maximum(prices, offer.prices + offer.surcharges[:, move])
        prices[move], prices[offer.conflicts[move]] = np.inf, np.inf
        benefit *= 1 - effects.overlap[:, move]
        waiting = ~np.isin(np.arange(len(prices)), moves)
        estimates[waiting] = (benefit - effects.harm)[waiting]
    return Choice(moves, estimates, marginal)
