"""From the user's options and tables to a schema, with every link checked."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from fetchfe._errors import FetchError, listing, unknown, warn
from fetchfe._history.index import (
    Index,
    check_matches,
    in_table,
    key_codes,
    key_names,
    link_in_words,
    parent_in_words,
    read_table,
    repeats,
)
from fetchfe._history.leaks import (
    check_periods,
    check_time_is_said,
    guard_targets,
    warn_of_later_dates,
)
from fetchfe._history.own_past import history_frame
from fetchfe._history.related import Related
from fetchfe._history.schema import HISTORY, Schema, Table
from fetchfe._history.spans import Span
from fetchfe._history.times import as_clock, dated, with_days
from fetchfe._table.frame import Frame, as_name, match_names
from fetchfe._table.infer import infer_field, infer_fields, infer_key
from fetchfe._table.readers import is_numeric
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Kind, is_gap

MOST_TABLES = 100
_NEARLY_UNIQUE = 0.9  # of a table's rows, as distinct keys
_SAME_ROLE = 0.8  # of two keys' rows, whose value the other key takes too


def link(
    main: Frame,
    fields: Sequence[Field],
    order: Field | bool,
    horizon: Span | None,
    target: tuple[Field, pd.Series],
    history: Any,
    related: Any,
    earlier: Any = None,
) -> Index:
    """`fields` are the main columns that the search may see. `order` is the column with their
    times, or else whether they are in time order. `earlier` has further rows for the history."""
    related, frames, tables = checked_related(related), dict[str, Frame](), list[Table]()
    history_keys, clock = _history_keys(history), None
    needs_clock = history_keys or any(each.time is not None for each in related.values())
    if needs_clock and isinstance(order, Field):
        clock = order
    time, zone = (as_clock(clock, "the main table"), clock.timezone) if clock else (None, None)
    if history_keys:
        if clock is None or time is None:
            raise FetchError(f"history needs time_order to name {_row_time(main)}.")
        known = target if horizon is not None else None
        links = _history_tables(main, fields, time, known, history_keys)
        frames[HISTORY] = history_frame(main, links, known, earlier)
        wanted = dict.fromkeys(f.name for link in links for f in link.fields)
        if lacking := [name for name in wanted if name not in frames[HISTORY].names]:
            raise FetchError(
                f"The table {HISTORY!r} lacks {listing(lacking)}. It needs the main table's "
                f"inputs, and with a horizon the target under y's name, {target[0].label!r}."
            )
        tables += with_days(links, frames[HISTORY], clock, zone)
    for name in _parents_first(related):
        parent = related[name].parent
        frames[name] = read_table(name, related[name].frame)
        try:
            above = main if parent is None else frames[parent]
            timed = parent is not None and Schema(tuple(tables)).table(parent).timed
            own = _time(related[name], frames[name], main, clock)
            table = _table(name, related, frames[name], above, timed, own)
        except FetchError as error:
            raise in_table(name, error) from None
        tables += with_days([table], frames[name], own, zone) if own else [table]
    labels = {field.label for field in fields}
    tables = [replace(table, shadowed=table.name in labels) for table in tables]
    index = Index(Schema(tuple(tables), time, horizon or Span(), zone), main, frames)
    for table in tables:
        _check_matches(index, table)
        if table.name != HISTORY and not related[table.name].unchanging:
            check_time_is_said(index, table, order, fields)
            check_periods(index, table)
            warn_of_later_dates(index, table, order)
    guarded = (guard_targets(index, table, target, horizon is not None) for table in tables)
    index.schema = replace(index.schema, tables=tuple(guarded))
    return index


def _row_time(main: Frame) -> str:
    names = dated(main)
    return f"the column with each main row's time{f' ({listing(names)}?)' if names else ''}"


def checked_related(related: Any) -> Mapping[str, Related]:
    related = {} if related is None else related
    if not isinstance(related, Mapping) or not all(
        name and isinstance(name, str) and isinstance(each, Related)
        for name, each in related.items()
    ):
        raise FetchError("related must map each table's name to a Related(frame, on=...).")
    if HISTORY in related:
        raise FetchError(f"{HISTORY!r} names the main table's own past. Rename that related table.")
    if len(related) > MOST_TABLES:
        raise FetchError(f"There are {len(related)} related tables; the limit is {MOST_TABLES}.")
    return related


def _parents_first(related: Mapping[str, Related]) -> list[str]:
    for name, each in related.items():
        if each.parent is not None and each.parent not in list(related):
            raise in_table(name, unknown("parent", each.parent, related))
    parents = {name: [each.parent] if each.parent else [] for name, each in related.items()}
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise FetchError(
            f"The parents of {listing(error.args[1][1:])} form a cycle, which never reaches the "
            "main table. Leave parent unset for the table that links to it."
        ) from None


def _columns(given: Any) -> list[Name]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _history_keys(history: Any) -> list[tuple[Name, ...]]:
    keys = [] if history is None else [tuple(_columns(key)) for key in _columns(history)]
    if not all(key and all(isinstance(name, Hashable) for name in key) for key in keys):
        raise FetchError(f"history must be a list of columns or lists of them, not {history!r}.")
    return list(dict.fromkeys(keys))


def _history_tables(
    main: Frame,
    fields: Sequence[Field],
    time: Field,
    target: tuple[Field, pd.Series] | None,
    keys: Sequence[tuple[Name, ...]],
) -> list[Table]:
    if target and target[0].label in map(str, main.names):
        raise FetchError(
            f"The target and a column are both called {target[0].label!r}, so history cannot hold "
            "both. Rename one."
        )
    readable = [*([target[0]] if target else ()), *(f for f in fields if f.kind is not Kind.DATE)]
    pairs = [(own := tuple(_key(main, name) for name in key), own) for key in keys]
    singles = [own for own, _ in pairs if len(own) == 1]
    pairs += [(a, b) for a in singles for b in singles if a != b and _same_role(main, *a, *b)]
    return [
        Table(
            HISTORY,
            ours,
            theirs,
            tuple(f for f in readable if f.name not in [key.name for key in theirs]),
            time=time,
            timed=True,
            target=target[0].label if target else None,
        )
        for ours, theirs in pairs
    ]


def _same_role(main: Frame, a: Field, b: Field) -> bool:
    """As with a home and an away team. Numbered keys overlap by chance, so names must say so."""
    if a.kind != b.kind or (a.kind is not Kind.TEXT and a.label[-6:] != b.label[-6:]):
        return False
    values = [[field.read(main.column(field.name))] for field in (a, b)]
    shares = [(key_codes(*pair)[1] >= 0).mean() for pair in (values, values[::-1])]
    return bool(min(shares) >= _SAME_ROLE)


def _key(frame: Frame, name: Name) -> Field:
    field = infer_key(frame, frame.find(name))
    return replace(field, timezone=field.timezone and "UTC")


def _table(
    name: str,
    tables: Mapping[str, Related],
    frame: Frame,
    parent: Frame,
    timed: bool,
    own: Field | None,
) -> Table:
    related = tables[name]
    pairs = _pairs(related)
    if not pairs or not len(frame):
        raise FetchError("It has no rows." if pairs else "on must name at least one key.")
    theirs, ours = zip(*(_key_pair(parent, frame, *pair) for pair in pairs), strict=True)
    time = own and as_clock(own, "this table")
    roles = [field.name for field in (*ours, time) if field]
    categorical = [] if related.categorical is None else _columns(related.categorical)
    with _own_remedies():
        fields = infer_fields(frame, categorical, None, roles)
    onward = [key for each in tables.values() if each.parent == name for key, _ in _pairs(each)]
    linking = match_names(map(as_name, onward), map(str, frame.names)).values()
    fields = [infer_key(frame, f.name) if f.label in linking else f for f in fields]
    lookup = time is None and _is_lookup(name, frame, ours, fields)
    timed |= time is not None
    table = Table(name, theirs, ours, tuple(fields), related.parent, time, lookup, timed)
    return replace(table, unchanging=bool(related.unchanging))


def _pairs(related: Related) -> list[tuple[Name, Name]]:
    on = related.on
    return list(on.items()) if isinstance(on, Mapping) else [(c, c) for c in _columns(on)]


def _key_pair(parent: Frame, frame: Frame, theirs: Name, ours: Name) -> tuple[Field, Field]:
    theirs, ours = parent.find(theirs, "column of its parent"), frame.find(ours)
    a, b = _key(parent, theirs), _key(frame, ours)
    if (a.kind, a.timezone) == (b.kind, b.timezone):
        return _as_narrow(a, parent, b), _as_narrow(b, frame, a)
    # Codes that are all digits on one side are text on both, if both were stored alike.
    stored = {is_numeric(_decoded(f.column(n)), n) for f, n in ((parent, theirs), (frame, ours))}
    if {a.kind, b.kind} == {Kind.TEXT, Kind.CODE} and len(stored) == 1:
        a, b = (Field(f.name, Kind.TEXT, accented=f.accented or "") for f in (a, b))
        return a, b
    words = [
        {Kind.CODE: "numbers", Kind.DATE: "zoned dates" if f.timezone else "dates"}.get(
            f.kind, f.kind
        )
        for f in (a, b)
    ]
    raise FetchError(
        f"Its key {ours!r} holds {words[1]}, but its parent's {theirs!r} holds {words[0]}. Give "
        "them one type."
    )


def _as_narrow(key: Field, frame: Frame, other: Field) -> Field:
    """The double 9.99 is a narrower key's 9.99 once rounded. Whole ids would run together."""
    if other.bits < key.bits and (np.asarray(key.read(frame.column(key.name))) % 1 > 0).any():
        return replace(key, single_precision=other.bits == 32, half_precision=other.bits == 16)
    return key


