"""What --require says: a formula or a column, with or without a name in front."""

import re
from collections.abc import Sequence
from typing import Any

from fetchfe._cli.files.source import Source
from fetchfe._errors import FetchError
from fetchfe._expr.printing import PLAIN_NAME
from fetchfe._expr.tokens import unquoted

_NAMED = re.compile(rf"\s*({PLAIN_NAME}|`(?:[^`]|``)*`)\s*=(?!=)(.*)", re.DOTALL)


def read_required(texts: Sequence[str], source: Source) -> Any:
    """As `FetchTransformer` takes them: a dict if all have names of their own, or else a list."""
    parts = [_read(text, source) for text in texts]
    named = {name: text for part in parts if isinstance(part, dict) for name, text in part.items()}
    return (named if len(named) == len(parts) else parts) or None


def _read(text: str, source: Source) -> str | dict[str, str]:
    if column := source.find(text):
        return column
    if not (match := _NAMED.fullmatch(text)):
        return text
    name, formula = unquoted(match[1]), match[2].strip()
    # In a formula, = compares too. Either guess could be wrong without any error.
    if source.find(name):
        raise FetchError(
            f"--require {text!r} would name a feature {name!r}, but a column is called so. Choose "
            "another name, or write == to compare."
        )
    return {name: formula}
