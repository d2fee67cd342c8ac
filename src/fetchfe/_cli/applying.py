"""Writing a file's rows with a plan's features beside them."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli import doubts, passing
from fetchfe._cli.files import writing
from fetchfe._cli.files.loading import Reader
from fetchfe._cli.files.numerals import is_text, tidy
from fetchfe._cli.files.retyping import Conversion, choose_conversions
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._cli.training import Training
from fetchfe._errors import FetchError, listing
from fetchfe._plan import training_rows
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._report.wording import counted
from fetchfe._table.frame import Frame
from fetchfe._table.values import Kind

Featured = tuple[pa.Table, pa.Table]  # rows as the file has them, and their computed columns

_LINKED_BATCH_CELLS = 10_000_000  # each batch sorts the linked tables anew
_WRITTEN_ROWS = 20_000


def transform_file(
    plan: Plan,
    source: Source,
    output: Path | None,
    tables: Mapping[str, Any],
    asked: Collection[str],
    frozen: bool,
) -> None:
    """Only one batch of rows is in memory at a time, besides the linked tables."""
    contents = plan._contents
    check_columns(contents, source)
    required = list(map(str, contents.required))
    used = {field.label for field in (*contents.needed, *contents.linking)}
    # Numbers that no formula reads still show which decimal mark the file uses.
    reader = Reader(source, [*contents.linking, *contents.fields], source.batches)
    if not frozen:
        training_rows.refuse(contents, _as_at_fit(contents, source, reader))
    categories = (field.label for field in contents.needed if field.kind is Kind.TEXT)
    levels = {name: doubts.fitted_levels(contents.states, name) for name in categories}
    computed = passing.computed_columns(contents)

    def featured() -> Iterator[Featured]:
        batches, rows = source.batches(_LINKED_BATCH_CELLS if tables else None), 0
        watched = not source.typed and source.options.skip_footer != 0
        for batch in doubts.watch_ends(batches, source.path) if watched else batches:
            columns = {name: batch[name] for name in required}
            columns |= {name: reader.read(name, batch, rows) for name in used}
            for name in list(levels):
                cells = columns[name]
                if is_text(cells) and doubts.warn_of_spelling(name, cells, levels[name]):
                    del levels[name]  # once is enough
            result = plan.transform(pa.table(columns), tables, frozen=True) if computed else batch
            yield batch, _in_arrow(result, computed)
            rows += len(batch)

    passed = passing.for_new_rows(contents, source, asked)
    _write_features(plan, source, passed, source.batches(), featured(), reader.decimal, output)
    unused = {f.label for f in contents.fields} - passing.unchanged(contents) - set(asked)
    if output and (extra := [heading for name, heading in passed.items() if name in unused]):
        say(f"It also has {listing(extra)}, which the model does not take.")


def _in_arrow(features: Any, names: Iterable[str]) -> pa.Table:
    """A model's categories come in a pandas frame, also from an Arrow table."""
    return pa.table({name: features[name] for name in names})


def _as_at_fit(contents: Contents, source: Source, reader: Reader) -> Iterator[Frame]:
    """The file's inputs, without the rows that the fit would have left out."""
    inputs = [field.label for field in contents.fields if field.label in source.names]
    target = contents.options.get("drop_missing_target") and source.find(contents.about.target)
    for batch in source.batches():
        table = pa.table({name: reader.read(name, batch) for name in inputs})
        if target:
            y = reader.read(target, batch)
            y = tidy(y) if is_text(y) and contents.about.task == "regression" else y
            table = table.filter(pc.invert(pc.is_null(y, nan_is_null=True)))
        yield Frame(table)


def check_columns(contents: Contents, source: Source) -> None:
    if absent := [name for name in contents.required if str(name) not in source.names]:
        raise FetchError(
            f"{source.path} lacks {listing(absent)}, which the plan needs. "
            f"Its columns are {listing(source.names)}.{source.header_hint(absent[0])}"
        )


def write_training_rows(
    plan: Plan,
    source: Source,
    training: Training,
    features: Any,
    asked: Collection[str],
    output: Path,
) -> None:
    """`features` is the library's frame for the training rows."""
    contents, saved, roles = plan._contents, training.saved, training.roles
    computed = _in_arrow(features.rename(columns=str), passing.computed_columns(contents))
    starts = range(0, len(saved), _WRITTEN_ROWS)
    slices = ((saved.slice(i, _WRITTEN_ROWS), computed.slice(i, _WRITTEN_ROWS)) for i in starts)
    protected = contents.record.protected if contents.record else ()
    others = {roles.target, roles.weight, roles.groups, *asked} - set(protected)
    passed = passing.for_training(contents, source, others)
    _write_features(plan, source, passed, [saved], slices, training.rules.decimal, output)


def _write_features(
    plan: Plan,
    source: Source,
    passed: Mapping[str, str],
    batches: Iterable[pa.Table],
    featured: Iterable[Featured],
    decimal: str | None,
    output: Path | None,
) -> None:
    """Write the columns that pass through and then the computed ones, to a file or to stdout."""
    decimal, marks = decimal or ".", {f.label: f.missing for f in plan._contents.fields}

    def unmarked(batch: pa.Table) -> pa.Table:
        names = batch.column_names
        return pa.table({n: source.with_nulls(batch[n], decimal, marks.get(n, ())) for n in names})

    retyped = writing.is_typed(output) and not source.typed
    conversions: dict[str, Conversion] = {}
    if retyped:  # a column's type depends on all of its rows, so this takes a pass of its own
        numbers, texts = (_columns_of(plan, source, kind) for kind in (Kind.NUMBER, Kind.TEXT))
        conversions = choose_conversions(source, map(unmarked, batches), decimal, numbers, texts)
    commas = decimal == "," and not source.typed and not writing.is_typed(output)
    rows = 0

    def joined() -> Iterator[pa.Table]:
        nonlocal rows
        for batch, features in featured:
            old = [batch[name] for name in passed]
            if retyped:
                cells = unmarked(batch.select([name for name in passed if name in conversions]))
                old = [
                    conversions[n](cells[n]) if n in conversions else _nulled(batch[n])
                    for n in passed
                ]
            new = [_as_written(column, commas) for column in features.columns]
            rows += len(batch)
            yield pa.table([*old, *new], [*passed.values(), *features.column_names])

    delimiter = writing.choose_delimiter(output, source.delimiter)
    if output is None:
        writing.write_text(sys.stdout.buffer, joined(), delimiter)
        sys.stdout.flush()
    else:
        writing.write_file(output, joined(), delimiter)
        added = counted(len(plan.formulas), "new feature")
        say(f"Wrote {counted(rows, 'row')} with {added} to {output}.")


def _columns_of(plan: Plan, source: Source, kind: Kind) -> list[str]:
    names = (field.label for field in plan._contents.fields if field.kind is kind)
    return [name for name in names if name in source.names]


def _nulled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(column, ""), None, column)


def _as_written(column: pa.ChunkedArray, commas: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):  # Parquet gives a category back only if it is text
        return column.cast(pa.dictionary(column.type.index_type, pa.string()))
    return pc.replace_substring(column.cast(pa.string()), ".", ",") if commas else column
