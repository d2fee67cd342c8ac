"""Clean labels for the head that chooses: what sets of moves gain on thousands of unseen rows."""

from typing import NamedTuple, Self

import numpy as np

from fetchfe._models.proxies import BoostingProxy, LinearProxy
from fetchfe._policy import choosing
from fetchfe._policy.base import Policy
from fetchfe._policy.offer import Evidence, Offer, Trials
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.moves import Moves
from fetchfe._search.proxy_scorer import error_of
from fetchfe._table.values import Floats
from fetchfe._tensors import Arrays

_SHARES = (1.0, 1.0, 0.5, 0.25)  # of the policy's chances, for sets of several sizes
_SETS = 10  # for each share
_BASE_FITS = 4  # every label is measured from their mean
_PAIR_STEPS = 255


class Lesson(NamedTuple):
    """One epoch's choice: what the policy saw, and what some sets of moves really gain."""

    offer: Offer
    trials: Trials
    sets: np.ndarray  # [set, move]
    gains: Floats  # [set]

    def arrays(self) -> Arrays:
        """Small enough for thousands to fit in a checkpoint."""
        offer, trials = self.offer, self.trials
        parts = (
            *offer._replace(pairs=np.rint(offer.pairs * _PAIR_STEPS).astype(np.uint8))[:4],
            *trials._replace(importance=trials.importance.clip(-1e3, 1e3).astype(np.float16)),
            self.sets,
            self.gains,
        )
        return {str(i): part for i, part in enumerate(parts)}

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        moves, pairs, prices, conflicts, tried, gains, importance, *labels = (
            arrays[str(i)] for i in range(9)
        )
        surcharges = np.zeros((1, len(prices)))  # no loss reads them, so they are not kept
        offer = Offer(moves, pairs / np.float32(_PAIR_STEPS), prices, conflicts, surcharges)
        return cls(
            offer, Trials(tried, gains, importance.clip(-1e3, 1e3).astype(np.float32)), *labels
        )


def labelled(
    moves: Moves,
    trials: Trials,
    policy: Policy,
    judge: BoostingProxy | LinearProxy,
    rng: np.random.Generator,
) -> Lesson:
    """The `judge` has one fold, from the searched rows to the unseen ones."""

    def error(features: FeatureSet) -> float:
        outcome = judge.outcome(features, 0, int(rng.integers(2**30)))
        return float(np.log(error_of(outcome.losses, judge.folds[0].test_target)))

    offer = moves.offer
    chances = policy.chances(offer, Evidence.of(trials))
    drawn = [choosing.sample_sets(chances * share, offer, _SETS, rng) for share in _SHARES]
    chosen = policy.choose(offer, trials).moves
    # The policy's own choice and its beginnings show what its favourites have in common.
    own = [np.isin(np.arange(len(chances)), chosen[:size]) for size in (1, 2, 4, 8, 16)]
    sets = np.unique(np.vstack([*drawn, own]), axis=0)
    sets = sets[sets.any(axis=1)]
    base = np.mean([error(moves.features) for _ in range(_BASE_FITS)])
    gains = np.array([base - error(moves.applied(np.flatnonzero(each))) for each in sets])
    return Lesson.of(Lesson(offer, trials, sets, gains).arrays())  # as a checkpoint would hold it
