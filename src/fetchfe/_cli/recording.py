"""What a plan remembers of the files from which it learned. No path is part of that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from fetchfe._cli.files.numerals import PLAIN
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan import file
from fetchfe._plan.contents import Contents, Reading
from fetchfe._table.cells import plain_marks
from fetchfe._table.schema import Field
from fetchfe._table.values import Kind


class Rules(NamedTuple):
    """How a file was read before the library saw its cells."""

    missing: tuple[str, ...] = ()
    decimal: Any = None
    dates: Mapping[str, Field] = {}  # of the columns that had a format

    def applied(self, field: Field) -> Field:
        """A file that shows no decimal mark leaves the field's as it was."""
        decimal = None if self.decimal == PLAIN else self.decimal
        marks = dict.fromkeys([*field.missing, *plain_marks(self.missing, decimal)])
        changes: dict[str, Any] = {"missing": tuple(marks)}
        if field.kind is Kind.NUMBER and decimal:
            changes["decimal"] = decimal
        if field.kind is Kind.DATE and (own := self.dates.get(field.label)):
            changes |= {"date_format": own.date_format, "first_year": own.first_year}
        return msgspec.structs.replace(field, **changes)


def noted(
    contents: Contents, options: Mapping[str, Any], main: Rules, related: Mapping[str, Rules]
) -> Contents:
    """With further `options` in its record, and each file's rules in the fields of its table."""

    def ruled(name: str | None, *fields: Field) -> tuple[Field, ...]:
        rules = main if name in (None, HISTORY) else related.get(str(name), Rules())
        return tuple(map(rules.applied, fields))

    def linked(table: Table) -> Table:
        return msgspec.structs.replace(
            table,
            parent_keys=ruled(table.parent, *table.parent_keys),
            keys=ruled(table.name, *table.keys),
            fields=ruled(table.name, *table.fields),
            time=table.time and ruled(table.name, table.time)[0],
        )

    schema, record = contents.schema, contents.record
    time = schema.time and main.applied(schema.time)
    decimal = contents.reading.decimal if main.decimal in (None, PLAIN) else main.decimal
    contents = replace(
        contents,
        fields=ruled(None, *contents.fields),
        schema=msgspec.structs.replace(schema, tables=tuple(map(linked, schema.tables)), time=time),
        reading=Reading(plain_marks(main.missing, decimal), decimal),
        record=record and msgspec.structs.replace(record, options={**record.options, **options}),
    )
    # A formula that reads a linked table holds that table's fields, so it is parsed anew.
    return contents if contents.schema == schema else file.decode(file.encode(contents), "The fit")


def with_remarks(contents: Contents, excluded: Sequence[str], warned: Sequence[str]) -> Contents:
    """With further excluded columns in its record, and warnings ahead of the search's own."""
    record, about = contents.record, contents.about
    if record:
        record = msgspec.structs.replace(record, excluded=(*record.excluded, *excluded))
    warnings = tuple(dict.fromkeys([*warned, *about.warnings]))
    return replace(contents, record=record, about=msgspec.structs.replace(about, warnings=warnings))
