"""Writing a file's rows with a plan's features beside them."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli import doubts
from fetchfe._cli.files import writing
from fetchfe._cli.files.numerals import is_text, read_numbers
from fetchfe._cli.files.retyping import Conversion, choose_conversions
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._errors import FetchError, listing
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._report.wording import counted
from fetchfe._table.values import Kind

Featured = tuple[pa.Table, pa.Table]  # rows as the file has them, and their computed columns

_LINKED_BATCH_CELLS = 10_000_000  # each batch sorts the linked tables anew
_WRITTEN_ROWS = 20_000


def transform_file(
    plan: Plan, source: Source, output: Path | None, tables: Mapping[str, Any]
) -> None:
    """Only one batch of rows is in memory at a time, besides the linked tables."""
    contents = plan._contents
    check_columns(contents, source)
    required = list(map(str, contents.required))
    used = {field.label for field in (*contents.needed, *contents.linking)}
    # Numbers that no formula reads still show which decimal mark the file uses.
    decimal = source.find_decimal(_columns_of(plan, source, Kind.NUMBER), source.batches()) or "."
    numbers = [field.label for field in contents.needed if field.kind is Kind.NUMBER]
    categories = (field.label for field in contents.needed if field.kind is Kind.TEXT)
    levels = {name: doubts.fitted_levels(contents.states, name) for name in categories}
    computed = _computed_columns(contents)

    def featured() -> Iterator[Featured]:
        batches, rows = source.batches(_LINKED_BATCH_CELLS if tables else None), 0
        watched = not source.typed and source.options.skip_footer != 0
        for batch in doubts.watch_ends(batches, source.path) if watched else batches:
            columns = {name: batch[name] for name in required}
            columns |= {name: source.with_gaps(batch[name], decimal) for name in used}
            texts = (name for name in numbers if is_text(columns[name]))
            columns |= {name: read_numbers(name, columns[name], decimal, rows) for name in texts}
            for name in list(levels):
                cells = columns[name]
                if is_text(cells) and doubts.warn_of_spelling(name, cells, levels[name]):
                    del levels[name]  # once is enough
            result = plan.transform(pa.table(columns), tables) if computed else batch
            yield batch, result.select(computed)
            rows += len(batch)

    _write_features(plan, source, source.batches(), featured(), decimal, output)


def check_columns(contents: Contents, source: Source) -> None:
    if absent := [name for name in contents.required if str(name) not in source.names]:
        raise FetchError(
            f"{source.path} lacks {listing(absent)}, which the plan needs. "
            f"Its columns are {listing(source.names)}.{source.header_hint(absent[0])}"
        )


def write_training_rows(
    plan: Plan, source: Source, saved: pa.Table, features: Any, decimal: str | None, output: Path
) -> None:
    """`features` is the library's frame for the `saved` rows."""
    features = features.rename(columns=str)
    computed = pa.table({n: pa.array(features[n]) for n in _computed_columns(plan._contents)})
    starts = range(0, len(saved), _WRITTEN_ROWS)
    slices = ((saved.slice(i, _WRITTEN_ROWS), computed.slice(i, _WRITTEN_ROWS)) for i in starts)
    _write_features(plan, source, [saved], slices, decimal or ".", output)


def _write_features(
    plan: Plan,
    source: Source,
    batches: Iterable[pa.Table],
    featured: Iterable[Featured],
    decimal: str,
    output: Path | None,
) -> None:
    """Write the columns that pass through and then the computed ones, to a file or to stdout."""
    passed = _passed_columns(plan, source)
    # A name takes the plan's letter case, as in the library, but keeps the file's spaces.
    spaced = zip(source.names, source.saved_names, strict=True)
    headings = {name: saved for name, saved in spaced if name.strip() == saved.strip()}
    names = [headings.get(name, name) for name in passed]
    retyped = writing.is_typed(output) and not source.typed
    conversions: dict[str, Conversion] = {}
    if retyped:  # a column's type depends on all of its rows, so this takes a pass of its own
        numbers, texts = (_columns_of(plan, source, kind) for kind in (Kind.NUMBER, Kind.TEXT))
        conversions = choose_conversions(source, batches, decimal, numbers, texts)
    commas = decimal == "," and not source.typed and not writing.is_typed(output)
    rows = 0

    def joined() -> Iterator[pa.Table]:
        nonlocal rows
        for batch, features in featured:
            old = [batch[name] for name in passed]
            if retyped:
                old = [_retyped(source, batch[n], conversions.get(n), decimal) for n in passed]
            new = [_as_written(column, commas) for column in features.columns]
            rows += len(batch)
            yield pa.table([*old, *new], [*names, *features.column_names])

    delimiter = writing.choose_delimiter(output, source.delimiter)
    if output is None:
        writing.write_text(sys.stdout.buffer, joined(), delimiter)
        sys.stdout.flush()
    else:
        writing.write_file(output, joined(), delimiter)
        added = counted(len(plan.formulas), "new feature")
        say(f"Wrote {counted(rows, 'row')} with {added} to {output}.")


def _computed_columns(contents: Contents) -> list[str]:
    return [*(str(c.name) for c in contents.categories), *(o.name for o in contents.outputs)]


def _passed_columns(plan: Plan, source: Source) -> list[str]:
    """All but the inputs that the plan drops, replaces or protects, in the file's order."""
    contents = plan._contents
    left_out = {f.label for f in contents.fields if f.name not in contents.kept}
    left_out |= {str(category.name) for category in contents.categories}
    left_out |= set(map(str, contents.record.protected if contents.record else ()))
    passed = [name for name in source.names if name not in left_out]
    if clashes := [output.name for output in contents.outputs if output.name in passed]:
        raise FetchError(
            f"{source.path} already has {listing(clashes)}, which the plan adds. "
            "Use the file as it was before transform, or rename those columns."
        )
    return passed


def _columns_of(plan: Plan, source: Source, kind: Kind) -> list[str]:
    names = (field.label for field in plan._contents.fields if field.kind is kind)
    return [name for name in names if name in source.names]


def _retyped(
    source: Source, column: pa.ChunkedArray, convert: Conversion | None, decimal: str
) -> pa.ChunkedArray:
    if convert:
        return convert(source.with_gaps(column, decimal))
    return pc.if_else(pc.equal(column, ""), None, column)


def _as_written(column: pa.ChunkedArray, commas: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):  # Parquet gives a category back only if it is text
        return column.cast(pa.dictionary(column.type.index_type, pa.string()))
    return pc.replace_substring(column.cast(pa.string()), ".", ",") if commas else column
