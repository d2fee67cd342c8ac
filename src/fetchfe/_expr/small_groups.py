"""Fitting a state so that none of its statistics rests on too few rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fetchfe._expr.nodes import Call
from fetchfe._expr.operator import Reads
from fetchfe._expr.states import LinearModel, Lookup, Points, Steps
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices, Keys, Values, missing_mask

MIN_GROUP_SIZE = 3
"""Unless the user sets another. From the mean of two rows, each could work out the other."""


class Floor(NamedTuple):
    """A stored statistic must rest on `fewest` of the rows that are `counted`."""

    counted: NDArray[np.bool_]
    fewest: int
    origins: Sequence[Indices | None] = ()  # of each operand: its rows in a lookup table, if any

    def allows(self, key: Keys) -> NDArray[np.bool_]:
        """For each level, whether enough rows have it."""
        return np.bincount(key.codes + 1, self.counted, len(key.levels) + 1)[1:] >= self.fewest

    def commonest(self, key: Keys, most: int) -> Indices:
        """The codes of the `most` commonest levels, in order, without those of too few rows."""
        common = np.argsort(-key.sizes(), kind="stable")[:most]
        return np.sort(common[self.allows(key)[common]])

    def once_each(self, origins: Indices) -> "Floor":
        """With a row of a lookup counted once, however many rows read it."""
        rows = np.flatnonzero(self.counted)
        first = rows[np.unique(origins[rows], return_index=True)[1]]
        return Floor(np.isin(np.arange(len(origins)), first), self.fewest)

    def ordered(self, x: Floats) -> Floats:
        """The known values that count, in rising order. None of them, if they are too few."""
        known = np.sort(x[self.counted & ~np.isnan(x)])
        return known if len(known) >= self.fewest else known[:0]

    def on(self, rows: Any) -> "Floor":
        origins = [each if each is None else each[rows] for each in self.origins]
        return Floor(self.counted[rows], self.fewest, origins)


def without_extremes(x: Floats, fewest: int) -> Floats:
    """Clipped so that `fewest` rows share each end. No quantile is then an outlying row's value."""
    known = x[~np.isnan(x)]
    if len(known) < fewest:
        return np.full(len(x), np.nan)
    places = [fewest - 1, len(known) - fewest]
    return np.clip(x, *np.partition(known, places)[places])


def fitted_state(call: Call, target: Target, operands: list[Any], floor: Floor) -> Any:
    """A group is the rows that share all keys, of which those count that have every operand."""
    operator, state = call.operator, call.operator.state
    assert operator.fit is not None
    leading = [target] if operator.reads is Reads.TARGET else []
    fit = partial(operator.fit, *leading, **call.options)
    for i, origins in enumerate(floor.origins):
        if origins is not None and floor.fewest > 1 and not operator.on_words:
            shared = operands[i].spread(floor.once_each(origins).allows(operands[i]))
            operands[i] = _blanked(operands[i], shared == 0)
    if state in (LinearModel, Points):  # these use rows with missing operands too
        return fit(*operands, floor=floor)
    counted, fewest = floor.counted, floor.fewest
    if fewest == 1:
        return fit(*operands)
    for operand in operands:
        counted = counted & ~missing_mask(operand)
    keys = [operand for operand in operands if isinstance(operand, Keys)]
    if np.count_nonzero(counted) < fewest:
        large = np.zeros_like(counted)
    elif state is Lookup:  # small groups still add to its default
        return fit(*operands).only(Floor(counted, fewest).allows(keys[-1]))
    elif state is Steps and not isinstance(x := operands[0], Keys):  # no edge cuts off a few rows
        ordered = np.sort(x[counted])
        return fit(np.clip(x, ordered[fewest - 1], ordered[-fewest]))
    else:
        group = np.zeros(len(counted), np.int64)
        for key in keys:
            group = group * (len(key.levels) + 1) + key.codes + 1
            if group.max() > len(group):  # too sparse to count by position
                group = pd.factorize(group)[0]
        large = np.bincount(group, counted)[group] >= fewest
    return fit(*(_blanked(operand, ~large) for operand in operands))


def _blanked(values: Values, rows: NDArray[np.bool_]) -> Values:
    if isinstance(values, Keys):
        return Keys(np.where(rows, -1, values.codes), values.levels)
    return np.where(rows, np.nan, values)
