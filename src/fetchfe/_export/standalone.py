"""Columns and states in pandas and NumPy alone, for the Python export to copy from.

In an exported module these stand in for the package's own definitions of the same names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._expr.states import PRIOR_WEIGHT
from fetchfe._expr.words import words_of
from fetchfe._table.cells import unpacked
from fetchfe._table.frame import as_name, respelt, with_labels
from fetchfe._table.values import Keys, Values, as_keys

Floats = np.ndarray
FetchError = ValueError


def positions_in(known: np.ndarray, keys: Keys) -> np.ndarray:
    """Where each row's key stands in `known`; -1 if it is unseen or missing."""
    index = pd.Index(known, dtype=keys.levels.dtype)
    return np.append(index.get_indexer(keys.levels), -1)[keys.codes]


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


def at_positions(levels: np.ndarray, positions: Floats) -> Keys:
    return Keys(np.nan_to_num(positions, nan=-1).astype(np.int64), levels)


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
    codes = positions_in(np.array(levels, keys.levels.dtype), keys)
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype=str if is_text else None))


@dataclass
class Lookup:
    """A row of numbers per key, and the `default` row for a key that is unseen or missing."""

    keys: np.ndarray
    values: Floats
    default: Floats

    def find(self, keys: Keys) -> Floats:
        rows = np.vstack([self.values.reshape(-1, len(self.default)), self.default])
        return rows[positions_in(self.keys, keys)]


@dataclass
class Steps:
    """A value's step is the number of edges at or below it."""

    edges: Floats

    def find(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), np.nan, self.edges.searchsorted(x, side="right"))


@dataclass
class Pairs:
    """The pairs of keys seen together, each as left position * len(right) + right position."""

    left: np.ndarray
    right: np.ndarray
    pairs: Floats

    def find(self, left: Keys, right: Keys) -> Floats:
        i, j = positions_in(self.left, left), positions_in(self.right, right)
        position = pd.Index(self.pairs).get_indexer(i * float(len(self.right)) + j)
        return np.where((i >= 0) & (j >= 0) & (position >= 0), position, np.nan)


@dataclass
class Slope:
    """The slope times a value held within bounds, or `gap` for a missing one."""

    low: float
    high: float
    slope: Floats
    gap: Floats

    def find(self, x: Floats) -> Floats:
        held = np.clip(x, self.low, self.high)[:, None]
        return np.where(np.isnan(held), self.gap, held * self.slope)


@dataclass
class Words:
    """The weights of a text's known words, summed and divided by the root of their number."""

    words: np.ndarray
    weights: Floats

    def __post_init__(self) -> None:
        self.known = dict(zip(self.words, self.weights.ravel().tolist(), strict=True))

    def score(self, text: str) -> float:
        weights = [self.known[word] for word in words_of(text) if word in self.known]
        return float(sum(weights) / np.sqrt(len(weights) or 1))

    def find(self, texts: Keys) -> Floats:
        return np.nan_to_num(as_numbers(self.score, texts))[:, None]


@dataclass
class LinearModel:
    """An intercept plus a term per operand."""

    intercept: Floats
    terms: list[Any]

    def find(self, *operands: Values) -> Floats:
        pairs = zip(self.terms, operands, strict=True)
        return sum((term.find(operand) for term, operand in pairs), self.intercept)


@dataclass
class Points:
    """Cells of training rows, each with its position, total weight and mean target."""

    centre: Floats
    scale: Floats
    points: Floats
    weight: Floats
    mean: Floats
    prior: Floats
    pooled: float = 1.0

    def place(self, raw: Floats) -> Floats:
        scaled = np.arcsinh((raw - self.centre) / self.scale)
        return np.where(np.isfinite(scaled), scaled, 0.0)

    def find(self, *operands: Floats, k: int) -> Floats:
        """The mean target of the k nearest points, each weighted by its closeness squared."""
        axes = np.ascontiguousarray(self.place(self.points).T)
        last = min(k, round(k / self.pooled) + 4, len(self.points) - 1)
        result = np.empty((len(operands[0]), 1))
        for row, place in enumerate(self.place(np.column_stack(operands))):
            squares = ((axes - place[:, None]) ** 2).sum(axis=0)
            nearest = np.argpartition(squares, last)[: last + 1]
            distance = np.sqrt(squares[nearest])
            weight = (1 - distance / max(distance.max(), 1e-12)) ** 2 * self.weight[nearest]
            total = weight @ self.mean[nearest] + PRIOR_WEIGHT * self.prior
            result[row] = total / (weight.sum() + PRIOR_WEIGHT)
        return result
