"""The training rows as a few counts, with no value that too few rows share or lie beyond."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._expr.operator import rounded
from fetchfe._expr.small_groups import Floor
from fetchfe._table.values import Floats, Indices, Keys, Values

Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]

CASES = ("upper", "lower", "title", "mixed")
_BINS = 10
_MOST_LEVELS = 200
_LEAST_NAMED = 5  # rows of a level; what is rarer may be somebody's name
_LONGEST_NAMED = 80  # characters; what is longer is free text
_NEAR = 0.01  # edges have three digits, so a value may be this close to one by rounding alone
_NEGLIGIBLE = 1e-4


class Summary(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    rows: Count
    missing: Count = msgspec.field(default=0, name="gaps")  # as stored plans call it
    top: Count = 0  # rows with the commonest value

    @property
    def known(self) -> int:
        return self.rows - self.missing


class Numbers(Summary, frozen=True, tag="numbers"):
    """Zeros are counted apart, as they stay the same in any unit and would hide a change of it."""

    zeros: Count = 0
    edges: tuple[float, ...] = ()  # the ends and the deciles of the other values, rounded
    ranks: tuple[Count, ...] = ()  # how many are below the first edge, and then up to each
    scale: float = 1.0  # their geometric mean, without signs
    serial: bool = False  # an id or a clock, whose later values are new
    lone: Count = 0  # rows of a feature whose key no other row has, and a new row would not find

    @property
    def others(self) -> int:
        return self.known - self.zeros

    def without_zeros(self, values: Values) -> Floats:
        """New values in order. Those near zero count as zeros or not, whichever suits training."""
        assert isinstance(values, np.ndarray)
        ordered, sizes = _in_order(values), sorted(self.edges, key=abs)
        versions = [ordered[ordered != 0]]
        if sizes:
            versions.append(ordered[np.abs(ordered) >= _NEAR * abs(sizes[0])])
        if sizes[1:] and 0 < abs(sizes[0]) < _NEGLIGIBLE * abs(sizes[1]):  # that edge was a zero
            versions.append(np.sort(np.where(ordered == 0, sizes[0], ordered)))
        expected = len(ordered) * self.others / max(self.known, 1)
        return min(versions, key=lambda version: abs(len(version) - expected))

    def ranks_of(self, others: Floats, factor: float = 1.0, slack: float = 0.0) -> Indices:
        """As `ranks`, for new values that are `factor` times as large, give or take `slack`.

        Edges are round numbers, as are the values that many rows share, so a tiny error could take
        all those rows across one. A value near an edge counts on the side that suits training.
        """
        edges = np.array(self.edges)
        margins = np.maximum(_NEAR * _precision(edges), slack * np.abs(edges))
        with np.errstate(over="ignore"):
            bounds = [_ranks(others, (edges + each) * factor) for each in (-margins, margins)]
        expected = np.array(self.ranks) * len(others) / max(self.others, 1)
        return np.clip(expected.round().astype(int), *bounds)

    def misplaced(self, others: Floats, factor: float, slack: float) -> float:
        """The Kolmogorov-Smirnov distance to the training values times `factor`, at the edges."""
        shares = self.ranks_of(others, factor, slack) / len(others)
        return float(np.abs(shares - np.array(self.ranks) / self.others).max())

    def __post_init__(self) -> None:
        edges, ranks = self.edges, self.ranks
        if not (
            len(edges) <= _BINS + 1
            and len(ranks) == len(edges) + bool(edges)
            and all(a < b for a, b in pairwise(edges))
            and all(a <= b for a, b in pairwise([0, *ranks, self.others]))
            and self.top <= self.known
            and self.scale > 0
        ):
            raise ValueError("the profile of a column of numbers does not add up")


class Levels(Summary, frozen=True, tag="levels"):
    """Identifiers and free text have no `levels`."""

    levels: tuple[str | float, ...] = ()  # the commonest first
    counts: tuple[Count, ...] = ()
    rare: Count = 0  # rows whose level would not be among them, but for that row itself
    recased: Count = 0  # rows with one of them in another letter case
    cases: tuple[Count, ...] = (0, 0, 0, 0)  # rows with any other level, by `CASES`

    def unnamed(self, sizes: dict[Any, int]) -> dict[Any, int]:
        named = set(self.levels)
        return {level: rows for level, rows in sizes.items() if level not in named}

    def __post_init__(self) -> None:
        if not (
            len(self.levels) == len(set(self.levels)) == len(self.counts) <= _MOST_LEVELS
            and len(self.cases) == len(CASES)
            and max(self.top, self.rare, self.recased, sum(self.counts)) <= self.known
        ):
            raise ValueError("the profile of a column of levels does not add up")


class Link(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    link: tuple[str, ...]  # as `Table.link`
    rows: Count  # of the parent
    matched: Count

    def __post_init__(self) -> None:
        if self.matched > self.rows:
            raise ValueError("the profile of a link does not add up")


class Profile(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    inputs: dict[str, Numbers | Levels] = {}
    features: dict[str, Numbers] = {}  # by formula, as a name can change
    tables: dict[str, dict[str, Numbers | Levels]] = {}
    links: tuple[Link, ...] = ()
    words: dict[str, tuple[tuple[Count, Count], ...]] = {}  # by formula: each text's `unfamiliar`

    def __post_init__(self) -> None:
        if any(part > whole for texts in self.words.values() for part, whole in texts):
            raise ValueError("the profile of a text does not add up")


def sampled(rows: int, most: int) -> Indices | slice:
    """The same rows on every run, in their order."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def of_numbers(values: Floats, smallest: int, serial: bool = False, lone: int = 0) -> Numbers:
    known = _in_order(values)
    others = known[known != 0]
    edges = _edges(others, smallest)
    return Numbers(
        rows=len(values),
        missing=len(values) - len(known),
        top=int(np.unique(known, return_counts=True)[1].max(initial=0)),
        zeros=len(known) - len(others),
        edges=edges,
        ranks=tuple(_ranks_with_margin(others, np.array(edges)).tolist()),
        scale=(edges and rounded(scale(others))) or 1.0,
        serial=serial,
        lone=lone,
    )


