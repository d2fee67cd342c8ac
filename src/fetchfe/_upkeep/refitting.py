"""A plan's formulas and names, with statistics from other rows."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import msgspec

from fetchfe._errors import FetchError, listing
from fetchfe._expr.linked import linked_parts
from fetchfe._fit.record import stamped
from fetchfe._plan import batch, building
from fetchfe._plan.contents import Contents, Record
from fetchfe._plan.drift import scope_of
from fetchfe._plan.shares import ANY, Share, Test
from fetchfe._plan.summaries import Profile, Summary
from fetchfe._plan.tables import GivenRows
from fetchfe._table.infer import text_field
from fetchfe._table.schema import Field
from fetchfe._table.values import Columns, Keys
from fetchfe._upkeep.rows import read_rows


def refit(contents: Contents, given: GivenRows) -> tuple[Contents, Callable[[], Any]]:
    """The new contents, and a function that gives these rows' cross-fitted features."""
    rows, record = read_rows(contents, given), contents.record or Record()
    if given.sample_weight is None:  # the command line records where weights came from
        options = {name: v for name, v in record.options.items() if name != "weight_column"}
        record = msgspec.structs.replace(record, options=options)
    if given.time_order is not None:
        order = given.time_order if isinstance(given.time_order, bool) else str(given.time_order)
        record = msgspec.structs.replace(record, options=record.options | {"time_order": order})
    fitter = rows.sample.fitter(record.seed or 0)
    fields = tuple(_with_new_letters(field, rows.sample.columns) for field in contents.fields)
    renewed = building.renewed(replace(contents, fields=fields), fitter)
    _check_losses(contents, renewed)
    renewed = stamped(renewed, record, rows.sample, searched=False)
    # The gain was measured with the statistics of the fit's own rows.
    gain = contents.about.gain if _same_rows(contents, renewed) else None
    about = msgspec.structs.replace(contents.about, rows=len(rows.sample), gain=gain)

    def features() -> Any:
        values = building.training_values(fitter, renewed)
        return batch.assemble(renewed, rows.frame, rows.sample.columns, values)

    return replace(renewed, about=about), features


def _check_losses(old: Contents, new: Contents) -> None:
    """Refuse rows that leave nothing of a column or a feature, where the old rows left something.

    A formula of a row's date alone may be constant, since the rows can all be of one month.
    """
    before, now = old.profile or Profile(), new.profile or Profile()
    test = Test.over(len(now.inputs) + len(now.features))

    def emptied(was: Summary | None, summary: Summary | None) -> bool:
        if summary is None or summary.known:
            return False
        return was is None or test.rose(
            Share(summary.rows, summary.rows, was.missing, was.rows), ANY
        )

    def constant(was: Summary, summary: Summary) -> bool:
        repeats = max(summary.known - 1, 0)
        alike = Share(repeats, repeats, was.top, was.known)
        return summary.top == summary.known and test.rose(alike, ANY)

    read = dict.fromkeys(field.label for field in (*new.needed, *new.linking))
    columns = [name for name in read if emptied(before.inputs.get(name), now.inputs.get(name))]
    for table, summaries in now.tables.items():
        earlier = before.tables.get(table, {})
        columns += [
            f"{table}.{n}" for n, each in summaries.items() if emptied(earlier.get(n), each)
        ]
    features = []
    for output in (output for output in new.outputs if output.expr.text in before.features):
        expr = output.expr
        was, summary = before.features[expr.text], now.features[expr.text]
        may_rest = (
            not (expr.reads_others or linked_parts([expr])) and scope_of(before, expr) == "missing"
        )
        if emptied(was, summary) or (constant(was, summary) and not may_rest):
            features.append(output.name)
    faults = [f"{listing(columns)} would have no value"] * bool(columns)
    faults += [f"{listing(features)} would be constant or all missing"] * bool(features)
    if faults:
        raise FetchError(
            f"Refitted on these rows, {', and '.join(faults)}. plan.check(X) (fetchfe check) says "
            "what has changed. Mend the rows, drop those features, or fit a new plan."
        )


def _same_rows(old: Contents, new: Contents) -> bool:
    if old.record is None or new.record is None:
        return False
    marks = attrgetter("fingerprint", "table_fingerprints", "options")
    return bool(marks(old.record) == marks(new.record))


def _with_new_letters(field: Field, columns: Columns) -> Field:
    if field.accented is None or not isinstance(values := columns.get(field.label), Keys):
        return field
    letters = {*field.accented, *(text_field(field.name, values.levels).accented or "")}
    return msgspec.structs.replace(field, accented="".join(sorted(letters)))
