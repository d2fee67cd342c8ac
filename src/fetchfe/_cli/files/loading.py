"""A file's cells as the library takes them, once what holds for the whole file is applied."""

from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fetchfe._cli.files import doubts
from fetchfe._cli.files.numerals import Column, holds_quantities, is_text, read_numbers
from fetchfe._cli.files.source import Source
from fetchfe._table.centuries import split_format
from fetchfe._table.date_formats import check_date_format, find_format
from fetchfe._table.dates import has_zone
from fetchfe._table.frame import as_pandas
from fetchfe._table.readers import read_date
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind


class Reader:
    """Reads the columns of a plan's `fields`, a batch at a time.

    A file has one decimal mark, and a column one order of day and month. Any of its cells may prove
    those, so `batches` gives all rows anew at each call, and no value depends on its batch.
    """

    def __init__(
        self,
        source: Source,
        fields: Iterable[Field],
        batches: Callable[[], Iterable[pa.Table]],
        numbers: Collection[str] = (),
    ) -> None:
        self._source, self._batches = source, batches
        # A column can be a number to a formula and text as a key, which must keep every digit.
        fields = sorted(fields, key=lambda field: field.kind is Kind.TEXT)
        self._fields = {field.label: field for field in fields if field.label in source.names}
        known = (name for name, field in self._fields.items() if field.kind is Kind.NUMBER)
        self.numbers = [*known, *numbers]
        self.decimal = source.find_decimal(self.numbers, batches())
        self._formats: dict[str, str | None] = {}
        if isinstance(given := source.date_format or {}, str):
            given = {name: given for name, field in self._fields.items() if field.kind is Kind.DATE}
        for name, text in given.items():
            check_date_format(text)
            self._formats[source.column(name)] = text

    def read(self, name: str, batch: pa.Table, rows_before: int = 0) -> Column:
        field, mark = self._fields.get(name), self.decimal or "."
        column = self._source.with_nulls(batch[name], mark, field.missing if field else ())
        if name in self.numbers and is_text(column):
            return read_numbers(name, column, mark, rows_before)
        if field and field.kind is Kind.DATE and (own := self._format(field, column)):
            return as_moments(field, as_pandas(column), own)
        return column

    def _format(self, field: Field, column: Column) -> str | None:
        """The file's own, if it is given, or if the column has days in an order new to the plan."""
        name = field.label
        if name not in self._formats and is_text(column) and len(_foreign_days(field, column)):
            found = (_foreign_days(field, batch[name]).to_pylist() for batch in self._batches())
            days = sorted({day for each in found for day in each})
            try:
                field.read(pd.Series(days))
                self._formats[name] = None
            except ValueError:  # some day has no single reading of its own
                self._formats[name] = find_format(name, days, np.ones(len(days), int), None, "")
        return self._formats.get(name)


def _foreign_days(field: Field, column: Column) -> pa.Array:
    """The distinct days that are three numbers, with a separator that the fitted format lacks."""
    fitted = field.date_format or ""
    marks = "".join(m for m in "-/." if f"%d{m}%m" not in fitted and f"%m{m}%d" not in fitted)
    days = pc.extract_regex(column, rf"^\D*(?P<day>\d\d?[{marks}] ?\d\d?[{marks}] ?\d\d+)")
    return pc.struct_field(days, 0).drop_null().unique()


def as_moments(field: Field, cells: pd.Series, given: str) -> Column:
    """Texts in a given format as timestamps, which the field reads as it would have the texts."""
    date_format, first_year = split_format(given)
    zone = "UTC" if field.timezone and any(map(has_zone, cells.dropna().unique())) else None
    first_year = first_year or field.first_year
    seconds = read_date(field.name, cells, date_format, zone, first_year)
    micros = pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
    return pa.chunked_array([micros.cast(pa.timestamp("us", zone))])


def as_frame(
    source: Source, saved: pa.Table, as_text: Collection[str], fields: Collection[Field] = ()
) -> tuple[pd.DataFrame, str | None]:
    """The frame and the file's decimal mark. The library infers the types other than numbers.

    The columns of a plan's `fields` are read as those say, so a word among numbers is an error.
    """
    known = {*as_text, *(field.label for field in fields)}
    texts = (name for name in source.names if name not in known and is_text(saved[name]))
    numbers = [name for name in texts if holds_quantities(source.with_nulls(saved[name]))]
    reader = Reader(source, fields, lambda: [saved], numbers)
    table = pa.table({name: reader.read(name, saved) for name in source.names})
    if not source.typed:
        doubts.refuse_units(source, saved)
        if source.options.skip_footer != 0:
            doubts.refuse_totals(source, table)
    frame = pd.DataFrame({name: as_pandas(table[name]) for name in source.names}, copy=False)
    return frame, reader.decimal
