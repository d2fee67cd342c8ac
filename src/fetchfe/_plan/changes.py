"""How one column's new values differ from its summary, in a sentence with the likely cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from fetchfe._expr.operator import rounded
from fetchfe._plan import summaries
from fetchfe._plan.shares import ANY, GROSS, Share, Test, percent
from fetchfe._plan.summaries import CASES, Levels, Numbers
from fetchfe._table.schema import Field
from fetchfe._table.spellings import TIME_ALONE
from fetchfe._table.values import Floats, Kind, Values, missing_mask

Scope = Literal["missing", "window", "constant", "all"]  # each includes the one before

FEWEST_VARIED = 30  # fewer rows often share a customer or an hour, and are alike for that
_LEAST_FACTOR = 1.5  # of a changed unit
_PLAIN_FACTOR = 8.0  # too large for drift
_SLACK = 0.15  # on an estimated factor
_MISPLACED = 0.2  # the share of values that a factor may leave on the wrong side of a decile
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
    def known(self) -> int:
        return int((~missing_mask(self.values)).sum())

    @cached_property
    def sizes(self) -> dict[Any, int]:
        return summaries.tally(self.values)

    @property
    def lone(self) -> int:
        """Training rows that would have had a fallback value, had they been new."""
        return self.old.lone if isinstance(self.old, Numbers) else 0

    @property
    def kind(self) -> Kind:
        """A time that is given as a number is checked as a counter."""
        return self.field.kind if self.field and not self.field.unit else Kind.NUMBER

    @property
    def rises(self) -> bool:
        """So that later values are new."""
        is_time = self.field is not None and self.field.kind is Kind.DATE
        return is_time or (isinstance(self.old, Numbers) and self.old.serial)

    @property
    def sides(self) -> tuple[str, str]:
        return ("before", "after") if self.kind is Kind.DATE else ("below", "above")

    def share(self, new: int, old: int) -> Share:
        """Of the values that are not missing."""
        return Share(new, self.known, old, self.old.known)

    def show(self, value: Any) -> str:
        if isinstance(value, str):
            return repr(value if len(value) <= _LONGEST_SHOWN else f"{value[:_LONGEST_SHOWN]}…")
        if self.kind is Kind.BOOLEAN and value in (0, 1):
            return "true" if value else "false"
        if self.field and self.kind is Kind.DATE and abs(value) < 1e12:
            day, clock = str(np.datetime64(int(value), "s")).split("T")
            return clock if self.field.date_format == TIME_ALONE else day
        if self.field and self.field.unit:  # it was read as seconds
            value = round(value / self.field.tick, 2)
        if self.kind is Kind.CODE:
            return f"{value:.15g}"
        return f"{value + 0.0:{',' if abs(value) >= 1e4 else ''}.{10 if value % 1 == 0 else 6}g}"


def changes(pair: Pair, test: Test) -> list[Change]:
    """At most one in the missing values, and one in the others.

    Each rule yields what it finds, the most telling first.
    """
    if pair.scope != "all":
        of_values = _constant(pair, test)
    elif isinstance(pair.old, Levels):
        of_values = _of_levels(pair, pair.old, test)
    else:
        of_values = _of_numbers(pair, pair.old, test)
    return [*islice(_missing(pair, test), 1), *islice(of_values, 1)]


def _missing(pair: Pair, test: Test) -> Iterator[Change]:
    old, rows = pair.old, len(pair.values)
    missing = Share(rows - pair.known, rows, old.missing, old.rows)
    expected, figures = missing._replace(old=old.missing + pair.lone), missing.of("rows are empty")
    if not pair.field and rows < FEWEST_VARIED:
        return
    if not pair.known and test.rose(expected, ANY):
        yield Change("empty", figures)
    if test.rose(expected):
        yield Change("sparse", figures)
    if pair.field and rows >= FEWEST_VARIED and test.rose(missing.rest):
        yield Change("filled", f"{figures} Missing values may have been filled in.")


def _constant(pair: Pair, test: Test) -> Iterator[Change]:
    if pair.scope == "missing" or pair.known < FEWEST_VARIED or len(pair.sizes) > 1:
        return
    (value,), old = pair.sizes, pair.old
    repeats = Share(pair.known - 1, pair.known - 1, old.top + pair.lone, old.known)
    # Windows fill up with time, and then their rows agree. Empty ones give 0.
    if test.rose(repeats, GROSS if pair.scope == "window" and value else ANY):
        yield Change(
            "constant",
            f"It has gone constant: every value is {pair.show(value)}. In training, the "
            f"commonest value had {percent(old.top, old.known)} of the rows.",
        )


def _of_levels(pair: Pair, old: Levels, test: Test) -> Iterator[Change]:
    unnamed = old.unnamed(pair.sizes)
    meant = summaries.recased(unnamed, old.levels)
    if test.rose(recased := pair.share(sum(unnamed[n] for n in meant), old.recased), ANY):
        new, usual = map(pair.show, next(iter(meant.items())))
        figures = recased.of("values differ from a known level only in letter case")
        yield Change("case", f"{figures} So {new} is unseen, and does not count as {usual}.")
    if old.levels and test.rose(unseen := pair.share(sum(unnamed.values()), old.rare)):
        figures, commonest = unseen.of("values are unseen or rare levels"), list(unnamed)[:3]
        yield Change("unseen", f"{figures} The commonest: {', '.join(map(pair.show, commonest))}.")
    cases = summaries.cases(unnamed)
    for case, now, before in zip(CASES, cases, old.cases, strict=True):
        cased = Share(now, sum(cases), before, sum(old.cases))
        if cased.of_new >= FEWEST_VARIED and test.rose(cased):
            what = f"{'the rarer ' if old.levels else ''}texts are in {case} case"
            yield Change("case", f"The letter case has changed: {cased.of(what)}")
    yield from _constant(pair, test)
    counts = zip(old.levels, old.counts, strict=True)
    shares = {level: pair.share(pair.sizes.get(level, 0), rows) for level, rows in counts}
    yield from _shift(pair, "values are", shares, test)


def _of_numbers(pair: Pair, old: Numbers, test: Test) -> Iterator[Change]:
    others = old.without_zeros(pair.values)
    ranks = old.ranks_of(others).tolist()
    deciles = {
        edge: Share(now, len(others), before, old.others).rest
        for edge, now, before in zip(old.edges, ranks[1:], old.ranks[1:], strict=True)
    }
    if not pair.field:  # a constant feature has no unit or range to speak of
        yield from _constant(pair, test)
    if old.edges and len(others):
        below = Share(ranks[0], len(others), old.ranks[0], old.others)
        moved = any(map(test.moved, [below, *deciles.values()]))
        if pair.kind is not Kind.DATE and (moved or _is_far_out(pair, old, others, test)):
            yield from _unit(pair, old, others)
        yield from _range(pair, old, others, test)
    if not pair.rises:
        yield from _constant(pair, test)
    zeros = pair.share(pair.known - len(others), old.zeros)
    if not pair.rises or zeros.size > 0:
        yield from _shift(pair, "values are", {0.0: zeros}, test)
    if not pair.rises:
        yield from _shift(pair, f"{_values(old)} are above", deciles, test)


def _shift(pair: Pair, what: str, shares: dict[Any, Share], test: Test) -> Iterator[Change]:
    for value, share in sorted(shares.items(), key=lambda item: -abs(item[1].size)):
        if share.of_new >= FEWEST_VARIED and test.moved(share):
            yield Change("shift", share.of(f"{what} {pair.show(value)}"))


def _range(pair: Pair, old: Numbers, others: Floats, test: Test) -> Iterator[Change]:
    ranks, (low, high) = old.ranks_of(others), (old.edges[0], old.edges[-1])
    sides = [(pair.sides[0], low, others[: ranks[0]], old.ranks[0])]
    if not pair.rises:
        sides.append((pair.sides[1], high, others[ranks[-1] :][::-1], old.others - old.ranks[-1]))
    for side, end, beyond, usual in sides:
        outside = Share(len(beyond), len(others), usual, old.others)
        # Values further out than the range is wide matter, however small their share.
        wild = outside._replace(new=int((np.abs(beyond - end) > high - low).sum()))
        if test.rose(outside) or test.rose(wild, ANY):
            figures = outside.of(f"{_values(old)} are {side} {pair.show(end)}")
            is_mark = pair.field and low < high and beyond[0] == beyond[-1]
            cause = "Perhaps {} stands for a missing value." if is_mark else "They reach {}."
            yield Change("range", f"{figures} {cause.format(pair.show(beyond[0]))}")


def _unit(pair: Pair, old: Numbers, others: Floats) -> Iterator[Change]:
    """Whether one factor moves the values back, or they moved too far for drift."""
    typical = summaries.scale(others)
    factor = float(np.clip(typical / old.scale, 1e-300, 1e300))
    if (times := max(factor, 1 / factor)) < _LEAST_FACTOR:
        return
    power = 10.0 ** round(np.log10(factor))
    guesses = [power, factor] if 1 / _LEAST_FACTOR < factor / power < _LEAST_FACTOR else [factor]
    fitting = [guess for guess in guesses if old.misplaced(others, guess, _SLACK) <= _MISPLACED]
    inside = np.ptp(old.ranks_of(others)) / len(others)
    far = times >= _PLAIN_FACTOR and inside < _MISPLACED
    if fitting and far if pair.rises else fitting or far:
        factor = (fitting or guesses)[0]
        size = f"{rounded(max(factor, 1 / factor), 2):,.10g}"
        now, before = (pair.show(rounded(scale, 3)) for scale in (typical, old.scale))
        yield Change(
            "unit",
            f"Values are about {size} times as {'large' if factor > 1 else 'small'} as in "
            f"training: a typical one is {now}, against {before}.",
        )


def _is_far_out(pair: Pair, old: Numbers, others: Floats, test: Test) -> bool:
    """Too few values to tell by their ranks can still tell by their distance.

    This takes the tails to be no heavier than Cauchy's, in which twice as far is half as likely.
    """
    sizes, ends = np.abs(others), (abs(old.edges[0]), abs(old.edges[-1]))
    times = float(sizes.min()) / (max(ends) or 1.0)
    if old.edges[0] * old.edges[-1] > 0:
        times = max(times, min(ends) / float(sizes.max()))
    if not pair.field or times < _PLAIN_FACTOR:
        return False
    outside = old.others - old.ranks[-1] + old.ranks[0] + len(sizes)
    return (outside / (old.others + len(sizes)) / times) ** len(sizes) < test.chance


def _values(old: Numbers) -> str:
    return "values other than 0" if old.zeros else "values"
