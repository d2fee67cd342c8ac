"""Choosing features for a tree model: old and new ones compete inside one boosted model.

Comparing whole tables cannot do this. What one formula adds to a tree model is mostly smaller than
the noise between two fits, while many simple, varied formulas add up to a steady gain.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operators.keys import quantile_bin
from fetchfe._scoring.sample import Table
from fetchfe._scoring.screen import TARGET
from fetchfe._search.climbing import Climber
from fetchfe._search.crediting import is_costly
from fetchfe._search.drafting import parents
from fetchfe._search.ladder import Ladder
from fetchfe._search.memory import Memory
from fetchfe._search.playing import Stage
from fetchfe._search.pooling import by_credit
from fetchfe._search.presets import Settings
from fetchfe._search.tables import costly_parts, features_of, trimmed, without_models

_ENTRANTS = 100
_CONSIDERED = 600
_SIMPLE = 2  # operations
_LEAP = 0.06  # per further operation: the share to explain of the variance that its parts leave
_EVIDENCE = 3.0  # the same, in multiples of what chance explains
_SOME_CREDIT = 0.01
_NEWCOMER = 0.9  # of its first worth, which was measured only once
_PER_OPERATION = 0.85
_TOO_ALIKE = 0.95  # rank correlation
_MODELS_TRIED = 1, 3  # per epoch, and in the opening


class Contest:
    def __init__(self, ladder: Ladder, settings: Settings, inputs: Table) -> None:
        self._ladder, self._settings, self._inputs = ladder, settings, inputs
        self._climber = Climber(ladder, settings, inputs)

    def advance(self, memory: Memory, stage: Stage, scored: Sequence[Table]) -> Memory:
        root, hopeful = memory.table, by_credit(stage.environment, memory.table)
        hopeful = [e for e in hopeful if isinstance(e, Call) and not e.operator.monotone]
        plain = without_models(root)
        models = tuple(expr for expr in root if expr not in plain)
        if entrants := self._entrants(hopeful, root, stage):
            memory = self._compete(replace(memory, table=plain), entrants, scored, stage)
            plain = memory.table
        table = self._limited((*plain, *models))
        rivals = [self._limited(t) for t in self._with_other_models(table, hopeful, stage)]
        return replace(memory, table=self._climber.climb(table, rivals, stage.seed))

    def _entrants(self, hopeful: Sequence[Expr], root: Table, stage: Stage) -> list[Expr]:
        """A long formula must leap past its parts. Most only creep towards the model's own
        prediction, with the noise of the searched rows built in."""
        formulas = without_models(tuple(hopeful[:_CONSIDERED]))
        excess = stage.creditor.excess(formulas, [parents(formula) for formula in formulas])
        step = max(_EVIDENCE * stage.creditor.screens[0].noise, _LEAP)
        evident = excess.max(axis=1) > [step * (_length(formula) - 1) for formula in formulas]
        eligible = [
            formula
            for formula, is_evident in zip(formulas, evident, strict=True)
            if is_evident or _is_simple(formula, stage)
        ]
        return stage.environment.distinct(eligible, root, _ENTRANTS)

    def _compete(
        self, memory: Memory, entrants: Sequence[Expr], scored: Sequence[Table], stage: Stage
    ) -> Memory:
        """A column's worth is the loss that its splits remove on rows that did not choose them."""
        field = (*features_of(memory.table), *entrants)
        measured = self._ladder.crowded_importance((*self._inputs, *field), memory.epoch)
        worth = {
            expr: (value + memory.worth[expr]) / 2 if expr in memory.worth else _NEWCOMER * value
            for expr, value in measured.items()
        }
        merit = {e: worth[e] * _PER_OPERATION ** min(_length(e), _SIMPLE + 1) for e in field}
        hopeful = sorted((e for e in field if merit[e] > 0), key=lambda expr: -merit[expr])
        most = self._settings.max_features
        winners = stage.environment.distinct(hopeful, (), most, _TOO_ALIKE)
        winners = list(dict.fromkeys(_best_twins(winners, field, stage)))
        # An input goes if the policy deletes it and the model agrees, and returns if missed.
        tables = [set(table) for table in (memory.table, *scored)]
        inputs = [c for c in self._inputs if worth[c] > 0 or all(c in t for t in tables)]
        kept = {expr: worth[expr] for expr in (*self._inputs, *winners)}
        return replace(memory, table=(*(inputs or self._inputs), *winners), worth=kept)

    def _with_other_models(
        self, table: Table, hopeful: Sequence[Expr], stage: Stage
    ) -> list[Table]:
        """A model's output would mask every rival in a contest, so whole tables decide on it."""
        credits, present = stage.environment.credits, costly_parts(table)
        offers: dict[Call, list[Expr]] = {}
        for formula in filter(is_costly, hopeful):
            if stage.opening or credits[formula] > 0:
                offers.setdefault(min(costly_parts([formula]), key=str), []).append(formula)
        tried = list(offers.values())[: _MODELS_TRIED[stage.opening]]
        tables = [(*table, *classes) for classes in tried]
        if stage.opening and len(tried) > 1:
            best = {model.operator: offers[model] for model in reversed(offers)}
            tables.append((*table, *(f for classes in best.values() for f in classes)))
        if stage.hurried:
            return tables[-1:]
        if present and stage.rng.random() < 0.5:
            gone = sorted(present, key=str)[stage.rng.integers(len(present))]
            tables.append(tuple(e for e in table if gone not in costly_parts([e])))
        return tables

    def _limited(self, table: Table) -> Table:
        """The contest's winners come in order of merit, so the last make room for models."""
        order = {expr: -float(i) for i, expr in enumerate(without_models(table))}
        return trimmed(table, order, self._settings.max_features)


def _length(formula: Expr) -> int:
    """Its operations, less the binning that only makes a number a key."""
    return sum(isinstance(p, Call) and p.operator is not quantile_bin for p in formula.walk())


def _is_simple(formula: Expr, stage: Stage) -> bool:
    """A target mean of crossed keys can fit any noise, so it needs some credit as well."""
    if formula.reads_target and formula.size > 1:
        return _length(formula) <= _SIMPLE + 1 and stage.environment.credits[formula] > _SOME_CREDIT
    return _length(formula) <= _SIMPLE


def _best_twins(winners: Sequence[Expr], field: Sequence[Expr], stage: Stage) -> list[Expr]:
    """Near copies split their worth at random, so the screen says which is the truest form."""
    catalogue, creditor = stage.scene.catalogue, stage.creditor
    ranks = np.array([catalogue.profile(formula).ranks for formula in field])
    sizes = np.array([formula.size + formula.reads_target for formula in field])
    explained = np.minimum(creditor.gains(field)[:, TARGET], 0.999)
    fit = -np.log1p(-explained) - sizes * (creditor.screens[0].noise + _LEAP / 6)
    twins = []
    for winner in winners:
        alike = np.abs(ranks @ catalogue.profile(winner).ranks) >= _TOO_ALIKE * catalogue.rows
        better = alike & (fit > fit[field.index(winner)] + creditor.screens[0].noise)
        best = int(np.argmax(np.where(better, fit, -np.inf)))
        twins.append(field[best] if better.any() else winner)
    return twins
