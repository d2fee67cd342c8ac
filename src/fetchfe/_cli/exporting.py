"""Writing a plan as code, and its lookups as tables to load beside the query."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fetchfe._cli.files import writing
from fetchfe._cli.messages import say
from fetchfe._cli.paths import check_outputs
from fetchfe._errors import FetchError
from fetchfe._files import write_whole
from fetchfe._plan.contents import Contents
from fetchfe._report.wording import counted


def read_table_names(texts: Sequence[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise FetchError("Give --table-name as TABLE=NAME, as in orders=shop.orders.")
    return dict(text.split("=", 1) for text in texts)


def labels_query(contents: Contents, dialect: str, tables: Mapping[str, str]) -> str:
    """For the cutoffs of the fit."""
    from fetchfe._export.sql_labels import labels_sql
    from fetchfe._labels.question import of_plan

    return labels_sql(*of_plan(contents), dialect, tables)


def write_lookups(
    tables: Mapping[str, pd.DataFrame], folder: Path, suffix: str, taken: Mapping[str, Path]
) -> None:
    """A table's name follows from its rows, so those of other plans in the folder stay valid."""
    if not tables:
        say("The plan stores nothing per key, so the query needs no lookup table.")
        return
    if folder.exists() and not folder.is_dir():
        raise FetchError(f"--lookup-tables takes a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name}.{suffix}" for name in tables}
    check_outputs(taken, {f"the table {name}": path for name, path in paths.items()})
    files = {
        paths[name]: pa.table({heading: pa.array(frame[heading]) for heading in frame.columns})
        for name, frame in tables.items()
    }
    for path, table in files.items():
        writing.check_exact(path, table)
    for path, table in files.items():
        writing.write_file(path, iter([table]), ",")
    count = counted(len(tables), "lookup table")
    say(f"Wrote {count} to {folder}. Load each into the database under its file's name.")
    if suffix == "csv":
        say("CSV holds no types, so load keys such as 007 or NA as text, or the query stops.")


def write_code(code: str, output: Path | None) -> None:
    content = (code.rstrip("\n") + "\n").encode()
    if output:
        write_whole(output, content)
        say(f"Wrote {output}.")
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
