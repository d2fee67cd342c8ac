"""Stricter splits than the user asked for, where the rows seem to depend on each other."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._expr.nodes import Column, column_names
from fetchfe._models.problem import Problem
from fetchfe._rows.clocks import likely_times, wanders
from fetchfe._rows.copies import equal_rows, is_row_label
from fetchfe._rows.entities import most_telling, recurs
from fetchfe._rows.sample import FeatureSet, formulas_of, keys_of
from fetchfe._rows.splits import Splitter
from fetchfe._table.values import Indices, Keys, Kind, as_keys

_MOST_CELLS, _FEWEST_ROWS = 4_000_000, 2_000
_MANY_KEYS = 50
_MANY_EQUAL = 0.2  # of the rows
_MOST_TIMES, _MOST_SUSPECTS = 2, 3  # each costs two fits of the user's model


class Suspect(NamedTuple):
    """`splitter` divides the rows as if the user had named the `column`."""

    kind: Literal["entity", "time", "equal rows"]
    column: str | None  # a time without one is the order of the rows
    splitter: Splitter


class Dependence:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._splitter = problem, problem.sample.splitter
        self._columns = problem.sample.columns
        self._rows, self._place = self._splitter.originals()
        rows = np.random.default_rng(0).permutation(self._rows)
        self._some = rows[: max(_MOST_CELLS // len(self._columns), _FEWEST_ROWS)]
        # Every epoch asks again, and each of these sorts the whole table.
        self._grouped, self._timed = cache(self._by_entity), cache(self._by_time)

    def suspects(self, features: FeatureSet) -> list[Suspect]:
        """Folds of the user's own say how new rows will relate to these. Under a time order the
        test rows already mix old and new entities as later rows will."""
        if self._problem.given_folds:
            return []
        found = []
        if self._splitter.times is None:
            entities = self._entities(features) if self._splitter.groups is None else []
            found = [*map(self._grouped, entities), *self._times(features)]
        return [*self._equal, *found][:_MOST_SUSPECTS]

    @property
    def entities(self) -> frozenset[str]:
        """The column that seems to mark an entity, unless the user has said how rows relate."""
        is_unsaid = self._splitter.independent and not self._problem.given_folds
        return frozenset(self._ranked_keys[:1] if is_unsaid else ())

    def _entities(self, features: FeatureSet) -> list[str]:
        """A column that fixes others, and the finest key that a formula groups the rows by."""
        fixed, codes = self._ranked_keys, self._codes
        keys = [key for key in keys_of(features) if key in self._keys and key not in fixed]
        keys = [key for key in keys if recurs(codes[key]) and codes[key].max() + 1 >= _MANY_KEYS]
        return [*fixed[:1], *sorted(keys, key=lambda key: -codes[key].max())[:1]]

    @cached_property
    def _codes(self) -> dict[str, Indices]:
        return {n: as_keys(each[self._some]).compact().codes for n, each in self._columns.items()}

    @cached_property
    def _excluded(self) -> dict[str, Indices]:
        """Users leave an id out of the inputs, but it still says which rows belong together."""
        frame, codes = self._problem.frame, {}
        for name in (name for name in frame.names if str(name) not in self._columns):
            with suppress(TypeError, NotImplementedError):  # its cells cannot be compared
                codes[str(name)] = pd.factorize(frame.column(name), sort=True)[0]
        return codes

    @cached_property
    def _keys(self) -> dict[str, Indices]:
        """Labels come first, since a reader knows an entity by those."""
        keys = {name: _recoded(codes[self._some]) for name, codes in self._excluded.items()}
        # In random order, only its type or name makes a column a time. An id may be sorted too.
        times = column_names(likely_times(self._numbers(self._some)))
        names = sorted((n for n in self._columns if n not in times), key=self._has_fractions)
        return keys | {name: self._codes[name] for name in names}

    def _has_fractions(self, name: str) -> bool:
        values = self._columns[name][self._some]
        return not isinstance(values, Keys) and bool(np.nan_to_num(values % 1).any())

    @cached_property
    def _ranked_keys(self) -> list[str]:
        return most_telling(self._keys, self._codes)

    def _by_entity(self, name: str) -> Suspect:
        codes = self._excluded[name] if name in self._excluded else self._all_codes(name)
        groups = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
        return Suspect("entity", name, replace(self._splitter, groups=self._as_first(groups)))

    def _numbers(self, rows: Indices) -> dict[Column, np.ndarray]:
        return {
            Column(name, kind): values[rows]
            for name, kind in self._problem.kinds.items()
            if not isinstance(values := self._columns[name], Keys)
        }

    @cached_property
    def _clocks(self) -> list[Column]:
        return likely_times(self._numbers(self._rows))

    def _times(self, features: FeatureSet) -> list[Suspect]:
        """Those that the formulas read, or else the likeliest, or else the order of the rows."""
        read = column_names(formulas_of(features))
        clocks = [clock for clock in self._clocks if clock.name not in self._ranked_keys[:1]]
        clocks = [clock for clock in clocks if clock.name in read] or clocks[:1]
        if not clocks and self._wanders:
            return [self._timed(None)]
        return [self._timed(clock.name) for clock in clocks[:_MOST_TIMES]]

    def _by_time(self, name: str | None) -> Suspect:
        times = np.arange(len(self._place)) if name is None else self._all_codes(name) + 1
        return Suspect("time", name, replace(self._splitter, times=self._as_first(times)))

    @cached_property
    def _wanders(self) -> bool:
        return wanders(self._problem.sample.target.values[self._rows])

    @cached_property
    def _equal(self) -> list[Suspect]:
        """Rows that may be copies after all: in a coarse table, or at other times or groups."""
        if self._problem.sample.past:  # equal rows have pasts of their own
            return []
        kinds, order = self._problem.kinds, self._splitter.times
        inputs = [
            values
            for name, values in self._columns.items()
            if kinds[name] is not Kind.DATE
            and not is_row_label(values)
            and (order is None or not np.array_equal(as_keys(values).codes, order))
        ]
        codes = equal_rows(inputs)
        if codes is None or codes.max() + 1 > (1 - _MANY_EQUAL) * len(self._rows):
            return []
        return [Suspect("equal rows", None, replace(self._splitter, groups=codes))]

    def _all_codes(self, name: str) -> Indices:
        return as_keys(self._columns[name]).codes

    def _as_first(self, codes: Indices) -> Indices:
        """A copy goes where its original does."""
        return codes[self._rows[self._place]]


def _recoded(codes: Indices) -> Indices:
    return Keys(codes, np.arange(codes.max() + 1)).compact().codes
