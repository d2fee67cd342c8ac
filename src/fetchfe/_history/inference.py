"""The links and times that the user left unsaid, or an error that gives the choices."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from fetchfe._errors import FetchError, listing, unknown
from fetchfe._history.clues import Clues, words
from fetchfe._history.dating import Dating
from fetchfe._history.index import in_table, read_table
from fetchfe._history.placing import Placing, entity_keys
from fetchfe._history.related import Related, ambiguous, checked_related, key_pairs, parents
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name


class Links(NamedTuple):
    related: dict[str, Related]  # complete, and parents first
    time: Name | None  # of the main table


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

    def clues_of(name: str | None, frame: Frame, known: Sequence[Field] = ()) -> Clues:
        with in_table(name):
            if name and not len(frame):
                raise FetchError("It has no rows.")
        return Clues(name, frame, said, [column for of, column in hidden if of == name], known)

    said, clock = checked_related(tables), [time] if isinstance(time, Field) else []
    _parents_first({name: parents(each) for name, each in said.items()})
    clues = {name: clues_of(name, read_table(name, each.frame)) for name, each in said.items()}
    root = clues_of(None, _entities(per, said, clues) if main is None else main, [*fields, *clock])
    every = {table.name: table for table in (root, *clues.values())}
    placed = Placing(said, every, per, clock[0].name if clock else None).run()
    dating, related = Dating(placed, root, time, main is not None), {}
    for name in _parents_first({name: placed[name].parents for name in said}):
        link, own = placed[name], dating.time_of(name)
        above = link.parents if own is None or said[name].parent else link.parents[:1]
        parent = above if len(above) > 1 else above[0]
        related[name] = replace(said[name], on=dict(link.on), time=own, parent=parent)
    if needs_time or any(each.time is not None for each in related.values()):
        dating.main_time()
    return Links(related, dating.found)


def _entities(
    per: Sequence[Name], said: Mapping[str, Related], clues: Mapping[str, Clues]
) -> Frame:
    """The entities in the largest table that has their key, to stand in for the main table."""
    for key in per:
        own = [name for name, table in clues.items() if table.stem(key) == words(name)]
        own = [name for name in own if key in clues[name].keys and clues[name].is_unique([key])]
        if len(own) > 1:  # as when every table calls its own key `id`
            raise ambiguous(f"The key {key!r} could be read", [f"per={name!r}" for name in own])
    for name, table in sorted(clues.items(), key=lambda each: -len(each[1].frame)):
        stated = [] if said[name].on is None else [tuple(key_pairs(said[name]))]
        for on in map(dict, [*stated, *entity_keys(per, table)]):
            if on.keys() == set(per):
                rows = table.rows([table.frame.find(on[key]) for key in per])
                return Frame(rows.set_axis(list(per), axis=1).drop_duplicates())
    columns = dict.fromkeys(name for table in clues.values() for name in table.frame.names)
    if lacking := [key for key in per if key not in columns]:
        raise unknown("column for per", lacking[0], columns)
    raise FetchError(f"No table has all of the key columns {listing(per)}.")


def _parents_first(above: Mapping[str, Sequence[str | None]]) -> list[str]:
    graph = {name: [parent for parent in own if parent is not None] for name, own in above.items()}
    for name, own in graph.items():
        with in_table(name):
            if lacking := [parent for parent in own if parent not in list(graph)]:
                raise unknown("parent", lacking[0], graph)
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise FetchError(
            f"The parents of {listing(error.args[1][1:])} form a cycle, which never reaches the "
            "main table. Leave parent unset for the table that links to it."
        ) from None
