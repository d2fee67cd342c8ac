"""Parts of a name or a code. Each is a text, which the search uses as a key."""

import re
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._expr.operator import Operator, Option, Options
from fetchfe._expr.operators.keys import SMALLEST_GROUP
from fetchfe._expr.operators.text import first_word, from_text
from fetchfe._table.values import Keys, Kind, as_keys

_SEPARATORS = "@-/_.:,| "
_MOST_PARTS = 100  # PostgreSQL's patterns cannot count much further
_MOST_CHOICES = 4
_LONGEST_CODE, _LONGEST_NAME = 16, 80  # characters of a typical text
_ALIKE = 0.8  # two keys are one if each has this share of the levels of their combination
_AMOUNT = re.compile("[0-9]+([.,][0-9]+| [a-z])[^0-9]*")  # as in 1.45kg, which is no code


def valid_separator(value: Option) -> str:
    if not isinstance(value, str) or not value or not value.isprintable():
        raise FetchError('The separator in part must be printable text in quotes, such as "-".')
    return value


def valid_position(value: Option) -> int:
    if isinstance(value, str) or value % 1 or not 1 <= abs(value) <= _MOST_PARTS:
        raise FetchError(
            f"The position in part must be whole, from 1 to {_MOST_PARTS}, "
            "or negative to count from the end."
        )
    return int(value)


def valid_count(value: Option) -> int:
    if isinstance(value, str) or value % 1 or not 1 <= value <= _MOST_PARTS:
        raise FetchError(f"The count in first_words must be whole, from 1 to {_MOST_PARTS}.")
    return int(value)


def _share(text: Keys, test: Callable[[str], bool]) -> float:
    """Of the known texts."""
    return float(np.dot(list(map(test, text.levels)), text.sizes()) / max(text.sizes().sum(), 1))


def _grouping(cut: Operator, text: Keys, drafts: list[Options]) -> list[Options]:
    """The options that put most rows in groups, and in others than the first word and the earlier
    options do."""
    if not drafts:
        return []
    chosen: list[Options] = []
    known = [as_keys(first_word.run(None, [text], {})), text]
    for options in drafts:
        key = as_keys(cut.run(None, [text], options))
        sizes = key.sizes()
        is_shared = sizes[sizes >= SMALLEST_GROUP].sum() > text.sizes().sum() / 2
        if is_shared and len(sizes) > 1 and not any(_alike(key, other) for other in known):
            known.append(key)
            chosen.append(options)
    return chosen[:_MOST_CHOICES]


def _alike(a: Keys, b: Keys) -> bool:
    """Whether each key nearly decides the other."""
    pairs = len(np.unique(a.codes * (len(b.levels) + 1) + b.codes))
    return min(len(np.unique(a.codes)), len(np.unique(b.codes))) > _ALIKE * pairs


def _word_counts(text: Keys, fewest: int) -> list[Options]:
    text = text.compact()
    are_names = _share(text, lambda t: len(t) <= _LONGEST_NAME and t.count(" ") > 1) > 0.5
    return _grouping(first_words, text, [{"count": n} for n in (2, 3) if are_names])


def _separated_parts(text: Keys, fewest: int) -> list[Options]:
    text = text.compact()
    sizes = text.sizes()
    short = [t if len(t) <= _LONGEST_NAME and not _AMOUNT.fullmatch(t) else "" for t in text.levels]
    least = max(sizes.sum() / 2, fewest)
    marks = [mark for mark in _SEPARATORS if np.dot([mark in t for t in short], sizes) >= least]
    places = product(marks, (1, 2, -1, 3))
    return _grouping(part, text, [{"separator": mark, "position": i} for mark, i in places])


def _prefix_lengths(text: Keys, fewest: int) -> list[Options]:
    """Only a code has a meaningful start. That of a word or of an amount says little."""

    def is_code(level: str) -> bool:
        is_short = len(level) <= _LONGEST_CODE and level.count(" ") < 2
        return is_short and any(map(str.isdigit, level)) and not _AMOUNT.fullmatch(level)

    text = text.compact()
    are_codes = _share(text, is_code) > 0.8
    return _grouping(prefix, text, [{"length": n} for n in range(1, 8) if are_codes])


def _leading_words(count: int) -> str:
    return f"^[^ ]*(?: +[^ ]+){{0,{count - 1}}}"


_key = partial(from_text, output=Kind.TEXT)


@_key(
    options={"count": valid_count},
    choices=_word_counts,
    prior=2.0,
    sentence="first {count} words of {0}",
    missing="the text is missing",
    sql=lambda operands, constant, count: (
        f"REGEXP_SUBSTR({operands[0]}, {constant(_leading_words(count))})"
    ),
)
def first_words(text: str, count: int) -> str:
    return re.findall(_leading_words(count), text)[0]


@_key(
    options={"separator": valid_separator, "position": valid_position},
    choices=_separated_parts,
    prior=4.0,
    sentence="part {position} of {0}, split at {separator}",
    missing="the text is missing, or that part is absent or empty",
    sql=lambda operands, constant, separator, position: (
        f"TRIM(' ' FROM SPLIT_PART({operands[0]}, {constant(separator)}, {position}))"
    ),
)
def part(text: str, separator: str, position: int) -> str:
    parts = text.split(separator)
    return parts[position - (position > 0)].strip(" ") if abs(position) <= len(parts) else ""


@_key(
    options={"length": int},
    choices=_prefix_lengths,
    prior=4.0,
    sentence="first {length} characters of {0}",
    missing="the text is missing",
    sql=lambda operands, _, length: f"TRIM(' ' FROM SUBSTRING({operands[0]}, 1, {length}))",
)
def prefix(text: str, length: int) -> str:
    return text[:length].strip(" ")
