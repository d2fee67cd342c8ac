"""Adding, dropping and swapping columns, with the proxy's cross-validation as the judge."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from fetchfe._expr.linked_actions import bare_aggregates
from fetchfe._expr.nodes import Expr
from fetchfe._rows.sample import FeatureSet, costly_parts, formulas_of, inputs_of
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.generation import unbent
from fetchfe._search.path import standard_error
from fetchfe._search.price import Price
from fetchfe._search.propose import Trial
from fetchfe._search.proxy_scorer import ProxyScorer
from fetchfe._table.values import Floats


class Move(NamedTuple):
    added: Sequence[Expr] = ()
    dropped: Sequence[Expr] = ()


class Selection(NamedTuple):
    features: FeatureSet
    errors: Floats
    trials: list[Trial]


class Wrapper:
    """One epoch's trials. The best feature set gives way only to one that it was compared with."""

    def __init__(
        self,
        proxy: ProxyScorer,
        price: Price,
        config: Config,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self._proxy, self._price, self._config = proxy, price, config
        self._budget, self._rng, self._limits = budget, rng, config.limits

    def select(
        self,
        best: FeatureSet,
        worth: Mapping[Expr, float],
        swaps: Mapping[Expr, Expr],
        unwanted: Sequence[Expr],
    ) -> Selection:
        """`worth` ranks the columns of `best` and the candidates. The policy would delete some."""
        worth = {**worth, **{new: worth[old] for new, old in swaps.items()}}
        self._value = {expr: share / self._price.complexity(expr) for expr, share in worth.items()}
        best = self._applied(best, Move())  # the user's formulas may exceed the cap
        late, trials, tried = self._budget.deadline(self._config.trial_share), list[Trial](), {best}
        if allowed := {new: old for new, old in swaps.items() if old not in self._limits.required}:
            best = self._swapped(best, allowed)
        moves = islice(
            self._moves(best, unwanted, {*swaps, *swaps.values()}), 2 * self._config.trials
        )
        # Against a clock no run repeats exactly, so idle workers may as well try further moves.
        width = self._proxy.width if self._budget.timed else 1
        while len(trials) < self._config.trials and not (trials and late()):
            fresh = (s for move in moves if (s := self._applied(best, move)) and s not in tried)
            if not (sets := list(dict.fromkeys(islice(fresh, width)))):
                break
            tried.update(sets)
            before, *errors = self._proxy.errors([best, *sets], looks=1)
            for features, after in zip(sets, errors, strict=True):
                added = tuple(expr for expr in features if expr not in best)
                trials.append(Trial(features, added, before, after))
            best = self._winner(best, sets)
        return Selection(best, self._proxy.errors([best])[0], trials)

    def _swapped(self, best: FeatureSet, swaps: Mapping[Expr, Expr]) -> FeatureSet:
        """The proxy can hardly tell twins apart, so the truer form only has to be no worse."""
        rival = self._applied(best, Move(list(swaps), list(swaps.values())))
        before, after = self._proxy.errors([best, rival])
        loss = self._price.net_error(rival, after) - self._price.net_error(best, before)
        return rival if loss <= standard_error(after - before) else best

    def _winner(self, best: FeatureSet, rivals: list[FeatureSet]) -> FeatureSet:
        """A race: the rival gets further looks while it has a chance. If it is the more complex,
        it must end ahead by a margin, or the set would fill up with luck."""
        first = dict(zip(rivals, self._proxy.errors(rivals, looks=1), strict=True))
        rival = min(rivals, key=lambda features: self._price.net_error(features, first[features]))
        margin = self._config.margin * (self._price.total(rival) > self._price.total(best))
        for looks in sorted({1, min(2, self._proxy.looks), self._proxy.looks}):
            before, after = self._proxy.errors([best, rival], looks)
            lead = self._price.net_error(best, before) - self._price.net_error(rival, after)
            if lead <= margin * standard_error(after - before) * (looks == self._proxy.looks):
                return best
        return rival

    def _applied(self, features: FeatureSet, move: Move) -> FeatureSet:
        """What is added takes the place of its like, and of the weakest if there is no room.
        Identifiers stay only while there is nothing else."""
        added = [expr for expr in move.added if expr not in features]
        places = {self._place(expr) for expr in added}
        kept = [e for e in features if e not in move.dropped and self._place(e) not in places]
        new = list({self._place(expr): expr for expr in formulas_of(added[::-1])}.values())[::-1]
        old = self._ranked(formulas_of(kept))
        required = formulas_of(self._limits.required)
        room = list(dict.fromkeys([*required, *new, *old]))[: self._config.max_features]
        inputs = {*inputs_of(kept), *inputs_of(added)}
        if room or not inputs.isdisjoint(self._price.expected):
            inputs.intersection_update(self._price.expected)
        inputs.update(self._limits.required)
        features = (
            *(expr for expr in self._proxy.inputs if expr in inputs),
            *(expr for expr in (*formulas_of(kept), *new) if expr in room),
        )
        return self._limits.trimmed(self._limits.completed(features), self._proxy.importance)

    def _moves(
        self, best: FeatureSet, unwanted: Sequence[Expr], twins: set[Expr]
    ) -> Iterator[Move]:
        """The likeliest first. One formula mostly adds less than the noise between two fits,
        so they enter a few at a time."""
        hopeful = self._ranked(
            [e for e, v in self._value.items() if v > 0 and e not in {*best, *twins}]
        )
        models = [expr for expr in hopeful if self._value[expr] == np.inf]
        hopeful = hopeful[len(models) :]
        weakest = self._ranked([e for e in formulas_of(best) if e not in self._limits.required])[
            ::-1
        ]
        idle = [column for column in inputs_of(best) if self._value[column] <= 0]
        absent = [column for column in self._price.expected if column not in best]
        adds = [hopeful[:1], hopeful[:4], hopeful[4:8], *([expr] for expr in hopeful[1:12])]
        others = [
            *(Move([expr]) for expr in models[:2]),
            *self._plainer(weakest),
            Move(dropped=weakest[: (len(weakest) + 2) // 3]),
            Move(absent) if absent and self._rng.random() < 0.5 else Move(dropped=idle),
            *(Move(dropped=[expr]) for expr in (*weakest[:1], *unwanted, *weakest[1:3])),
        ]
        yield from filter(None, chain(*zip_longest(map(Move, adds), others)))
        yield from self._random_moves(self._ranked([*best, *hopeful]), best)

    def _plainer(self, formulas: Sequence[Expr]) -> Iterator[Move]:
        """An aggregate often enters inside a formula, or under a filter, that adds only luck. So
        all such give way to their bare aggregates, or else one of them to its first."""
        parts = {e: bare for e in formulas if (bare := bare_aggregates(e)) and bare != [e]}
        for expr, bare in parts.items():
            self._value |= {p: max(self._value.get(p, 0.0), self._value[expr]) for p in bare}
        if parts:
            yield Move(list(dict.fromkeys(chain(*parts.values()))), list(parts))
            one = list(parts)[self._rng.integers(len(parts))]
            yield Move(parts[one][:1], [one])

    def _random_moves(self, ranked: list[Expr], best: FeatureSet) -> Iterator[Move]:
        """For long epochs: keep only the strongest, drop a few, or add one and drop another."""
        rng, weakest = self._rng, [expr for expr in reversed(ranked) if expr in best]
        others = [expr for expr in ranked if expr not in best] or ranked
        while True:
            count = 2 + int(rng.uniform(0.2, 1.3) * len(best))
            yield Move(ranked[:count], ranked[count:])
            yield Move(dropped=weakest[: rng.integers(1, len(weakest) // 3 + 2)])
            for _ in range(3):
                added = [others[i] for i in rng.integers(len(others), size=rng.integers(1, 3))]
                dropped = [weakest[i] for i in rng.integers(len(weakest), size=rng.integers(2))]
                yield Move(added, dropped)

    def _ranked(self, columns: Sequence[Expr]) -> list[Expr]:
        return sorted(columns, key=lambda expr: -self._value[expr])

    def _place(self, expr: Expr) -> object:
        """A set has room for one model of a kind for each class and, where a curve can give it any
        shape, for one bend of a column."""
        if models := costly_parts([expr]):
            return frozenset((model.operator, model.label, len(model.args) > 3) for model in models)
        if "curve" in self._config.operators and (core := unbent(expr)) != expr:
            return "bend", core
        return expr
