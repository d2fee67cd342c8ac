"""From the user's options and tables to a schema, with every link checked."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from fetchfe._errors import FetchError, listing, warn
from fetchfe._history.events import count_repeats, key_codes
from fetchfe._history.index import (
    Index,
    in_table,
    read_table,
    warn_of_few_matches,
    warn_of_missing_keys,
)
from fetchfe._history.leaks import check_periods, check_time_is_said, guard_dates, guard_targets
from fetchfe._history.own_past import history_frame
from fetchfe._history.related import Related, as_columns, key_pairs, parents
from fetchfe._history.schema import HISTORY, Schema, Table
from fetchfe._history.spans import Span
from fetchfe._history.times import as_clock, clock_field, dated, decoded, find_days, with_unit
from fetchfe._table.frame import Frame, as_name, match_names
from fetchfe._table.infer import infer_fields, infer_key
from fetchfe._table.readers import is_numeric
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Kind

_FEW_REPEATS = 0.1  # of a table's rows, whose key an earlier row has
_SAME_ROLE = 0.8  # of two keys' rows, whose value the other key takes too
_HELD = {Kind.CODE: "numbers", Kind.DATE: "dates"}


def link(
    main: Frame,
    fields: Sequence[Field],
    order: Field | bool,
    horizon: Span | None,
    target: tuple[Field, pd.Series],
    history: Any,
    related: Mapping[str, Related],
    earlier: Any = None,
) -> Index:
    """`fields` are the main columns that the search may see. `order` is the column with their
    times, or else whether they are in time order. `earlier` has further rows for the history.
    `related` is complete, as `infer_links` leaves it."""
    history_keys = _history_keys(history)
    timed = [f"The table {name!r}" for name, each in related.items() if each.time is not None]
    clock = _main_clock(main, order, [HISTORY] * bool(history_keys) + timed)
    time, zone = (as_clock(clock), clock.timezone) if clock else (None, None)
    frames, tables = dict[str, Frame](), list[Table]()
    if history_keys and clock:
        known = target if horizon is not None else None
        links = _history_tables(main, fields, as_clock(clock), known, history_keys)
        frames[HISTORY] = history_frame(main, links, known, earlier)
        wanted = dict.fromkeys(f.name for link in links for f in link.fields)
        if lacking := [name for name in wanted if name not in frames[HISTORY].names]:
            raise FetchError(
                f"The table {HISTORY!r} lacks {listing(lacking)}. It needs the main table's "
                f"inputs, and with a horizon the target under y's name, {target[0].label!r}."
            )
        tables += _with_days(links, frames[HISTORY], clock, zone)
    for name, each in related.items():
        frames[name] = read_table(name, each.frame)
        with in_table(name):
            own = _time(each, frames[name], clock) if clock and each.time is not None else None
            every = dict[str | None, Frame]([(None, main), *frames.items()])
            links = _tables(name, related, every, Schema(tuple(tables)), own)
        tables += _with_days(links, frames[name], own, zone) if own else links
    labels = {field.label for field in fields}
    tables = [replace(table, shadowed=table.name in labels) for table in tables]
    index, guarded = Index(Schema(tuple(tables), time, horizon or Span(), zone), main, frames), []
    for table in tables:
        _check_matches(index, table)
        if table.name != HISTORY and not table.unchanging:
            check_time_is_said(index, table, order, fields)
            check_periods(index, table)
            table = guard_dates(index, table, order) if isinstance(order, Field) else table
        guarded.append(guard_targets(index, table, target, horizon is not None))
    index.schema = replace(index.schema, tables=tuple(guarded))
    return index


def _main_clock(main: Frame, order: Field | bool, timed: Sequence[str]) -> Field | None:
    """The main table's time in its own zone, if any tables are `timed`."""
    if not timed:
        return None
    if isinstance(order, Field):
        return with_unit(main, order)
    guess = f" ({listing(names)}?)" if (names := dated(main)) else ""
    raise FetchError(
        f"{timed[0]} needs time_order to name the column with each main row's time{guess}, to say "
        "which of its rows came before."
    )


def _with_days(links: Sequence[Table], frame: Frame, time: Field, zone: str | None) -> list[Table]:
    """The links to one table, each saying whether it is known by day. `zone` is the main one."""
    days = find_days(frame, time, zone)
    own = days if zone and days != zone else None
    return [replace(table, by_day=days is not None, zone=own) for table in links]


def _history_keys(history: Any) -> list[tuple[Name, ...]]:
    history = [[]] if history is True else history
    keys = [] if history is None else [tuple(as_columns(key)) for key in as_columns(history)]
    if not all(isinstance(name, Hashable) for key in keys for name in key):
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


