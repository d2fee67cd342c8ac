"""What one epoch knows of the columns: their values, shapes, importance and screened gains."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from fetchfe._expr.computing import Fitter
from fetchfe._expr.nodes import Call, Column, Expr
from fetchfe._expr.operator import Role
from fetchfe._scoring.sample import Table
from fetchfe._scoring.screen import stand_in
from fetchfe._search.profiles import Profile, profile
from fetchfe._table.values import Kind

PROFILE_ROWS = 1_536
_MOST_RANKED = 100
_NEARBY = 40

Fact = TypeVar("Fact")


class Catalogue:
    """Facts about columns that hold for a whole search."""

    def __init__(self, fitter: Fitter, inputs: Table) -> None:
        self.fitter, self.inputs = fitter, inputs
        self.rows = min(fitter.rows, PROFILE_ROWS)
        self._facts: Any = LRUCache(16_384)

    def remember(self, fact: Callable[[Expr], Fact], expr: Expr) -> Fact:
        key = (fact.__name__, expr.text)
        known = self._facts.get(key)
        if known is None:
            known = self._facts[key] = fact(expr)
        return known

    def profile(self, expr: Expr) -> Profile:
        return self.remember(self._profile, expr)

    def related(self, expr: Expr) -> list[Expr]:
        """Inputs on the same scale, those that share words of its name or move with it first."""
        is_number = isinstance(expr, Column) and expr.kind in Role.NUMBER.value
        return self.remember(self._related, expr) if is_number else []

    def _profile(self, expr: Expr) -> Profile:
        return profile(stand_in(self.fitter, expr)[: self.rows])

    def _related(self, column: Expr) -> list[Expr]:
        """Related columns sit near each other, so a wide table is only searched nearby."""
        place = self.inputs.index(column)
        nearby = self.inputs[max(0, place - _NEARBY) : place + _NEARBY]
        others = [other for other in nearby if other != column and other.kind in Role.NUMBER.value]
        kinship = {other: self._kinship(column, other) for other in others}
        return sorted((o for o in others if kinship[o] >= 0.5), key=lambda other: -kinship[other])

    def _kinship(self, column: Expr, other: Expr) -> float:
        ours, theirs = self.profile(column), self.profile(other)
        if not ours.spread or not theirs.spread or not 0.25 < ours.size / theirs.size < 4:
            return 0.0
        words, other_words = (set(re.findall(r"[A-Za-z][a-z]*", c.text)) for c in (column, other))
        shared = len(words & other_words) / max(len(words | other_words), 1)
        return 1.5 * shared + abs(float(ours.ranks @ theirs.ranks)) / self.rows


class Scene:
    """The catalogue with this epoch's importances and randomness, as operators consult it."""

    def __init__(
        self, catalogue: Catalogue, importance: Mapping[Expr, float], rng: np.random.Generator
    ) -> None:
        self.catalogue, self.importance, self.rng = catalogue, importance, rng
        self.related = catalogue.related
        self.values = catalogue.fitter.values
        self._by_importance = sorted(importance, key=lambda expr: -importance[expr])

    def ranked(self, role: Role) -> list[Expr]:
        usable = (e for e in self._by_importance if e.kind in role.value and not e.reads_target)
        return [expr for expr in usable if _is_plain(expr)][:_MOST_RANKED]

    def shares(self, columns: Sequence[Expr]) -> np.ndarray:
        """Each column's share of all importance; negative if it does harm."""
        total = sum(max(value, 0.0) for value in self.importance.values()) or 1.0
        return np.clip([self.importance.get(expr, 0.0) / total for expr in columns], -1, 1)


def _is_plain(expr: Expr) -> bool:
    """An input, or a value read straight from a text or a date."""
    if not isinstance(expr, Call):
        return True
    return expr.operator.fit is None and all(a.kind in (Kind.TEXT, Kind.DATE) for a in expr.args)
