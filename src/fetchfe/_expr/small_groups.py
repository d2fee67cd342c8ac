"""Fitting a state so that none of its statistics rests on too few rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fetchfe._expr.states import Lookup
from fetchfe._table.values import Keys, Values, is_gap


def without_small_groups(
    fit: Callable[..., Any],
    state: type | None,
    operands: Sequence[Values],
    counted: NDArray[np.bool_],
    fewest: int,
) -> Any:
    """A group is the rows that share all keys, of which those count that have every operand."""
    group = np.zeros(len(counted), np.int64)
    for operand in operands:
        counted = counted & ~is_gap(operand)
        if isinstance(operand, Keys):
            group = pd.factorize(group * (len(operand.levels) + 1) + operand.codes)[0]
    large = np.bincount(group, counted)[group] >= fewest
    if state is Lookup and counted.sum() >= fewest:  # small groups still add to its default
        key = operands[-1]
        assert isinstance(key, Keys)
        return fit(*operands).only(key[large].sizes() > 0)
    return fit(*(_blanked(operand, ~large) for operand in operands))


def _blanked(values: Values, rows: NDArray[np.bool_]) -> Values:
    if isinstance(values, Keys):
        return Keys(np.where(rows, -1, values.codes), values.levels)
    return np.where(rows, np.nan, values)