def _tables(
    name: str,
    tables: Mapping[str, Related],
    frames: Mapping[str | None, Frame],
    above: Schema,
    own: Field | None,
) -> list[Table]:
    """One for each of its parents."""
    related, frame = tables[name], frames[name]
    keys = {
        parent: [_key_pair(frames[parent], frame, *pair) for pair in key_pairs(related)]
        for parent in parents(related)
    }
    first, time = [key for _, key in keys[parents(related)[0]]], own and as_clock(own)
    roles = [field.name for field in (*first, time) if field]
    categorical = [] if related.categorical is None else as_columns(related.categorical)
    with _own_remedies():
        fields = infer_fields(frame, categorical, None, roles)
    children = (each for each in tables.values() if name in parents(each))
    onward = [key for each in children for key, _ in key_pairs(each)]
    linking = match_names(map(as_name, onward), map(str, frame.names)).values()
    fields = [infer_key(frame, f.name) if f.label in linking else f for f in fields]
    lookup = bool(first) and time is None and _is_lookup(name, frame, first, fields)
    links = list[Table]()
    for parent, pairs in keys.items():
        theirs, ours = (tuple(pair[side] for pair in pairs) for side in (0, 1))
        timed = time is not None or (parent is not None and above.table(parent).timed)
        table = Table(name, theirs, ours, tuple(fields), parent, time, lookup, timed)
        links.append(replace(table, unchanging=bool(related.unchanging), again=bool(links)))
    if len(links) > 1:
        _check_shared(Schema((*above.tables, *links)), lookup)
    return links


def _check_shared(schema: Schema, lookup: bool) -> None:
    """A formula names a lookup without the way to it."""
    reached = ([each.name for each in schema.lookups(base)] for base in (None, *schema.tables))
    if not lookup or any(len(set(names)) < len(names) for names in reached):
        raise FetchError(
            "Only a lookup can have several parents, and no row may reach it through two of them. "
            "Pass the table once for each parent, under different names."
        )


def _key_pair(parent: Frame, frame: Frame, theirs: Name, ours: Name) -> tuple[Field, Field]:
    theirs, ours = parent.find(theirs, "column of its parent"), frame.find(ours)
    a, b = _key(parent, theirs), _key(frame, ours)
    if (a.kind, a.timezone) == (b.kind, b.timezone):
        return _as_narrow(a, parent, b), _as_narrow(b, frame, a)
    # Codes that are all digits on one side are text on both, if both were stored alike.
    stored = {is_numeric(decoded(f.column(n)), n) for f, n in ((parent, theirs), (frame, ours))}
    if {a.kind, b.kind} == {Kind.TEXT, Kind.CODE} and len(stored) == 1:
        a, b = (Field(f.name, Kind.TEXT, accented=f.accented or "") for f in (a, b))
        return a, b
    held = ["zoned dates" if f.timezone else _HELD.get(f.kind, f.kind) for f in (a, b)]
    raise FetchError(
        f"Its key {ours!r} holds {held[1]}, but its parent's {theirs!r} holds {held[0]}. Give "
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


def _time(related: Related, frame: Frame, clock: Field) -> Field:
    """In its own zone. `clock` is the main table's time."""
    name = frame.find(related.time)
    if related.unchanging:
        raise FetchError(f"It is declared unchanging, but has the time {name!r}. Give only one.")
    with _own_remedies():
        time = clock_field(frame, name)
    if (time.unit == "step") != (clock.unit == "step"):
        fault = "one counts steps and the other holds dates. Give both in the same way."
    elif bool(time.timezone) != bool(clock.timezone):
        zoned, plain = (name, clock.name) if time.timezone else (clock.name, name)
        fault = f"{zoned!r} has a time zone and {plain!r} has none. Give both a zone, or neither."
        fault += " Unix times are in UTC." if time.unit or clock.unit else ""
    else:
        return time
    raise FetchError(
        f"Its time {name!r} cannot be compared with the main table's {clock.name!r}, since {fault}"
    )


def _is_lookup(name: str, frame: Frame, keys: Sequence[Field], fields: Sequence[Field]) -> bool:
    def repeats(columns: Sequence[Field]) -> int:
        return count_repeats([field.read(frame.column(field.name)) for field in columns])

    again = repeats(keys)
    is_rare = again <= _FEW_REPEATS * len(frame)
    if again and (is_rare or (fields and repeats([*keys, *fields]) == again)):
        warn(
            f"{name!r} looks like a lookup, but {again:,} of its rows repeat a key in "
            f"{listing(key.name for key in keys)}, so its rows are aggregated. If they are "
            "duplicates, drop them."
        )
    return not again


def _check_matches(index: Index, table: Table) -> None:
    """Also joins the table, so that a fault in it shows before the search."""
    if table.keys:
        theirs = [index.read(table.parent, field) for field in table.parent_keys]
        if table.name != HISTORY:
            warn_of_missing_keys(table.parent, table.parent_keys, theirs)
        _, found, distinct = key_codes(theirs, [index.read(table.name, f) for f in table.keys])
        if not (found >= 0).any():
            raise FetchError(f"No values of {table.match_words}. Check that they are the same key.")
        warn_of_few_matches(table, np.bincount(found + 1, minlength=distinct + 1)[1:])
    if table.lookup:
        index.found(table.parent, table)
    else:
        index.linked(table)
