"""What an exported module needs for linked tables, beside the package's own code on arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fetchfe._export.standalone import Table
from fetchfe._history.clock import window_edges
from fetchfe._history.events import Events
from fetchfe._history.timeline import Sweep, Timeline
from fetchfe._table.values import Floats


def table_named(name: str, tables: dict[str, Any] | None, known: list[str | int]) -> Table:
    if tables is None or tables.get(name) is None:
        raise ValueError(f"The features read the table {name!r}. Pass tables={{{name!r}: ...}}.")
    return Table(tables[name], known, name)


def aggregate(
    statistic: Callable[[Sweep], Floats],
    events: Events,
    moments: Floats | None = None,
    x: Floats | None = None,
    where: Floats | None = None,
    ranks: tuple[int, int] | None = None,
    half_life: tuple[float, int] = (0, 0),
    empty: float = np.nan,
    **window: Any,
) -> Floats:
    """For each row, of the events in its `window` that have an `x` and meet `where`."""
    moments = np.zeros(len(events.keys)) if moments is None else moments
    if np.isnan(moments).any():
        raise ValueError("A row has no time, so its past is unknown.")
    line = Timeline.of(events, moments)
    rows = line.events.rows
    x = np.ones(len(rows)) if x is None else x[rows]
    kept = np.flatnonzero(~np.isnan(x) & (where is None or where[rows] == 1))
    edges = partial(window_edges, line.moments, **window)
    return Sweep(line.only(kept), x[kept], edges, ranks, half_life).answers(statistic, empty)
