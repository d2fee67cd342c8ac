"""Reading the target, and deciding which task it poses."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from fetchfe._errors import FetchError, unknown, warn
from fetchfe._table import cells
from fetchfe._table.frame import as_pandas
from fetchfe._table.infer import infer_field, is_categorical, text_field
from fetchfe._table.schema import Field
from fetchfe._table.spellings import MONTH_ALONE, TIME_ALONE
from fetchfe._table.values import Floats, Keys, Kind, as_keys, missing_mask

TASKS = ("regression", "classification", "binary", "multiclass")
MAX_CLASSES = 100
MAX_CHANNELS = 10
_MOST_INFERRED_CLASSES = 10
_LIKELY_MISSING = cells.MISSING_MARKS - {"none", "-"}  # these two are common names of classes
_DECLARE = 'If its values name classes, set task="classification" (--task).'


@dataclass(frozen=True)
class Target:
    """Numbers to predict, or positions in `classes`, with each row's weight."""

    values: Floats
    weight: Floats
    name: str = "target"
    classes: tuple[str, ...] = ()
    followed: tuple[int, ...] = ()  # the classes that features and residuals are made for
    originals: Any = None  # the classes as the user gave them, for their model and metric

    @property
    def task(self) -> str:
        if not self.classes:
            return "regression"
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def channel_labels(self) -> tuple[str | None, ...]:
        return tuple(self.classes[i] for i in self.followed) or (None,)

    @cached_property
    def channels(self) -> Floats:
        """The target as columns of numbers: itself, or an indicator per followed class."""
        if not self.classes:
            return np.column_stack([self.values])  # residuals have a column per channel already
        return (self.values[:, None] == np.array(self.followed)).astype(float)

    def only(self, label: str | None) -> "Target":
        return self if label is None else replace(self, followed=(self.classes.index(label),))

    def __getitem__(self, rows: Any) -> "Target":
        values, weight = self.values[rows], self.weight[rows]
        return type(self)(values, weight, self.name, self.classes, self.followed, self.originals)

    def __len__(self) -> int:
        return len(self.values)


def read_vector(values: Any, what: str, rows: int) -> pd.Series:
    """A value per row, matched to the table by position."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0].rename(None)
    elif isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = pd.Series(values.to_flat_index() if isinstance(values, pd.MultiIndex) else values)
    if nw.dependencies.is_into_series(values) or isinstance(values, pa.Array):
        values = as_pandas(values)
    if not isinstance(values, pd.Series):
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise FetchError(f"{what} should be a 1d array, but has the shape {array.shape}.")
        values = pd.Series(array.ravel())
        if array.dtype == object:
            values = values.infer_objects()
    if len(values) != rows:
        raise FetchError(f"The table has {rows} rows, but {what} has {len(values)}.")
    return values


def read_target(
    y: Any,
    rows: int,
    task: str | None = None,
    sample_weight: Any = None,
    missing: tuple[str, ...] = (),
) -> Target:
    """`missing` are the marks of a missing value in the file of a plan's fit."""
    if y is None:
        raise FetchError("fetchfe requires y to be passed, but the target y is None.")
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    series = read_vector(y, "y", rows)
    name = "target" if series.name is None else str(series.name) or "target"
    if not rows:
        raise FetchError("The table has no rows (0 samples), so nothing can be learned.")
    if missing:
        series = series.mask(missing_mask(Field(name, Kind.TEXT, missing=missing).read(series)))
    declared = task not in (None, "regression")
    field = infer_field(name, series, declared, remedy=_DECLARE)
    if field.kind is Kind.DATE and (declared or (task is None and _are_periods(field, series))):
        field = text_field(name)
    if task == "regression" and field.kind is Kind.TEXT:
        field = Field(name, Kind.NUMBER)  # reading then names the first cell that is no number
    if field.missing:
        raise FetchError(
            f"The target {name!r} holds numbers, except for {field.missing[0]!r}. Drop those rows "
            "(name it in --missing and pass --drop-missing-target)."
        )
    values = field.read(series)
    if count := int(missing_mask(values).sum()):
        raise FetchError(
            f"The target {name!r} is missing (NaN) or infinite in {count} of {rows} rows, first in "
            f"row {missing_mask(values).argmax() + 1}. Drop or fill those rows."
        )
    keys = as_keys(values)
    if len(keys.levels) < 2:
        raise FetchError(f"The target {name!r} has one class or value, so nothing can be learned.")
    if field.kind is Kind.DATE:
        raise FetchError(
            f"The target {name!r} holds dates. Predict a number of days instead. {_DECLARE}"
        )
    weight = _read_weight(sample_weight, rows)

    if task == "regression" or (task is None and not _names_classes(field.kind, keys)):
        assert not isinstance(values, Keys)
        return Target(values, weight, name)
    if len(keys.levels) > MAX_CLASSES:
        raise FetchError(
            f"The target {name!r} has {len(keys.levels)} classes; the limit is {MAX_CLASSES}."
        )
    if task in ("binary", "multiclass") and (task == "binary") != (len(keys.levels) == 2):
        raise FetchError(
            f"The target {name!r} has {len(keys.levels)} classes, so the task is not {task}. "
            'Set task="classification" (--task) for any number.'
        )
    labels = ("False", "True") if field.kind is Kind.BOOLEAN else map(cells.as_label, keys.levels)
    commonest = np.argsort(-keys.sizes(), kind="stable")[:MAX_CHANNELS]
    followed = (1,) if len(keys.levels) == 2 else tuple(sorted(commonest.tolist()))
    first_rows = np.unique(keys.codes, return_index=True)[1]
    given = series.take(first_rows).tolist()
    # Models and metrics take no intervals, tuples, decimals and the like for classes.
    is_plain = all(isinstance(cell, str | Real | np.bool_) for cell in given)
    originals = np.array(given if is_plain else keys.levels.tolist())
    classes = tuple(map(str, labels))
    if marks := [label for label in classes if label.strip().lower() in _LIKELY_MISSING]:
        found = f"The target {name!r} has a class that usually marks a missing value"
        advice = (
            "If it does, drop those rows (name it in --missing and pass --drop-missing-target)."
        )
        if not declared and not is_categorical(series.dtype):
            raise FetchError(f"{found}: {marks[0]!r}. {advice} {_DECLARE}")
        warn(f"{found}. {advice}", quoting=f"It is {marks[0]!r}.")
    return Target(keys.codes.astype(float), weight, name, classes, followed, originals)


def _are_periods(field: Field, series: pd.Series) -> bool:
    """Months, times of day and categories name classes, as a date on its own does not."""
    return (
        field.date_format in (MONTH_ALONE, TIME_ALONE)
        or is_categorical(series.dtype)
        or isinstance(series.iloc[0], pd.Period)
    )


def _names_classes(kind: Kind, keys: Keys) -> bool:
    """Text does, two values do, and so do a few whole numbers that repeat."""
    if kind is not Kind.NUMBER or len(keys.levels) == 2:
        return True
    few = len(keys.levels) <= min(_MOST_INFERRED_CLASSES, len(keys) // 3)
    return few and bool((keys.levels % 1 == 0).all())


def _read_weight(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    series = read_vector(sample_weight, "sample_weight", rows)
    weight = np.asarray(Field(str(series.name or "sample_weight"), Kind.NUMBER).read(series))
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise FetchError("sample_weight must hold numbers that are finite and not negative.")
    if not weight.any():
        raise FetchError("sample_weight is zero for every row.")
    return weight / weight[weight > 0].mean()
