"""How the terminal and the page write numbers, lists and users' text."""

import math
import re
from collections.abc import Sequence

_MOST_NAMES = 8
# Control characters, marks that reorder text, and halves of a character that UTF-8 refuses.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def effect(percent: float) -> str:
    return "unmeasured" if math.isnan(percent) else signed(round(percent, 2))


def task(classes: int) -> str:
    if not classes:
        return "regression"
    return "binary classification" if classes == 2 else f"classification into {classes} classes"


def signed(percent: float) -> str:
    """A percentage that is never rounded to zero, where a verdict turns on its sign."""
    if percent == 0:
        return "0%"
    return f"{percent:+.1g}%" if abs(percent) < 0.1 else f"{percent:+,.1f}%"


def scores(before: float, after: float) -> tuple[str, str]:
    """With four digits, or as many more, within reason, as tell them apart."""
    digits = next((n for n in range(4, 9) if score(before, n) != score(after, n)), 4)
    return score(before, digits), score(after, digits)


def score(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e15 else f"{value:,.{digits}g}"


def share(fraction: float) -> str:
    if math.isnan(fraction):
        return "unmeasured"
    return "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest:,} more" if rest > 0 else "")


def visible(text: str) -> str:
    """The text with characters that would act, rather than show, spelt as escapes."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
