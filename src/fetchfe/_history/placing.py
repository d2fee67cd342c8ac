"""Hanging each related table from its parents, by the keys that the user said or the clues show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

from fetchfe._errors import FetchError
from fetchfe._history.clues import Clues, Pair
from fetchfe._history.index import in_table
from fetchfe._history.joins import Join, Rank, joins_by_names, joins_by_texts
from fetchfe._history.related import Related, ambiguous, key_pairs, parents
from fetchfe._table.frame import as_name, match_names
from fetchfe._table.schema import Name


@dataclass
class Placed:
    table: Clues
    said: Related
    on: tuple[Pair, ...]
    parents: list[str | None]

    @cached_property
    def keys(self) -> list[Name]:
        with in_table(self.table.name):
            return [self.table.frame.find(own) for _, own in self.on]

    @cached_property
    def is_lookup(self) -> bool:
        """Unless one of its dates turns out to be its time."""
        return self.said.time is None and self.table.is_unique(self.keys)


class Placing:
    """`per` is the key of a main table that is still to be made, and `time` that table's time."""

    def __init__(
        self,
        said: Mapping[str, Related],
        clues: Mapping[str | None, Clues],
        per: Sequence[Name],
        time: Name | None,
    ) -> None:
        self._said, self._clues, self._per, self._time = said, clues, per, time
        self._placed: dict[str, Placed] = {}
        self._by_names = cache(self._joins)

    def run(self) -> dict[str, Placed]:
        while waiting := [name for name in self._said if name not in self._placed]:
            self._place(waiting)
        for each in self._placed.values():
            if each.said.on is None and each.said.parent is None and each.is_lookup:
                self._share(each)
        return self._placed

    def _place(self, waiting: Sequence[str]) -> None:
        """Link the table whose link is best attested, so that others may hang from it."""
        ready = [n for n in waiting if set(parents(self._said[n])) <= {None, *self._placed}]
        for find in (self._by_names, joins_by_texts):
            options = [(name, join) for name in ready for join in self._options(name, find)]
            if clear := [option for option in options if option[1].rank < Rank.DOUBTFUL]:
                break
        else:
            raise self._no_link(max(ready, key=lambda n: bool(self._options(n, self._by_names))))
        name, first = min(clear, key=lambda option: option[1].rank)
        best = [join for each, join in clear if (each, join.rank) == (name, first.rank)]
        if first.rank is Rank.CHILD:  # an order's items belong to it, not to their products
            best = [join for join in best if not self._is_lookup(join.parent)] or best
        elif first.rank in (Rank.LOOKUP, Rank.TEXTS):  # many tables may have such a key
            best = [join for join in best if join.parent == first.parent]
        if len(best) > 1:
            raise ambiguous(f"The table {name!r} could be linked", [_say(name, j) for j in best])
        said = self._said[name]
        above = [best[0].parent] if said.parent is None else parents(said)
        self._placed[name] = Placed(self._clues[name], said, best[0].on, above)

    def _options(self, name: str, find: Callable[[Clues, Clues], list[Join]]) -> list[Join]:
        said, table, placed = self._said[name], self._clues[name], [None, *self._placed]
        if said.on is not None:
            on = tuple(key_pairs(said))
            holders = [n for n, other in self._clues.items() if n != name and _has(other, on)]
            if said.parent is not None or None in holders or not holders:
                return [Join(Rank.STATED, parents(said)[0], on)]
            self._clues[None].frame.refuse_index(theirs for theirs, _ in on)
            return [Join(Rank.CHILD, parent, on) for parent in placed if parent in holders]
        if said.parent is None:
            return [join for parent in placed for join in find(self._clues[parent], table)]
        found = find(self._clues[parents(said)[0]], table)  # the user vouches for some link
        return [join._replace(rank=min(join.rank, Rank.SHARED)) for join in found]

    def _joins(self, parent: Clues, table: Clues) -> list[Join]:
        if parent.name is not None:
            return joins_by_names(parent, table, None)
        time = parent.dates[0] if self._time is None and len(parent.dates) == 1 else self._time
        own = [Join(self._rank(table, on), None, on) for on in entity_keys(self._per, table)]
        return own or joins_by_names(parent, table, time)

    def _rank(self, table: Clues, on: Sequence[Pair]) -> Rank:
        """Of the entity's key. An order's undated rows belong to it, even if they name a buyer."""
        said = self._said[str(table.name)]
        needs_no_event = table.has_time or said.time is not None or said.unchanging
        is_own = needs_no_event or table.is_unique([key for _, key in on])
        return Rank.ENTITY if is_own else Rank.SHARED

    def _share(self, lookup: Placed) -> None:
        """Hang a lookup under every other table of events that has its key."""
        reader = next((n for n in self._path(lookup.parents[0]) if not self._is_lookup(n)), None)
        for name, other in self._placed.items():
            if other.is_lookup or name == reader or lookup.table.name in self._path(name):
                continue
            # Under the key by which a table is linked, the lookup would repeat the main row's.
            is_new = not {theirs for theirs, _ in lookup.on} <= set(other.keys)
            if is_new and any(j.on == lookup.on for j in self._by_names(other.table, lookup.table)):
                lookup.parents.append(name)

    def _path(self, name: str | None) -> list[str]:
        """The table and all that it hangs from."""
        if name is None:
            return []
        return [name, *(each for above in self._placed[name].parents for each in self._path(above))]

    def _is_lookup(self, name: str | None) -> bool:
        return name is not None and self._placed[name].is_lookup

    def _no_link(self, name: str) -> FetchError:
        main, table = self._clues[None], self._clues[name]
        stems = set(map(table.stem, table.keys))
        main.frame.refuse_index(level for level in main.frame.levels if main.stem(level) in stems)
        choices = [_say(name, join) for join in self._options(name, self._by_names)]
        choices.append(f'Related({name}, on={{"its parent\'s column": "its own"}}, parent=...)')
        return FetchError(
            f"No column clearly links the table {name!r} to the others. Say which does: "
            f"{' or '.join(choices)}. If it shares only time with them, say on=[]. A tables file "
            "takes the same options."
        )


def entity_keys(per: Sequence[Name], table: Clues) -> list[tuple[Pair, ...]]:
    """The ways in which the table has the entity's key: by its very name, or else by one alike."""

    def pairs(key: Name) -> list[Pair]:
        if _has(table, [(key, key)]):
            return [(key, table.frame.find(key))]
        stem, stems = table.stem(key), {column: table.stem(column) for column in table.keys}
        same = [(key, column) for column, own in stems.items() if own == stem]
        return same or [(key, c) for c, own in stems.items() if own[-len(stem) :] == stem]

    return list(product(*map(pairs, per))) if per else []


def _has(parent: Clues, on: Sequence[Pair]) -> bool:
    wanted = {str(as_name(theirs)) for theirs, _ in on}
    return len(match_names(wanted, map(str, parent.frame.names))) == len(wanted)


def _say(name: str, join: Join) -> str:
    same = [theirs for theirs, ours in join.on if theirs == ours]
    on = dict(join.on) if len(same) < len(join.on) else same if len(same) > 1 else same[0]
    return f"Related({name}, on={on!r}{f', parent={join.parent!r}' if join.parent else ''})"
