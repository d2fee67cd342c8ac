"""The files that commands write: which of a file's columns go beside the features, and how."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.batches import Featured, computed_columns
from fetchfe._cli.files import delimited, writing
from fetchfe._cli.files.retyping import Retyping
from fetchfe._cli.files.source import Source
from fetchfe._cli.groups import check_outputs, split_names
from fetchfe._cli.messages import say
from fetchfe._cli.training import Training
from fetchfe._errors import FetchError, listing
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._report.wording import counted
from fetchfe._table.values import Kind

_NAMES_AN_ID = re.compile(r"(?i:(?<![a-z])(id|uuid|guid|key)(?![a-z]))|[a-z](Id|ID|Key)$")
_WRITTEN_ROWS = 20_000


def protected(contents: Contents) -> set[str]:
    return set(map(str, contents.record.protected if contents.record else ()))


def asked_columns(source: Source, lists: list[str], protected: Collection[str]) -> list[str]:
    """Those that --passthrough names."""
    names = list(map(source.column, split_names(lists, source.find)))
    if refused := [name for name in names if name in protected]:
        raise FetchError(f"{listing(refused)} is protected, so --passthrough cannot name it.")
    return names


def for_new_rows(contents: Contents, source: Source, asked: Collection[str]) -> dict[str, str]:
    """All but the inputs that the plan replaces. Ids, keys and times stay even so."""
    schema = contents.schema
    keys = (key for table in schema.tables if not table.parent for key in table.parent_keys)
    linking = {*(key.label for key in keys), str(contents.options.get("time_order"))}
    replaced = {
        field.label
        for field in contents.fields
        if field.name not in contents.dropped
        and not (field.kind is Kind.DATE or field.label in linking)
        and not _NAMES_AN_ID.search(field.label)
    }
    passed = set(source.names) - replaced - protected(contents)
    return _headings(contents, source, {*passed, *unchanged(contents), *asked})


def unchanged(contents: Contents) -> set[str]:
    return set(map(str, contents.kept)) - {str(category.name) for category in contents.categories}


def _headings(contents: Contents, source: Source, passed: Collection[object]) -> dict[str, str]:
    """In the file's order. An input whose name its recoded form has taken gets another."""
    computed, inputs = computed_columns(contents), {field.label for field in contents.fields}
    headings = {}
    for name, saved in zip(source.names, source.saved_names, strict=True):
        if name in passed:
            # A name takes the plan's letter case, as in the library, but keeps the file's spaces.
            heading = saved if name.strip() == saved.strip() else name
            headings[name] = f"{name}_original" if name in inputs and name in computed else heading
    taken = [*computed, *(heading for name, heading in headings.items() if heading != name)]
    if clashes := [name for name in headings if name in taken and name not in inputs]:
        raise FetchError(
            f"{source.path} already has {listing(clashes)}, which the plan adds. "
            "Use the file as it was before transform, or rename those columns."
        )
    return headings


def write_training_rows(
    plan: Plan, rows: Training, features: Any, asked: Collection[str], output: Path
) -> None:
    """`features` is the library's frame. Beside them go the model's other inputs and the target."""
    contents, saved, roles = plan._contents, rows.saved, rows.roles
    features = features.rename(columns=str)
    computed = pa.table({name: features[name] for name in computed_columns(contents)})
    starts = range(0, len(saved), _WRITTEN_ROWS)
    slices = ((saved.slice(i, _WRITTEN_ROWS), computed.slice(i, _WRITTEN_ROWS)) for i in starts)
    others = {roles.target, roles.weight, roles.groups, *asked} - protected(contents)
    passed = _headings(contents, rows.source, unchanged(contents) | others)
    write(plan, rows.source, passed, [saved], slices, rows.rules.decimal, output)


def write(
    plan: Plan,
    source: Source,
    passed: Mapping[str, str],
    batches: Iterable[pa.Table],
    featured: Iterable[Featured],
    decimal: str | None,
    output: Path | None,
) -> None:
    """Write the columns that pass through and then the computed ones, to a file or to stdout."""
    retyping = None
    if writing.is_typed(output) and not source.typed:
        retyping = Retyping(source, batches, decimal or ".", plan._contents.fields)
    commas = decimal == "," and not source.typed and not writing.is_typed(output)
    rows = 0

    def joined() -> Iterator[pa.Table]:
        nonlocal rows
        for batch, features in featured:
            old = [retyping.apply(n, batch[n]) if retyping else batch[n] for n in passed]
            new = [_as_written(column, commas) for column in features.columns]
            rows += len(batch)
            yield pa.table([*old, *new], [*passed.values(), *features.column_names])

    delimiter = writing.choose_delimiter(output, source.delimiter)
    if output is None:
        delimited.write(sys.stdout.buffer, joined(), delimiter)
        sys.stdout.flush()
    else:
        writing.write_file(output, joined(), delimiter)
        added = counted(len(plan.formulas), "new feature")
        say(f"Wrote {counted(rows, 'row')} with {added} to {output}.")


def _as_written(column: pa.ChunkedArray, commas: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):  # Parquet gives a category back only if it is text
        return column.cast(pa.dictionary(column.type.index_type, pa.string()))
    return pc.replace_substring(column.cast(pa.string()), ".", ",") if commas else column


def write_lookups(
    tables: Mapping[str, pd.DataFrame], folder: Path, suffix: str, taken: Mapping[str, Any]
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


def write_texts(frame: pd.DataFrame, path: Path, delimiter: str | None) -> None:
    table = pa.table({name: pa.array(frame[name].tolist(), pa.string()) for name in frame})
    writing.write_file(path, iter([table]), writing.choose_delimiter(path, delimiter))