def of_levels(values: Values, floor: Floor, identifier: bool = False) -> Levels:
    sizes, counted, smallest = tally(values), tally(values[floor.counted]), floor.fewest
    known, ranked = sum(sizes.values()), list(sizes.values())
    least = max(smallest, _LEAST_NAMED, ranked[_MOST_LEVELS] + 1 if ranked[_MOST_LEVELS:] else 0)
    named = {level: n for level, n in sizes.items() if n >= least and _is_label(level)}
    named = {level: n for level, n in named.items() if counted.get(level, 0) >= smallest}
    if identifier or 2 * sum(named.values()) < known:
        named = {}
    others = {level: n for level, n in sizes.items() if level not in named}
    return Levels(
        rows=len(values),
        missing=len(values) - known,
        top=max(ranked, default=0),
        levels=tuple(named),
        counts=tuple(named.values()),
        rare=known - sum(n for n in named.values() if n > least),
        recased=sum(others[level] for level in recased(others, named)),
        cases=cases(others),
    )


def _in_order(values: Floats) -> Floats:
    """Without the missing values."""
    return np.sort(values[np.isfinite(values)])


def _ranks_with_margin(ordered: Floats, edges: Floats) -> Indices:
    """A value near an edge is at it, so an end that was rounded inward cuts off no rows."""
    margins = _NEAR * _precision(edges)
    return np.append(_ranks(ordered, edges - margins)[:1], _ranks(ordered, edges + margins)[1:])


def _ranks(ordered: Floats, edges: Floats) -> Indices:
    """In single precision, so that the way in which 0.1 was stored moves it across no edge."""
    with np.errstate(over="ignore"):
        values, cuts = ordered.astype(np.float32), edges.astype(np.float32)
    return np.concatenate([values.searchsorted(cuts[:1]), values.searchsorted(cuts, "right")])


def scale(others: Floats) -> float:
    return math.exp(min(np.log(np.abs(others)).mean(), 700))


def tally(values: Values) -> dict[Any, int]:
    """The rows of each level, commonest first."""
    if isinstance(values, Keys):
        codes, sizes = np.unique(values.codes[values.codes >= 0], return_counts=True)
        levels = values.levels[codes]
    else:
        levels, sizes = np.unique(values[np.isfinite(values)] + 0.0, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    return dict(zip(levels[order].tolist(), sizes[order].tolist(), strict=True))


def recased(others: Iterable[Any], named: Iterable[Any]) -> dict[str, str]:
    """Those that are a named level but for their letter case, each with that level."""
    usual = {_folded(level): level for level in [*named][::-1] if isinstance(level, str)}
    return {level: usual[key] for level in others if usual and (key := _folded(level)) in usual}


def cases(sizes: dict[Any, int]) -> tuple[int, ...]:
    counts = [0] * len(CASES)
    for level, rows in sizes.items():
        if isinstance(level, str) and level.lower() != level.upper():
            counts[[level.isupper(), level.islower(), level.istitle(), True].index(True)] += rows
    return tuple(counts)


def _folded(text: str) -> str:
    return text.upper().casefold()  # through the upper case, which merges the two Turkish i's


def _is_label(level: Any) -> bool:
    if not isinstance(level, str):
        return True
    return len(level) <= _LONGEST_NAMED and not any("\ud800" <= c <= "\udfff" for c in level)


def _edges(ordered: Floats, smallest: int) -> tuple[float, ...]:
    """The ends are rounded outward if single rows may show, and otherwise inward."""
    inner = ordered if smallest == 1 else _inner(ordered, smallest)
    if not len(inner):
        return ()
    places = np.linspace(0, len(inner) - 1, min(_BINS, len(inner) // smallest) + 1).astype(int)
    values = np.clip(inner[places], -1e38, 1e38)
    steps = 10 ** (np.floor(np.log10(np.maximum(_precision(values), 1e-300))) - 2)
    units = (values / steps).round(3)
    first, last = (np.floor, np.ceil) if smallest == 1 else (np.ceil, np.floor)
    ends = first(units[0]) * steps[0], last(units[-1]) * steps[-1]
    edges = np.clip([*ends, *(units.round() * steps)[1:-1]], min(ends), max(ends))
    return tuple(sorted({rounded(edge, 12) for edge in edges.tolist()}))


def _precision(edges: Floats) -> Floats:
    """The size of which each edge keeps three digits. Years differ only in their later ones."""
    return np.minimum(np.abs(edges), (len(edges) and np.ptp(edges)) or np.inf)


def _inner(ordered: Floats, smallest: int) -> Floats:
    """The values that `smallest` rows lie beyond on each side, or that as many share."""
    if len(ordered) < smallest:
        return ordered[:0]
    low, high = ordered[smallest - 1], ordered[-smallest]
    above = (ordered > low) | (low == ordered[0])
    inner = ordered[above & ((ordered < high) | (high == ordered[-1]))]
    shared = ordered[ordered == ordered[len(ordered) // 2]]
    return inner if len(inner) or len(shared) < smallest else shared
