"""The statistics that operators freeze at fit. Each is plain data, and part of the plan format."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from fetchfe._expr.word_index import bags_of
from fetchfe._table.values import Floats, Indices, Keys, Values, finite

Array = np.ndarray

PRIOR_WEIGHT = 0.01
_TEXTS_AT_ONCE = 20_000


class State(msgspec.Struct, dict=True, eq=False, forbid_unknown_fields=True):
    def check(self, textual: list[bool]) -> None:
        """Raise ValueError unless a loaded state suits operands that are text or not."""
        raise NotImplementedError

    def compact(self) -> "State":
        """Without what no result depends on."""
        return self


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _check_numbers(array: Array, *shape: int) -> None:
    _require(array.dtype == float and array.shape == shape, "an array has the wrong shape")


def _check_levels(levels: Array, textual: bool) -> None:
    _require(levels.ndim == 1, "keys are not a list")
    _require(not len(levels) or (levels.dtype == object) == textual, "keys have the wrong type")
    _require((levels[1:] > levels[:-1]).all(), "keys are not sorted")


def positions(known: Array, keys: Keys) -> Indices:
    """Where each row's key stands in the sorted `known`; -1 if it is unseen or missing."""
    if keys.levels is known:
        return keys.codes
    if not len(known):
        return np.full(len(keys), -1)
    nearest = np.minimum(known.searchsorted(keys.levels), len(known) - 1)
    return np.append(np.where(known[nearest] == keys.levels, nearest, -1), -1)[keys.codes]


class Lookup(State, tag="lookup"):
    """A row of numbers per key, and the `default` row for a key that is unseen or missing."""

    keys: Array
    values: Array
    default: Array

    def __post_init__(self) -> None:
        # JSON has no infinity, so a sum that overflowed must be missing before it is saved too.
        self.values, self.default = finite(self.values), finite(self.default)

    @cached_property
    def _rows(self) -> Floats:
        return np.vstack([self.values.reshape(len(self.keys), len(self.default)), self.default])

    def find(self, keys: Keys) -> Floats:
        return self._rows.take(positions(self.keys, keys), axis=0)

    def only(self, own: Array) -> "Lookup":
        """With the default for every key but those marked."""
        return Lookup(self.keys, np.where(own[:, None], self.values, self.default), self.default)

    def compact(self) -> "Lookup":
        """Without the keys that only repeat the default. A fit keeps them, for `positions`."""
        both_missing = np.isnan(self.values) & np.isnan(self.default)
        own = ((self.values != self.default) & ~both_missing).any(axis=1)
        return Lookup(self.keys[own], self.values[own], self.default)

    def check(self, textual: list[bool]) -> None:
        _check_levels(self.keys, textual[-1])
        _check_numbers(self.default, max(self.default.size, 1))
        shape = (len(self.keys), len(self.default)) if len(self.keys) else (0,)
        _check_numbers(self.values, *shape)


class Steps(State, tag="steps"):
    """Sorted edges. A value's step is the number of edges at or below it."""

    edges: Array

    def find(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), np.nan, self.edges.searchsorted(x, side="right"))

    def check(self, textual: list[bool]) -> None:
        _check_numbers(self.edges, self.edges.size)
        _require((self.edges[1:] >= self.edges[:-1]).all(), "edges are not sorted")


class Pairs(State, tag="pairs"):
    """The pairs of keys seen together, each as left position × len(right) + right position."""

    left: Array
    right: Array
    pairs: Array

    def find(self, left: Keys, right: Keys) -> Floats:
        """Each row's position in `pairs`, or NaN."""
        if not len(self.pairs):
            return np.full(len(left), np.nan)
        i, j = positions(self.left, left), positions(self.right, right)
        pair = i * float(len(self.right)) + j
        nearest = np.minimum(self.pairs.searchsorted(pair), len(self.pairs) - 1)
        return np.where((i >= 0) & (j >= 0) & (self.pairs[nearest] == pair), nearest, np.nan)

    def compact(self) -> "Pairs":
        """Without the keys that are in no pair. Each pair keeps its position."""
        sides = np.divmod(self.pairs.astype(np.int64), max(len(self.right), 1))
        (left, i), (right, j) = (np.unique(side, return_inverse=True) for side in sides)
        return Pairs(self.left[left], self.right[right], i * float(len(right)) + j)

    def check(self, textual: list[bool]) -> None:
        _check_levels(self.left, textual[0])
        _check_levels(self.right, textual[1])
        _check_levels(self.pairs, textual=False)
        possible = len(self.left) * len(self.right)
        whole = (self.pairs % 1 == 0) & (self.pairs >= 0) & (self.pairs < possible)
        _require(whole.all(), "a pair names no keys")


class Slope(State, tag="slope"):
    """A number's term in a linear model: slope × the value held within bounds."""

    low: float
    high: float
    slope: Array
    gap: Array  # the term of a missing value, under its name in the plan format

    def find(self, x: Floats) -> Floats:
        held = np.minimum(np.maximum(x, self.low), self.high)[:, None]
        return np.where(np.isnan(held), self.gap, held * self.slope)

    def check(self, textual: list[bool]) -> None:
        _require(not textual[0], "text has a slope")
        _check_numbers(self.slope, 1)
        _check_numbers(self.gap, 1)


