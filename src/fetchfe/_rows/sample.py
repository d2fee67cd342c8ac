"""Rows with their target, and their division into a fold's two sides."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fetchfe._expr.computing import CACHE_BYTES, Fitter, HeldOut, Split
from fetchfe._expr.nodes import Call, Column, Expr, calls
from fetchfe._expr.operator import Slot
from fetchfe._expr.states import positions
from fetchfe._expr.word_index import characters
from fetchfe._history.sweeps import Past
from fetchfe._rows.splits import Splitter
from fetchfe._table.target import Target
from fetchfe._table.values import Columns, Floats, Indices, Keys, Kind, take

FeatureSet = tuple[Expr, ...]
"""The columns that a model is given: inputs in their first order, then formulas."""

LARGEST_VALUE = 1e37  # models work in single precision
_MOST_LABELS, _CHARACTERS_A_CELL = 100, 8
_FOLD_CACHE_BYTES = CACHE_BYTES // 8
# Rows with only a key and a time have no inputs. The search then starts from this empty column,
# on which every model is a constant. It is no field, so no plan has it.
NO_INPUTS = Column("(no inputs)", Kind.NUMBER)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of the table: their typed columns, their target, and how they may be split."""

    columns: Columns
    target: Target
    splitter: Splitter
    past: Past | None = None
    smallest_group: int = 1

    def __post_init__(self) -> None:
        if not self.columns:
            object.__setattr__(self, "columns", {NO_INPUTS.name: np.full(len(self), np.nan)})

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Indices) -> "Sample":
        past = self.past and self.past[rows]
        parts = take(self.columns, rows), self.target[rows], self.splitter[rows]
        return Sample(*parts, past, self.smallest_group)

    @cached_property
    def text_width(self) -> float:
        """So many columns of numbers would take as long to search as its free text does."""
        texts = (each for each in self.columns.values() if isinstance(each, Keys))
        free = (text for text in texts if len(text.levels) > _MOST_LABELS)
        return sum(map(characters, free)) / _CHARACTERS_A_CELL

    def fitter(self, seed: int, cache_bytes: int = CACHE_BYTES) -> Fitter:
        cross_fit = replace(self.splitter.cross_fit(seed), smallest_group=self.smallest_group)
        return Fitter(self.columns, self.target, cross_fit, cache_bytes, self.past)


def formulas_of(columns: Iterable[Expr]) -> FeatureSet:
    return tuple(expr for expr in columns if not isinstance(expr, Column))


def inputs_of(columns: Iterable[Expr]) -> FeatureSet:
    return tuple(expr for expr in columns if isinstance(expr, Column))


def costly_parts(columns: Iterable[Expr]) -> list[Call]:
    """The models within formulas, such as `neighbours`."""
    return [call for call in calls(columns) if call.operator.costly]


def is_costly(expr: Expr) -> bool:
    return bool(costly_parts([expr]))


def is_category(expr: Expr) -> bool:
    return isinstance(expr, Column) and expr.kind in (Kind.TEXT, Kind.CODE)


def keys_of(columns: Iterable[Expr]) -> list[str]:
    """The inputs by which the formulas group rows."""
    return [
        arg.name
        for call in calls(columns)
        for i, arg in enumerate(call.args)
        if isinstance(arg, Column) and (call.operator.slot(i) is Slot.KEY or is_category(arg))
    ]


def as_numbers(values: Floats | Keys) -> Floats:
    """Text as the position of its level, and numbers too large for a model as missing."""
    if isinstance(values, Keys):
        return values.spread(np.arange(len(values.levels)))
    return np.where(np.abs(values) < LARGEST_VALUE, values, np.nan)


class Fold:
    """Columns for a split's two sides, with statistics refitted on the training side.

    Given `shared`, a fitter over the whole sample, only features that read other rows are refitted.
    """

    def __init__(self, sample: Sample, split: Split, seed: int, shared: Fitter | None = None):
        self.train, self.test = split
        self.train_target, self.test_target = sample.target[self.train], sample.target[self.test]
        self.splitter, self.smallest_group = sample.splitter[self.train], sample.smallest_group
        self._sample, self._seed, self._shared = sample, seed, shared

    @cached_property
    def _sides(self) -> tuple[Fitter, HeldOut]:
        fitter = self._sample[self.train].fitter(self._seed, _FOLD_CACHE_BYTES)
        test = self._sample[self.test]
        return fitter, HeldOut(fitter, test.columns, len(test), _FOLD_CACHE_BYTES, test.past)

    @property
    def fitter(self) -> Fitter:
        """Over the training side."""
        return self._sides[0]

    def numbers(self, expr: Expr, refit: bool = True) -> tuple[Floats, Floats]:
        if self._shared is not None and not (refit and expr.reads_others):
            values = as_numbers(self._shared.values(expr))
            return values[self.train], values[self.test]
        fitter, held_out = self._sides
        return as_numbers(fitter.values(expr)), as_numbers(held_out.values(expr))

    def codes(self, expr: Expr, most: int) -> tuple[Floats, Floats]:
        """A category's place among the training side's commonest levels, or else missing."""
        fitter, held_out = self._sides
        levels = np.array(fitter.common_levels(expr, most), fitter.keys(expr).levels.dtype)
        train, test = (positions(levels, side.keys(expr)) for side in (fitter, held_out))
        return np.where(train < 0, np.nan, train), np.where(test < 0, np.nan, test)
