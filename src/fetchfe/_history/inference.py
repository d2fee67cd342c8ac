"""The links and times that the user left unsaid, or an error that gives the choices."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, listing, unknown
from fetchfe._history.clock import DAY
from fetchfe._history.clues import Clues, is_birth, is_ending, shared_codes, words
from fetchfe._history.index import in_table, read_table
from fetchfe._history.joins import Join, Pair, Rank, joins, joins_by_texts
from fetchfe._history.related import Related, checked_related, key_pairs, parents
from fetchfe._history.schema import link_words
from fetchfe._table.frame import Frame, as_name, match_names
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Floats


class Links(NamedTuple):
    related: dict[str, Related]  # complete, and parents first
    time: Name | None  # of the main table
    lines: list[str]  # the same in words


def infer_links(
    tables: Any,
    main: Frame | None = None,
    *,
    per: Sequence[Name] = (),
    time: Field | bool | None = None,
    needs_time: bool = False,
    fields: Sequence[Field] = (),
    hidden: Collection[tuple[str | None, Name]] = (),
) -> Links:
    """The links to a `main` table with those `fields`, or to one still to be made for each `per`.

    `time` is the main table's, if the user said it. Otherwise it is sought if a related table has
    one, or if the fit `needs_time`. The `hidden` columns are no keys or times.
    """
    said = checked_related(tables)
    _check_parents(said)
    clues: dict[str | None, Clues] = {}
    for name, each in said.items():
        unseen = [column for table, column in hidden if table == name]
        clues[name] = Clues(name, read_table(name, each.frame), unseen)
        if not len(clues[name].frame):
            raise in_table(name, FetchError("It has no rows."))
    if main is None:
        clues[None] = _entities(per, said, clues)
    else:
        known = [*fields, time] if isinstance(time, Field) else fields
        clues[None] = Clues(None, main, [name for table, name in hidden if table is None], known)
    return _Inference(said, clues, per, time).run(needs_time)


class _Inference:
    def __init__(
        self,
        said: Mapping[str, Related],
        clues: Mapping[str | None, Clues],
        per: Sequence[Name],
        time: Field | bool | None,
    ) -> None:
        self._said, self._clues, self._per, self._order = said, clues, per, time
        self._main, self._time = clues[None], time.name if isinstance(time, Field) else None
        self._placed: dict[str, list[Join]] = {}
        self._found: dict[tuple[str | None, str], list[Join]] = {}
        self._times: dict[str, Name | None] = {}

    def run(self, needs_time: bool) -> Links:
        while waiting := [name for name in self._said if name not in self._placed]:
            self._place(waiting)
        for name in self._placed:
            if self._said[name].on is None:
                self._share(name)
        order = _parents_first({n: [j.parent for j in self._placed[n]] for n in self._said})
        for name in order:
            self._times[name] = self._time_of(name)
        if needs_time or any(time is not None for time in self._times.values()):
            self._main_time()
        related, lines = {}, []
        for name in order:
            time, lookup = self._times[name], self._is_lookup(name) and self._times[name] is None
            own = (
                self._placed[name] if lookup or self._said[name].parent else self._placed[name][:1]
            )
            above = [join.parent for join in own]
            parent = above if len(above) > 1 else above[0]
            related[name] = replace(self._said[name], on=dict(own[0].on), time=time, parent=parent)
            lines += [link_words(name, join.parent, join.on, time, lookup) for join in own]
        return Links(related, self._time, lines)

    def _place(self, waiting: Sequence[str]) -> None:
        """Link the table whose link is best attested, so that others may hang from it."""
        for name in waiting:
            if (stated := self._stated(name)) is not None:
                self._placed[name] = stated
                return
        options = {name: self._options(name) for name in waiting}
        if all(join.rank is Rank.DOUBTFUL for own in options.values() for join in own):
            options = {name: self._by_texts(name) or own for name, own in options.items()}
        name = min(waiting, key=lambda n: options[n][0].rank if options[n] else len(Rank))
        best = [join for join in options[name] if join.rank == options[name][0].rank]
        if not best or best[0].rank is Rank.DOUBTFUL:
            free = (n for n in waiting if not set(parents(self._said[n])) & set(waiting))
            raise self._no_link(name if best else next(free), best)
        if best[0].rank is Rank.LOOKUP:  # its other parents are added later
            best = [join for join in best if join.parent == best[0].parent]
        elif best[0].rank is Rank.CHILD:  # an order's items belong to it, not to their products
            best = [join for join in best if not self._is_lookup(join.parent)] or best
        if len(best) > 1:
            raise _ambiguous(f"The table {name!r} could be linked", [_say(name, j) for j in best])
        self._placed[name] = best

    def _stated(self, name: str) -> list[Join] | None:
        """The user's link, once its parents are placed."""
        each = self._said[name]
        if each.on is None or not set(parents(each)) <= {None, *self._placed}:
            return None
        on = tuple(key_pairs(each))
        others = [table for table in self._said if table != name and self._has(table, on)]
        if each.parent is None and others and not self._has(None, on):
            self._main.frame.refuse_index(theirs for theirs, _ in on)
            return None
        return [Join(Rank.ENTITY, parent, on) for parent in parents(each)]

    def _has(self, table: str | None, on: Sequence[Pair]) -> bool:
        wanted = {str(as_name(theirs)) for theirs, _ in on}
        return len(match_names(wanted, map(str, self._clues[table].frame.names))) == len(wanted)

    def _options(self, name: str) -> list[Join]:
        each, placed = self._said[name], [None, *self._placed]
        if each.parent is not None and not set(parents(each)) <= set(placed):
            return []
        if each.on is not None:
            on = tuple(key_pairs(each))
            return [Join(Rank.CHILD, table, on) for table in placed if self._has(table, on)]
        if each.parent is None:
            found = [join for table in placed for join in self._joins(table, name)]
        else:  # the user vouches for the link, so only the key is open
            found = self._joins(parents(each)[0], name)
            found = [join._replace(rank=min(join.rank, Rank.SHARED)) for join in found]
        return sorted(found, key=lambda join: join.rank)

    def _by_texts(self, name: str) -> list[Join]:
        """Under the first table that has such texts, as the others have them from it."""
        each = self._said[name]
        for parent in (None, *self._placed) if each.on is None else ():
            is_allowed = each.parent is None or parent == parents(each)[0]
            if is_allowed and (found := joins_by_texts(self._clues[parent], self._clues[name])):
                return found
        return []

    def _joins(self, parent: str | None, name: str) -> list[Join]:
        if (parent, name) not in self._found:
            table, time = self._clues[name], self._time
            if parent is None and time is None and len(self._main.dates) == 1:
                time = self._main.dates[0]
            own = _columns_for(self._per, table) if parent is None else []
            self._found[parent, name] = [Join(Rank.ENTITY, None, on) for on in own] or joins(
                self._clues[parent], table, self._said, time
            )
        return self._found[parent, name]

    def _share(self, name: str) -> None:
        """Hang a lookup under every other table of events that has its key."""
        (first,), stated = self._placed[name], self._said[name].parent
        if stated is not None:
            self._placed[name] = [first._replace(parent=p) for p in parents(self._said[name])]
            return
        for table, (link, *_) in self._placed.items() if self._is_lookup(name) else ():
            above = [each for join in self._placed[table] for each in self._above(join.parent)]
            if table == name or name in above or self._is_lookup(table):
                continue
            # Under the key by which a table is linked, the lookup would repeat the main row's.
            is_new = not {theirs for theirs, _ in first.on} <= {own for _, own in link.on}
            fits = any(join.on == first.on for join in self._joins(table, name))
            if is_new and fits and table != self._base(first.parent):
                self._placed[name].append(first._replace(parent=table))

    def _above(self, table: str | None) -> list[str]:
        if table is None:
            return []
        return [table, *(each for j in self._placed[table] for each in self._above(j.parent))]

    def _base(self, table: str | None) -> str | None:
        """The table whose rows look this one up."""
        return next((each for each in self._above(table) if not self._is_lookup(each)), None)

    def _keys(self, name: str) -> list[Name]:
        try:
            return [self._clues[name].frame.find(own) for _, own in self._placed[name][0].on]
        except FetchError as error:
            raise in_table(name, error) from None

    def _is_lookup(self, name: str | None) -> bool:
        if name is None or self._said[name].time is not None:
            return False
        return self._clues[name].is_unique(self._keys(name))

    def _time_of(self, name: str) -> Name | None:
        each, table = self._said[name], self._clues[name]
        if each.time is not None or each.unchanging:
            return each.time
        keys = self._keys(name)
        found = [column for column in table.dates if column not in keys]
        if self._per and not any(other.dates for other in self._clues.values()):
            found = table.steps
        elif self._time is not None and self._time not in self._main.dates:
            alike = (
                c for c in table.frame.names if words(c) == words(self._time) and c not in keys
            )
            found = found or list(alike)
        elif not self._main.dates:
            found = found or [c for c in table.steps if c in self._main.steps]
        if self._is_lookup(name):
            # A date of birth is before the rows that read it. A date of cancellation is not.
            if each.on is not None or not any(self._comes_later(name, c) for c in found):
                return None
        elif found and (self._per or self._main_time() is not None):
            found = [c for c in _without_attributes(table, keys, found) if not is_birth(c)]
            if self._placed[name][0].parent is None and all(table.is_fixed(c, keys) for c in found):
                return None  # a date of signing up, copied to each order, would date them all early
        if not found or not (self._per or self._main_time() is not None):
            return None
        if len(found) > 1:
            choices = [f"Related({name}, time={column!r})" for column in found]
            raise _ambiguous(
                f"The time at which a row of {name!r} became known could be read",
                choices,
                f" On the command line, that is --time {name}.{found[0]}. Leave out any column "
                "that is filled in after that time. If all rows were known from the start, declare "
                "unchanging=True.",
            )
        return found[0]

    def _comes_later(self, name: str, column: Name) -> bool:
        """Whether a row could read that date before it came. Unless shown otherwise, it could."""
        table, keys = self._clues[name], self._keys(name)
        readers = [(join.parent, join.on) for join in self._placed[name]]
        if self._per and readers[0][0] is None:  # an entity has rows once it has an event
            own = dict(readers.pop(0)[1])
            for other, (link, *_) in self._placed.items():
                theirs = dict(link.on)
                if link.parent is None and own.keys() <= theirs.keys():
                    on = tuple((theirs[key], ours) for key, ours in own.items())
                    readers += [] if self._is_lookup(other) else [(other, on)]
        for reader, on in readers:
            moments = self._moments(reader)
            if moments is None:
                return True
            above = self._clues[reader]
            pairs = [(above.frame.find(a), b) for (a, _), b in zip(on, keys, strict=True)]
            asking, own_codes = shared_codes(above, table, pairs)
            dates = np.full(max(asking.max(), own_codes.max()) + 2, np.nan)
            dates[own_codes[own_codes >= 0]] = table.seconds(column)[own_codes >= 0]
            known, read = _ended(dates[asking]), moments if reader is None else _ended(moments)
            if (known >= read if reader is None else known > read).any():
                return True
        return not readers

    def _moments(self, table: str | None) -> Floats | None:
        """When each of its rows is first read, or a bound on that."""
        clues = self._clues[table]
        if table is None:
            time = self._main_time()
        elif (time := self._times.get(table)) is None and not self._is_lookup(table):
            time = self._time_of(table)
        if time is not None:
            return clues.seconds(clues.frame.find(time))
        above = None if table is None else self._moments(self._placed[table][0].parent)
        return None if above is None else np.full(len(clues.frame), np.nanmin(above))

    def _main_time(self) -> Name | None:
        if self._order is not None or self._per or self._time is not None:
            return self._time
        main = self._main
        linked = (own[0].on for own in self._placed.values() if own[0].parent is None)
        keys = [main.frame.find(a) for on in linked for a, _ in on if self._has(None, on)]
        found = [column for column in main.dates or main.steps if column not in keys]
        found = [c for c in _without_attributes(main, keys, found) if not is_birth(c)]
        if not found and main.frame.levels:
            index = Clues(None, Frame(main.frame.native.index.to_frame(index=False)))
            main.frame.refuse_index(index.dates or index.steps)
        if len(found) > 1:
            choices = [f"time_order={column!r}" for column in found]
            problem = "The time at which a main row's prediction is made could be read"
            raise _ambiguous(problem, choices, " On the command line, that is --time-order.")
        if found and (is_ending(found[0]) or np.isnan(main.seconds(found[0])).any()):
            raise FetchError(
                f"The main table's {found[0]!r} may date a row's outcome, and not its prediction. "
                "Name the column with each prediction's time as time_order (--time-order)."
            )
        self._time = found[0] if found else None
        return self._time

    def _no_link(self, name: str, doubtful: Sequence[Join]) -> FetchError:
        stems = {self._clues[name].stem(column) for column in self._clues[name].keys}
        self._main.frame.refuse_index(
            n for n in self._main.frame.levels if self._main.stem(n) in stems
        )
        choices = [_say(name, join) for join in doubtful]
        choices.append(f'Related({name}, on={{"its parent\'s column": "its own"}}, parent=...)')
        return FetchError(
            f"No column clearly links the table {name!r} to the others. Say which does: "
            f"{' or '.join(choices)}. If it shares only time with them, say on=[]. A tables file "
            "takes the same options."
        )