class Words(State, tag="words"):
    """A text's term in a linear model: its known words' weights, summed, over √(their number)."""

    words: Array
    weights: Array

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def find(self, text: Keys) -> Floats:
        if not len(self.words):
            return np.zeros((len(text), 1))
        starts = range(0, len(text) or 1, _TEXTS_AT_ONCE)
        return np.vstack([self._sums(text[start : start + _TEXTS_AT_ONCE]) for start in starts])

    def unfamiliar(self, text: Keys) -> tuple[int, int]:
        """The rows in which most words are unknown, and the rows that have words."""
        rows, places = self._located(text)
        balance = np.bincount(rows, np.where(places < 0, 1, -1))
        return int(np.count_nonzero(balance > 0)), len(np.unique(rows))

    def _located(self, text: Keys) -> tuple[Indices, Indices]:
        """For each word of each row: the row, and the word's place in `words` or -1."""
        ids, starts, words = bags_of(text)
        used, places = np.flatnonzero(np.bincount(ids)), np.full(len(words), -1)
        places[used] = [self._places.get(words[each], -1) for each in used.tolist()]
        return np.arange(len(text)).repeat(np.diff(starts)), places[ids]

    def _sums(self, text: Keys) -> Floats:
        rows, places = self._located(text)
        rows, places = rows[places >= 0], places[places >= 0]
        sums = [np.bincount(rows, weights[places], len(text)) for weights in self.weights.T]
        return np.transpose(sums / np.sqrt(np.maximum(np.bincount(rows, minlength=len(text)), 1)))

    def check(self, textual: list[bool]) -> None:
        _check_levels(self.words, textual=True)
        _check_numbers(self.weights, *((len(self.words), 1) if len(self.words) else (0,)))


class LinearModel(State, tag="linear"):
    """An intercept plus a term per operand: a slope for a number, a lookup or words for text."""

    intercept: Array
    terms: list[Slope | Lookup | Words]

    def find(self, *operands: Values) -> Floats:
        total = self.intercept
        for term, operand in zip(self.terms, operands, strict=True):
            total = total + term.find(operand)  # type: ignore[arg-type]
        return total

    def check(self, textual: list[bool]) -> None:
        _check_numbers(self.intercept, 1)
        _require(len(self.terms) == len(textual), "terms and operands differ in number")
        for term, is_text in zip(self.terms, textual, strict=True):
            _require(isinstance(term, Slope) != is_text, "a term has the wrong type")
            term.check([is_text])
            _require(not isinstance(term, Lookup) or len(term.default) == 1, "a term is too wide")


def search_tree(points: Floats) -> Any:
    """The Python export has its own, without SciPy."""
    from scipy.spatial import KDTree  # only plans with neighbours pay for this import

    return KDTree(points, leafsize=24, balanced_tree=False)


class Points(State, tag="points", omit_defaults=True):
    """Cells of training rows, each with its position, total weight and mean target."""

    centre: Array
    scale: Array
    points: Array
    weight: Array
    mean: Array
    prior: Array
    pooled: float = 1.0  # distinct training points in a cell, on average

    def place(self, raw: Floats) -> Floats:
        """Coordinates on a common scale: long tails pulled in, a missing value at the centre."""
        scaled = np.arcsinh((raw - self.centre) / self.scale)
        return np.where(np.isfinite(scaled), scaled, 0.0)

    @cached_property
    def _tree(self) -> Any:
        return search_tree(self.place(self.points))

    def find(self, *operands: Floats, k: int) -> Floats:
        """The mean target of the k nearest points, weighted by (1 − distance / reach)².

        The reach is the distance to the next point, so a tie at the edge has no weight and the
        result does not depend on how ties are broken. The outermost cells get little weight, so
        four more are taken than hold k points.
        """
        count = min(k, round(k / self.pooled) + 4, len(self.points) - 1) + 1
        distance, nearest = self._tree.query(self.place(np.column_stack(operands)), count)
        distance, nearest = distance.reshape(-1, count), nearest.reshape(-1, count)
        closeness = 1 - distance / np.maximum(distance[:, -1:], 1e-12)
        weight = closeness**2 * self.weight[nearest]
        total = np.einsum("rk,rkc->rc", weight, self.mean[nearest]) + PRIOR_WEIGHT * self.prior
        return total / (weight.sum(axis=1, keepdims=True) + PRIOR_WEIGHT)

    def check(self, textual: list[bool]) -> None:
        count, width = self.weight.size, self.centre.size
        # A map may come with further operands.
        _require(width in (2, len(textual)), "points and operands differ in width")
        _require(count > 0, "there are no points")
        _require(self.pooled >= 1, "a cell has no points")
        _check_numbers(self.centre, width)
        _check_numbers(self.scale, width)
        _check_numbers(self.points, count, width)
        _check_numbers(self.weight, count)
        _check_numbers(self.mean, count, 1)
        _check_numbers(self.prior, 1)


AnyState = Lookup | Steps | Pairs | LinearModel | Points
