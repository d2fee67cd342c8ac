"""How one column's new values differ from its summary, in a sentence with the likely cause."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from fetchfe._expr.operator import rounded
from fetchfe._plan import rounding, summaries
from fetchfe._plan.shares import Test
from fetchfe._plan.summaries import CASES, Levels, Numbers
from fetchfe._table.schema import Field
from fetchfe._table.spellings import TIME_ALONE
from fetchfe._table.values import Floats, Indices, Kind, Values, missing_mask

Scope = Literal["gaps", "window", "constant", "all"]  # each includes the one before

FEWEST_VARIED = 30  # fewer rows often share a customer or an hour, and are alike for that
_LEAST_FACTOR = 1.5  # of a changed unit
_PLAIN_FACTOR = 8.0  # too large for drift
_SLACK = 1.15  # on an estimated factor
_SAME_SHAPE = 0.2  # the largest difference in the share of values up to any edge
_LONGEST_SHOWN = 40


class Change(NamedTuple):
    kind: str
    sentence: str


@dataclass(frozen=True, eq=False)
class Pair:
    """A column in training and now. A feature has no `field`."""

    old: Numbers | Levels
    values: Values
    field: Field | None = None
    scope: Scope = "all"

    @cached_property
    def gaps(self) -> int:
        return int(missing_mask(self.values).sum())

    @property
    def known(self) -> int:
        return len(self.values) - self.gaps

    @cached_property
    def ordered(self) -> Floats:
        assert isinstance(self.values, np.ndarray)
        ordered, old = summaries.in_order(self.values), self.old
        if isinstance(old, Levels):
            return ordered
        zeros = len(ordered) * old.zeros / max(old.known, 1)
        return rounding.with_zeros_as_before(ordered, old.edges, zeros)

    @cached_property
    def others(self) -> Floats:
        """The values but for zeros."""
        return self.ordered[self.ordered != 0]

    @cached_property
    def ranks(self) -> Indices:
        """Of the `others`. Older profiles were counted without a margin, so either count may do."""
        old = self.old
        assert isinstance(old, Numbers)
        near, exact = (each.ranks(self.others, old.edges) for each in (rounding, summaries))
        usual = np.array(old.ranks) * len(self.others) / max(old.others, 1)
        return np.where(abs(exact - usual) < abs(near - usual), exact, near)

    @cached_property
    def sizes(self) -> dict[Any, int]:
        return summaries.tally(self.values)

    @cached_property
    def unnamed(self) -> dict[Any, int]:
        named = set(self.old.levels if isinstance(self.old, Levels) else ())
        return {level: rows for level, rows in self.sizes.items() if level not in named}

    @property
    def kind(self) -> Kind:
        return self.field.kind if self.field else Kind.NUMBER

    def show(self, value: Any) -> str:
        if isinstance(value, str):
            return repr(value if len(value) <= _LONGEST_SHOWN else f"{value[:_LONGEST_SHOWN]}…")
        if self.kind is Kind.BOOLEAN and value in (0, 1):
            return "true" if value else "false"
        if self.field and self.kind is Kind.DATE and abs(value) < 1e12:
            day, clock = str(np.datetime64(int(value), "s")).split("T")
            return clock if self.field.date_format == TIME_ALONE else day
        return f"{value:.15g}" if self.kind is Kind.CODE else number(value)


def changes(pair: Pair, test: Test) -> Iterator[Change]:
    """At most one in the missing share, and the first that explains one in the values."""
    if change := _missing(pair, test):
        yield change
    rules: list[Callable[[Pair, Any, Test], Change | None]]
    if pair.scope != "all":
        rules = [] if pair.scope == "gaps" else [_constant]
    elif isinstance(pair.old, Levels):
        rules = [_recased, _unseen, _case, _constant, _mix]
    elif pair.kind is Kind.DATE:
        rules = [_earlier]
    elif pair.old.serial:
        rules = [_unit, _earlier]
    elif pair.field is None:  # a constant feature has no unit or range to speak of
        rules = [_constant, _unit, _range, _zeros, _shift]
    else:
        rules = [_unit, _range, _constant, _zeros, _shift]
    if change := next(filter(None, (rule(pair, pair.old, test) for rule in rules)), None):
        yield change


def number(value: float) -> str:
    return f"{value + 0.0:{',' if abs(value) >= 1e4 else ''}.{10 if value % 1 == 0 else 6}g}"


def percent(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    share = 100 * part / max(whole, 1)
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "under 0.1%" if share < 1 else "over 99.9%"
    return f"{share:.{int(0 < share < 1 or 99 < share < 100)}f}%"


def _against(new: int, of_new: int, what: str, old: int, of_old: int) -> str:
    return f"{percent(new, of_new)} of {what}, against {percent(old, of_old)} in training."


def _missing(pair: Pair, test: Test) -> Change | None:
    old, rows = pair.old, len(pair.values)
    usual = old.gaps + (old.lone if isinstance(old, Numbers) else 0)
    if pair.field is None and rows < FEWEST_VARIED:
        return None
    figures = _against(pair.gaps, rows, "rows are empty", old.gaps, old.rows)
    if not pair.known and test.of_faults.rose(usual, old.rows, rows, rows):
        cause = " A join or an export may have lost it." if pair.field else ""
        held = percent(old.known, old.rows)
        return Change("empty", f"It is empty, but {held} of the training rows had a value.{cause}")
    if test.rose(usual, old.rows, pair.gaps, rows):
        return Change("gaps", figures)
    if pair.field and rows >= FEWEST_VARIED and test.fell(old.gaps, old.rows, pair.gaps, rows):
        return Change("filled", f"{figures} Gaps may have been filled in.")
    return None


def _constant(pair: Pair, old: Numbers | Levels, test: Test) -> Change | None:
    if pair.known < FEWEST_VARIED:
        return None
    distinct = list(pair.sizes)[:2] if isinstance(old, Levels) else pair.ordered[[0, -1]].tolist()
    usual, repeats = old.top + (old.lone if isinstance(old, Numbers) else 0), pair.known - 1
    # Windows fill up with time, and then their rows agree. Empty ones give 0.
    test = test.gross if pair.scope == "window" and distinct[0] else test.of_faults
    if len(set(distinct)) > 1 or not test.rose(usual, old.known, repeats, repeats):
        return None
    return Change(
        "constant",
        f"It has gone constant: every value is {pair.show(distinct[0])}. In training, the "
        f"commonest value had {percent(old.top, old.known)} of the rows.",
    )


def _unit(pair: Pair, old: Numbers, test: Test) -> Change | None:
    """The values have moved, and either a factor moves them back or they moved too far for drift.

    Half of a column in another unit is neither, and is left to `_range`.
    """
    values, ranks = pair.others, pair.ranks
    moved = test.moved(old.ranks, old.others, ranks, len(values)) is not None
    if not (moved or _all_far_out(pair, old, test)):
        return None
    factor = min(max(summaries.scale(values) / old.scale, 1e-300), 1e300)
    power = 10.0 ** round(math.log10(factor))
    times, near_power = max(factor, 1 / factor), max(factor / power, power / factor) < _LEAST_FACTOR
    if times < _LEAST_FACTOR:
        return None
    guesses = [power] if near_power else []
    fitting = [guess for guess in (*guesses, factor) if _same_shape(values, old, guess)]
    outside = 1 - (ranks[-1] - ranks[0]) / len(values)
    far = times >= _PLAIN_FACTOR and outside > 1 - _SAME_SHAPE
    if not (fitting and far if old.serial else fitting or far):
        return None
    factor = [*fitting, *guesses, factor][0]
    size = f"{rounded(max(factor, 1 / factor), 2):,.10g}"
    return Change(
        "unit",
        f"Values are about {size} times as {'large' if factor > 1 else 'small'} as in training: "
        f"a typical one is {number(rounded(summaries.scale(values), 3))}, against "
        f"{number(rounded(old.scale, 3))}.{' The unit may have changed.' if pair.field else ''}",
    )


def _all_far_out(pair: Pair, old: Numbers, test: Test) -> bool:
    """Too few values to tell by their ranks can still tell by their distance."""
    if not (old.edges and len(pair.others) and pair.field):
        return False
    sizes, ends = np.abs(pair.others), (abs(old.edges[0]), abs(old.edges[-1]))
    times = float(sizes.min()) / (max(ends) or 1.0)
    if old.edges[0] * old.edges[-1] > 0:
        times = max(times, min(ends) / float(sizes.max()))
    outside = old.others - old.ranks[-1] + old.ranks[0]
    return times >= _PLAIN_FACTOR and test.beyond(outside, old.others, len(sizes), times)


def _same_shape(values: Floats, old: Numbers, factor: float) -> bool:
    with np.errstate(over="ignore"):
        stretched = [np.multiply(old.edges, factor * slack) for slack in (1 / _SLACK, _SLACK)]
    shares = np.array([summaries.ranks(values, edges) for edges in stretched]) / len(values)
    usual = np.array(old.ranks) / old.others
    return bool(np.maximum(shares.min(0) - usual, usual - shares.max(0)).max() <= _SAME_SHAPE)


def _range(pair: Pair, old: Numbers, test: Test) -> Change | None:
    if not old.edges:
        return None
    values, ranks = pair.others, pair.ranks
    before, now = (old.ranks[0], old.others - old.ranks[-1]), (ranks[0], len(values) - ranks[-1])
    below, above = values[: ranks[0]], values[ranks[-1] :]
    # Values further out than the range is wide matter, however small their share.
    width = old.edges[-1] - old.edges[0]
    wild = np.sum(below < old.edges[0] - width) + np.sum(above > old.edges[-1] + width)
    usual, rows = (sum(before), old.others), len(values)
    if not (test.rose(*usual, sum(now), rows) or test.of_faults.rose(*usual, int(wild), rows)):
        return None
    low, high = map(pair.show, (old.edges[0], old.edges[-1]))
    what = f"{_values(pair, old)} are outside the range from {low} to {high}"
    figures = _against(sum(now), len(values), what, sum(before), old.others)
    outside = below if len(below) > len(above) else above
    if pair.field and len(old.edges) > 1 and outside[0] == outside[-1]:
        return Change("range", f"{figures} Perhaps {pair.show(outside[0])} stands for a gap.")
    furthest = outside[0] if outside is below else outside[-1]
    return Change("range", f"{figures} They reach {pair.show(furthest)}.")


def _earlier(pair: Pair, old: Numbers, test: Test) -> Change | None:
    if not old.edges:
        return None
    early = int(rounding.ranks(pair.ordered, old.edges)[0])
    usual = old.ranks[0] + (old.zeros if old.edges[0] > 0 else 0)
    if not test.rose(usual, old.known, early, pair.known):
        return None
    what = "dates are before" if pair.kind is Kind.DATE else "values are below"
    what += f" {pair.show(old.edges[0])}"
    figures = _against(early, pair.known, what, usual, old.known)
    return Change("range", f"{figures} They go back to {pair.show(pair.ordered[0])}.")


def _zeros(pair: Pair, old: Numbers, test: Test) -> Change | None:
    zeros = pair.known - len(pair.others)
    counts = old.zeros, old.known, zeros, pair.known
    if pair.known < FEWEST_VARIED or not (test.rose(*counts) or test.fell(*counts)):
        return None
    figures = _against(zeros, pair.known, f"values are {pair.show(0)}", old.zeros, old.known)
    is_quantity = pair.field and len(old.edges) > 1
    cause = " Gaps may have become zeros." if is_quantity and test.rose(*counts) else ""
    return Change("shift", figures + cause)


def _shift(pair: Pair, old: Numbers, test: Test) -> Change | None:
    count, ranks = len(pair.others), pair.ranks
    if count < FEWEST_VARIED:
        return None
    if (moved := test.moved(old.ranks[1:], old.others, ranks[1:], count)) is None:
        return None
    what = f"{_values(pair, old)} are above {pair.show(old.edges[moved])}"
    above = old.others - old.ranks[moved + 1]
    return Change("shift", _against(count - ranks[moved + 1], count, what, above, old.others))


def _values(pair: Pair, old: Numbers) -> str:
    return "values other than 0" if old.zeros or len(pair.others) < pair.known else "values"


def _recased(pair: Pair, old: Levels, test: Test) -> Change | None:
    meant = summaries.recased(pair.unnamed, old.levels)
    rows = sum(pair.unnamed[level] for level in meant)
    if not test.of_faults.rose(old.recased, old.known, rows, pair.known):
        return None
    new, usual = map(pair.show, next(iter(meant.items())))
    return Change(
        "case",
        f"In {percent(rows, pair.known)} of the values, levels differ only in letter case from "
        f"those in training, as {new} does from {usual}. They count as unseen levels.",
    )


def _unseen(pair: Pair, old: Levels, test: Test) -> Change | None:
    rows = sum(pair.unnamed.values())
    if not old.levels or not test.rose(old.rare, old.known, rows, pair.known):
        return None
    examples = ", ".join(map(pair.show, list(pair.unnamed)[:3]))
    what = "values are unseen or rare levels"
    figures = _against(rows, pair.known, what, old.rare, old.known)
    return Change("unseen", f"{figures} The commonest: {examples}.")


def _case(pair: Pair, old: Levels, test: Test) -> Change | None:
    """Of values that the profile does not name, such as ids."""
    now = summaries.cases(pair.unnamed)
    for case, new, usual in zip(CASES, now, old.cases, strict=True):
        if sum(now) >= FEWEST_VARIED and test.rose(usual, sum(old.cases), new, sum(now)):
            what = f"{'the rarer ' if old.levels else ''}texts are in {case} case"
            figures = _against(new, sum(now), what, usual, sum(old.cases))
            return Change("case", f"The letter case has changed: {figures}")
    return None


def _mix(pair: Pair, old: Levels, test: Test) -> Change | None:
    now = [pair.sizes.get(level, 0) for level in old.levels]
    if pair.known < FEWEST_VARIED:
        return None
    if (moved := test.moved(old.counts, old.known, now, pair.known)) is None:
        return None
    what = f"values are {pair.show(old.levels[moved])}"
    return Change("shift", _against(now[moved], pair.known, what, old.counts[moved], old.known))