def _columns_for(per: Sequence[Name], table: Clues) -> list[tuple[Pair, ...]]:
    """The ways in which the table has the entity's key: by its very name, or else by one alike."""
    spelt = match_names(per, map(str, table.frame.names))
    ways: list[tuple[Pair, ...]] = [()] if per else []
    for key in per:
        stem = table.stem(key)
        own = [table.frame.find(spelt[str(key)])] if str(key) in spelt else []
        own = own or [column for column in table.keys if table.stem(column) == stem]
        own = own or [column for column in table.keys if table.stem(column)[-len(stem) :] == stem]
        ways = [(*way, (key, column)) for way in ways for column in own]
    return ways


def _entities(
    per: Sequence[Name], said: Mapping[str, Related], clues: Mapping[str | None, Clues]
) -> Clues:
    """The entities in the largest table that has their key, to stand in for the main table."""
    for key in per:
        own = [name for name, table in clues.items() if table.stem(key) == words(str(name))]
        own = [name for name in own if key in clues[name].keys and clues[name].is_unique([key])]
        if len(own) > 1:  # as when every table calls its own key `id`
            raise _ambiguous(f"The key {key!r} could be read", [f"per={name!r}" for name in own])
    for name in sorted(said, key=lambda name: -len(clues[name].frame)):
        table, each = clues[name], said[name]
        stated = [] if each.on is None else [tuple(key_pairs(each))]
        for on in map(dict, [*stated, *_columns_for(per, table)]):
            if on.keys() == set(per):
                columns = {key: table.frame.column(table.frame.find(on[key])) for key in per}
                return Clues(None, Frame(pd.DataFrame(columns).drop_duplicates()))
    columns_of_all = dict.fromkeys(name for table in clues.values() for name in table.frame.names)
    if lacking := [key for key in per if key not in columns_of_all]:
        raise unknown("column for per", lacking[0], columns_of_all)
    raise FetchError(f"No table has all of the key columns {listing(per)}.")


