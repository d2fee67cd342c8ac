"""The environment: the state is the columns in view, and an action makes a candidate of them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fetchfe._expr.nodes import Column, Expr
from fetchfe._models.workers import Workers
from fetchfe._policy.spaces import ACTIONS, BUILT_ON, COMMUTES, Cost, Observation
from fetchfe._rows.sample import NO_INPUTS, FeatureSet
from fetchfe._search import batch as batches
from fetchfe._search.columns import Columns
from fetchfe._search.generation import Generator, without_finishes
from fetchfe._search.observation import observe
from fetchfe._search.price import Price
from fetchfe._search.proxy_scorer import FitResult
from fetchfe._search.screen import Screen, Screened
from fetchfe._search.shortlist import Shortlist, shortlist
from fetchfe._table.values import Floats, Kind


class Environment:
    """Lives for one epoch. Each step's best results join the operands of the next."""

    def __init__(
        self,
        columns: Columns,
        result: FitResult,
        carried: Sequence[Expr],
        price: Price,
        workers: Workers,
        rng: np.random.Generator,
    ) -> None:
        self.config, self.rng, self._price = columns.config, rng, price
        self.generator = Generator(columns, result, rng)
        self.screen = Screen(self.generator, price, workers)
        self._features = features = result.features
        total = sum(max(value, 0.0) for value in result.importance.values()) or 1.0
        self._shares = {without_finishes(e): result.importance[e] / total for e in features}
        self._in_set = {without_finishes(expr): expr for expr in features}
        # Nothing can be computed from a key that happens to be a number.
        unread = {e for e in set(columns.inputs) - set(columns.expected) if e.kind is Kind.NUMBER}
        inputs = tuple(expr for expr in columns.inputs if expr not in unread)
        in_view = [*self._drawn_columns(inputs), *map(without_finishes, carried)]
        if columns.links:
            in_view += columns.links.in_view(self._expected_gains, rng)
        self.operands = [
            expr
            for expr in dict.fromkeys(in_view)
            if expr != NO_INPUTS and (not expr.args or self.generator.can_build_on(expr))
        ] or [NO_INPUTS]
        self.steps: list[Screened] = []
        self.parents: dict[Expr, tuple[int, int]] = {}  # of promoted operands: a step and a row
        self.drawn: dict[str, Counter[str]] = {}  # how often each input took each action

    def observe(self, sees_data: bool) -> Observation:
        operands = self.operands
        allowed = self.generator.allowed(operands)
        in_set = np.array([expr in self._in_set for expr in operands])
        progress = len(self.steps) / self.config.steps
        view = operands, self._shares_of(operands), in_set, progress, allowed
        return observe(self.generator.columns, self.screen if sees_data else None, *view)

    def unscreened(self, seen: Observation) -> np.ndarray:
        """What is allowed, without what this epoch has screened already."""
        open_ = seen.allowed.copy()
        for step in self.steps:
            left, action, right = step.batch.T
            open_[left, action, right] = False
            open_[right, action, left] &= ~COMMUTES[action]
        return open_

    def draw(self, seen: Observation, weights: np.ndarray, costly: bool) -> batches.Batch:
        links = self.generator.columns.links
        quotas = [*self.config.draws, links.draws if links else 0, self.config.word_draws]
        quotas[Cost.COSTLY] *= costly
        return batches.draw(weights, self.unscreened(seen), quotas, self.rng, costly)

    def step(self, batch: batches.Batch) -> Screened:
        screened = self.screen.screen(tuple(self.operands), batch)
        self._count(batch)
        self.steps.append(screened)
        if len(self.steps) < self.config.steps:
            best = self._shortlist(
                [self._buildable(screened)], self.operands, self.config.promoted
            ).origins
            for formula, (_, row) in best.items():
                if (
                    self.generator.can_build_on(core := without_finishes(formula))
                    and core not in self.operands
                ):
                    self.operands.append(core)
                    self.parents[core] = len(self.steps) - 1, row
        return screened

    def shortlist(self, carried: Sequence[Expr] = ()) -> Shortlist:
        paying = [s._replace(merit=np.where(s.merit > 0, s.merit, -np.inf)) for s in self.steps]
        return self._shortlist(paying, (*self._features, *carried), self.config.shortlist)

    def _buildable(self, screened: Screened) -> Screened:
        """Without the candidates that could never be operands, which would take their places."""
        wanted = BUILT_ON[screened.batch[:, 1]]
        wanted[list(screened.built)] = [
            self.generator.can_build_on(f) for f in screened.built.values()
        ]
        return screened._replace(merit=np.where(wanted[:, None], screened.merit, -np.inf))

    def _shortlist(self, steps: list[Screened], known: Sequence[Expr], size: int) -> Shortlist:
        return shortlist(steps, known, size, self.screen, self.generator, self._price)

    def _drawn_columns(self, inputs: FeatureSet) -> list[Expr]:
        """Of a wide table, the important columns and a few others. An input that has been
        dropped is still worth building on."""
        columns = list(dict.fromkeys([*inputs, *self._in_set]))
        weights = np.maximum(self._shares_of(columns), 0) + 0.2 / len(columns)
        order = np.argsort(self.rng.exponential(size=len(columns)) / weights)
        return [columns[index] for index in np.sort(order[: self.config.columns_in_view])]

    def _expected_gains(self, columns: Sequence[Expr]) -> Floats:
        return self.screen.gains(columns) @ self.config.view_weights

    def _shares_of(self, columns: Sequence[Expr]) -> Floats:
        """Of all importance; negative for a column that does harm."""
        return np.clip([self._shares.get(expr, 0.0) for expr in columns], -1, 1)

    def _count(self, batch: batches.Batch) -> None:
        counts = np.zeros((len(self.operands), len(ACTIONS)), int)
        np.add.at(counts, (batch[:, 0], batch[:, 1]), 1)
        for expr, row in zip(self.operands, counts.tolist(), strict=True):
            if isinstance(expr, Column):
                taken = Counter(dict(zip(ACTIONS, row, strict=True)))
                self.drawn[expr.name] = self.drawn.get(expr.name, Counter()) + taken