@contextmanager
def _own_remedies() -> Iterator[None]:
    try:
        yield
    except FetchError as error:
        raise FetchError(
            f"{error} (For a related table, convert or drop the column first, or use Related's "
            "categorical. A tables file takes date_format, exclude and categorical for each.)"
        ) from None


def _decoded(series: pd.Series) -> pd.Series:
    is_coded = isinstance(series.dtype, pd.CategoricalDtype)
    return pd.Series(np.asarray(series)) if is_coded else series


def _time(related: Related, frame: Frame, main: Frame, clock: Field | None) -> Field | None:
    """In its own zone."""
    if related.time is None or not len(frame):
        return None
    name = frame.find(related.time)
    if related.unchanging:
        raise FetchError(f"It is declared unchanging, but has the time {name!r}. Give only one.")
    if clock is None:
        raise FetchError(
            f"It has the time {name!r}, so time_order must name {_row_time(main)}, to say which "
            "of its rows came before."
        )
    with _own_remedies():
        time = infer_field(name, _decoded(frame.column(name)), False)
        as_clock(time, "this table")
    if bool(time.timezone) != bool(clock.timezone):
        zoned, plain = (name, clock.name) if time.timezone else (clock.name, name)
        raise FetchError(
            f"Its time {name!r} cannot be compared with the main table's {clock.name!r}, since "
            f"{zoned!r} has a time zone and {plain!r} has none. Give both a zone, or neither."
        )
    return time


