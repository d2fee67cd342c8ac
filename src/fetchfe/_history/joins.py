"""The keys by which one table could hang from another, and how well each is attested.

Small whole numbers contain each other by accident, so values alone link only text.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from fetchfe._history.clues import Clues, Pair, matches, overlap
from fetchfe._table.schema import Name

_TELLING = 20  # distinct texts, which two columns do not share by chance
_SOME, _MANY, _MOST, _NEARLY_ALL = 0.05, 1 / 3, 0.5, 0.99  # shares of values or rows
_FAR_COARSER = 10  # times fewer values, as a player's team has


class Rank(IntEnum):
    """Of the ways to link a table, the first that applies is taken."""

    STATED = 0
    ENTITY = 1  # events, to the main table, by a column that is named as a key
    LOOKUP = 2  # by its own unique key
    CHILD = 3  # by the unique key of a related table
    SHARED = 4  # to the main table, by another column that could be a key
    TEXTS = 5  # by columns of other names that hold the same texts
    DOUBTFUL = 6  # only offered as a choice


class Join(NamedTuple):
    rank: Rank
    parent: str | None
    on: tuple[Pair, ...]


def joins_by_names(parent: Clues, table: Clues, time: Name | None) -> list[Join]:
    """Those of one rank exclude each other. `time` is the parent's, if that is the main table."""
    pairs = [
        pair
        for pair in product(parent.keys, table.keys)
        if _are_alike(parent, table, pair)
        and overlap(parent, table, pair) >= (_SOME if _is_named(parent, table, pair) else _MOST)
    ]
    pairs.sort(key=lambda pair: (not _is_named(parent, table, pair), -len(parent.levels(pair[0]))))
    found = list[Join]()
    for place, pair in enumerate(pairs):
        if any(pair in join.on for join in found):
            continue
        on = [pair]
        for other in pairs[place + 1 :] if _could_be_key(parent, table, pair) else ():
            if _completes(parent, table, on, other, time):
                on.append(other)
        rank = _rank(parent, table, on)
        rivals = (join.on[0] for join in found if join.rank == rank != Rank.DOUBTFUL)
        if not any(_is_attribute(parent, table, pair, rival) for rival in rivals):
            found.append(Join(rank, parent.name, tuple(on)))
    return found


def joins_by_texts(parent: Clues, table: Clues) -> list[Join]:
    """Between related tables, one side must be unique."""
    texts = ([key for key in clues.keys if _is_telling(clues, key)] for clues in (parent, table))
    return [
        Join(Rank.TEXTS, parent.name, ((theirs, ours),))
        for theirs, ours in product(*texts)
        if overlap(parent, table, (theirs, ours)) >= _MOST
        and (parent.name is None or parent.is_unique([theirs]) or table.is_unique([ours]))
    ]


def _rank(parent: Clues, table: Clues, on: Sequence[Pair]) -> Rank:
    (theirs, ours), is_named = zip(*on, strict=True), _is_named(parent, table, on[0])
    if parent.name is None and is_named and table.has_time:
        return Rank.ENTITY
    if table.is_unique(ours) and (is_named or _could_identify(table, ours[0])):
        return Rank.LOOKUP
    if parent.name is None:
        return Rank.SHARED if _could_be_key(parent, table, on[0]) else Rank.DOUBTFUL
    is_child = parent.is_unique(theirs) and (is_named or _could_identify(parent, theirs[0]))
    return Rank.CHILD if is_child else Rank.DOUBTFUL


def _completes(
    parent: Clues, table: Clues, on: Sequence[Pair], pair: Pair, time: Name | None
) -> bool:
    """Whether the pair is a further part of the key, and not an attribute of the rows."""
    (theirs, ours), is_main = zip(*on, strict=True), parent.name is None
    if not is_main and (table.has_time or not _is_named(parent, table, pair)):
        return False
    if pair[0] in theirs or pair[1] in ours or table.is_fixed(pair[1], ours):
        return False
    if not table.has_time and table.is_unique([*ours, pair[1]]):  # prices by store and item
        return is_main or not parent.is_unique(theirs)
    # A panel has one row for each store, department and day.
    row = [*theirs, *([] if time is None else [time])]
    if (time is not None or not is_main) and parent.rows(row).duplicated().mean() > _MANY:
        return parent.is_unique([*row, pair[0]]) or (is_main and _is_named(parent, table, pair))
    if not (is_main and _is_named(parent, table, pair)):
        return False
    before, after = ((matches(parent, table, keys)[1] >= 0).sum() for keys in (on, [*on, pair]))
    return bool(after >= _NEARLY_ALL * before)  # a student's clicks are all in that one's courses


def _is_attribute(parent: Clues, table: Clues, pair: Pair, better: Pair) -> bool:
    """Whether the pair only describes what the better one identifies, and so is no rival."""
    if _is_named(parent, table, pair) != _is_named(parent, table, better):
        return True
    if table.is_unique([better[1]]):  # with a row for each main row it may be a log of the pair
        return not (parent.is_unique([better[0]]) or table.is_unique([pair[1]]))
    return _FAR_COARSER * len(parent.levels(pair[0])) < len(parent.levels(better[0]))


def _are_alike(parent: Clues, table: Clues, pair: Pair) -> bool:
    """Whether both name the same thing, also in a role, as `home_team` does `teams.id`."""
    theirs, ours = parent.stem(pair[0]), table.stem(pair[1])
    is_role = ours == table.stem("id") and theirs[-len(ours) :] == ours
    is_role |= theirs == parent.stem("id") and ours[-len(theirs) :] == theirs
    return bool(theirs) and (theirs == ours or is_role)


def _is_named(parent: Clues, table: Clues, pair: Pair) -> bool:
    return parent.is_named_as_key(pair[0]) or table.is_named_as_key(pair[1])


def _is_telling(clues: Clues, column: Name) -> bool:
    return clues.is_text(column) and len(clues.levels(column)) >= _TELLING


def _could_be_key(parent: Clues, table: Clues, pair: Pair) -> bool:
    return _is_named(parent, table, pair) or _is_telling(parent, pair[0])


def _could_identify(clues: Clues, column: Name) -> bool:
    """Prices can be unique too, and so can the towns in a table that has an id."""
    ids = (key for key in clues.keys if clues.is_named_as_key(key) and clues.is_unique([key]))
    return column == clues.frame.names[0] or (clues.is_text(column) and next(ids, None) is None)
