"""A formula's text as a stream of names, numbers, texts and marks."""

import json
import math
import re

from fetchfe._errors import FetchError
from fetchfe._expr.printing import PLAIN_NAME

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<name>{PLAIN_NAME})
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')
      | (?P<unclosed>[`"'].*)
      | (?P<mark>\*\*|<>|[<>=!]=|\S)""",
    re.VERBOSE | re.DOTALL,
)
# What other languages write, and what to write here.
_ADVICE = {
    "^": "A power is written x ** 2.",
    "%": "A remainder is written remainder(x, step=2).",
    **dict.fromkeys("&|!~", "Conditions are joined with the words and, or and not."),
    "in": 'Compare with each value, as in x == "a" or x == "b".',
    "is": "Compare with ==, and test for a missing value with is_missing(x).",
    "between": "A range is written 1 <= x <= 5.",
}


class Tokens:
    def __init__(self, formula: str) -> None:
        self._tokens = [(str(m.lastgroup), m.group(), m.start()) for m in _TOKEN.finditer(formula)]
        self._tokens += [("end", "", len(formula))] * 3
        self._position = 0
        self.blamed = 0
        """Where in the text an error lies: at the last token read, unless the parser says so."""

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self._position + ahead][1]

    def kind(self, ahead: int = 0) -> str:
        return self._tokens[self._position + ahead][0]

    def next(self) -> str:
        kind, text, self.blamed = self._tokens[self._position]
        self._position += kind != "end"
        return text

    def take(self, mark: str) -> bool:
        """Pass the mark, or the word in any case, if it comes next."""
        return self.peek().lower() == mark and bool(self.next())

    def expect(self, mark: str) -> None:
        if self.peek().lower() != mark:
            raise self.unexpected(repr(mark) if mark else "the end")
        self.next()

    def name(self, expected: str = "a name") -> str:
        if self.kind() not in ("name", "quoted"):
            raise self.unexpected(expected)
        return unquoted(self.next())

    def dotted(self) -> tuple[str, ...]:
        """One name, or two with a point between them."""
        first = self.name()
        return (first, self.name()) if self.take(".") else (first,)

    def literal(self) -> float | str:
        return self.text() if self.kind() == "string" else self.number()

    def text(self) -> str:
        """In double quotes it is read as JSON, and in single quotes as SQL."""
        written = self.next()
        if written.startswith("'"):
            return written[1:-1].replace("''", "'")
        try:
            return str(json.loads(written))
        except ValueError as error:
            raise FetchError(f"A quoted text is malformed: {error}.") from None

    def number(self) -> float:
        sign = "-" * self.take("-")
        if self.kind() != "number" or not math.isfinite(float(self.peek())):
            raise self.unexpected("a finite number")
        return float(sign + self.next())

    def unexpected(self, expected: str) -> FetchError:
        kind, text = self.kind(), self.next()
        if kind == "end":
            return FetchError(f"Expected {expected}, but found the end.")
        advice = _ADVICE.get(text.lower(), "A name with spaces or signs goes in `backticks`.")
        if kind == "unclosed":
            advice = f"The {text[0]} is never closed. {advice}"
        return FetchError(f"Expected {expected}, but found {text[:40]!r}. {advice}")


def unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name
