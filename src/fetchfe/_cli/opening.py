"""The files that a command applies a saved plan to: its rows, and the linked tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from typer import Context

import fetchfe
from fetchfe._cli.arguments import ROLES, check_data, read_date_format, read_options, refuse_options
from fetchfe._cli.files.source import Source
from fetchfe._cli.files.writing import check_format
from fetchfe._cli.logs import Rows
from fetchfe._cli.messages import say
from fetchfe._cli.paths import check_outputs
from fetchfe._cli.tables import TablesFile
from fetchfe._errors import FetchError
from fetchfe._plan.plan import Plan


class Inputs:
    """The first file holds the rows, unless the plan has a question, which makes them."""

    def __init__(self, plan: Plan, context: Context) -> None:
        check_data(context, plan)
        given = context.params
        self._plan, self._given, files = plan, given, list(given["data"] or ())
        self._main = None if plan.question else Path(files.pop(0))
        self.links = TablesFile(given["tables"], files, read_options(given))
        if plan.question:
            self.links.take_date_formats(given["date_format"] or (), None)
        elif given.get("at"):
            raise FetchError("--at needs a plan that was fitted with --predict.")

    def check_outputs(self, role: str, outputs: Mapping[str, Path | None]) -> None:
        """`role` is what a message calls the plan."""
        data = {"the data": self._main} if self._main else {}
        check_outputs({role: Path(self._given["plan"]), **data, **self.links.files}, outputs)
        if output := outputs["--output"]:
            check_format(output)

    def new_rows(self) -> tuple[Source, dict[str, Any]]:
        """With the tables that the plan reads."""
        tables = self.links.tables(self._plan._contents)
        if self._main:
            return self._file(self._main), tables
        rows = fetchfe.Labels.of(self._plan, tables).rows_at(self._given["at"])
        say(f"The rows are as of {rows.iloc[:1, -1].astype(str).item()}.")
        return Rows(rows), tables

    def labelled_rows(self) -> tuple[Source | None, dict[str, Any]]:
        """No rows if the plan has a question. Rows with targets are their own history."""
        if not self._main:
            refuse_options(
                self._given, ROLES, "has no use, since the plan's question makes the rows"
            )
        tables = self.links.tables(self._plan._contents, own_history=True)
        return self._file(self._main) if self._main else None, tables

    def _file(self, path: Path) -> Source:
        """Read as the plan's training file was, with any further marks of --missing."""
        contents, given = self._plan._contents, self._given
        marks = dict.fromkeys([*contents.reading.missing, *(given["missing"] or ())])
        return Source(
            path,
            read_options({**given, "missing": marks}),
            contents.reading.decimal,
            [*contents.inputs, contents.about.target],
            read_date_format(given["date_format"] or ()),
        )
