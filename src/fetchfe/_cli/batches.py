"""Reading a file of any size for a plan. Only one batch of its rows is in memory at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files import doubts
from fetchfe._cli.files.loading import Reader
from fetchfe._cli.files.numerals import is_text, tidy
from fetchfe._cli.files.source import Source
from fetchfe._errors import FetchError, listing
from fetchfe._plan import training_rows
from fetchfe._plan.contents import Contents
from fetchfe._plan.plan import Plan
from fetchfe._table.frame import Frame, as_pandas
from fetchfe._table.values import Kind

Featured = tuple[pa.Table, pa.Table]  # rows as the file has them, and their computed columns

_LINKED_BATCH_CELLS = 10_000_000  # each batch sorts the linked tables anew


def featured(
    plan: Plan, source: Source, tables: Mapping[str, Any], frozen: bool
) -> tuple[Iterator[Featured], str | None]:
    """The batches with their features, and the file's decimal mark."""
    contents = plan._contents
    check_columns(contents, source)
    used = {field.label for field in (*contents.needed, *contents.linking)}
    # Numbers that no formula reads still show which decimal mark the file uses.
    reader = Reader(source, [*contents.linking, *contents.fields], source.batches)
    if not frozen:
        training_rows.refuse(contents, _as_at_fit(contents, source, reader))
    categories = (field.label for field in contents.needed if field.kind is Kind.TEXT)
    levels = {name: _fitted_levels(contents.states, name) for name in categories}
    computed = computed_columns(contents)

    def batches() -> Iterator[Featured]:
        rows = 0
        for batch in doubts.watched_batches(source, _LINKED_BATCH_CELLS if tables else None):
            columns = {name: batch[name] for name in map(str, contents.required)}
            columns |= {name: reader.read(name, batch, rows) for name in used}
            for name in list(levels):
                cells = columns[name]
                if is_text(cells) and doubts.warn_of_spelling(name, cells, levels[name]):
                    del levels[name]  # once is enough
            result = plan.transform(pa.table(columns), tables, frozen=True) if computed else batch
            # A model's categories come in a pandas frame, also from an Arrow table.
            yield batch, pa.table({name: result[name] for name in computed})
            rows += len(batch)

    return batches(), reader.decimal


def sampled(contents: Contents, source: Source, size: int) -> tuple[pa.Table, int, dict[str, str]]:
    """An even sample of about one to two times `size` rows, the number of all rows, and the fault
    in each column that has a bad cell."""
    required = set(map(str, contents.required))
    present = required.intersection(source.names)
    if required and not present and (hint := source.header_hint(contents.required[0])):
        raise FetchError(f"{source.path} has none of the plan's columns.{hint}")
    fields = {f.label: f for f in (*contents.linking, *contents.fields) if f.label in present}
    reader = Reader(source, fields.values(), source.batches)
    random, rows, unread = np.random.default_rng(0), 0, dict[str, str]()
    sample, share = pa.table({}), 1.0
    for batch in doubts.watched_batches(source):
        columns = {}
        for name, field in fields.items():
            try:
                columns[name] = reader.read(name, batch, rows)
                if field.kind is not Kind.TEXT and name not in unread:
                    field.read(as_pandas(columns[name]))
            except FetchError as error:
                unread.setdefault(name, str(error))
        columns = {n: pa.nulls(len(batch)) if n in unread else columns[n] for n in fields}
        drawn = pa.table(columns).filter(random.random(len(batch)) < share) if fields else sample
        sample, rows = (
            pa.concat_tables([sample, drawn], promote_options="default"),
            rows + len(batch),
        )
        while len(sample) > 2 * size:
            sample, share = sample.filter(random.random(len(sample)) < 0.5), share / 2
    return sample, rows, unread


def computed_columns(contents: Contents) -> list[str]:
    return [*(str(c.column) for c in contents.categories), *(o.name for o in contents.outputs)]


def check_columns(contents: Contents, source: Source) -> None:
    if absent := [name for name in contents.required if str(name) not in source.names]:
        raise FetchError(
            f"{source.path} lacks {listing(absent)}, which the plan needs. "
            f"Its columns are {listing(source.names)}.{source.header_hint(absent[0])}"
        )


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


def _fitted_levels(states: Mapping[str, Any], name: str) -> list[str]:
    """The categories that a plan's statistics of this column have stored."""
    keys = (getattr(state, "keys", None) for call, state in states.items() if name in call)
    stored = (key for each in keys if isinstance(each, np.ndarray) for key in each.ravel().tolist())
    return [key for key in stored if isinstance(key, str)]
