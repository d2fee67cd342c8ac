"""Comparing a file of any size with a plan's training rows."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fetchfe._cli import doubts
from fetchfe._cli.files import writing
from fetchfe._cli.files.loading import Reader
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._errors import FetchError
from fetchfe._plan import drift
from fetchfe._plan.contents import Contents
from fetchfe._report.wording import counted, encodable, visible
from fetchfe._table.frame import as_pandas
from fetchfe._table.values import Kind

FOUND = 3  # the exit status; 1 is for bad input and 2 for a mistyped command


def check_file(
    contents: Contents,
    source: Source,
    tables: Mapping[str, Any],
    output: Path | None,
    report: Path | None,
) -> int:
    drift.profile_in(contents)  # an older plan is refused before the file is read
    sample, rows, unread = _read(contents, source)
    if not rows:
        raise FetchError(f"{source.path} has a header, but no rows.")
    comparison = replace(drift.compare(contents, sample, tables, unread), rows=rows)
    findings = comparison.findings().astype(str).map(visible)
    for column, finding in zip(findings["column"], findings["finding"], strict=True):
        print(encodable(f"{column}: {finding}", sys.stdout.encoding or "utf-8"))
    if output:
        _write(findings, output, source.delimiter)
    if report:
        from fetchfe._report.drift import write_page

        write_page(report, contents, comparison)
    count = counted(len(findings), "finding") if len(findings) else "No findings"
    written = " and ".join(str(path) for path in (output, report) if path)
    say(f"{count} in {counted(rows, 'row')}.{written and f' Wrote {written}.'}")
    return FOUND if len(findings) else 0


def _read(contents: Contents, source: Source) -> tuple[pa.Table, int, dict[str, str]]:
    """An even sample of the rows, their number, and the fault in each column with a bad cell."""
    required = set(map(str, contents.required))
    present = required.intersection(source.names)
    if required and not present and (hint := source.header_hint(contents.required[0])):
        raise FetchError(f"{source.path} has none of the plan's columns.{hint}")
    fields = {f.label: f for f in (*contents.linking, *contents.fields) if f.label in present}
    reader = Reader(source, fields.values(), source.batches)
    watched = not source.typed and source.options.skip_footer != 0
    batches = doubts.watch_ends(source.batches(), source.path) if watched else source.batches()
    random, rows, unread = np.random.default_rng(0), 0, dict[str, str]()
    parts, lots = list[pa.Table](), np.empty(0)
    for batch in batches:
        columns = {}
        for name, field in fields.items():
            try:
                columns[name] = reader.read(name, batch, rows)
                if field.kind is not Kind.TEXT and name not in unread:
                    field.read(as_pandas(columns[name]))
            except FetchError as error:
                unread.setdefault(name, str(error))
        columns = {n: pa.nulls(len(batch)) if n in unread else columns[n] for n in fields}
        parts.append(pa.table(columns))
        rows, lots = rows + len(batch), np.append(lots, random.random(len(batch)))
        if len(lots) > 2 * drift.COMPARED_ROWS and fields:
            drawn = np.sort(np.argsort(lots)[: drift.COMPARED_ROWS])
            parts, lots = [_joined(parts).take(drawn)], lots[drawn]
    sample = _joined(parts)
    # Rows that came after the last draw must not outnumber the earlier ones.
    drawn = np.sort(np.argsort(lots)[: drift.COMPARED_ROWS])
    return sample.take(drawn) if fields else sample, rows, unread


def _joined(parts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts, promote_options="default")


def _write(findings: pd.DataFrame, path: Path, delimiter: str | None) -> None:
    table = pa.table({name: pa.array(findings[name].tolist(), pa.string()) for name in findings})
    writing.write_file(path, iter([table]), writing.choose_delimiter(path, delimiter))
