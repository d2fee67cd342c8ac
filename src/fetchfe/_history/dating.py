"""Which column says when each table's rows became known, where the user did not say."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from fetchfe._errors import FetchError, listing
from fetchfe._history.clock import DAY
from fetchfe._history.clues import Clues, Pair, matches, mentions, words
from fetchfe._history.placing import Placed
from fetchfe._history.related import ambiguous
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats

_BIRTHS = words("birth born dob birthday birthdate")
_REVISIONS = words("last latest recent updated modified changed")
_OUTCOMES = _REVISIONS + words(
    "end ended closed resolved finished completed churn churned cancelled canceled death discharge "
    "discharged due"
)


class Dating:
    """`order` is the main table's time as the user said it. `has_rows` is false for a main table
    that is still to be made, whose times will be cutoffs."""

    def __init__(
        self, placed: Mapping[str, Placed], main: Clues, order: Field | bool | None, has_rows: bool
    ) -> None:
        self._placed, self._main, self._order, self._has_rows = placed, main, order, has_rows
        self.found = order.name if isinstance(order, Field) else None
        """The main table's time, if it was said or has been sought."""
        self.time_of = cache(self._time_of)

    def main_time(self) -> Name | None:
        if self.found is not None or self._order is not None or not self._has_rows:
            return self.found
        main = self._main
        roots = (each for each in self._placed.values() if each.parents[0] is None)
        keys = [key for each in roots for key, _ in each.on if key in main.frame.names]
        found = _moving(main, keys, [c for c in main.dates or main.steps if c not in keys])
        if not found and main.frame.levels:
            index = Clues(None, Frame(main.frame.native.index.to_frame(index=False)))
            main.frame.refuse_index(index.dates or index.steps)
        if len(found) > 1:
            raise ambiguous(
                "The time at which a main row's prediction is made could be read",
                [f"time_order={column!r}" for column in found],
                " On the command line, that is --time-order.",
            )
        if found and (mentions(found[0], _OUTCOMES) or np.isnan(main.seconds(found[0])).any()):
            raise FetchError(
                f"The main table's {found[0]!r} may date a row's outcome, and not its prediction. "
                "Name the column with each prediction's time as time_order (--time-order)."
            )
        self.found = found[0] if found else None
        return self.found

    def _time_of(self, name: str) -> Name | None:
        link = self._placed[name]
        said, table = link.said, link.table
        if said.time is not None or said.unchanging or (link.is_lookup and said.on is not None):
            return said.time
        found = [column for column in table.dates if column not in link.keys]
        found = found or [column for column in self._steps(table) if column not in link.keys]
        if link.is_lookup:
            # A date of birth is before the rows that read it. A date of cancellation is not.
            if not (later := [column for column in found if self._comes_later(link, column)]):
                return None
            revised = [column for column in later if mentions(column, _REVISIONS)]
        else:
            found, revised = _moving(table, link.keys, found), []
            if link.parents[0] is None and all(table.is_fixed(c, link.keys) for c in found):
                return None  # a date of signing up, copied to each order, would date them all early
        if not found or (self._has_rows and self.main_time() is None):
            return None
        if revised:  # a row would count from its entity's last order, and so tell that it was last
            raise FetchError(
                f"The table {name!r} has one row for each key, which {listing(revised)} shows to "
                "be rewritten over time, so it would tell a row its future. Leave out that column "
                f"(--exclude {name}.{revised[0]}), and every other that changes."
            )
        if len(found) > 1:
            raise ambiguous(
                f"The time at which a row of {name!r} became known could be read",
                [f"Related({name}, time={column!r})" for column in found],
                f" On the command line, that is --time {name}.{found[0]}. Leave out any column "
                "that is filled in after that time. If all rows were known from the start, declare "
                "unchanging=True.",
            )
        return found[0]

    def _steps(self, table: Clues) -> list[Name]:
        """The table's columns that count time, if the main table's time is no date."""
        main = self._main
        if not self._has_rows:
            return [] if any(each.table.dates for each in self._placed.values()) else table.steps
        clocks = (main.dates or main.steps) if self.found is None else [self.found]
        counts = [words(clock) for clock in clocks if clock not in main.dates]
        return [column for column in table.columns if words(column) in counts]

    def _comes_later(self, lookup: Placed, column: Name) -> bool:
        """Whether a row could read that date before it came. Unless shown otherwise, it could."""
        readers = self._readers(lookup)
        for name, on in readers:
            if (moments := self._moments(name)) is None:
                return True
            reader = self._main if name is None else self._placed[name].table
            pairs = zip(lookup.keys, (reader.frame.find(theirs) for theirs, _ in on), strict=True)
            own, asking = matches(lookup.table, reader, list(pairs))
            known = _ended(np.append(lookup.table.seconds(column)[own >= 0], np.nan)[asking])
            if (known >= moments if name is None else known > _ended(moments)).any():
                return True
        return not readers

    def _readers(self, lookup: Placed) -> list[tuple[str | None, Sequence[Pair]]]:
        """Its parents with their keys. An entity has rows once it has an event, so its events
        stand in for a main table that is still to be made."""
        readers: list[tuple[str | None, Sequence[Pair]]]
        readers = [(name, lookup.on) for name in lookup.parents if name or self._has_rows]
        for name, other in self._placed.items() if len(readers) < len(lookup.parents) else ():
            theirs, is_log = dict(other.on), other.parents[0] is None and not other.is_lookup
            if is_log and all(key in theirs for key, _ in lookup.on):
                readers.append((name, [(theirs[key], own) for key, own in lookup.on]))
        return readers

    def _moments(self, name: str | None) -> Floats | None:
        """When each of the table's rows is first read, or a bound on that."""
        if name is None:
            return None if (time := self.main_time()) is None else self._main.seconds(time)
        link = self._placed[name]
        if (time := self.time_of(name)) is not None:
            return link.table.seconds(link.table.frame.find(time))
        above = self._moments(link.parents[0])
        return None if above is None else np.full(len(link.table.frame), np.nanmin(above))


def _moving(table: Clues, keys: Sequence[Name], dates: Sequence[Name]) -> list[Name]:
    """The dates that could be the rows' time. A date of birth cannot, nor can one of signing up,
    which is the same in all rows of one key, and before the only other date in each."""
    dates = [date for date in dates if not mentions(date, _BIRTHS)]
    if len(dates) < 2:
        return dates
    moving = [date for date in dates if not any(table.is_fixed(date, [key]) for key in keys)]
    if len(moving) != 1:
        return dates
    return [d for d in dates if d in moving or (table.seconds(d) > table.seconds(moving[0])).any()]


def _ended(times: Floats) -> Floats:
    """A date without a time of day counts from the end of its day."""
    return times + (DAY - 1) * (times % DAY == 0)
