"""Every split of the rows, so that classes, copies, groups and time order govern them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fetchfe._expr.computing import CrossFit, Split
from fetchfe._table.values import Indices

CROSS_FIT_FOLDS = 5
CROSS_FIT_PERIODS = 10
_BLOCKS, _FEWEST_BLOCKS = 30, 5
_LEAST_KEPT = 2 / 3  # of the rows that a model could learn from, if it waits for their targets
_LEAST_SIDE = 0.02  # of the rows, on either side of a single split
_GROUP_SHARES = 2
_GROUP_SHARES_ASIDE = 3  # a single split leaves out the other shares of its period, so test fewer


@dataclass(frozen=True)
class Splitter:
    """What is known of each row. `rows` are positions in the user's table. A row's target is known
    at the `times` from `known_from` on. Rows with one code in `copies` are one observation, and
    rows with one in `entities` share a past."""

    rows: Indices
    classes: Indices | None = None
    groups: Indices | None = None
    times: Indices | None = None
    known_from: Indices | None = None
    copies: Indices | None = None
    entities: Indices | None = None

    @property
    def independent(self) -> bool:
        return self.groups is None and self.times is None

    def __getitem__(self, rows: Indices) -> "Splitter":
        parts = (self.classes, self.groups, self.times, self.known_from, self.copies, self.entities)
        return Splitter(self.rows[rows], *(None if part is None else part[rows] for part in parts))

    def originals(self) -> tuple[Indices, Indices]:
        """The first row of each observation, and each row's place among those."""
        if self.copies is None:
            return np.arange(len(self.rows)), np.arange(len(self.rows))
        return np.unique(self.copies, return_index=True, return_inverse=True)[1:]

    def parts(self, count: int, seed: int, stratify: bool = True) -> Indices:
        """Assign the rows to parts of about equal size: periods, whole groups, or at random."""
        size = len(self.rows)
        if self.times is not None:
            return np.sort(self.times).searchsorted(self.times) * count // size
        rng = np.random.default_rng(seed)
        if self.groups is not None:
            return _assign_groups(self.groups, count, rng)
        if self.copies is not None:
            first, place = self.originals()
            return replace(self[first], copies=None).parts(count, seed, stratify)[place]
        order = rng.permutation(size)
        if stratify and self.classes is not None:
            order = order[np.argsort(self.classes[order], kind="stable")]
        part = np.empty(size, dtype=np.int64)
        part[order] = np.arange(size) % count
        return part

    def blocks(self, seed: int) -> Indices:
        """For a jackknife. Too few groups or periods would give no error, so rows stand in."""
        whole = self.parts(_BLOCKS, seed)
        if len(np.unique(whole)) >= _FEWEST_BLOCKS:
            return whole
        return Splitter(self.rows, self.classes, copies=self.copies).parts(_BLOCKS, seed)

    def set_aside(self, one_in: int, seed: int) -> Split:
        """Most rows, and the one in `one_in` that are set aside: the latest, under time order.

        A time is kept whole, unless the times are so few that this would leave none to search.
        """
        splitter = self
        if self.times is not None and np.bincount(self.times).max() * one_in > len(self.rows):
            size = len(self.rows)
            luck = np.random.default_rng(seed).permutation(size)[self.originals()[1]]
            splitter = replace(self, times=self.times * size + luck)
        part = splitter.parts(one_in, seed)
        return self._splits(part, part.max(), _GROUP_SHARES_ASIDE, seed)[0]

    def known_before(self, train: Indices, test: Indices) -> Indices:
        """The training rows whose targets were known when the first test row was predicted."""
        if self.times is None or not len(test):
            return train
        start = self.times[test].min()
        train = train[self.times[train] < start]
        return train if self.known_from is None else train[self.known_from[train] <= start]

    def folds(self, count: int, seed: int, stratify: bool = True) -> list[Split]:
        """Under time order each fold learns from earlier periods, so the first is never tested."""
        part = self.parts(count + (self.times is not None), seed, stratify)
        return [
            (known, test)
            for tested in np.unique(part)
            for train, test in self._splits(part, tested, _GROUP_SHARES, seed)
            if len(known := self.known_before(train, test))
        ]

    def scoring_folds(self, count: int, seed: int) -> list[Split]:
        """Folds that score a model. Features still read only the targets that were known.

        Waiting out a long horizon can leave a model almost nothing to learn from. It then learns
        from all earlier rows of other entities, whose targets do not overlap the tested ones'.
        Without such rows there may still be one late split, and else entities alone divide them.
        """
        waiting = self.folds(count, seed)
        if self.times is None or self.known_from is None:
            return waiting
        entities = self.entities if self.groups is None else self.groups
        by_entity = replace(self, groups=entities, known_from=None)
        if self.entities is not None and self.groups is None:
            sizes = np.bincount(self.parts(count + 1, seed))
            most = sizes[1:] @ sizes.cumsum()[:-1]  # as `_learned`, if no row were left out
            if _learned(waiting) < _LEAST_KEPT * most:
                apart = by_entity.folds(count, seed)
                waiting = apart if _learned(waiting) < _LEAST_KEPT * _learned(apart) else waiting
        if folds := waiting or self._late_split(self.times, self.known_from):
            return folds
        return [] if entities is None else replace(by_entity, times=None).folds(count, seed)

    def tested_on(self, train: Indices, test: Indices) -> str | None:
        """How a fold's test rows stand to its training rows, under time order."""
        if self.times is None:
            return None
        if len(self.known_before(train, test)) == len(train):
            return "later rows"
        is_later = self.times[train].max() < self.times[test].min()
        return "later rows of other entities" if is_later else "other entities"

    def search_folds(self, count: int, seed: int) -> list[Split]:
        """Rows that are all of one period have no order to keep."""
        return self.scoring_folds(count, seed) or replace(self, times=None).folds(count, seed)

    def cross_fit(self, seed: int) -> CrossFit:
        count = CROSS_FIT_FOLDS if self.times is None else CROSS_FIT_PERIODS
        originals = None if self.copies is None else self.originals()[0]
        return CrossFit(self.folds(count, seed, stratify=False), self.independent, originals)

    def restrict(self, splits: Sequence[Split]) -> list[Split]:
        """Splits of the user's table, as splits of these rows."""
        sides = ([np.flatnonzero(np.isin(self.rows, side)) for side in split] for split in splits)
        restricted = [(self.known_before(train, test), test) for train, test in sides]
        if (copies := self.copies) is not None:
            restricted = [(a[~np.isin(copies[a], copies[b])], b) for a, b in restricted]
        return [(train, test) for train, test in restricted if len(train) and len(test)]

    def _late_split(self, times: Indices, known_from: Indices) -> list[Split]:
        """The cut in time with most pairs of a known target and a later row, if enough."""
        starts = np.unique(times)
        known = np.sort(np.maximum(known_from, times + 1)).searchsorted(starts, "right")
        later = len(times) - np.sort(times).searchsorted(starts)
        test = np.flatnonzero(times >= starts[np.argmax(known * later)])
        train = self._of_other_groups(self.known_before(np.arange(len(times)), test), test)
        return [(train, test)] if min(len(train), len(test)) >= _LEAST_SIDE * len(times) else []

    def _splits(self, part: Indices, tested: int, shares: int, seed: int) -> list[Split]:
        """One split that tests a part, or one for each of `shares` sets of its groups.

        With groups and time order, a row learns from earlier rows of other groups. Where groups
        last through many periods, testing them all at once would leave too few of those.
        """
        test = np.flatnonzero(part == tested)
        train = np.flatnonzero(part != tested if self.times is None else part < tested)
        if self.times is None or self.groups is None:
            return [(train, test)]
        if 2 * len(others := self._of_other_groups(train, test)) >= len(train):
            return [(others, test)]
        share = _assign_groups(self.groups[test], shares, np.random.default_rng(seed))
        tests = (test[share == each] for each in np.unique(share))
        return [(self._of_other_groups(train, rows), rows) for rows in tests]

    def _of_other_groups(self, train: Indices, test: Indices) -> Indices:
        groups = self.groups
        return train if groups is None else train[~np.isin(groups[train], groups[test])]


def _learned(splits: Sequence[Split]) -> int:
    """The training rows behind each tested row, summed."""
    return sum(len(train) * len(test) for train, test in splits)


def _assign_groups(groups: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Lay the groups end to end in random order and cut, so a huge group still leaves two parts."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    part = np.empty(len(sizes), dtype=np.int64)
    part[order] = middles * count // sizes.sum()
    return part[group]
