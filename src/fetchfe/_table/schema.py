"""A fitted column type, and the conversion of any later values to it."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pandas as pd

from fetchfe._table import cells, dates, readers
from fetchfe._table.spellings import FIRST_YEAR
from fetchfe._table.values import Kind, Name, Scalar, Values, narrowed, of_one_row

Unit = Literal["step", "s", "ms", "us", "ns"]

# A step is read as a day, so that windows, ages and slopes come out in steps.
_TICKS = {"step": Fraction(86_400)} | {
    unit: Fraction(1, 1_000**power) for power, unit in enumerate(["s", "ms", "us", "ns"])
}


class Field(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """One input column as it was at fit. It governs how every later table is read."""

    name: Name
    kind: Kind
    date_format: str | None = None
    timezone: str | None = None
    zero_padded: bool = False
    single_precision: bool = False  # its keys are 32-bit floats, which the double 9.99 is not
    half_precision: bool = False
    # The accented letters of a text column, which SQLite must be told. Plans of format 1 lack it,
    # and match texts as they are stored.
    accented: str | None = None
    intervals: bool = False
    missing: tuple[str, ...] = ()  # the user's marks of a missing value, such as "-999"
    decimal: Literal[".", ","] | None = None  # of numbers as text, which may then group digits
    first_year: Annotated[int, msgspec.Meta(ge=1, le=9900)] = FIRST_YEAR  # that two digits mean
    unit: Unit | None = None  # of a time that is given as a number: a step, or Unix time

    @property
    def label(self) -> str:
        """The name by which formulas know this column."""
        return str(self.name)

    @property
    def bits(self) -> int:
        """The width of the floats to which its numbers are rounded."""
        return 16 if self.half_precision else 32 if self.single_precision else 64

    @property
    def tick(self) -> Fraction:
        """The seconds in its `unit`."""
        return _TICKS[self.unit or "s"]

    @property
    def spell(self) -> Callable[[Any], str | None]:
        """What turns a cell of a text column into its level."""
        if self.intervals:
            return cells.as_interval
        return cells.as_label if self.accented is None else cells.as_level

    @cached_property
    def missing_values(self) -> list[float]:
        """The numbers, or the seconds of the dates, for which its `missing` marks stand."""
        if self.kind is Kind.DATE and not self.unit:
            found = dates.read_dates(self.missing, self.date_format, self.timezone, self.first_year)
        else:
            found = narrowed(np.array(cells.marked_numbers(self.missing), float), self.bits)
        return np.unique(found[~np.isnan(found)]).tolist()

    @property
    def reader(self) -> partial[Any]:
        """What reads a column. The Python export prints this very call."""
        read: Callable[..., Values]
        rules: dict[str, Any]
        if self.kind is Kind.TEXT:
            read, rules = readers.read_text, {"spell": self.spell, "zero_padded": self.zero_padded}
        elif self.unit:
            read = readers.read_ticks
            rules = {"tick": self.tick.as_integer_ratio(), "decimal": self.decimal}
        elif self.kind is Kind.DATE:
            read, rules = readers.read_date, {"first_year": self.first_year}
            rules |= {"date_format": self.date_format, "timezone": self.timezone}
        else:
            read, rules = readers.read_number, {"decimal": self.decimal, "bits": self.bits}
        return partial(read, self.name, missing=self.missing, **rules)

    def read(self, series: pd.Series) -> Values:
        return self.reader(series)

    def read_cell(self, cell: Any) -> Values:
        """Read one value as a column of one row."""
        return of_one_row(self.scalar(cell))

    def scalar(self, cell: Any) -> Scalar:
        """What `read` makes of the cell in any column."""
        if type(cell).__hash__ is None:  # such as a list, which is refused
            readers.factorize(self.name, pd.Series([cell], dtype=object))
        if self.kind is Kind.TEXT:
            return readers.cell_label(self.name, cell, self.spell, self.missing, self.zero_padded)
        if self.kind is not Kind.DATE:
            number = readers.cell_number(self.name, cell, self.missing, self.decimal)
            return number if self.bits == 64 else narrowed(np.array([number]), self.bits).item()
        seconds = dates.cell_seconds(cell, self.date_format, self.timezone, self.first_year)
        if seconds is None or self.unit:
            return np.asarray(self.read(pd.Series([cell], dtype=object))).item()
        return np.nan if self.missing and seconds in self.missing_values else seconds
