"""The files that a command applies a saved plan to, read as the plan's fit read its own."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa

import fetchfe
from fetchfe._cli.batches import check_columns
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.groups import LaterFiles, Roles, read_date_format
from fetchfe._cli.messages import say
from fetchfe._cli.tables import DataFiles
from fetchfe._cli.training import Training, read_rows
from fetchfe._errors import FetchError
from fetchfe._history.schema import HISTORY


def in_memory(*parts: pd.DataFrame | pd.Series) -> Source:
    frame = pd.concat(parts, axis=1)
    table = pa.table({str(name): _whole(pa.array(frame[name])) for name in frame})
    return Source(Path("the table of labels"), ReadOptions(), table=table)


def _whole(column: pa.Array) -> pa.Array:
    """A text file's numbers are read as floats, but an id should be written as it came."""
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64()) if pa.types.is_floating(column.type) else column
    return column


class Inputs:
    """The first file holds the rows, unless the plan has a question, which makes them.

    `roles` are given for rows that have their targets.
    """

    def __init__(self, plan: "fetchfe.Plan", given: LaterFiles, roles: Roles | None = None) -> None:
        self._plan, self._given, self._roles = plan, given, roles
        self.files = DataFiles(given, asks=bool(plan.question))
        if plan.question:
            self.files.take_date_formats(given.date_format, None)
            if roles:
                roles.refuse("has no use, since the plan's question makes the rows")

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that the plan reads. Rows with targets are their own history."""
        return self.files.tables(self._plan._contents, own_history=self._roles is not None)

    def new_rows(self, at: str | None) -> Source:
        if self.files.main:
            if at:
                raise FetchError("--at needs a plan that was fitted with --predict.")
            return self._source(self.files.main)
        rows = fetchfe.Labels.of(self._plan, self.tables).rows_at(at)
        say(f"The rows are as of {rows.iloc[:1, -1].astype(str).item()}.")
        return in_memory(rows)

    def training(self) -> Training:
        contents, tables = self._plan._contents, self.tables
        if self.files.main:
            source = self._source(self.files.main)
        else:
            labels = fetchfe.Labels.of(self._plan, tables)
            source = in_memory(labels.X, labels.y)
        check_columns(contents, source)
        roles = self._roles_in(source)
        inputs = {field.label for field in contents.fields if field.label in source.names}
        if roles.target in inputs:
            raise FetchError(
                f"{roles.target!r} is an input of the plan, so it cannot be the target."
            )
        formats = contents.options.get("date_format")
        order = str(roles.order or contents.options.get("time_order"))
        inferred = {roles.target, roles.weight, order}
        inferred -= formats.keys() if isinstance(formats, dict) else set()
        fields = [*contents.linking, *contents.fields]
        rows = read_rows(source, roles, inputs, set(source.names) - inferred, fields)
        links = [table for table in contents.links if table.name == HISTORY]
        if links and rows.whole is not None:
            tables = {**tables, HISTORY: rows.history(links, tables.get(HISTORY), contents.inputs)}
        rows.data.update(tables=tables, time_order=roles.order)
        return rows

    def _source(self, path: Path) -> Source:
        contents, given = self._plan._contents, self._given
        return Source(
            path,
            replace(given.reading, missing=[*contents.reading.missing, *given.reading.missing]),
            contents.reading.decimal,
            [*contents.inputs, contents.about.target],
            read_date_format(given.date_format),
        )

    def _roles_in(self, source: Source) -> Roles:
        """A role that is not given is the fit's."""
        contents, roles = self._plan._contents, replace(self._roles or Roles())
        fitted = {
            "target": (contents.about.target, "the plan's target"),
            "groups": (contents.options.get("groups_column"), "which the fit had as --groups"),
            "weight": (contents.options.get("weight_column"), "which the fit had as --weight"),
        }
        for role, (name, what) in fitted.items():
            if name is not None and not getattr(roles, role):
                if not source.find(name):
                    raise FetchError(
                        f"{source.path} lacks {name!r}, {what}. Name the column with --{role}."
                    )
                setattr(roles, role, name)
        roles.drop_missing_target |= bool(contents.options.get("drop_missing_target"))
        return roles.found_in(source)
