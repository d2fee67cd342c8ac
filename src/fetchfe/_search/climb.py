"""Hill climbing on the searched score, which is all that counts under the paper's protocol."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from fetchfe._rows.sample import FeatureSet
from fetchfe._search.config import Config
from fetchfe._search.moves import Moves
from fetchfe._search.proxy_scorer import ProxyScorer

Made = frozenset[int]  # the moves that lead from the epoch's feature set to another

_SEEDS = 3  # that a step's mean score is taken over, since a small forest's is noisy


class Climb:
    """One epoch's steps. Each changes a few moves, and stands if the score rises."""

    def __init__(
        self,
        moves: Moves,
        proxy: ProxyScorer,
        config: Config,
        within_limits: Callable[[FeatureSet], FeatureSet],
        rng: np.random.Generator,
    ) -> None:
        self._moves, self._proxy, self._config, self._rng = moves, proxy, config, rng
        self._within_limits = cache(within_limits)
        self._gains: dict[FeatureSet, list[float]] = {}  # over the epoch's set, under each seed
        self.made = Made()

    def run(self, first: Made, width: int, late: Callable[[], bool]) -> None:
        """`width` steps are scored at once, and the best of them goes on to further seeds for as
        long as it leads."""
        steps = islice(self._steps(first), self._config.climbing_steps)
        while rivals := list(islice(steps, width)):
            rival = rivals[int(np.argmax(self._net_gains(rivals, 1)))]
            race = (self._net_gains([rival, self.made], seeds + 1) for seeds in range(_SEEDS))
            if all(ours > theirs for ours, theirs in race):
                self.made = rival
            if late():
                return

    def runners_up(self, before: dict[FeatureSet, float]) -> dict[FeatureSet, float]:
        """The best sets of all epochs so far, with their scores."""
        start = self._proxy.score(self._moves.features)
        scores = before | {each: start + float(np.mean(g)) for each, g in self._gains.items()}
        best = sorted(scores, key=lambda each: -scores[each])[: self._config.runners_up]
        return {features: scores[features] for features in best}

    def features(self, made: Made) -> FeatureSet:
        return self._within_limits(self._moves.applied(sorted(made)))

    def _steps(self, first: Made) -> Iterator[Made]:
        """The likeliest first, by each column's importance in one model of them all."""
        moves, rng = self._moves, self._rng
        importance = self._proxy.importance(tuple(dict.fromkeys([*moves.features, *moves.columns])))
        share = np.array([importance[expr] for expr in moves.columns])
        held = np.array([expr in moves.features for expr in moves.columns])
        ranked = np.argsort(-share, kind="stable")
        ranked = ranked[(np.isfinite(moves.offer.prices) & (held | (share > 0)))[ranked]]
        strongest, weakest = ranked[~held[ranked]].tolist(), ranked[held[ranked]][::-1].tolist()

        yield first
        for changed in (strongest[:1], strongest[:4], weakest[: len(weakest) // 3], strongest[4:8]):
            yield self.made.symmetric_difference(changed)
        while True:
            size = 2 + int(rng.uniform(0.2, 1.3) * len(self.features(self.made)))
            yield Made(ranked[held[ranked] != (np.arange(len(ranked)) < size)].tolist())
            kept = [move for move in weakest if move not in self.made]
            yield self.made.union(kept[: rng.integers(1, len(kept) // 3 + 2)])
            for _ in range(3):
                added = rng.permutation(strongest)[: rng.integers(1, 3)].tolist()
                yield self.made.union(added, rng.permutation(kept)[: rng.integers(2)].tolist())

    def _net_gains(self, sets: list[Made], seeds: int) -> list[float]:
        """Each set's mean gain under the first so many seeds, less its price."""
        features = list(map(self.features, sets))
        gains = {each: self._gains.setdefault(each, []) for each in features}
        if new := [each for each, known in gains.items() if len(known) < seeds]:
            scored, _ = self._proxy.trial(self._moves.features, new, self._config.batches + seeds)
            for each, folds in zip(new, scored, strict=True):
                gains[each].append(float(folds.mean()))
        prices = (self._moves.offer.prices[list(made)].sum() for made in sets)
        return [np.mean(gains[f][:seeds]) - p for f, p in zip(features, prices, strict=True)]
