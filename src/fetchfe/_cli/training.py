"""Reading a file with its target, as the arguments that the library takes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fetchfe._cli import doubts
from fetchfe._cli.arguments import read_date_format
from fetchfe._cli.files.loading import as_frame
from fetchfe._cli.files.numerals import is_text
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._cli.recording import Rules
from fetchfe._cli.required import read_required
from fetchfe._errors import FetchError, overheard
from fetchfe._report.wording import counted
from fetchfe._table.infer import MAX_COLUMNS, infer_field
from fetchfe._table.schema import Field
from fetchfe._table.values import missing_mask

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True)
class Roles:
    """The columns that the options name."""

    target: str
    groups: str | None = None
    weight: str | None = None
    time_order: str | bool | None = None  # True for the order of the rows
    drop_missing_target: bool = False
    categorical: Sequence[str] = ()
    exclude: Sequence[str] = ()
    protected: Sequence[str] = ()
    required: Sequence[str] = ()  # each FORMULA or NAME=FORMULA
    date_formats: Sequence[str] = ()  # each FORMAT or COLUMN=FORMAT

    def found_in(self, source: Source) -> "Roles":
        """Those of single columns, spelt as the file does."""
        given = self.groups, self.weight, self.time_order
        others: list[Any] = [source.column(n) if isinstance(n, str) else n for n in given]
        _refuse_target(target := source.column(self.target), others)
        return Roles(target, others[0], others[1], others[2], self.drop_missing_target)

    @property
    def recorded(self) -> dict[str, Any]:
        """Options for a plan's record, of which the library sees only the values."""
        options = {
            "groups_column": self.groups,
            "weight_column": self.weight,
            "drop_missing_target": self.drop_missing_target,
        }
        return {name: value for name, value in options.items() if value}


@dataclass(frozen=True)
class Training:
    saved: pa.Table  # as the file has it
    rules: Rules
    roles: Roles
    data: dict[str, Any]  # for `fit`, `evaluate` or `refit`
    warnings: Sequence[str]  # about its cells; they name no file, so that a plan can keep them
    whole: pd.DataFrame | None  # with the target and the rows that lack one, if there are such


def read_training(
    source: Source, given: Roles, related: Collection[str] = ()
) -> tuple[Training, dict[str, Any]]:
    """The rows of a fit, and the settings for `FetchTransformer` that name its columns."""
    if (width := len(source.names)) - 1 > MAX_COLUMNS:
        raise FetchError(
            f"{source.path} has {width:,} columns; the limit is {MAX_COLUMNS:,} and the target."
        )
    roles = given.found_in(source)
    categorical, exclude = (
        list(map(source.column, _names(source, lists)))
        for lists in (given.categorical, given.exclude)
    )
    # The library looks for a protected column in the related tables too.
    protected = [
        (source.find(name) or name.strip()) if related else source.column(name)
        for name in _names(source, given.protected)
    ]
    _refuse_target(roles.target, [*categorical, *exclude, *protected])
    hidden = roles.groups, roles.weight
    exclude += [n for n in source.names if n in hidden or _PANDAS_INDEX.fullmatch(n)]
    date_format = read_date_format(given.date_formats)
    if isinstance(date_format, dict):
        date_format = {source.column(name): pattern for name, pattern in date_format.items()}
    dated = date_format if isinstance(date_format, dict) else {}
    settings = {
        "categorical": categorical or None,
        "exclude": list(dict.fromkeys(exclude)) or None,
        "protected": protected or None,
        "required": read_required(given.required, source),
        "date_format": date_format,
        "time_order": roles.time_order,
    }
    as_text = {*categorical, *exclude} - {roles.weight, roles.time_order} | {*dated}
    seen = [name for name in source.names if name not in (*exclude, *protected)]
    return read_rows(source, roles, seen, as_text), settings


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
        if not source.typed:
            doubts.warn_of_units(saved)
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
    return Training(
        saved, Rules(tuple(source.options.missing), decimal), roles, data, warned, whole
    )


def _names(source: Source, lists: Sequence[str]) -> list[str]:
    """Commas separate names, unless the whole is the name of a column."""
    return [name for text in lists for name in ([text] if source.find(text) else text.split(","))]


def _refuse_target(target: str, others: Collection[object]) -> None:
    if target in others:
        raise FetchError(
            f"{target!r} is the target, so no other option can name it. To say that it holds "
            "classes, pass --task classification."
        )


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
