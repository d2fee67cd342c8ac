"""What ties rows together, and so governs every split: time order, groups and copies."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._history.clock import targets_known_by
from fetchfe._history.index import Index
from fetchfe._history.spans import Span
from fetchfe._history.times import as_clock, find_days, with_unit
from fetchfe._rows.copies import find_copies, is_row_label
from fetchfe._rows.names import read_names
from fetchfe._rows.splits import Splitter
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.schema import Field
from fetchfe._table.target import Target, read_vector
from fetchfe._table.values import Columns, Indices, Keys, as_keys


def read_order(frame: Frame, time_order: Any, date_format: Any) -> Field | bool:
    """The column with the rows' times, or else whether they are in time order."""
    if time_order is None or isinstance(time_order, bool | np.bool_):
        return bool(time_order)
    (name,) = read_names(frame, "time_order", [time_order])
    (field,) = infer_fields(frame, (), date_format, [n for n in frame.names if n != name])
    return field


def read_splitter(
    frame: Frame, target: Target, groups: Any, order: Field | bool, horizon: Span | None
) -> Splitter:
    rows = np.arange(len(frame))
    if isinstance(order, Field):
        times, known_from = _times(frame, order, horizon)
    elif horizon is None:
        times, known_from = rows if order else None, None
    else:
        raise FetchError("horizon needs time_order to name the column with each row's time.")
    classes = target.values.astype(np.int64) if target.classes else None
    codes = None if groups is None else _group_codes(groups, len(rows))
    return Splitter(rows, classes, codes, times, known_from)


def with_copies(
    splitter: Splitter, columns: Columns, target: Target, order: Field | bool, linked: bool
) -> Splitter:
    """A label says which linked rows are a row's own, so with those it tells rows apart."""
    cells = [values for values in columns.values() if linked or not is_row_label(values)]
    times = splitter.times if isinstance(order, Field) else None
    facts = [fact for fact in (target.values, splitter.groups, times) if fact is not None]
    if (copies := find_copies(cells, facts)) is not None and splitter.times is not None:
        splitter = replace(splitter, times=splitter.times[copies])  # each at its original's time
    return replace(splitter, copies=copies)


def with_entities(splitter: Splitter, index: Index) -> Splitter:
    """An entity is a value of the finest key that leads to a past."""
    linked = (table for table in index.schema.tables if table.timed and not table.parent)
    fields = dict.fromkeys(key for table in linked for key in table.parent_keys)
    keys = [as_keys(index.read(None, field)).codes for field in fields]
    return replace(splitter, entities=max(keys, key=np.max, default=None))


def _group_codes(groups: Any, rows: int) -> Indices:
    # Sorted, so that a splitter assigns the codes to folds as it would the groups.
    try:
        codes, distinct = pd.factorize(read_vector(groups, "groups", rows), sort=True)
    except (TypeError, NotImplementedError) as error:
        raise FetchError(f"groups needs labels that can be sorted: {error}") from error
    if (codes < 0).any():
        raise FetchError(f"groups is missing in row {codes.argmin() + 1}. Give every row a group.")
    if len(distinct) < 2:
        raise FetchError("groups has one value, so no rows can be held out.")
    return codes.astype(np.int64)


def _times(
    frame: Frame, field: Field, horizon: Span | None
) -> tuple[Indices | None, Indices | None]:
    """Each row's place among the distinct times, and the first at which its target is known."""
    name, clock = field.name, field
    if horizon is not None:
        clock = as_clock(field := with_unit(frame, field))
    values = clock.read(frame.column(name))
    distinct = as_keys(values)
    times = distinct.codes
    if isinstance(values, Keys) or (times < 0).any():
        raise FetchError(f"To give the time order, {name!r} needs a date or number in every row.")
    if not times.any():
        raise FetchError(f"{name!r} has one value, so it cannot give the time order.")
    if horizon is None:
        return times, None
    days = find_days(frame, field, field.timezone)
    known = targets_known_by(
        distinct.levels, horizon.parts, days or field.timezone, days is not None
    )
    # In a repeated hour the bound goes back, so a target counts as known once it stays so.
    return times, np.minimum.accumulate(known[::-1])[::-1].searchsorted(values)
