"""Running a search on a data file, and saving what it finds."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

import fetchfe
from fetchfe._cli import doubts
from fetchfe._cli.applying import Featured, write_features
from fetchfe._cli.files.loading import as_frame
from fetchfe._cli.files.numerals import PLAIN, is_text
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import describe, say
from fetchfe._errors import FetchError
from fetchfe._plan.contents import Reading
from fetchfe._report.terminal import print_findings
from fetchfe._report.wording import counted
from fetchfe._table.infer import MAX_COLUMNS, infer_field
from fetchfe._table.values import is_gap

INTERRUPTED = 130

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_WRITTEN_ROWS = 20_000


@dataclass(frozen=True)
class Roles:
    """The columns that the options name, as they were typed."""

    target: str
    groups: str | None = None
    weight: str | None = None
    time_order: str | bool | None = None  # True for the order of the rows
    categorical: Sequence[str] = ()
    exclude: Sequence[str] = ()
    date_formats: Sequence[str] = ()  # each FORMAT or COLUMN=FORMAT
    drop_missing_target: bool = False


@dataclass(frozen=True)
class Training:
    """A file as it was saved, and as the arguments that the library takes."""

    saved: pa.Table
    decimal: str | None
    data: dict[str, Any]  # for `fit`
    settings: dict[str, Any]  # for `FetchTransformer`


def fit_file(
    source: Source,
    roles: Roles,
    settings: dict[str, Any],
    plan_path: Path,
    output: Path | None = None,
    report: Path | None = None,
) -> int:
    """Return the exit status."""
    training = read_training(source, roles)
    search = fetchfe.FetchTransformer(**training.settings, **settings)
    if output:
        features = search.fit_transform(**training.data)
    else:
        search.fit(**training.data)
    interrupted = search.stopped_by_ == "interrupt"
    if interrupted and plan_path.exists() and not (search.formulas_ or search.plan_.dropped):
        say(f"Interrupted before any feature was confirmed, so {plan_path} is left as it was.")
        return INTERRUPTED
    mark: Any = None if training.decimal == PLAIN else training.decimal
    reading = Reading(tuple(source.options.missing), mark)
    plan = fetchfe.Plan(replace(search.plan_._contents, reading=reading))

    def save_rows(path: Path) -> None:
        computed = [column.name for column in plan._contents.outputs]
        featured = _slices(training.saved, features[computed])
        write_features(plan, source, [training.saved], featured, training.decimal or ".", path)

    def save_report(path: Path) -> None:
        search.report(path)
        say(f"Saved the report to {path}.")

    failures = _attempt(plan.save, plan_path)
    try:
        print_findings(search._findings)
        if not failures:
            what = "Interrupted. Saved the best plan so far" if interrupted else "Saved the plan"
            say(f"{what} to {plan_path}.")
    finally:  # also when standard output is closed or full
        failures += _attempt(save_rows, output) + _attempt(save_report, report)
    if failures:
        raise FetchError(" ".join(failures))
    return INTERRUPTED if interrupted else 0


def _attempt(write: Callable[[Path], None], path: Path | None) -> list[str]:
    """What went wrong, if anything. One failure must not cost the other results of a search."""
    try:
        if path:
            write(path)
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else describe(error)
        prefix = f"Cannot write {path}: "
        return [f"{prefix}{str(cause).removeprefix(prefix).removesuffix('.')}."]
    return []


def read_training(source: Source, roles: Roles) -> Training:
    if (width := len(source.names)) - 1 > MAX_COLUMNS:
        raise FetchError(
            f"{source.path} has {width:,} columns; the limit is {MAX_COLUMNS:,} and the target."
        )
    column = source.column

    def columns(lists: Sequence[str]) -> list[str]:
        """Commas separate names, unless the whole is the name of a column."""
        parts = ([text] if source.find(text) else text.split(",") for text in lists)
        return [column(name) for names in parts for name in names]

    target = column(roles.target)
    groups, weight = (
        None if name is None else column(name) for name in (roles.groups, roles.weight)
    )
    order = column(roles.time_order) if isinstance(roles.time_order, str) else roles.time_order
    categorical, exclude = columns(roles.categorical), columns(roles.exclude)
    if target in (groups, weight, order, *categorical, *exclude):
        raise FetchError(
            f"{target!r} is the target, so no other option can name it. To say that it holds "
            "classes, pass --task classification."
        )
    exclude += [n for n in source.names if n in (groups, weight) or _PANDAS_INDEX.fullmatch(n)]
    date_format = _date_format(roles.date_formats)
    if isinstance(date_format, dict):
        date_format = {column(name): pattern for name, pattern in date_format.items()}
    dated = date_format if isinstance(date_format, dict) else {}

    saved = source.load()
    as_text = {*categorical, *exclude, *dated} - {weight, order} | {*dated}
    if not len(saved):
        raise FetchError(f"{source.path} has a header, but no rows.")
    X, decimal = as_frame(source, saved, as_text)
    if not source.typed:
        doubts.warn_of_units(saved, source.path)
    gaps = _rows_without_target(X[target], roles.drop_missing_target)
    if gaps.any():
        X, saved = X[~gaps].reset_index(drop=True), saved.filter(~gaps)
    for name in (name for name in source.names if name == groups or name not in exclude):
        if pd.api.types.is_float_dtype(X[name]) and not source.typed:
            doubts.warn_of_serial_dates(name, X[name])
        elif is_text(saved[name]) and not pd.api.types.is_float_dtype(X[name]):
            cells = source.with_gaps(saved[name])
            doubts.warn_of_spelling(name, cells)
            if name not in as_text:
                doubts.warn_of_signs(name, cells)
    data = {
        "y": X.pop(target),
        "X": X,
        "groups": None if groups is None else X[groups],
        "sample_weight": None if weight is None else X[weight],
    }
    settings = {
        "categorical": categorical or None,
        "exclude": list(dict.fromkeys(exclude)) or None,
        "date_format": date_format,
        "time_order": order,
    }
    return Training(saved, decimal, data, settings)


def _rows_without_target(y: pd.Series, droppable: bool) -> NDArray[np.bool_]:
    # Declared a category, text is not checked for stray words, which the library does later.
    field = infer_field(str(y.name), y, declared=not pd.api.types.is_numeric_dtype(y))
    gaps = is_gap(field.read(y))
    share = f"{gaps.sum():,} of {counted(len(y), 'row')}"
    if gaps.all():
        raise FetchError(f"The target {y.name!r} is missing in every row.")
    if gaps.any() and not droppable:
        raise FetchError(
            f"The target {y.name!r} is missing or infinite in {share}, first in data row "
            f"{gaps.argmax() + 1:,}. Fill them, or leave them out with --drop-missing-target."
        )
    if gaps.any():
        say(f"Left out {share}, in which the target {y.name!r} is missing.")
    return gaps


def _date_format(given: Sequence[str]) -> str | dict[str, str] | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    if not all("=" in text for text in given):
        raise FetchError("Give --date-format once as FORMAT, or each time as COLUMN=FORMAT.")
    return dict(text.rsplit("=", 1) for text in given) or None


def _slices(saved: pa.Table, features: pd.DataFrame) -> Iterator[Featured]:
    computed = pa.table({name: pa.array(features[name]) for name in features.columns})
    for start in range(0, len(saved), _WRITTEN_ROWS):
        yield saved.slice(start, _WRITTEN_ROWS), computed.slice(start, _WRITTEN_ROWS)
