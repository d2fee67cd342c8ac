"""Reading a file with its target, as the arguments that the library takes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fetchfe._cli.files import doubts
from fetchfe._cli.files.loading import as_frame
from fetchfe._cli.files.numerals import is_text
from fetchfe._cli.files.source import Source
from fetchfe._cli.groups import Roles
from fetchfe._cli.messages import say
from fetchfe._cli.recording import Rules, noted
from fetchfe._cli.tables import DataFiles
from fetchfe._errors import FetchError, overheard
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan.contents import Contents
from fetchfe._report.wording import counted
from fetchfe._table.frame import Frame
from fetchfe._table.infer import MAX_COLUMNS, infer_field, infer_fields
from fetchfe._table.schema import Field
from fetchfe._table.values import missing_mask


@dataclass(frozen=True)
class Training:
    source: Source
    saved: pa.Table  # as the file has it
    rules: Rules
    roles: Roles
    data: dict[str, Any]  # for `fit`, `evaluate` or `refit`
    warnings: list[str]  # about its cells; they name no file, so that a plan can keep them
    whole: pd.DataFrame | None  # with the target and the rows that lack one, if there are such

    def history(self, links: Sequence[Table], earlier: Any, inputs: Any = None) -> Any:
        """Rows without a target teach nothing, but are part of the history of later rows."""
        from fetchfe._history.own_past import history_frame  # it loads Numba

        assert self.whole is not None
        target = next((field for field in links[0].fields if field.label == links[0].target), None)
        known = (target, self.whole[self.roles.target]) if target else None
        return history_frame(Frame(self.whole, inputs), links, known, earlier).native

    def noted_in(self, contents: Contents, files: DataFiles) -> Contents:
        """With how the files were read, which the library never saw."""
        roles = {
            "groups_column": self.roles.groups,
            "weight_column": self.roles.weight,
            "drop_missing_target": self.roles.drop_missing_target,
        }
        return noted(contents, {k: v for k, v in roles.items() if v}, self.rules, files.rules)


def for_fit(source: Source, roles: Roles, options: Mapping[str, Any], files: DataFiles) -> Training:
    """`options` are those of `FetchTransformer`."""
    if (width := len(source.names)) - 1 > MAX_COLUMNS:
        raise FetchError(
            f"{source.path} has {width:,} columns; the limit is {MAX_COLUMNS:,} and the target."
        )
    categorical, exclude, protected = (
        set(options[name] or ()) for name in ("categorical", "exclude", "protected")
    )
    dated = set(options["date_format"]) if isinstance(options["date_format"], dict) else set()
    as_text = (categorical | exclude) - {roles.weight, roles.time_order} | dated
    rows = read_rows(source, roles, set(source.names) - exclude - protected, as_text)
    if options["history"] is None:
        return rows
    earlier = files.earlier(source, rows.data["X"])
    if rows.whole is not None and earlier is not None:
        texts = exclude - {roles.time_order, *dated} | categorical  # none must read as a date
        fields = infer_fields(Frame(rows.whole), texts, options["date_format"])
        link = Table(HISTORY, (), (), tuple(fields), target=roles.target)
        earlier = rows.history([link], earlier)
    if (history := rows.whole if earlier is None else earlier) is not None:
        rows.data["tables"] = {HISTORY: history}
    return rows


def read_rows(
    source: Source,
    roles: Roles,
    seen: Collection[str],
    as_text: Collection[str],
    fields: Collection[Field] = (),
) -> Training:
    """`seen` are the columns that a model gets. Other than `as_text`, any may hold numbers."""
    saved = source.load()
    if not len(saved):
        raise FetchError(f"{source.path} has a header, but no rows.")
    with overheard() as warned:
        X, decimal = as_frame(source, saved, as_text, fields)
        missing = _rows_without_target(X[roles.target], roles.drop_missing_target)
        whole = X if missing.any() else None
        if missing.any():
            X, saved = X[~missing].reset_index(drop=True), saved.filter(~missing)
        watched = {*seen, roles.target, roles.groups}
        for name in (name for name in source.names if name in watched):
            if pd.api.types.is_float_dtype(X[name]) and not source.typed:
                doubts.warn_of_serial_dates(name, X[name])
            elif is_text(saved[name]) and not pd.api.types.is_float_dtype(X[name]):
                doubts.warn_of_spelling(name, source.with_nulls(saved[name]))
    data = {
        "y": X.pop(roles.target),
        "X": X,
        "groups": None if roles.groups is None else X[roles.groups],
        "sample_weight": None if roles.weight is None else X[roles.weight],
    }
    rules = Rules(tuple(source.options.missing), decimal)
    return Training(source, saved, rules, roles, data, warned, whole)


def _rows_without_target(y: pd.Series, droppable: bool) -> NDArray[np.bool_]:
    # Declared a category, text is not checked for stray words, which the library does later.
    field = infer_field(str(y.name), y, declared=not pd.api.types.is_numeric_dtype(y))
    missing = missing_mask(field.read(y))
    share = f"{missing.sum():,} of {counted(len(y), 'row')}"
    if missing.all():
        raise FetchError(f"The target {y.name!r} is missing in every row.")
    if missing.any() and not droppable:
        raise FetchError(
            f"The target {y.name!r} is missing or infinite in {share}, first in data row "
            f"{missing.argmax() + 1:,}. Fill them, or leave them out with --drop-missing-target."
        )
    if missing.any():
        say(f"Left out {share}, in which the target {y.name!r} is missing.")
    return missing
