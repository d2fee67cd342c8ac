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
    earlier, later = _read_columns(old, before), _read_columns(new, now)
    columns = [name for name, each in later.items() if _is_emptied(earlier.get(name), each, test)]
    features = []
    for output in new.outputs:
        if was := before.features.get((expr := output.expr).text):
            summary = now.features[expr.text]
            is_own = not (expr.reads_others or linked_parts([expr]))
            may_rest = is_own and scope_of(before, expr) == "missing"
            repeats = Share(summary.known - 1, summary.known - 1, was.top, was.known)
            is_constant = summary.top == summary.known > 0 and test.rose(repeats, ANY)
            if _is_emptied(was, summary, test) or (is_constant and not may_rest):
                features.append(output.name)
    faults = [f"{listing(columns)} would have no value"] * bool(columns)
    faults += [f"{listing(features)} would be constant or all missing"] * bool(features)
    if faults:
        raise FetchError(
            f"Refitted on these rows, {', and '.join(faults)}. plan.check(X) (fetchfe check) says "
            "what has changed. Mend the rows, drop those features, or fit a new plan."
        )


def _read_columns(contents: Contents, profile: Profile) -> dict[str, Summary]:
    read = {field.label for field in (*contents.needed, *contents.linking)}
    linked = {f"{t}.{n}": each for t, own in profile.tables.items() for n, each in own.items()}
    return {**{name: each for name, each in profile.inputs.items() if name in read}, **linked}


def _is_emptied(old: Summary | None, new: Summary, test: Test) -> bool:
    if new.known or old is None:
        return not new.known
    return test.rose(Share(new.rows, new.rows, old.missing, old.rows), ANY)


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
