"""A plan's formulas and names, with statistics from other rows."""

import warnings
from dataclasses import replace
from typing import Any

import msgspec

from fetchfe._errors import FetchWarning
from fetchfe._expr.computing import Fitter
from fetchfe._plan import batch, building
from fetchfe._plan.contents import Contents, Record
from fetchfe._search.record import stamped
from fetchfe._table.infer import text_field
from fetchfe._table.schema import Field
from fetchfe._table.values import Columns, Keys
from fetchfe._upkeep.rows import Given, Rows, read_rows


def refit(contents: Contents, given: Given) -> Contents:
    return _refit(contents, given)[0]


def refit_transform(contents: Contents, given: Given) -> tuple[Contents, Any]:
    contents, rows, fitter = _refit(contents, given)
    values = building.training_values(fitter, contents)
    return contents, batch.assemble(contents, rows.frame, rows.sample.columns, values)


def _refit(contents: Contents, given: Given) -> tuple[Contents, Rows, Fitter]:
    rows, record = read_rows(contents, given), contents.record or Record()
    if contents.options.get("sample_weight") and given.sample_weight is None:
        message = "The plan was fitted with sample_weight (--weight), but is refitted without."
        warnings.warn(message, FetchWarning, stacklevel=4)
    if given.sample_weight is None:  # the command line records where weights came from
        options = {name: v for name, v in record.options.items() if name != "weight_column"}
        record = msgspec.structs.replace(record, options=options)
    if given.time_order is not None:
        order = given.time_order if isinstance(given.time_order, bool) else str(given.time_order)
        record = msgspec.structs.replace(record, options=record.options | {"time_order": order})
    fitter = rows.sample.fitter(record.seed or 0)
    fields = tuple(_with_new_letters(field, rows.sample.columns) for field in contents.fields)
    renewed = building.renewed(replace(contents, fields=fields), fitter)
    renewed = stamped(renewed, record, rows.sample, searched=False)
    # The gain was measured with the statistics of the fit's own rows.
    gain = contents.about.gain if _same_rows(contents, renewed) else None
    about = msgspec.structs.replace(contents.about, rows=len(rows.sample), gain=gain)
    return replace(renewed, about=about), rows, fitter


def _same_rows(old: Contents, new: Contents) -> bool:
    if old.record is None or new.record is None:
        return False
    return msgspec.structs.replace(old.record, version=new.record.version) == new.record


def _with_new_letters(field: Field, columns: Columns) -> Field:
    if field.accented is None or not isinstance(values := columns.get(field.label), Keys):
        return field
    letters = {*field.accented, *(text_field(field.name, values.levels).accented or "")}
    return msgspec.structs.replace(field, accented="".join(sorted(letters)))
