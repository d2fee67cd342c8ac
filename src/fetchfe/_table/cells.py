"""What one cell means as a number, a label or a date."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._table.values import Floats

MISSING_MARKS = frozenset(
    {"", "-", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"}  # noqa: RUF001
)
TRUTH_VALUES = {"true": 1.0, "false": 0.0}
ISO = "ISO8601"

_NUMERAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)


def is_null(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or cell != cell


def is_blank(cell: Any) -> bool:
    """Whether a cell in a column of numbers or dates stands for a missing value."""
    return cell.strip().lower() in MISSING_MARKS if isinstance(cell, str) else is_null(cell)


def as_number(cell: Any) -> float | None:
    """The cell's number, NaN if it is blank or infinite, and None if it is something else."""
    if isinstance(cell, str):
        text = cell.strip().lower()
        if not _NUMERAL.fullmatch(text):
            return math.nan if text in MISSING_MARKS else TRUTH_VALUES.get(text)
    elif isinstance(cell, timedelta | np.timedelta64):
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


def parse_dates(cells: Sequence[Any], date_format: str) -> pd.DatetimeIndex:
    """Dates in one format, with NaT for cells that do not fit. Offsets become UTC."""
    stripped = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
    # pandas would read these two words as the time of the call.
    fixed = pd.Index(
        [None if cell in ("now", "today") else cell for cell in stripped], dtype=object
    )
    return pd.to_datetime(fixed, format=date_format, errors="coerce", utc=True)


def check_date_format(date_format: object) -> None:
    try:
        if not isinstance(date_format, str) or (date_format != ISO and "%" not in date_format):
            raise ValueError("it has no % code")
        parse_dates(["2000"], date_format)
    except (ValueError, re.error) as error:
        raise FetchError(
            f"{date_format!r} is not a date format such as '%d/%m/%Y': {error}."
        ) from None


def wall_seconds(dates: pd.DatetimeIndex, timezone: str | None) -> Floats:
    """Seconds since 1970 on the clock of `timezone`, or on the dates' own if there is none."""
    if dates.tz is not None:
        dates = (dates.tz_convert(timezone) if timezone else dates).tz_localize(None)
    microseconds = dates.as_unit("us").to_numpy()
    return np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64) / 1e6)
