"""Reading a file with its target, as the fit behind a saved plan read its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fetchfe._cli.applying import check_columns
from fetchfe._cli.files.source import Source
from fetchfe._cli.training import Roles, Training, read_rows
from fetchfe._errors import FetchError
from fetchfe._history.own_past import history_frame
from fetchfe._history.schema import HISTORY
from fetchfe._plan.contents import Contents
from fetchfe._table.frame import Frame


def read_for_plan(contents: Contents, source: Source, given: Roles) -> Training:
    """A role that is not given is the fit's. An empty target stands for the plan's."""
    check_columns(contents, source)
    options = contents.options
    target = given.target or contents.about.target
    if not given.target and not source.find(target):
        raise FetchError(
            f"{source.path} lacks {target!r}, the plan's target. Name the column with --target."
        )
    roles = replace(
        given,
        target=target,
        groups=given.groups or _as_at_fit(source, options.get("groups_column"), "--groups"),
        weight=given.weight or _as_at_fit(source, options.get("weight_column"), "--weight"),
        drop_missing_target=given.drop_missing_target or bool(options.get("drop_missing_target")),
    ).found_in(source)
    inputs = {field.label for field in contents.fields if field.label in source.names}
    if roles.target in inputs:
        raise FetchError(f"{roles.target!r} is an input of the plan, so it cannot be the target.")

    formats = options.get("date_format")
    dated = formats.keys() if isinstance(formats, dict) else set()
    order = str(roles.time_order or options.get("time_order"))
    inferred = {roles.target, roles.weight, order} - dated
    fields = [*contents.linking, *contents.fields]
    return read_rows(source, roles, inputs, set(source.names) - inferred, fields)


def with_whole_history(
    contents: Contents, training: Training, tables: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Rows without a target teach nothing, but are part of the history of later rows."""
    whole, links = training.whole, [table for table in contents.links if table.name == HISTORY]
    if whole is None or not links:
        return tables
    target = next((field for field in links[0].fields if field.label == links[0].target), None)
    known = (target, whole[training.roles.target]) if target else None
    history = history_frame(Frame(whole, contents.inputs), links, known, tables.get(HISTORY))
    return {**tables, HISTORY: history.native}


def _as_at_fit(source: Source, name: str | None, option: str) -> str | None:
    if name is None or source.find(name):
        return name
    raise FetchError(
        f"{source.path} lacks {name!r}, which the fit had as {option}. "
        f"Name the column with {option}."
    )
