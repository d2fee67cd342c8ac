"""What one text means as a date, with no look at any other.

The lenient parsers of pandas and dateutil do not serve: they swap day and month in silence, fill
what is missing from today's date, and take over a minute for a million cells.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache, partial

ANY_ORDER = ""  # stands for a format, where the spelling leaves no doubt which number is the day
MONTH_ALONE = "%Y-%m"
TIME_ALONE = "%H:%M:%S"
FIRST_YEAR = 1940  # of the hundred that a two-digit year means, unless its column shows others

_DAY_OF_TIME_ALONE = datetime(1900, 1, 1)  # as strptime has it
_LONGEST_DATE = 80
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {n[:size]: i for i, n in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_TIME = re.compile(
    r"""(?<!\d)(?P<hour>\d\d?)
    (?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+|,\d{3})?))?(?![:\d])|(?=\s*[ap]\.?m\b))
    (?:\s*(?P<half>[ap])\.?m\b\.?)?
    (?:\s*(?P<zone>(?:utc|gmt)?(?P<sign>[+-])(?P<hours>1[0-4]|0?\d)(?::?(?P<minutes>[0-5]\d))?
                   |z|utc|gmt)\b(?:\s\(.*\))?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_TIME_CODES = re.compile(r"[\sT,]*%[HI](\W?%[MSf])*(\s?%[pzZ])*")
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|of|at)\b"
    r"|(?<=\d)(?:st|nd|rd|th)|(?<![a-z])t$"
)
_THREE_NUMBERS = re.compile(r"(\d{1,4}) ?([-/.]) ?(\d\d?) ?\2 ?(\d{1,4})")
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"  # without a day, any other is more likely a code
_MONTHS_ALONE = [
    re.compile(pattern)
    for pattern in (
        _YEAR + r"(?:[-/m]|-m)(?P<month>\d\d?)",
        _YEAR + r"[-/ ]?(?P<month>[a-z]+|q[1-4])",
        r"(?P<month>\d\d?)[-/]" + _YEAR,
        r"(?P<month>[a-z]+|q[1-4])[-/., ]*" + _YEAR,
        r"(?P<month>[a-z]+)(?:-| ?')(?P<year>\d\d)",
    )
]


def split_time(text: str) -> tuple[str, timedelta, timedelta | None] | None:
    """The text of the day, the time of day and any offset; None if the time is impossible."""
    if len(text) > _LONGEST_DATE:
        return None
    if not (found := _TIME.search(text)):
        return text, timedelta(0), None
    hour, minute, second, half, zone, sign, hours, minutes = found.groups("")
    whole = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    seconds = whole * 3600 + int(minute or 0) * 60 + int(second[:2] or 0)
    rest = f"{text[: found.start()]} {text[found.end() :]}"
    if seconds > 86_400 or (half and int(hour) > 12) or (zone and rest.isspace()):
        return None  # the last is a span, such as 09:00-12:00
    clock = timedelta(0, seconds, int(second[3:9].ljust(6, "0")))
    if not zone:
        return rest, clock, None
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    return rest, clock, -offset if sign == "-" else offset


def readings(text: str, first_year: int = FIRST_YEAR) -> dict[str, datetime | None]:
    """Each format that a day's text has the shape of, with the day if there is one so read."""
    if text.isspace():
        return {TIME_ALONE: _DAY_OF_TIME_ALONE}
    day_of = partial(_day_of, first_year)
    text = re.sub("[年月]", "-", text.strip().lower()).replace("日", "")
    text = _FILLER.sub("", text).strip(" ,.:-")
    if found := _THREE_NUMBERS.fullmatch(text):
        first, mark, second, third = found.groups()
        if len(first) > 2:
            return {ANY_ORDER: day_of(first, second, third)}
        year = "%Y" if len(third) > 2 else "%y"
        return {
            f"%d{mark}%m{mark}{year}": day_of(third, second, first),
            f"%m{mark}%d{mark}{year}": day_of(third, first, second),
        } | ({f"%y{mark}%m{mark}%d": day_of(first, second, third)} if len(third) == 2 else {})
    for pattern in _MONTHS_ALONE:
        if found := pattern.fullmatch(text):
            return {MONTH_ALONE: day_of(found["year"], found["month"], "1")}
    words = re.findall(r"\d+|[^-\d\s/.,']+", text)
    names, numbers = [w for w in words if w in _MONTHS], [w for w in words if w.isdecimal()]
    if (len(words), len(names), len(numbers)) != (3, 1, 2):
        return {}
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return {ANY_ORDER: day_of(year, names[0], day)}


def has_either_order(cell: object) -> bool:
    """Whether the cell is a text such as 03/04/2021, which can mean more than one day."""
    parts = split_time(cell) if isinstance(cell, str) else None
    return parts is not None and len(set(readings(parts[0]).values()) - {None}) > 1


def _full_year(year: int, first_year: int) -> int:
    """The year from `first_year` on that ends in the same two digits."""
    return first_year + (year - first_year) % 100


def _day_of(first_year: int, year: str, month: str, day: str) -> datetime | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    whole = int(year) if len(year) == 4 else _full_year(int(year), first_year)
    try:
        number = 3 * int(month[1:]) - 2 if month[0] == "q" else _MONTHS.get(month) or int(month)
        return datetime(whole, number, int(day))
    except ValueError:
        return None


def in_century(moment: datetime, date_format: str, first_year: int) -> datetime:
    """Correct the century that strptime or pandas gave to a two-digit year."""
    if "%y" not in date_format:
        return moment
    return moment.replace(year=_full_year(moment.year, first_year))


def _spelt_day(text: str, date_format: str | None, first_year: int) -> datetime | None:
    """In the fitted format, or else in a spelling that can be read only one way."""
    fitted = _TIME_CODES.sub("", date_format or "").strip()
    found = readings(text, first_year)
    if date_format == TIME_ALONE or TIME_ALONE in found:
        return found.get(TIME_ALONE) if date_format == TIME_ALONE else None
    with suppress(ValueError):
        day = datetime.strptime(text.strip(), fitted) if text else None
        return day and in_century(day, fitted, first_year)
    for shape, day in found.items():
        # Among day-first dates, 01/13/2021 is a sign that 01/02/2021 would be misread.
        if shape and shape.lower() in fitted.lower():
            return day
    days = {day for day in found.values() if day}
    return days.pop() if len(days) == 1 else None


# Days repeat where times do not. As a decorator, the Python export would leave it behind.
_remembered_day = lru_cache(2**14)(_spelt_day)


def spelt_moment(text: str, date_format: str | None, first_year: int) -> datetime | None:
    """The day and the time of day, with the text's offset if it gives one."""
    if not (parts := split_time(text)):
        return None
    day_text, clock, offset = parts
    if not (day := _remembered_day(day_text, date_format, first_year)):
        return None
    try:
        return day + clock if offset is None else (day + clock).replace(tzinfo=timezone(offset))
    except OverflowError:
        return None