def _is_lookup(name: str, frame: Frame, keys: Sequence[Field], fields: Sequence[Field]) -> bool:
    def counted(columns: Sequence[Field]) -> tuple[int, int]:
        return repeats(field.read(frame.column(field.name)) for field in columns)

    again, distinct = counted(keys)
    nearly_unique = distinct >= _NEARLY_UNIQUE * (distinct + again)
    if again and (nearly_unique or (fields and counted([*keys, *fields])[0] == again)):
        warn(
            f"{name!r} looks like a lookup, but {again:,} of its rows repeat a key in "
            f"{key_names(keys)}, so its rows are aggregated. If they are duplicates, drop them."
        )
    return not again


def _check_matches(index: Index, table: Table) -> None:
    theirs = [index.read(table.parent, field) for field in table.parent_keys]
    parent = parent_in_words(table)
    for field, values in zip(table.parent_keys, theirs, strict=True):
        if (gaps := is_gap(values).sum()) and table.name != HISTORY:
            warn(
                f"The key {field.name!r} of {parent} is empty in {gaps:,} row(s), which match "
                f"nothing in {table.name!r}."
            )
    _, found, distinct = key_codes(theirs, [index.read(table.name, f) for f in table.keys])
    if not (found >= 0).any():
        raise FetchError(f"No values of {link_in_words(table)}. Check that they are the same key.")
    check_matches(table, found, distinct)
    if table.lookup:
        index.found(table.parent, table)
    else:
        index.linked(table)
