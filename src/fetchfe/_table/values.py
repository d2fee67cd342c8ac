"""The two shapes that a column's values take: floats, or codes into distinct levels."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Name = str | int  # of a column
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

LEAST_INEXACT = 2.0**53  # from here on, two whole numbers can be one float
LONG_KEYS = "A key has 16 digits or more, and was a shorter number at fit. Fit again on such keys."


class Kind(StrEnum):
    """What a column holds. All but TEXT are stored as floats, with NaN for missing."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    CODE = "code"  # a number that names a category, such as a postcode
    TEXT = "text"
    DATE = "date"  # seconds since 1970 on the wall clock


@dataclass(frozen=True, slots=True)
class Keys:
    """Values as positions in `levels`, which are sorted floats or strings; -1 is missing."""

    codes: Indices
    levels: NDArray[Any]

    @classmethod
    def of_numbers(cls, values: Floats) -> "Keys":
        if len(values) == 1:  # one record at a time is too common to pay for a sort
            return cls(np.where(np.isnan(values), -1, 0), values[~np.isnan(values)])
        levels, codes = np.unique(values, return_inverse=True)
        known = np.count_nonzero(~np.isnan(levels))
        return cls(np.where(codes < known, codes, -1), levels[:known])

    @classmethod
    def of_labels(cls, labels: list[str | None], codes: Indices) -> "Keys":
        """Merge equal labels and sort them, so that the order of appearance leaves no trace."""
        levels = sorted({label for label in labels if label})
        position: dict[str | None, int] = {level: i for i, level in enumerate(levels)}
        recoded = np.array([*(position.get(label, -1) for label in labels), -1], dtype=np.int64)
        return cls(recoded[codes], np.array(levels, dtype=object))

    def spread(self, per_level: Any) -> Floats:
        """Give each row the number of its level, and NaN where it has none."""
        return np.append(np.asarray(per_level, dtype=float), np.nan)[self.codes]

    def sizes(self) -> Indices:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def compact(self) -> "Keys":
        """Without the levels that no row has."""
        used = self.sizes() > 0
        return Keys(np.append(np.cumsum(used) - 1, -1)[self.codes], self.levels[used])

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + self.levels.nbytes

    def __getitem__(self, rows: Any) -> "Keys":
        return Keys(self.codes[rows], self.levels)

    def __len__(self) -> int:
        return len(self.codes)


Values = Floats | Keys
Columns = dict[str, Values]
Scalar = float | str | None  # one row's value: a missing number is NaN, and a missing text None


def of_one_row(value: Scalar) -> Values:
    if isinstance(value, float):
        return np.array([value])
    return Keys.of_labels([value], np.zeros(1, np.int64))


def finite(values: Floats) -> Floats:
    """Turn infinities into missing values, without changing the array given.

    The result is contiguous: with AVX-512, NumPy may take another loop over a reversed view, whose
    logarithms and powers differ in the last bit.
    """
    values = np.asarray(values, order="C")
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def narrowed(values: Floats, bits: int) -> Floats:
    """Round to the nearest float of so many bits. What is too large for one becomes missing."""
    with np.errstate(over="ignore"):
        return finite(values.astype(f"float{bits}", copy=False).astype(float, copy=False))


def as_keys(values: Values) -> Keys:
    return values if isinstance(values, Keys) else Keys.of_numbers(values)


def missing_mask(values: Values) -> NDArray[np.bool_]:
    return values.codes < 0 if isinstance(values, Keys) else np.isnan(values)


def take(columns: Columns, rows: Any) -> Columns:
    return {name: values[rows] for name, values in columns.items()}
