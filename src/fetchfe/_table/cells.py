"""What one cell means as a number or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

MISSING_MARKS = frozenset(
    {"", "-", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"}  # noqa: RUF001
)
TRUTH_VALUES = {"true": 1.0, "false": 0.0}

_PLAIN_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_INEXACT = re.compile(r"[+-]?(0\d|\d{16})")  # codes that a float would confuse with others
SPACERS = "'\u2019 \u00a0\u2009\u202f"


def numeral_pattern(point: str, grouped: str = "") -> str:
    return rf"^[+-]?(((\d+{grouped})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$"


# By the decimal mark. Python and Arrow both read these patterns.
NUMERALS = {
    ".": numeral_pattern(r"\.", rf"|[1-9]\d{{0,2}}([,{SPACERS}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"),
    ",": numeral_pattern(",", rf"|[1-9]\d{{0,2}}([.{SPACERS}]\d{{3}})+"),
}


def is_null(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or cell != cell


def decoded(cell: Any) -> Any:
    """Bytes as the text that they spell."""
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def is_blank(cell: Any) -> bool:
    """Whether a cell in a column of numbers or dates stands for a missing value."""
    cell = decoded(cell)
    return cell.strip().lower() in MISSING_MARKS if isinstance(cell, str) else is_null(cell)


def is_marked(cell: Any, marks: tuple[str, ...], decimal: str | None = None) -> bool:
    """Whether the cell is one of the user's marks of a missing value, or the same number."""
    text = (as_level(cell) or "").strip()
    number = _quantity(text, decimal if isinstance(cell, str | bytes) else None)
    return text in marks or (number is not None and number in marked_numbers(marks))


def plain_marks(marks: Iterable[str], decimal: str | None) -> tuple[str, ...]:
    """The marks as a field holds them: trimmed, and a number with separators also without.

    None reads as two numbers. With decimal commas, 1.000 is held as 1000, and 9,999 also as 9.9990.
    """

    def is_clear(text: str) -> bool:
        return _quantity(text, None) in (None, _quantity(text, decimal))

    texts = [text for mark in marks if (text := as_level(mark.strip()))]
    numerals = filter(None, (_plain(text, decimal) for text in texts if decimal))
    padded = (text if is_clear(text) else f"{text}0" for text in numerals)
    return tuple(dict.fromkeys([*filter(is_clear, texts), *padded]))


@lru_cache
def marked_numbers(marks: tuple[str, ...]) -> tuple[float, ...]:
    return tuple(number for mark in marks if (number := _quantity(mark, None)) is not None)


def _quantity(text: str, decimal: str | None) -> float | None:
    plain = _plain(text, decimal) or _plain(text, None)
    return float(plain) if plain and not _INEXACT.match(plain) else None


def _plain(text: str, decimal: str | None) -> str | None:
    """A numeral as `float` takes it. None if the text is none."""
    text = text.strip().lower().replace("\u2212", "-")
    if decimal is None:
        return text if _PLAIN_NUMBER.fullmatch(text) else None
    if not re.match(NUMERALS[decimal], text, re.ASCII):
        return None
    return re.sub(f"[{'.' if decimal == ',' else ','}{SPACERS}]", "", text).replace(",", ".")


def as_number(cell: Any, decimal: str | None = None) -> float | None:
    """The cell's number, NaN if it is blank or infinite, and None if it is something else."""
    if type(cell) in (float, int) and -1e308 < cell < 1e308:  # the usual case, and so the first
        return float(cell)
    if isinstance(cell, str | bytes):
        text = decoded(cell).strip().lower()
        if (cell := _plain(text, decimal)) is None:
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
    """The level, without the .0 that pandas adds to whole ends once one of them is missing."""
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
