"""What the search knows of columns for as long as it runs: their role, scale, levels and order."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache

from fetchfe._expr.computing import Fitter
from fetchfe._expr.describing import name_words
from fetchfe._expr.linked import Linked, is_aggregate
from fetchfe._expr.nodes import Call, Column, Expr, Variable, column_names
from fetchfe._expr.operator import Operator, Options, Slot
from fetchfe._expr.operators.keys import quantile_bin
from fetchfe._expr.operators.target import target_mean
from fetchfe._expr.roles import Meaning, Role
from fetchfe._models.scorers import Scorers
from fetchfe._rows.sample import NO_INPUTS, FeatureSet, is_category
from fetchfe._search.config import Config
from fetchfe._search.linked import Links
from fetchfe._search.roles import inferred, is_smooth
from fetchfe._table.values import Floats, Kind, as_keys

Fact = TypeVar("Fact")

SAMPLE_ROWS = 1_536  # the rows are in random order, so the first are a fair sample
_NEARBY = 40
_ROLE_OF_KIND = {
    Kind.BOOLEAN: Role.FLAG,
    Kind.CODE: Role.CODE,
    Kind.TEXT: Role.CODE,
    Kind.DATE: Role.CALENDAR,
}


class Scale(NamedTuple):
    size: float  # the logarithm of the root mean square
    whole: bool
    words: frozenset[str]


def remembered(fact: Callable[..., Fact]) -> Callable[..., Fact]:
    """For a function of the `Columns` and an expression."""

    @wraps(fact)
    def recall(columns: "Columns", expr: Expr) -> Any:
        key = (fact, expr.text)
        if (known := columns.facts.get(key)) is None:
            known = columns.facts[key] = fact(columns, expr)
        return known

    return recall


def ranks(values: Floats) -> Floats:
    """From 0 to 1. Ties share their middle, and missing values come last."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[level]


def overlaps(sets: Sequence[Set[Any]]) -> np.ndarray:
    """[set, set]: how many members the two have in common."""
    members = dict.fromkeys(member for each in sets for member in each)
    holds = np.array([[member in each for member in members] for each in sets], np.float32)
    return holds @ holds.T


