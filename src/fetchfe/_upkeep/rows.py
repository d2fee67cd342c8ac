"""Reading rows and their target as the fit behind a plan did."""

from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from fetchfe._errors import FetchError, listing
from fetchfe._expr.nodes import calls
from fetchfe._history.own_past import history_frame
from fetchfe._history.schema import HISTORY
from fetchfe._history.spans import read_span
from fetchfe._history.sweeps import Past
from fetchfe._labels.labels import Labels
from fetchfe._models.problem import check_size
from fetchfe._plan.batch import framed
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._plan.tables import GivenRows, past_of
from fetchfe._rows.sample import Sample
from fetchfe._rows.structure import read_order, read_splitter, with_copies
from fetchfe._search.config import PRESETS
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Field
from fetchfe._table.target import Target, read_target, read_vector


class ReadRows(NamedTuple):
    frame: Frame
    fields: list[Field]  # the plan's inputs, less any that it does not need and the rows lack
    sample: Sample


def read_rows(contents: Contents, given: GivenRows) -> ReadRows:
    """Those that were given, or else those of the plan's question."""
    if given.X is None and given.y is None:
        labels = Labels.of(Plan(contents), given.tables)
        given = given._replace(X=labels.X, y=labels.y)
    elif given.X is None:
        raise FetchError("y was given without X. Pass both, or for a plan from Labels neither.")
    options = contents.options
    if options.get("groups") and given.groups is None:
        raise FetchError(
            "The plan was fitted with groups, so these rows need groups too (--groups). Without "
            "them a row would learn from others of its own group."
        )
    if options.get("sample_weight") and given.sample_weight is None:
        raise FetchError(
            "The plan was fitted with sample_weight, so these rows need weights too (--weight). "
            "To do without, give every row the weight 1."
        )
    frame = framed(contents, given.X)
    check_size(frame)
    present = set(map(str, frame.names))
    fields = [field for field in contents.fields if field.label in present]
    target = _target(contents, given, len(frame))
    order = _order(contents, frame, given.time_order)
    horizon = read_span(options.get("horizon"))
    splitter = read_splitter(frame, target, given.groups, order, horizon)
    columns, past = frame.read(fields), _past(contents, frame, given)
    if PRESETS[options.get("preset", "default")].evaluation.held_out:
        splitter = with_copies(splitter, columns, target, order, linked=past is not None)
    return ReadRows(frame, fields, Sample(columns, target, splitter, past, contents.smallest_group))


def _target(contents: Contents, given: GivenRows, rows: int) -> Target:
    """With a channel for each class that a formula describes, however rare it has become."""
    about = contents.about
    task = about.task if about.task in ("regression", "") else "classification"
    marks = contents.reading.missing
    target = read_target(given.y, rows, task or None, given.sample_weight, missing=marks)
    labels = {call.label for call in calls(o.expr for o in contents.outputs) if call.label}
    if missing := sorted(labels.difference(target.classes)):
        raise FetchError(
            f"The plan's formulas describe the class {listing(missing)}, but the target's classes "
            f"are {listing(target.classes)}."
        )
    if about.task == "binary" != target.task:
        raise FetchError(f"The plan is for two classes, but the target has {len(target.classes)}.")
    followed = {*target.followed, *map(target.classes.index, labels)}
    return replace(target, name=about.target, followed=tuple(sorted(followed)))


def _order(contents: Contents, frame: Frame, time_order: Any) -> Field | bool:
    options = contents.options
    time_order = options.get("time_order") if time_order is None else time_order
    schema = contents.schema
    clock = schema.time and structs.replace(schema.time, timezone=schema.zone)
    known = {field.name: field for field in (*contents.fields, clock) if field}
    if isinstance(time_order, str) and time_order in known:
        frame.require([time_order])
        return known[time_order]
    formats = options.get("date_format")
    own = formats.get(str(time_order)) if isinstance(formats, dict) else formats
    return read_order(frame, time_order, own)


def _past(contents: Contents, frame: Frame, given: GivenRows) -> Past | None:
    """As at fit, the rows are part of their own history."""
    if not contents.schema.tables:
        return None
    tables = given.tables
    if HISTORY in contents.tables:
        links = [table for table in contents.links if table.name == HISTORY]
        target = next((f for f in links[0].fields if f.label == links[0].target), None)
        known = (target, read_vector(given.y, "y", len(frame))) if target else None
        whole = history_frame(frame, links, known, tables.get(HISTORY))
        tables = {**tables, HISTORY: whole.native}
    return past_of(contents, frame, tables)
