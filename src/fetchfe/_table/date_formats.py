"""Whether a column of text holds dates, and in which order of day and month."""

import re
from typing import Any

import numpy as np

from fetchfe._errors import FetchError, warn
from fetchfe._table.centuries import split_format
from fetchfe._table.dates import ISO, MOMENTS, parse_dates, read_dates
from fetchfe._table.spellings import ANY_ORDER, MONTH_ALONE, TIME_ALONE, readings, split_time
from fetchfe._table.values import Floats, Indices

_SAMPLE = 200
_MOSTLY = 0.75
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T\d")
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_LIKE_A_DATE = re.compile(
    r"""(?:[^\W\d]{2,10}\W{1,2})??  # perhaps a weekday
    (?:(?:19|20)\d\d\D{1,2}[0-3]?\d\D{1,2}[0-3]?\d | (?:19|20)\d\d-?W\d\d
      |[0-3]?\d(?:[-/.]\ ?|\ )[0-3]?\d(?:[-/.]\ ?|\ )(?:19|20)\d\d | [0-3]?\d/[0-3]?\d/\d\d
      |[0-3]?\d\W{1,2}(?:de\ )?[^\W\d]{3,12}\W{1,2}(?:de\ )?(?:19|20)\d\d
      |[0-3]?\d-[^\W\d]{3,4}\.?-\d\d | [^\W\d]{3,12}\.?\ [0-3]?\d,\ (?:19|20)\d\d
    )(?!\d)""",
    re.VERBOSE,
)


def check_date_format(date_format: object) -> None:
    try:
        if not isinstance(date_format, str) or (date_format != ISO and "%" not in date_format):
            raise ValueError("it has no % code")
        parse_dates(["2000"], date_format)
    except (ValueError, re.error) as error:
        raise FetchError(
            f"{date_format!r} is not a date format such as '%d/%m/%Y': {error}."
        ) from None


def fits(texts: list[str], date_format: str) -> bool:
    """Whether the format spells any of the texts, or their days."""
    date_format = split_format(date_format)[0]
    return date_format in _shapes(texts) or bool(parse_dates(texts, date_format).notna().any())


def find_format(
    name: object, cells: list[Any], sizes: Indices, given: str | None, remedy: str
) -> str | None:
    """The format under which all the distinct cells are dates, or None if they are not.

    It is `ANY_ORDER` if they need none. `sizes` holds each cell's number of rows.
    """
    commonest = np.argsort(-sizes, kind="stable")[:5]
    places = dict.fromkeys([*commonest, *range(0, len(cells), len(cells) // _SAMPLE + 1)])
    sample = [cells[i].strip() for i in places if isinstance(cells[i], str)]
    if all(map(_is_season, sample)) and sample:
        return None
    formats = [given] if given and fits(sample, given) else _shapes(sample)
    if any(isinstance(cell, MOMENTS) for cell in cells):
        formats = formats or [ANY_ORDER]
    # Only the formats that do best on the sample are worth a pass over a long column.
    counts = [np.isfinite(read_dates(sample, each or None, None)).sum() for each in formats]
    formats = [each for each, count in zip(formats, counts, strict=True) if count == max(counts)]
    whole, best = dict[str, Floats](), np.zeros(len(cells), bool)
    for each in formats:
        if whole and each in (ISO, ANY_ORDER, MONTH_ALONE):
            break
        read = np.isfinite(seconds := read_dates(cells, each or None, None))
        best = max(best, read, key=lambda mask: sizes[mask].sum())
        whole |= {each: seconds} if read.all() else {}
    if whole:
        return _chosen(name, whole, cells[commonest[0]], remedy)
    _report_unread(name, cells, sizes, best, sample, remedy)
    return None


def _shapes(texts: list[str]) -> list[str]:
    """The formats that the texts could have. Those that settle an order come first."""
    days = [parts[0] for parts in map(split_time, texts) if parts]
    found = {shape for day in days for shape, date in readings(day).items() if date}
    if any(map(_ISO_DATE.match, texts)):
        found = found - {ANY_ORDER} | {ISO}
    last = [TIME_ALONE, ISO, ANY_ORDER, MONTH_ALONE]
    return [*sorted(found - set(last)), *(shape for shape in last if shape in found)]


def _is_season(text: str) -> bool:
    """2010-11 beside 2011-12 is a span of two years, and no month."""
    found = _SEASON.fullmatch(text)
    return bool(found and (int(found[1]) + 1) % 100 == int(found[2]))


def _chosen(name: object, whole: dict[str, Floats], example: str, remedy: str) -> str:
    first, *alternatives = whole
    swapped = first.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    if swapped in alternatives:
        raise FetchError(
            f"Column {name!r} has dates such as {example!r}, whose day and month could be either "
            f"way round. Set date_format= (--date-format) to {first!r} or {swapped!r}. {remedy}"
        )
    for other in alternatives:
        if other.startswith("%y") and np.ptp(whole[other]) < np.ptp(whole[first]):
            raise FetchError(
                f"Column {name!r} has dates such as {example!r}, whose year could be first or "
                f"last. Set date_format= (--date-format) to {other!r} or {first!r}. {remedy}"
            )
    return first


def _report_unread(
    name: object, cells: list[Any], sizes: Indices, read: Any, sample: list[str], remedy: str
) -> None:
    """Dates must not become a category in silence. Only unmistakable ones stop the fit."""
    cell, mostly_read = cells[read.argmin()], sizes[read].sum() >= _MOSTLY * sizes.sum()
    alike = [text for text in sample if _LIKE_A_DATE.match(text)]
    if mostly_read and any(re.search(r"\d{4}", text) for text in alike):
        raise FetchError(
            f"Column {name!r} holds dates, except for the cell {cell!r}. Correct or empty that "
            f"cell. {remedy}"
        )
    if mostly_read or (alike and 2 * len(alike) >= len(sample)):
        warn(
            f"Column {name!r} looks like dates, but not every cell is one, so it is read as text. "
            f"Correct such cells, or set date_format= (--date-format). {remedy}",
            quoting=f"One is {cell!r}.",
        )
