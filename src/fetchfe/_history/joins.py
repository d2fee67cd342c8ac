"""The keys by which one table could hang from another, and how well each is attested.

Small whole numbers contain each other by accident, so values alone link only text.
"""

from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np

from fetchfe._history.clues import Clues, overlap, shared_codes
from fetchfe._table.schema import Name

Pair = tuple[Name, Name]  # the parent's column and the table's own

_TELLING = 20  # distinct texts, which two columns do not share by chance
_SOME, _MOST, _NEARLY_ALL = 0.05, 0.5, 0.99  # shares of values or rows that match
_FAR_COARSER = 10  # times fewer values, as a player's team has
_REPEATING = 1.5  # main rows for each key and time


class Rank(IntEnum):
    """Of the ways to link a table, the first that applies is taken."""

    ENTITY = 0  # to the main table, by a column that is named as a key
    LOOKUP = 1  # by its own unique key
    CHILD = 2  # by the unique key of a related table
    SHARED = 3  # to the main table, by another column that tells its rows apart
    TEXTS = 4  # by columns of other names that hold the same texts
    DOUBTFUL = 5  # only offered as a choice


class Join(NamedTuple):
    rank: Rank
    parent: str | None
    on: tuple[Pair, ...]


def joins(parent: Clues, table: Clues, names: Collection[str], time: Name | None) -> list[Join]:
    """Those of one rank exclude each other. `time` is the main table's, and `names` all tables'."""

    def is_named(pair: Pair) -> bool:
        return parent.is_named_as_key(pair[0], names) or table.is_named_as_key(pair[1], names)

    def identifies(clues: Clues, column: Name, pair: Pair) -> bool:
        """Prices can be unique too, and so can the towns in a table that has an id."""
        if not clues.is_unique([column]):
            return False
        if is_named(pair) or column == clues.frame.names[0]:
            return True
        ids = (key for key in clues.keys if clues.is_named_as_key(key, names))
        return clues.is_text(column) and not any(clues.is_unique([key]) for key in ids)

    def rank(pair: Pair) -> Rank:
        is_main = parent.name is None
        if is_main and is_named(pair) and table.dates + table.steps:
            return Rank.ENTITY
        if identifies(table, pair[1], pair):
            return Rank.LOOKUP
        if not is_main:
            return Rank.CHILD if identifies(parent, pair[0], pair) else Rank.DOUBTFUL
        is_telling = parent.is_text(pair[0]) and parent.distinct(pair[0]) >= _TELLING
        is_key = is_named(pair) or is_telling or _is_panel(parent, pair[0], time)
        return Rank.SHARED if is_key else Rank.DOUBTFUL

    pairs = [
        pair
        for pair in _alike(parent, table)
        if overlap(parent, pair[0], table, pair[1]) >= (_SOME if is_named(pair) else _MOST)
    ]
    pairs.sort(key=lambda pair: (not is_named(pair), -parent.distinct(pair[0])))
    found = list[Join]()
    for pair, ranked in sorted(((pair, rank(pair)) for pair in pairs), key=lambda each: each[1]):
        best = found[0] if found else None
        if best and ranked == best.rank != Rank.DOUBTFUL:
            first = best.on[0]
            is_coarser = _FAR_COARSER * parent.distinct(pair[0]) < parent.distinct(first[0])
            # A table with a row for each main row may be a log, with a coarser key for its past.
            is_log = ranked is Rank.ENTITY and parent.is_unique([first[0]]) and is_named(pair)
            is_log = is_log and table.is_unique([first[1]])
            if pair in best.on or is_named(pair) < is_named(first) or (is_coarser and not is_log):
                continue
        on = [pair]
        if ranked in (Rank.ENTITY, Rank.SHARED):
            for other in pairs:
                if _refines(parent, table, on, other, is_named(other), time):
                    on.append(other)
        found.append(Join(ranked, parent.name, tuple(on)))
    if parent.name is not None and (whole := _composite(parent, table, filter(is_named, pairs))):
        found.append(whole)
    return found


def _alike(parent: Clues, table: Clues) -> list[Pair]:
    """Columns that name the same thing, also in a role, as `home_team` does `teams.id`."""
    ours = {column: table.stem(column) for column in table.keys}
    pairs = []
    for theirs in parent.keys:
        stem = parent.stem(theirs)
        for column, own in ours.items():
            is_role = own == table.stem("id") and stem[-len(own) :] == own
            is_role |= stem == parent.stem("id") and own[-len(stem) :] == stem
            if stem and (stem == own or is_role):
                pairs.append((theirs, column))
    return pairs


def joins_by_texts(parent: Clues, table: Clues) -> list[Join]:
    """Between related tables, one side must be unique."""

    def texts(clues: Clues) -> list[Name]:
        found = (name for name in clues.keys if clues.frame.column(name).dtype.kind not in "iuf")
        return [n for n in found if clues.is_text(n) and clues.distinct(n) >= _TELLING]

    return [
        Join(Rank.TEXTS, parent.name, ((a, b),))
        for a, b in product(texts(parent), texts(table))
        if overlap(parent, a, table, b) >= _MOST
        and (parent.name is None or parent.is_unique([a]) or table.is_unique([b]))
    ]


def _is_panel(main: Clues, key: Name, time: Name | None) -> bool:
    """It has one row for each value of the key at each of a few times."""
    if time is None:
        return key == main.frame.names[0] and main.is_unique([key])
    return _TELLING * main.distinct(time) <= len(main.frame) and main.is_unique([key, time])


def _refines(
    main: Clues, table: Clues, on: Sequence[Pair], pair: Pair, is_named: bool, time: Name | None
) -> bool:
    """Whether the pair is a further part of the key, and not an attribute of its rows."""
    theirs, ours = ([each[side] for each in on] for side in (0, 1))
    if pair[0] in theirs or pair[1] in ours or table.is_unique(ours):
        return False
    if table.codes([*ours, pair[1]]).max() <= table.codes(ours).max():
        return False
    if not table.dates + table.steps and table.is_unique([*ours, pair[1]]):
        return is_named or main.is_text(pair[0]) or _agreement(main, table, on, pair) >= _MOST
    row = theirs if time is None else [*theirs, time]
    if time is not None and len(main.frame) > _REPEATING * (main.codes(row).max() + 1):
        return main.is_unique([*row, pair[0]]) or (is_named and main.distinct(pair[0]) > 1)
    return is_named and _agreement(main, table, on, pair) >= _NEARLY_ALL


def _agreement(main: Clues, table: Clues, on: Sequence[Pair], pair: Pair) -> float:
    """Of the table's rows that match a main row, the share that still do with one more pair."""
    codes = (shared_codes(main, table, keys) for keys in (on, [*on, pair]))
    before, after = (np.isin(ours, theirs[theirs >= 0]).sum() for theirs, ours in codes)
    return float(after / max(before, 1))


def _composite(parent: Clues, table: Clues, pairs: Iterable[Pair]) -> Join | None:
    """Several named keys that are unique only together, in a table without a time or its parent."""
    on = tuple(pairs)
    theirs, ours = ([pair[side] for pair in on] for side in (0, 1))
    if min(len(set(theirs)), len(set(ours))) < max(len(on), 2) or table.dates + table.steps:
        return None
    if any(parent.is_unique([a]) or table.is_unique([b]) for a, b in on):
        return None
    if table.is_unique(ours):
        return Join(Rank.LOOKUP, parent.name, on)
    return Join(Rank.CHILD, parent.name, on) if parent.is_unique(theirs) else None
