"""The ways in which a related table could hand a row its future, each checked at fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from fetchfe._errors import FetchError, listing, warn
from fetchfe._history.clock import DAY, LAST_MOMENT, start_of_day
from fetchfe._history.events import count_repeats, key_codes
from fetchfe._history.index import Index
from fetchfe._history.schema import HISTORY, Attribute, Table
from fetchfe._history.times import as_clock, dated
from fetchfe._table.schema import Field
from fetchfe._table.spellings import MONTH_ALONE
from fetchfe._table.values import Kind

_MOSTLY = 0.9  # of the main rows that have a related row on their own day


def check_time_is_said(
    index: Index, table: Table, order: Field | bool, fields: Sequence[Field]
) -> None:
    """Without a time all of a table's rows count, also those that came after a main row."""
    if table.time or table.lookup:
        return
    keys = [key.name for key in table.keys]
    dates = [name for name in dated(index.tables[table.name], table.fields) if name not in keys]
    if not dates and _belongs_to_one_event(index, table):
        return
    clocks = (
        [order.name] if isinstance(order, Field) else dated(index.main, fields) if dates else []
    )
    if not order and not clocks:
        return
    theirs = f"repeated keys in {listing(keys)}" if keys else "no key"
    theirs = f"dates in {listing(dates)}" if dates else theirs
    ours = f"has times in {listing(clocks)}" if clocks else "is in time order"
    also = "" if isinstance(order, Field) else " and time_order (--time-order) for the main table"
    raise FetchError(
        f"The table {table.name!r} has {theirs} but no time, and the main table {ours}, so a row "
        f"could read what came after it. Name the column that says when a row became known: time= "
        f"for {table.name!r}{also}. If all of its rows were known from the start, declare "
        "unchanging=True (unchanging = true in a tables file)."
    )


def check_periods(index: Index, table: Table) -> None:
    """A month is read as its first day, so a row within it would read the rest of it."""
    if table.time is None or table.time.unit:
        return
    first = index.tables[table.name].column(table.time.name).dropna()[:1].tolist()
    if first and isinstance(first[0], pd.Period):
        period = first[0].freqstr
    elif table.time.date_format == MONTH_ALONE:
        period = "Q" if first and "q" in str(first[0]).lower() else "M"
    else:
        return
    days = pd.to_datetime(np.unique(start_of_day(index.moments(), None)), unit="s").dropna()
    if (days.to_period(period).start_time != days).any():
        raise FetchError(
            f"The time {table.time.name!r} of {table.name!r} names periods, such as months, and "
            "main rows lie within those, so a row could read what came after it. Give the day on "
            "which each became known, such as its period's last."
        )


def _belongs_to_one_event(index: Index, table: Table) -> bool:
    """Such rows, as an order's items, are known with it."""
    if table.parent is None or not table.keys:
        return False
    if count_repeats([index.read(table.parent, field) for field in table.parent_keys]):
        return False
    parent = index.schema.table(table.parent)
    return parent.time is not None or _belongs_to_one_event(index, parent)


def later_dates(index: Index, table: Table, clock: Field) -> list[Field]:
    """A lookup's date of birth is before the rows that read it. A date of return is not."""
    dates = [field for field in table.fields if field.kind is Kind.DATE]
    base = next((each for each in index.schema.path(table)[::-1] if not each.lookup), None)
    is_dated = clock.kind is Kind.DATE and clock.unit != "step" and (base is None or base.timed)
    if not (table.lookup and dates and is_dated) or table.unchanging:
        return []
    if base:
        (rows, times, *_), (zone, by_day) = index.linked(base), index.calendar(base)
        times = start_of_day(times, zone, 1) - LAST_MOMENT if by_day else times
    else:
        rows, times = np.arange(len(index.main)), index.read(None, as_clock(clock))

    def is_later(date: Field) -> bool:
        cells = index.values(base.name if base else None, Attribute(table.name, date), rows)
        unknown_offset = DAY if bool(date.timezone) != bool(clock.timezone) else 0
        return bool((cells > times + unknown_offset).any())

    return [date for date in dates if is_later(as_clock(date))]


def guard_dates(index: Index, table: Table, order: Field) -> Table:
    """Without its `later_dates`."""
    if later := later_dates(index, table, index.schema.time or order):
        warn(
            f"The lookup {table.name!r} has dates in {listing(f.name for f in later)} that are "
            "later than the rows that read them, so those columns are left out. Pass time= if its "
            "rows became known later, or declare unchanging=True."
        )
    return replace(table, fields=tuple(field for field in table.fields if field not in later))


def guard_targets(
    index: Index, table: Table, target: tuple[Field, pd.Series], has_horizon: bool
) -> Table:
    """A related column that holds the targets waits for the horizon, or else is left out."""
    label = target[0].label
    field = next((field for field in table.fields if field.label == label), None)
    if table.name == HISTORY or field is None:
        return table
    is_event = table.time or (not table.lookup and _belongs_to_one_event(index, table))
    if is_event and not _repeats_targets(index, table, field, target[1]):
        return table
    if is_event and has_horizon:
        return replace(table, target=label)
    warn(
        f"The column {label!r} of {table.name!r} is left out, since it is named as the target and "
        "nothing says when a target is known. If it holds something else, rename it."
    )
    return replace(table, fields=tuple(each for each in table.fields if each != field))


def _repeats_targets(index: Index, table: Table, field: Field, y: pd.Series) -> bool:
    """Whether the main rows find their own targets in it, under their key and on their day."""
    if table.parent or not table.time:
        return False
    zone = index.schema.zone_of(table)
    theirs = [index.read(table.name, key) for key in table.keys]
    ours = [index.read(None, key) for key in table.parent_keys]
    theirs.append(start_of_day(index.times(table.name, table.time), zone))
    ours.append(start_of_day(index.moments(), zone))
    try:
        same = key_codes([*theirs, index.read(table.name, field)], [*ours, field.read(y)])[1] >= 0
    except FetchError:  # the targets are of another type
        return False
    return bool(same.any() and same.sum() >= _MOSTLY * np.sum(key_codes(theirs, ours)[1] >= 0))
