"""What an exported module needs beside the package's own code, in pandas and NumPy alone.

A definition here stands in for the package's of the same name, which needs some other library.
The export copies this file's source, and never imports it.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._expr.states import positions
from fetchfe._expr.words import words_of
from fetchfe._history.clock import window_edges
from fetchfe._history.events import Events
from fetchfe._history.timeline import Sweep, Timeline
from fetchfe._table.cells import unpacked
from fetchfe._table.frame import as_name, respelt, with_labels
from fetchfe._table.values import Keys, Values, as_keys

Floats = np.ndarray
FetchError = ValueError


class State(SimpleNamespace):
    """Statistics that were frozen at fit."""

    def __init_subclass__(cls, **file_format: Any) -> None:
        """How a plan stores them does not matter here."""


def search_tree(points: Floats) -> Any:
    """Its `query` compares each place with every point. The farthest that it finds is last."""
    axes = np.ascontiguousarray(points.T)

    def query(places: Floats, count: int) -> tuple[Floats, np.ndarray]:
        distance, nearest = np.empty((len(places), count)), np.empty((len(places), count), int)
        for row, place in enumerate(places):
            squares = ((axes - place[:, None]) ** 2).sum(axis=0)
            nearest[row] = np.argpartition(squares, count - 1)[:count]
            distance[row] = np.sqrt(squares[nearest[row]])
        return distance, nearest

    return SimpleNamespace(query=query)


def bags_of(text: Keys) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ids of all rows' words, where each row's begin, and the word of each id."""
    text = text.compact()
    of_levels = [*map(words_of, text.levels), ()]
    bags = [of_levels[code] for code in text.codes]
    ids, words = pd.factorize(np.array([word for bag in bags for word in bag], object))
    return ids, np.cumsum([0, *map(len, bags)]), words


def grouped(keys: np.ndarray, times: Floats, count: int) -> tuple[Any, Any, Any]:
    """The rows that have a key and a time, sorted by those; their times; and each key's offset."""
    rows = np.flatnonzero((keys >= 0) & ~np.isnan(times))
    rows = rows[np.lexsort((times[rows], keys[rows]))]
    return rows, times[rows], keys[rows].searchsorted(np.arange(count + 1))


def as_text(function: Callable[..., str | None], keys: Keys, **options: Any) -> Keys:
    """Apply the function to each level. An empty text is missing."""
    return Keys.of_labels([function(level, **options) or None for level in keys.levels], keys.codes)


def as_numbers(function: Callable[..., float], keys: Keys, **options: Any) -> Floats:
    return keys.spread([function(level, **options) for level in keys.levels])


def at_positions(levels: np.ndarray, places: Floats) -> Keys:
    return Keys(np.nan_to_num(places, nan=-1).astype(np.int64), levels)


class Table:
    """A frame's columns by the names that they had at fit, all of which are `known`."""

    def __init__(self, frame: pd.DataFrame, known: list[str | int], name: str = "") -> None:
        self.title = f"The table {name!r}" if name else "The table"
        self.frame = with_labels(frame, respelt(frame.columns.tolist(), known))
        self.names = [str(as_name(label)) for label in self.frame.columns.tolist()]

    def position(self, name: str | int) -> int:
        if (count := self.names.count(str(name))) > 1:
            raise ValueError(f"More than one column is called {name!r}.")
        if not count:
            raise KeyError(f"{self.title} lacks the column {name!r}.")
        return self.names.index(str(name))

    def __getitem__(self, name: str | int) -> pd.Series:
        return unpacked(self.frame.iloc[:, self.position(name)])

    def beside(self, kept: list[str | int] | dict[Any, Any], new: dict[str, Any]) -> pd.DataFrame:
        """The kept columns, by their names or already recoded, and then the new ones."""
        if isinstance(kept, dict):
            old = pd.DataFrame(kept, self.frame.index)
        else:
            old = self.frame.take([self.position(name) for name in kept], axis=1)
        return pd.concat([old, pd.DataFrame(new, index=old.index)], axis=1) if new else old


def as_category(values: Values, levels: list[Any], labels: list[Any]) -> pd.Categorical:
    """With the same categories for any rows. A value that is not among the levels is missing."""
    is_text = isinstance(values, Keys)
    keys = as_keys(values)
    codes = positions(np.array(levels, keys.levels.dtype), keys)
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype=str if is_text else None))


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
