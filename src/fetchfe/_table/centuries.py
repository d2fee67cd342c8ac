"""Which hundred years a column's two-digit years mean. The answer never depends on today's date."""

import re
from typing import Any

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._table.dates import read_dates
from fetchfe._table.spellings import FIRST_YEAR
from fetchfe._table.values import Floats

_LAST_YEAR = FIRST_YEAR + 99
_SURELY_PAST = 69  # and later two-digit years, which POSIX puts in the 1900s too
_SAMPLE = 200
_FROM = re.compile(r"(.*%y.*) from ([1-8]\d{3})")


def split_format(given: str) -> tuple[str, int | None]:
    """A user's "%d/%m/%y from 1930" as the format and the first year."""
    found = _FROM.fullmatch(given)
    return (found[1], int(found[2])) if found else (given, None)


def years_of(seconds: Floats) -> np.ndarray:
    return seconds[~np.isnan(seconds)].astype("M8[s]").astype("M8[Y]").astype(int) + 1970


def first_year_of_cells(name: object, cells: list[Any], date_format: str | None) -> int:
    """For the distinct cells of a column of dates."""

    def read(cells: list[Any], first_year: int) -> Floats:
        return np.nan_to_num(read_dates(cells, date_format, None, first_year), nan=np.inf)

    sample = cells[:: len(cells) // _SAMPLE + 1]
    if np.array_equal(seconds := read(sample, 2000), read(sample, 2400)):
        return first_year_near(seconds[np.isfinite(seconds)])
    seconds = read(cells, 2000)
    short = np.flatnonzero(seconds != read(cells, 2400))
    if (first := first_year_of_run(years := years_of(seconds[short]) % 100)) is None:
        own = date_format if "%y" in (date_format or "") else "%d-%b-%y"
        raise FetchError(
            f"Column {name!r} has dates such as {cells[short[years.argmax()]]!r}, whose years "
            "could be in either century. Give the earliest year that they can mean, as in "
            f"date_format={{{name!r}: '{own} from 1930'}} (--date-format '{name}={own} from 1930')."
        )
    return first


def first_year_of_run(years: np.ndarray) -> int | None:
    """Two-digit years are read so as to lie closest together. None if that is far in the future."""
    known = np.unique(years)
    # Of equal pauses, as in a column that has every year, the one nearest to the present decides.
    known = np.roll(known, -int(np.searchsorted(known, 30)))
    pauses = (known - np.roll(known, 1) - 1) % 100
    start, length = int(known[pauses.argmax()]), 99 - int(pauses.max())
    first = start + (1900 if start + length >= _SURELY_PAST else 2000)
    return _around(first, first + length) if first + length <= _LAST_YEAR else None


def first_year_near(seconds: Floats) -> int:
    """For dates whose years are written in full, in case later ones are not."""
    years = years_of(seconds)
    years = years[(years > 1900) & (years < 2099)]  # the others stand for "always" and "never"
    if not len(years):
        return FIRST_YEAR
    middle = int(np.median(years)) // 10 * 10
    return _around(middle, max(middle, min(int(np.quantile(years, 0.9)), middle + 50)))


def _around(first: int, last: int) -> int:
    """The usual hundred years, unless these need more room on one side."""
    centred = (first + last + 1) // 2 - 50 if last - first < 99 else first
    return centred if last > _LAST_YEAR else min(centred, FIRST_YEAR)
