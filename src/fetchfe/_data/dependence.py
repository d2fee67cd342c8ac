"""Signs that the rows depend on each other, through an entity or a time that nobody has named."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fetchfe._expr.describing import name_words
from fetchfe._expr.nodes import Column, Expr, calls
from fetchfe._expr.operator import Role
from fetchfe._scoring.sample import FeatureSet, Sample, is_category
from fetchfe._scoring.splitting import Splitter
from fetchfe._table.values import Floats, Indices, Keys, Kind, as_keys, is_gap

_MOST_CELLS, _FEWEST_ROWS = 400_000, 2_000
_PAIRS = 300
_FEWEST_ENTITIES, _MANY_KEYS = 20, 50
_RECURRING = 0.1  # share of the rows that repeat an earlier row's value
_CONSTANT = 0.95  # share of an entity's pairs of rows that agree
_TELLING = np.log(8)  # what an entity's columns say of it: as much as one of eight values
_FEWEST_PERIODS = 4
_TIME_WORDS = {"t", "time", "timestamp", "date", "year", "period", "week", "step", "tick"}
_ALIKE = 0.95  # correlation
_RUNS = 0.3  # correlation of a row's target with the next row's
_FEWEST_TURNS = 10


class Suspect(NamedTuple):
    """`option` would name the `column`, and `splitter` divides the rows as if it had."""

    option: Literal["groups", "time_order"]
    column: str | None  # None for the order of the rows
    splitter: Splitter


class Dependence:
    def __init__(self, sample: Sample, inputs: FeatureSet) -> None:
        self._sample, self._splitter = sample, sample.splitter
        self._inputs = [expr for expr in inputs if isinstance(expr, Column)]
        rows = np.random.default_rng(0).permutation(sample.splitter.originals()[0])
        self._some = rows[: max(_MOST_CELLS // len(inputs), _FEWEST_ROWS)]

    def suspects(self, features: FeatureSet) -> list[Suspect]:
        """Under a time order the test rows already mix old and new entities as later rows will."""
        if self._splitter.times is not None:
            return []
        entities = self._entities(features) if self._splitter.groups is None else []
        return [*map(self._grouped, entities), *self._time]

    def _entities(self, features: FeatureSet) -> list[Column]:
        """A column that fixes others, and the finest key that a formula groups the rows by."""
        fixed = self._most_telling
        keys = [key for key in _keys_of(features) if key not in fixed and self._recurs(key)]
        finest = sorted(keys, key=lambda key: -self._levels(key))[:1]
        return [*fixed[:1], *(key for key in finest if self._levels(key) >= _MANY_KEYS)]

    @cached_property
    def _codes(self) -> dict[Expr, Indices]:
        columns = self._sample.columns
        return {c: as_keys(columns[c.name][self._some]).compact().codes for c in self._inputs}

    def _levels(self, column: Column) -> int:
        return int(self._codes[column].max() + 1)

    def _recurs(self, column: Column) -> bool:
        repeats = int((self._codes[column] >= 0).sum()) - self._levels(column)
        often = repeats >= _RECURRING * len(self._some)
        return often and self._levels(column) >= _FEWEST_ENTITIES and column.kind is not Kind.DATE

    @cached_property
    def _most_telling(self) -> list[Column]:
        """The column whose value says most of other columns, and then those."""
        table = np.column_stack(list(self._codes.values()))
        surprise = -np.log([((np.bincount(c + 1) / len(c)) ** 2).sum() for c in table.T])
        best, most = list[Column](), _TELLING
        for key in filter(self._recurs, self._inputs):
            first, second = _pairs(self._codes[key])
            fixed = (table[first] == table[second]).mean(axis=0) >= _CONSTANT
            for i in np.flatnonzero(fixed):  # the key itself, in any unit, says nothing
                fixed[i] = not _are_alike(self._codes[key][first], table[first, i])
            # Of columns that fix each other, a label is the one that a reader knows the entity by.
            if (told := surprise @ fixed * (1 + 0.01 * self._is_label(key))) > most:
                best, most = [key, *(self._inputs[i] for i in np.flatnonzero(fixed))], told
        return best

    def _is_label(self, column: Column) -> bool:
        values = self._sample.columns[column.name][self._some]
        return isinstance(values, Keys) or not np.nan_to_num(values % 1).any()

    def _grouped(self, key: Column) -> Suspect:
        codes = as_keys(self._sample.columns[key.name]).codes
        alone = codes.max() + 1 + self._splitter.originals()[1]
        groups = np.where(codes < 0, alone, codes)
        return Suspect("groups", key.name, replace(self._splitter, groups=groups))

    @cached_property
    def _time(self) -> list[Suspect]:
        """The likeliest time, if there is one."""
        for name, times in self._times():
            splitter = replace(self._splitter, times=times)
            first, place = splitter.originals()
            return [Suspect("time_order", name, replace(splitter, times=times[first[place]]))]
        return []

    def _times(self) -> Iterator[tuple[str | None, Indices]]:
        """A date, a column that rises through the table, one named as a time, or the row order."""
        sample, order = self._sample, np.arange(len(self._sample))
        columns = {
            column: values
            for column in self._inputs
            if not isinstance(values := sample.columns[column.name], Keys)
            and self._levels(column) >= _FEWEST_PERIODS
            and is_gap(values[self._some]).mean() < _RECURRING
        }
        kept = self._splitter.originals()[0]
        rising = [c for c, values in columns.items() if not (np.diff(values[kept]) < 0).any()]
        # Of several dates, such as a birth and a visit, the prediction is made after the latest.
        dates = [column for column in columns if column.kind is Kind.DATE]
        dates.sort(key=lambda date: (date not in rising, -np.nanmean(columns[date])))
        named = [c for c in columns if name_words(c) and name_words(c) <= _TIME_WORDS]
        # Moments are spread about evenly, and durations are not.
        named = [c for c in named if _are_alike(self._codes[c], columns[c][self._some])]
        for column in (*dates, *rising, *named):
            yield column.name, order if column in rising else as_keys(columns[column]).codes + 1
        if _wanders(sample.target.values[kept]):
            yield None, order


def _wanders(target: Floats) -> bool:
    """Up and down by small steps, unlike in a table that is merely sorted by its target."""
    steps = np.diff(ranks := rankdata(target))
    turns = min((steps > 0).sum(), (steps < 0).sum())
    return bool(turns >= _FEWEST_TURNS and np.mean(steps**2) / 2 < (1 - _RUNS) * ranks.var())


def _are_alike(a: Indices, b: Floats | Indices) -> bool:
    return bool(abs(pd.Series(a).corr(pd.Series(b))) > _ALIKE) if np.ptp(a) and np.ptp(b) else False


def _keys_of(features: FeatureSet) -> list[Column]:
    operands = (
        arg
        for call in calls(features)
        for i, arg in enumerate(call.args)
        if call.operator.role(i) is Role.KEY or is_category(arg)
    )
    return [expr for expr in dict.fromkeys(operands) if isinstance(expr, Column)]


def _pairs(codes: Indices) -> tuple[Indices, Indices]:
    """Rows that share a value. Each value gives one pair, so that a common one does not decide."""
    order = np.argsort(codes, kind="stable")
    starts = np.unique(codes[order], return_index=True)[1]
    starts = starts[starts + 1 < len(codes)]
    first, second = order[starts], order[starts + 1]
    shared = np.flatnonzero((codes[first] == codes[second]) & (codes[first] >= 0))
    shared = shared[:: len(shared) // _PAIRS + 1]
    return first[shared], second[shared]