class Columns:
    def __init__(self, scorers: Scorers, config: Config) -> None:
        self._scorers, self.config = scorers, config
        self.fitter, self.inputs, self.linear = scorers.fitter, scorers.inputs, scorers.linear
        self.smallest_group = scorers.sample.smallest_group
        self.facts: Any = LRUCache(2**14)
        self.past = scorers.sample.past
        self.splitter = scorers.sample.splitter
        self.in_time_order = self.splitter.times is not None
        self.links = Links(self.past, config, self.smallest_group) if self.past else None

    @cached_property
    def expected(self) -> FeatureSet:
        """The inputs but for identifiers: the clock, and keys of many levels that lead to a past.

        A model learns those by heart, which hides what the past would tell it and fails on later
        rows. So the search goes without them, and the user's model may take them back.
        """
        if not self.past:
            return self.inputs
        schema, few = self.past.schema, self.config.few_levels
        keys = {k.label for t in schema.tables if t.timed and not t.parent for k in t.parent_keys}
        keys &= column_names(self.inputs)
        many = {k for k in keys if len(as_keys(self._scorers.sample.columns[k]).levels) > few}
        identifiers = many | {schema.time.label} if schema.time else many
        inputs = (column for column in self.inputs if column != NO_INPUTS)
        return tuple(c for c in inputs if column_names([c]).isdisjoint(identifiers))

    @cached_property
    def plain(self) -> list[Expr]:
        """The plain aggregates of the linked tables, which are the survey's candidates."""
        return self.links.plain() if self.links else []

    @cached_property
    def quick_fitter(self) -> Fitter:
        """For costly operators, on the rows of the second rung at most. It stores nothing, so it
        need not pool them."""
        rows = np.arange(min(self.fitter.rows, 2 * self.config.first_rung))
        return replace(self._scorers.sample[rows], smallest_group=1).fitter(self._scorers.seed)

    @cached_property
    def target_ranks(self) -> Floats:
        """[row, channel]. Unlike the values, they let no few rows decide."""
        return np.column_stack([ranks(channel) for channel in self.fitter.target.channels.T])

    def numbers(self, expr: Expr) -> Floats:
        """A column as numbers. A category stands as its cross-fitted mean target."""
        if is_category(expr) or expr.kind is Kind.TEXT:
            return self.fitter.values(Call(target_mean, [expr], label=self.fitter.labels[0]))
        values = self.fitter.values(expr)
        return values - np.nanmin(values, initial=np.inf) if expr.kind is Kind.DATE else values

    @remembered
    def signature(self, expr: Expr) -> np.ndarray:
        """As the model sees it, so that a product of two is their correlation. Zero if constant."""
        values = np.clip(self.numbers(expr)[:SAMPLE_ROWS], -1e100, 1e100)
        missing = np.isnan(values)
        known = values[~missing] if self.linear else ranks(values[~missing])
        signature = np.zeros(len(values), np.float32)
        if len(known) and np.ptp(known) > 1e-100:  # the square of less could round to 0
            signature[~missing] = (known - known.mean()) / (known.std() * np.sqrt(len(known)))
        return signature

    @remembered
    def rank_error(self, expr: Expr) -> float:
        return self.rank_error_of(self.numbers(expr))

    def rank_error_of(self, values: Floats) -> float:
        """The error of guessing each row's rank in the target from its neighbours in a column.

        The screen's bins are too coarse to tell a law from a near copy of it. This can.
        """
        ordered = self.target_ranks[np.argsort(values, kind="stable")]
        reach = max(len(ordered) // 200, 4)
        totals = np.cumsum(np.pad(ordered, [(reach + 1, reach), (0, 0)], "reflect"), axis=0)
        guess = (totals[2 * reach + 1 :] - totals[: len(ordered)] - ordered) / (2 * reach)
        return float(np.sqrt(np.mean((ordered - guess) ** 2))) + 1e-9

    @remembered
    def meaning(self, expr: Expr) -> Meaning:
        """That of a result is declared by its operator, so it needs no values."""
        if expr.kind in _ROLE_OF_KIND:
            return Meaning(_ROLE_OF_KIND[expr.kind])
        if isinstance(expr, Call):
            use = expr.operator.use_for(*map(self.meaning, expr.args))
            role = use.gives if use else Role.QUANTITY
            return Meaning(role, expr.operator.name if role is Role.CALENDAR else "")
        if isinstance(expr, Linked) and is_aggregate(expr):
            return self.links.meaning(expr.query) if self.links else Meaning(Role.QUANTITY)
        if isinstance(expr, Variable):
            return inferred(expr.name, self.fitter.values(expr))
        return Meaning(Role.QUANTITY)

    def has_role(self, expr: Expr, roles: Role) -> bool:
        """Where the search goes without roles, a column may stand for anything."""
        return not self.config.roles or self.meaning(expr).role in roles

    @remembered
    def is_measured(self, expr: Expr) -> bool:
        """Whether its values repeat only because they are rounded, and not as a key's do."""
        is_quantity = not self.has_role(expr, ~Role.QUANTITY)
        return is_quantity and is_smooth(self.fitter.keys(expr).sizes())

    @remembered
    def unsigned(self, expr: Expr) -> bool:
        return not (self.fitter.values(expr) < 0).any()

    @remembered
    def levels(self, expr: Expr) -> int:
        return int(np.count_nonzero(self.fitter.keys(expr).sizes()))

    @remembered
    def fills_cells(self, key: Expr) -> bool:
        """Whether most rows share their key with enough others."""
        sizes = self.fitter.keys(key).sizes()
        in_large = sizes[sizes >= self.config.smallest_cell].sum()
        return bool(in_large >= self.config.defined_share * max(sizes.sum(), 1))

    @remembered
    def recurs(self, key: Expr) -> bool:
        """Whether it may have a mean target, which shrinks what a category's rare levels say."""
        if key.kind is not Kind.TEXT and not is_category(key):
            return self.fills_cells(key)
        sizes = self.fitter.keys(key).sizes()
        recurring = sizes[sizes >= self.config.smallest_cell].sum()
        return bool(recurring >= self.config.recurring_share * sizes.sum())

    def choices(self, operator: Operator, text: Expr) -> list[Options]:
        """The options that suit the text. An operator that declares no choices suits any."""
        if operator.choices is None:
            return [{}]
        if (key := (operator.choices, text.text)) not in self.facts:
            most = max(SAMPLE_ROWS, 4 * self.smallest_group)
            some = self.fitter.keys(text)[np.flatnonzero(self.fitter.floor.counted)[:most]]
            self.facts[key] = operator.choices(some, self.smallest_group)
        return self.facts[key]

    @remembered
    def key(self, expr: Expr) -> Expr:
        """The column itself, or its bands if it has many values and is not a repeated code."""
        if expr.kind is not Kind.NUMBER or (
            is_exact(expr) and self.levels(expr) <= self.config.key_levels
        ):
            return expr
        if not self.has_role(expr, ~Role.CODE) and self.fills_cells(expr):
            return expr
        return Call(quantile_bin, [expr], {"bins": 4 if self.fitter.rows < SAMPLE_ROWS else 8})

    @remembered
    def scale(self, expr: Expr) -> Scale:
        values = np.clip(self.numbers(expr)[:SAMPLE_ROWS], -1e100, 1e100)
        known = np.sort(np.abs(values[~np.isnan(values)]))
        typical = known[: len(known) - len(known) // 50]  # without outliers
        size = np.sqrt(typical @ typical / max(len(typical), 1)) or known.max(initial=1e-300)
        words = name_words(expr) if isinstance(expr, Variable) else frozenset()
        return Scale(float(np.log(size)), not (known % 1).any(), words)

    def like_units(self, columns: Sequence[Expr]) -> np.ndarray:
        """[column, column]: whether two could measure in one unit, by their sizes and names."""
        sizes, wholes, words = zip(*map(self.scale, columns), strict=True)
        size, whole, named = np.array(sizes), np.array(wholes), overlaps(words) > 0
        apart = np.abs(size[:, None] - size) / np.log(self.config.unit_ratio)
        return np.where(named, apart < 3, apart + (whole[:, None] != whole) < 1 + 1e-9)

    @remembered
    def related(self, column: Expr) -> list[Expr]:
        """Inputs of its role and unit that share words of its name or move with it, closest first.

        They sit near each other, so a wide table is only searched nearby.
        """
        if not isinstance(column, Column) or column.kind not in Slot.NUMBER.kinds:
            return []
        place = self.inputs.index(column)
        nearby = self.inputs[max(0, place - _NEARBY) : place + _NEARBY]
        others = [other for other in nearby if other != column and other.kind in Slot.NUMBER.kinds]
        others = [
            other
            for other in others
            if self.meaning(other) == self.meaning(column)
            or (self.has_role(other, Role.AMOUNT) and self.has_role(column, Role.AMOUNT))
        ]
        kinship, ours = {}, self.scale(column).words
        for other, alike in zip(others, self.like_units([column, *others])[0, 1:], strict=True):
            theirs, together = (
                self.scale(other).words,
                self.signature(column) @ self.signature(other),
            )
            kinship[other] = alike * (
                1.5 * len(ours & theirs) / (len(ours | theirs) or 1) + together
            )
        return sorted((o for o in others if kinship[o] >= 0.5), key=lambda other: -kinship[other])


def is_exact(expr: Expr) -> bool:
    """Whether its values repeat exactly, on any machine, so that they can be keys."""
    return expr.operator.discrete if isinstance(expr, Call) else not is_aggregate(expr)
