"""Linking a log to its entities: from the user's arguments, or as a plan records it."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, listing
from fetchfe._history.index import Index, in_table, read_table
from fetchfe._history.inference import infer_links
from fetchfe._history.linking import link
from fetchfe._history.related import Related
from fetchfe._history.schema import Schema
from fetchfe._history.times import clock_field
from fetchfe._labels.cutoffs import as_column
from fetchfe._labels.log import Log
from fetchfe._labels.question import CUTOFF, of_plan, pose, read_span
from fetchfe._plan.contents import Contents, Question
from fetchfe._plan.tables import given
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field, Name
from fetchfe._table.values import Kind

_AFTER_ALL_EVENTS = pd.Timestamp("2200-01-01").timestamp()


def inferred(
    question: Any, per: Any, within: Any, tables: Any, every: Any, where: Any
) -> tuple[Question, dict[str, Related], Log]:
    names = [per] if isinstance(per, Name) else list(per or ())
    if not isinstance(question, str) or not isinstance(where, str | None):
        raise FetchError('The question and where are formulas, as in "count(orders) == 0".')
    if not isinstance(tables, Mapping) or not tables:
        raise FetchError('tables must map names to tables, as in tables={"orders": orders}.')
    if not names or CUTOFF in names:
        raise FetchError(f'per must name a key other than {CUTOFF!r}, as in per="customer".')
    related = infer_links(tables, per=names).related
    frames = {name: read_table(name, each.frame) for name, each in related.items()}
    timed = [name for name, each in related.items() if each.time is not None]
    if not timed:
        raise FetchError(
            "No table has a time, so there is no future to ask about. Name the column that says "
            'when a row became known, as in tables={"orders": Related(orders, time="placed_at")} '
            "(--time orders.placed_at)."
        )
    clock = clock_field(frames[timed[0]], frames[timed[0]].find(related[timed[0]].time))
    horizon = read_span("within", within, clock)
    step = horizon if every is None else read_span("every", every, clock)
    main = _main_frame(related, frames, clock)
    order = msgspec.structs.replace(clock, name=CUTOFF, date_format=None)
    name = _spare_name([main, *frames.values()])
    target = Field(name, Kind.NUMBER), pd.Series(np.full(len(main), np.nan))
    index = link(main, [], order, horizon, target, None, related)

    roots = (table for table in index.schema.tables if table.parent is None)
    keys = max((table.parent_keys for table in roots), key=len)
    spans = horizon.written_for(clock), step.written_for(clock)
    asked = Question(question, tuple(key.name for key in keys), *spans, where)
    return asked, related, Log(pose(asked, index.schema, keys, name), index)


def as_at_fit(contents: Contents, tables: Any) -> tuple[dict[str, Related], Log]:
    tables, posed = given(contents, tables), of_plan(contents)[0]
    if lacking := [name for name in posed.tables if name not in tables]:
        raise FetchError(
            f"The plan's question needs the table(s) {listing(lacking)}. Pass them as "
            f"tables={{{lacking[0]!r}: ...}}, or their files on the command line."
        )
    links = contents.options["related"]
    related = {name: Related(tables[name], **links[name]) for name in links if name in tables}
    frames = {n: read_table(n, tables[n], contents.schema.columns(n)) for n in posed.tables}
    sources = {table.name: [key.name for key in keys] for table, keys in posed.sources}
    entities = _entities(frames, sources, [key.name for key in posed.keys])
    return related, Log(posed, Index(posed.schema, Frame(entities), frames))


def _main_frame(related: Mapping[str, Related], frames: Mapping[str, Frame], clock: Field) -> Frame:
    """Each entity once, with a cutoff of the same type as the log's times."""
    roots: dict[str, Any] = {n: each.on for n, each in related.items() if each.parent is None}
    names = list(max(roots.values(), key=len))
    sources = {name: [on[key] for key in names] for name, on in roots.items() if {*on} == {*names}}
    cutoff = as_column(np.array([_AFTER_ALL_EVENTS]), Schema(time=clock, zone=clock.timezone))[0]
    return Frame(_entities(frames, sources, names).assign(**{CUTOFF: cutoff}))


def _entities(
    frames: Mapping[str, Frame], sources: Mapping[str, Sequence[Name]], names: Sequence[Name]
) -> pd.DataFrame:
    """The distinct keys of the tables in `sources`, which gives their column for each name."""
    parts = []
    for name, keys in sources.items():
        with in_table(name):
            columns = [frames[name].column(frames[name].find(key)) for key in keys]
        if len(part := pd.concat(columns, axis=1, keys=names).drop_duplicates().dropna()):
            parts.append(part.apply(_plain))
    if not parts:
        raise FetchError("The log has no row with a key. Check per, and that the tables have rows.")
    if any(not part.dtypes.equals(parts[0].dtypes) for part in parts):
        parts = [part.astype(object) for part in parts]  # a common type could round long ids
    return pd.concat(parts).drop_duplicates(ignore_index=True).infer_objects()


def _plain(keys: pd.Series) -> pd.Series:
    """Without categories, and as whole numbers if only missing values had made them floats."""
    if isinstance(keys.dtype, pd.CategoricalDtype):
        keys = keys.astype(keys.dtype.categories.dtype)
    is_whole = keys.dtype.kind == "f" and ((keys % 1 == 0) & (keys.abs() < 2**53)).all()
    return keys.astype(np.int64) if is_whole else keys


def _spare_name(frames: Sequence[Frame]) -> str:
    """A related column with the target's name would be taken for the target."""
    name, taken = "label", {str(name).lower() for frame in frames for name in frame.names}
    while name in taken:
        name += "_"
    return name
