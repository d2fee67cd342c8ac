"""What may be done to the feature set in an epoch: add a candidate, or delete a column."""

from collections.abc import Iterable, Sequence

import numpy as np

from fetchfe._expr.nodes import Call, Expr
from fetchfe._policy.offer import CORRELATION, Offer
from fetchfe._rows.sample import FeatureSet, costly_parts, formulas_of, inputs_of
from fetchfe._search.describe import describe
from fetchfe._search.environment import Environment
from fetchfe._search.forward import forward_selection
from fetchfe._search.generation import untransformed
from fetchfe._search.price import Price

_CORRELATED = 0.5**2


class Moves:
    """`columns` are the candidates and then the columns in view. A move adds one that the feature
    set lacks, or deletes one that it has."""

    def __init__(self, environment: Environment, carried: Sequence[Expr], price: Price) -> None:
        generator, config = environment.generator, environment.config
        result, self._config = generator.result, config
        self.features, self._inputs = result.features, generator.columns.inputs
        self.origins, self._swaps = environment.shortlist(carried)
        merits = {e: environment.steps[step].merit[row] for e, (step, row) in self.origins.items()}
        if generator.columns.linear:
            waiting = [expr for expr in carried if expr not in self.features]
            forms = forward_selection(generator, self.origins, waiting, price)
            merits |= {expr: environment.screen.gains([expr])[0] for expr in waiting}
            merits = {f: np.append(merits[e][:-1], gain) for f, (e, gain) in forms.items()}
            self.origins = {f: self.origins[e] for f, (e, _) in forms.items() if e in self.origins}
        candidates = [*self.origins, *carried]
        inputs = sorted(inputs_of(result.features), key=result.importance.__getitem__)
        weakest = inputs[: config.deletable_inputs]
        absent = [expr for expr in price.expected if expr not in result.features]
        absent = [absent[i] for i in environment.rng.permutation(len(absent))][: len(weakest) + 1]
        open_ = dict.fromkeys([*candidates, *formulas_of(result.features), *weakest, *absent])
        self.columns = list(open_ | dict.fromkeys(inputs[-config.deletable_inputs :]))

        taken = set(map(self._place, self.features))
        replacing = [e not in self.features and self._place(e) in taken for e in self.columns]
        moves, pairs = describe(self.columns, replacing, merits, generator, environment.screen)
        # The proxy learns from fewer rows than the model will, and so undervalues each of several
        # noisy measures of one thing. A plain question therefore stays while it helps at all.
        plain = () if generator.columns.linear else generator.columns.plain
        helping = (expr for expr in plain if result.importance.get(expr, 0.0) > 0)
        before, fixed = price.total(self.features), {*config.limits.required, *helping}
        changes = [
            price.total(self.applied([move])) - before
            if expr in open_ and expr not in fixed
            else np.inf
            for move, expr in enumerate(self.columns)
        ]
        held = np.array([expr in self.features for expr in self.columns])
        numbers: dict[object, int] = {}
        places = np.array([numbers.setdefault(self._place(e), len(numbers)) for e in self.columns])
        alike, correlation = places[:, None] == places, pairs[:, :, CORRELATION]
        # Two correlated columns each look useless until one is gone, so they go one at a time.
        both_deleted = np.outer(held, held) & (correlation > _CORRELATED)
        conflicts = (both_deleted | alike) & ~np.eye(len(held), dtype=bool)
        extra = price.of_repeats(self.columns, correlation * ~alike, generator.columns)
        prices = np.array(changes) + np.where(held, -1, 1) * (extra * held).max(axis=1)
        self.offer = Offer(moves, pairs, prices, conflicts, extra * np.outer(~held, ~held))

    def applied(self, moves: Iterable[int]) -> FeatureSet:
        """A candidate takes the place of its like."""
        moved = [self.columns[move] for move in moves]
        added = [expr for expr in moved if expr not in self.features]
        places = set(map(self._place, added))
        kept = [e for e in self.features if e not in moved and self._place(e) not in places]
        inputs = {*kept, *added}
        features = (*(e for e in self._inputs if e in inputs), *formulas_of([*kept, *added]))
        return self._config.limits.completed(features) or self.features

    def _place(self, expr: Expr) -> object:
        """A set has room for one model of a kind for each class and, where a curve can give it any
        shape, for one transform of a column. A truer form of a formula takes its place."""
        expr = self._swaps.get(expr, expr)
        if not expr.args:
            return expr
        if models := costly_parts([expr]):
            return frozenset((model.operator, model.label, _scope(model)) for model in models)
        if "curve" in self._config.operators and (core := untransformed(expr)) != expr:
            return "transform", core
        return expr


def _scope(model: Call) -> object:
    """Each text's own score is a kind of its own. Other models are narrow or wide."""
    if model.operator.on_words:
        return model.args[0] if len(model.args) == 1 else None
    return len(model.args) > 3
