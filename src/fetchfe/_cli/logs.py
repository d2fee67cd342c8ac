"""Rows that a question makes from an event log, in the place of a data file."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import fetchfe
from fetchfe._cli.files.options import ReadOptions
from fetchfe._cli.files.source import Source
from fetchfe._cli.tables import TablesFile
from fetchfe._cli.training import Roles
from fetchfe._errors import FetchError, overheard
from fetchfe._report.wording import visible


class Rows(Source):
    """A table in memory, which is read like a Parquet file."""

    def __init__(self, *parts: pd.DataFrame | pd.Series) -> None:
        frame = pd.concat(parts, axis=1)
        self._table = pa.table({str(name): _whole(pa.array(frame[name])) for name in frame})
        self.path, self.options, self.typed = Path("the table of labels"), ReadOptions(), True
        self.date_format = self.delimiter = self._grid = self._usual_decimal = None
        self.names = self.saved_names = self._table.column_names

    def batches(self, cells: int | None = None) -> Iterator[pa.Table]:
        yield self._table

    def load(self) -> pa.Table:
        return self._table


def _whole(column: pa.Array) -> pa.Array:
    """A text file's numbers are read as floats, but an id should be written as it came."""
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64()) if pa.types.is_floating(column.type) else column
    return column


def asked(
    question: dict[str, Any], links: TablesFile, roles: Roles, quiet: bool
) -> tuple[Rows, Roles, dict[str, Any]]:
    """The training rows for the arguments of `Labels`, and their options for `FetchTransformer`."""
    settings = links.settings()
    if settings["history"] is not None:
        raise FetchError("With --predict the log is each row's past, so remove [history].")
    if (within := settings["horizon"]) is None:
        raise FetchError("Say how far ahead --predict looks, as in --within 30D.")
    with overheard() as warned:
        labels = fetchfe.Labels(**question, within=within, tables=settings["related"])
    links.warnings += warned
    for line in () if quiet else str(labels).splitlines():
        print(visible(line), file=sys.stderr)
    options = labels.options
    roles = replace(
        roles,
        target=str(labels.y.name),
        time_order=options.pop("time_order"),
        exclude=[*roles.exclude, *map(str, options.pop("exclude"))],
    )
    return Rows(labels.X, labels.y), roles, options
