"""Columns that seem to give each row's time."""

import numpy as np
from scipy.stats import rankdata

from fetchfe._expr.describing import name_words
from fetchfe._expr.nodes import Column
from fetchfe._rows.entities import ALIKE, correlations
from fetchfe._table.values import Floats, Kind

_FEWEST_PERIODS = 4
_MOST_MISSING = 0.1
_GLANCE = 5_000
# Up to the length of its cycle, a number of that name is a calendar field and comes round again.
_CYCLES = {"hour": 24, "day": 31, "week": 53, "month": 12, "quarter": 4}
_CYCLES |= dict.fromkeys(["t", "time", "timestamp", "ts", "date", "year", "period", "step"], 0)
_RUNS = 0.3  # correlation of a row's target with the next row's
_FEWEST_TURNS = 10


def likely_times(columns: dict[Column, Floats]) -> list[Column]:
    """Dates, then numbers named as times, then those by which the table is sorted."""
    columns = {column: values for column, values in columns.items() if _could_order(values)}
    # Of several dates, such as a birth and a visit, the prediction is made after the latest.
    dates = [column for column in columns if column.kind is Kind.DATE]
    dates.sort(key=lambda date: (not _is_sorted(columns[date]), -np.nanmean(columns[date])))
    named = [column for column, values in columns.items() if _is_named_so(column, values)]
    ordered = [column for column, values in columns.items() if _is_sorted(values)]
    return list(dict.fromkeys([*dates, *named, *ordered]))


def wanders(target: Floats) -> bool:
    """Up and down by small steps, unlike in a table that is merely sorted by its target."""
    steps = np.diff(ranks := rankdata(target))
    turns = min((steps > 0).sum(), (steps < 0).sum())
    return bool(turns >= _FEWEST_TURNS and np.mean(steps**2) / 2 < (1 - _RUNS) * ranks.var())


def _some(values: Floats) -> Floats:
    return values[:: len(values) // _GLANCE + 1]


def _could_order(values: Floats) -> bool:
    missing = np.isnan(some := _some(values))
    return (
        bool(missing.mean() < _MOST_MISSING) and len(np.unique(some[~missing])) >= _FEWEST_PERIODS
    )


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return not ((steps < 0).any() and (steps > 0).any())


def _is_named_so(column: Column, values: Floats) -> bool:
    """Moments are spread about evenly, and durations are not."""
    cycles = [_CYCLES[word] for word in name_words(column) if word in _CYCLES]
    if not cycles or np.nanmax(values) <= max(cycles):
        return False
    known = np.clip(_some(values[~np.isnan(values)]), -1e100, 1e100)
    return bool(correlations(rankdata(known), known[:, None])[0] > ALIKE)
