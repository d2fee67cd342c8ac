"""What one cell means as a number or a label."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

MISSING_MARKS = frozenset(
    {"", "-", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"}  # noqa: RUF001
)
TRUTH_VALUES = {"true": 1.0, "false": 0.0}

_PLAIN_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)


def is_null(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or cell != cell


def decoded(cell: Any) -> Any:
    """Bytes as the text that they spell."""
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def is_blank(cell: Any) -> bool:
    """Whether a cell in a column of numbers or dates stands for a missing value."""
    cell = decoded(cell)
    return cell.strip().lower() in MISSING_MARKS if isinstance(cell, str) else is_null(cell)


def as_number(cell: Any) -> float | None:
    """The cell's number, NaN if it is blank or infinite, and None if it is something else."""
    if type(cell) in (float, int) and -1e308 < cell < 1e308:  # the usual case, and so the first
        return float(cell)
    if isinstance(cell, str | bytes):
        text = decoded(cell).strip().lower()
        if not _PLAIN_NUMBER.fullmatch(text):
            return math.nan if text in MISSING_MARKS else TRUTH_VALUES.get(text)
    elif isinstance(cell, timedelta):
        return cell.total_seconds()
    elif isinstance(cell, np.timedelta64):
        return math.nan if is_null(cell) else pd.Timedelta(cell).total_seconds()
    elif not isinstance(cell, float | int | Real | Decimal | np.bool_):
        return math.nan if is_null(cell) else None
    number = float(Decimal(cell) if isinstance(cell, int) else cell)  # a huge int would raise
    return number if math.isfinite(number) else math.nan


def as_label(cell: Any) -> str | None:
    """The cell as text, in which 1 and 1.0 are both "1", and spaces around it do not count."""
    if isinstance(cell, str):
        return str(cell).strip(" ")
    if is_null(cell):
        return None
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def as_level(cell: Any) -> str | None:
    """The label, in which it also does not count how an accent, a text or a decimal is stored."""
    if isinstance(cell, Decimal) and cell.is_finite():
        digits = format(cell, "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    label = as_label(decoded(cell))
    return label and unicodedata.normalize("NFC", label)


def as_interval(cell: Any) -> str | None:
    """The level, without the .0 that pandas adds to whole ends once there is a gap among them."""
    level = as_level(cell)
    return level and re.sub(r"\.0(?=[],)])", "", level)


def unpacked(series: pd.Series) -> pd.Series:
    """The column in a type that all of pandas can work on."""
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    stored = series.array.__arrow_array__()
    if str(stored.type) == "halffloat":
        return pd.Series(stored.to_numpy(), name=series.name)
    with suppress(NotImplementedError):  # which pandas raises for string views, among others
        if series.dtype.type and not hasattr(stored.type, "extension_name"):
            return series
    return pd.Series(stored.to_pylist(), name=series.name, dtype=object)


def float_type(dtype: Any) -> Any:
    """The NumPy type of the floats that a column stores in any way; None if it holds none."""
    if isinstance(dtype, pd.CategoricalDtype):
        return float_type(dtype.categories.dtype)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return float_type(pd.ArrowDtype(dtype.pyarrow_dtype.value_type))
    return getattr(dtype, "numpy_dtype", dtype).type if dtype.kind == "f" else None


def distinct_cells(series: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct cells (-1 for null), and those cells."""
    try:
        codes, distinct = pd.factorize(series)
    except NotImplementedError:  # for 16-bit floats, and some of Arrow's types
        codes, distinct = pd.factorize(np.fromiter(series.array, object, len(series)))
    found, narrow = distinct.tolist(), float_type(series.dtype)
    if narrow in (np.float16, np.float32):  # as doubles, they would be spelt with other digits
        found = [cell if is_null(cell) else narrow(cell) for cell in found]
    return codes.astype(np.int64, copy=False), found