def _without_attributes(table: Clues, keys: Sequence[Name], dates: Sequence[Name]) -> list[Name]:
    """A date of signing up is the same in all rows of one key, and before another date in each."""
    if len(dates) < 2:
        return list(dates)
    moving = [date for date in dates if not any(table.is_fixed(date, [key]) for key in keys)]
    if len(moving) != 1:
        return list(dates)
    return [d for d in dates if d in moving or (table.seconds(d) > table.seconds(moving[0])).any()]


def _ended(times: Floats) -> Floats:
    """A date without a time of day counts from the end of its day."""
    return times + (DAY - 1) * (times % DAY == 0)


def _check_parents(said: Mapping[str, Related]) -> None:
    for name, each in said.items():
        for parent in parents(each):
            if parent is not None and parent not in list(said):
                raise in_table(name, unknown("parent", parent, said))
    _parents_first({name: parents(each) for name, each in said.items()})


def _parents_first(above: Mapping[str, Sequence[str | None]]) -> list[str]:
    try:
        graph = {name: [parent for parent in own if parent] for name, own in above.items()}
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise FetchError(
            f"The parents of {listing(error.args[1][1:])} form a cycle, which never reaches the "
            "main table. Leave parent unset for the table that links to it."
        ) from None


def _say(name: str, join: Join) -> str:
    same = [theirs for theirs, ours in join.on if theirs == ours]
    on = dict(join.on) if len(same) < len(join.on) else same if len(same) > 1 else same[0]
    return f"Related({name}, on={on!r}{f', parent={join.parent!r}' if join.parent else ''})"


def _ambiguous(problem: str, choices: Sequence[str], advice: str = "") -> FetchError:
    in_file = " A tables file takes the same options." if choices[0].startswith("Related") else ""
    return FetchError(
        f"{problem} in {len(choices)} ways. Say which: {' or '.join(choices)}.{advice}{in_file}"
    )
