"""What a formula costs its reader, and the one price that every stage puts on that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.stats import entropy

from fetchfe._expr.describing import name_words
from fetchfe._expr.linked import linked_parts
from fetchfe._expr.nodes import Call, Constant, Expr, Variable, calls, variables
from fetchfe._expr.operators.shaping import curve, free_heights, log_odds
from fetchfe._history.query import Query
from fetchfe._policy.spaces import FACTS, LIKE_UNITS
from fetchfe._rows.sample import FeatureSet, formulas_of, keys_of
from fetchfe._search.batch import Batch
from fetchfe._search.columns import Columns, overlaps
from fetchfe._search.config import Config
from fetchfe._table.target import Target
from fetchfe._table.values import Floats

_UNEXPLAINED = 1.5  # a sum of columns whose names do not say that they share a unit
_SHARE_OF_PLAN, _MOST_FURTHER = 0.03, 0.0015
_MOST_REPEATED = 0.95  # of a formula, so that its price stays finite
_OF_ACTION = np.array([facts.complexity if facts else 0 for facts in FACTS])


@lru_cache(maxsize=2**14)
def complexity(expr: Expr) -> float:
    """A formula twice as long is far more than twice as hard to check, and has more competitors."""
    return (1 + _length(expr)) ** 2 / 2


def _length(expr: Expr) -> float:
    """A column that appears twice has to be traced through the formula."""
    columns = [part for part in expr.walk() if isinstance(part, Variable)]
    operations = sum(_own_complexity(part) for part in expr.walk() if isinstance(part, Call))
    questions = sum(_question_length(leaf.query) for leaf in linked_parts([expr]))
    return operations + questions + 0.5 * (len(columns) - len(set(columns)))


@lru_cache(maxsize=2**14)
def _heights(expr: Expr) -> int:
    return sum(free_heights(call) for call in calls([expr]) if call.operator is curve)


def _question_length(query: Query) -> float:
    """A window is no longer to read than the whole past, and a lookup is as short as an input."""
    return (query.statistic.complexity if query.statistic else 0) + bool(query.where)


def _own_complexity(call: Call) -> float:
    """A further operand in a list is read in passing. A constant has to be taken on trust."""
    constants = sum(isinstance(arg, Constant) for arg in call.args)
    if call.symbol and constants:
        return 1.25
    if call.operator is log_odds and call.reads_target:
        return 0.0  # the form in which a logistic model takes any share
    own = call.operator.complexity + 0.25 * (max(len(call.args) - 2, 0) + constants)
    if call.operator.like_units and not any(isinstance(part, Constant) for part in call.walk()):
        own += _UNEXPLAINED * name_words(call.args[0]).isdisjoint(name_words(call.args[1]))
    return own


@dataclass(frozen=True)
class Price:
    """`unit` is the share of the error that a unit of complexity has to remove. `expected` are the
    inputs that users expect to keep. `height` is the share by which each height of a curve seems
    to help, only because it was fitted to the rows that score it."""

    unit: float
    expected: FeatureSet
    dropping: float
    height: float = 0.0
    upkeep: float = 0.0  # of any formula
    entities: frozenset[str] = frozenset()

    @classmethod
    def of(cls, config: Config, target: Target, expected: FeatureSet) -> Self:
        unit = config.price + config.price_of_chance / len(target)
        loss = entropy(np.bincount(target.values.astype(int))) if target.classes else 1.0
        height = config.price_of_height / max(len(target) * loss, 1.0)
        dropping, upkeep = config.dropping_complexity, config.price_of_feature
        return cls(unit, expected, dropping, height, upkeep, config.entities)

    def beside(self, gain: float) -> Self:
        """In a plan that removes that share of the error. What is worth having alone is only
        decoration beside a strong formula."""
        further = min(_SHARE_OF_PLAN * max(gain, 0.0), _MOST_FURTHER)
        return replace(self, upkeep=self.upkeep + further)

    @property
    def screened(self) -> float:
        """The unit for the screen's gains. Half of those is luck, which the policy's are not."""
        return 2 * self.unit

    complexity = staticmethod(complexity)  # for the screen, which lies below this package

    def of_batch(self, operands: Sequence[Expr], batch: Batch) -> Floats:
        """About the complexity of each candidate, without building it."""
        left, action, right = batch.T
        sizes = np.array(list(map(_length, operands)))
        named = overlaps(list(map(name_words, operands)))
        unexplained = LIKE_UNITS[action] & (named[left, right] == 0)
        own = _OF_ACTION[action] + _UNEXPLAINED * unexplained
        return (1 + own + sizes[left] + sizes[right] * (left != right)) ** 2 / 2

    def of_formula(self, formula: Expr) -> float:
        """What is learned of an entity fails on new ones, so such a formula loses a tie."""
        upkeep = self.upkeep * (1 if self.entities.isdisjoint(keys_of([formula])) else 2)
        return upkeep + self.unit * complexity(formula) + self.height * _heights(formula)

    def of_repeats(self, exprs: Sequence[Expr], shared: Floats, columns: Columns) -> Floats:
        """[formula, other]: its further price beside the other, with which it has that `shared`
        variance. A near copy helps trees a little, by giving them a second chance at the other.
        So a formula on all of a truer one's inputs has to pay with only the part that is new."""
        # A score of several texts is no copy of one text's, however much that one leads it.
        may_repeat = [
            isinstance(e, Call) and not e.operator.on_words and not columns.linear for e in exprs
        ]
        own = np.where(may_repeat, list(map(self.of_formula, exprs)), 0)
        common = overlaps([set(variables([expr])) for expr in exprs])
        rank_error = np.array([np.inf if e.reads_target else columns.rank_error(e) for e in exprs])
        reads = common.diagonal()
        is_truer = (reads < reads[:, None]) | (rank_error < rank_error[:, None])
        repeated = _MOST_REPEATED * shared * ((common == reads) & is_truer & (own > 0))
        return own[:, None] * repeated / (1 - repeated)

    def total(self, features: FeatureSet) -> float:
        dropped = len(set(self.expected).difference(features))
        formulas = sum(map(self.of_formula, formulas_of(features)))
        return formulas + self.unit * self.dropping * dropped
