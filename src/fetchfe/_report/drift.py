"""The page of a check: its findings, and each column in training beside the new rows."""

from dataclasses import dataclass

import numpy as np

from fetchfe._files import StrPath, write_whole
from fetchfe._plan import summaries
from fetchfe._plan.changes import Pair
from fetchfe._plan.contents import Contents
from fetchfe._plan.drift import Comparison
from fetchfe._plan.shares import percent
from fetchfe._plan.summaries import CASES, Levels, Numbers
from fetchfe._report.page import TEMPLATES

_MOST_PLOTS = 200
_MOST_LEVELS = 8
_MOST_UNSEEN = 3

Group = tuple[str, int, int]  # a label, and its rows in training and now


@dataclass(frozen=True)
class Bars:
    """A group's share of the training rows and of the new ones. Widths are in percent."""

    label: str
    old: str
    new: str
    old_width: float
    new_width: float


def write_page(path: StrPath, contents: Contents, comparison: Comparison) -> None:
    """A whole document, with its styles and plots inside it and no script."""
    changed = [each for each in comparison.columns if each.found]
    steady = [each for each in comparison.columns if each.pair and not each.found]
    shown = [each for each in (*changed, *steady) if each.pair][:_MOST_PLOTS]
    page = TEMPLATES.get_template("check.html.jinja").render(
        about=contents.about,
        rows=comparison.rows,
        findings=sum(len(each.found) for each in changed),
        changed=changed,
        steady=steady,
        plots={each: bars(each.pair, contents.smallest_group) for each in shown if each.pair},
    )
    write_whole(path, page.encode())


def bars(pair: Pair, smallest: int) -> list[Bars]:
    """An unseen level of under `smallest` rows is not named."""
    old, rows = pair.old, len(pair.values)
    groups = _of_levels(pair, old, smallest) if isinstance(old, Levels) else _of_numbers(pair, old)
    groups = [
        group for group in (*groups, ("empty", old.missing, rows - pair.known)) if any(group[1:])
    ]
    shares = np.array([group[1:] for group in groups]) / [max(old.rows, 1), max(rows, 1)]
    widths = (100 * shares / shares.max()).round(1).tolist()
    return [
        Bars(label, percent(before, old.rows), percent(now, rows), *width)
        for (label, before, now), width in zip(groups, widths, strict=True)
    ]


def _of_numbers(pair: Pair, old: Numbers) -> list[Group]:
    others = old.without_zeros(pair.values)
    zeros = pair.show(0), old.zeros, pair.known - len(others)
    if not old.edges:
        return [zeros, ("other values", old.others, len(others))]
    edges = list(map(pair.show, old.edges))
    below, above = pair.sides
    between = [f"up to {edge}" for edge in edges[1:]]
    labels = [f"{below} {edges[0]}", edges[0], *between, f"{above} {edges[-1]}"]
    before = np.diff([0, *old.ranks, old.others]).tolist()
    now = np.diff([0, *old.ranks_of(others), len(others)]).tolist()
    groups = list(zip(labels, before, now, strict=True))
    if between and before[1] < before[2] / 2:  # the lowest value is no group of its own
        groups[1:3] = [(f"{edges[0]} to {edges[1]}", sum(before[1:3]), sum(now[1:3]))]
    return [zeros, *groups]


def _of_levels(pair: Pair, old: Levels, smallest: int) -> list[Group]:
    if old.levels:
        usual = list(zip(old.levels, old.counts, strict=True))
        moved = sorted(
            usual, key=lambda e: -abs(e[1] * pair.known - pair.sizes.get(e[0], 0) * old.known)
        )
        shown = {level for level, _ in moved[:_MOST_LEVELS]}
        groups = [(pair.show(a), n, pair.sizes.get(a, 0)) for a, n in usual if a in shown]
        if sum(old.counts) == old.known:  # or else they may have been among the rare ones
            unseen = list(old.unnamed(pair.sizes).items())[:_MOST_UNSEEN]
            groups += [(pair.show(a), 0, n) for a, n in unseen if n >= smallest]
    else:
        labels = (f"in {case} case" for case in CASES)
        groups = list(zip(labels, old.cases, summaries.cases(old.unnamed(pair.sizes)), strict=True))
    before, now = sum(group[1] for group in groups), sum(group[2] for group in groups)
    rest = "other values" if before or now else "any value"
    return [*groups, (rest, old.known - before, pair.known - now)]
