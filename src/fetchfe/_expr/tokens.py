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
      | (?P<string>"(?:[^"\\]|\\.)*")
      | (?P<unclosed>[`"].*)
      | (?P<mark>\S)""",
    re.VERBOSE | re.DOTALL,
)
_END = ("end", "")


class Tokens:
    def __init__(self, formula: str) -> None:
        self._tokens = [(str(m.lastgroup), m.group()) for m in _TOKEN.finditer(formula)]
        self._tokens += [_END] * 3
        self._position = 0

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self._position + ahead][1]

    def kind(self, ahead: int = 0) -> str:
        return self._tokens[self._position + ahead][0]

    def next(self) -> str:
        token = self._tokens[self._position]
        self._position += token is not _END
        return token[1]

    def take(self, mark: str) -> bool:
        """Pass the mark, if it comes next."""
        return self.peek() == mark and bool(self.next())

    def expect(self, mark: str) -> None:
        if (text := self.next()) != mark:
            raise _unexpected(text, repr(mark) if mark else "the end")

    def name(self, expected: str = "a name") -> str:
        if self.kind() not in ("name", "quoted"):
            raise _unexpected(self.peek(), expected)
        return unquoted(self.next())

    def literal(self) -> float | str:
        if self.kind() != "string":
            return self.number()
        try:
            return str(json.loads(self.next()))
        except ValueError as error:
            raise FetchError(f"A quoted text is malformed: {error}.") from None

    def number(self) -> float:
        sign = "-" * self.take("-")
        if self.kind() != "number" or not math.isfinite(float(self.peek())):
            raise _unexpected(self.peek(), "a finite number")
        return float(sign + self.next())


def unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _unexpected(text: str, expected: str) -> FetchError:
    found = repr(text[:40]) if text else "the end"
    hint = " A name with spaces or signs goes in `backticks`." if text else ""
    return FetchError(f"Expected {expected}, but found {found}.{hint}")
