"""The columns that an option names."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any, cast

import numpy as np

from fetchfe._errors import FetchError
from fetchfe._table.frame import Frame
from fetchfe._table.schema import Name


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def read_names(frame: Frame, option: str, given: Any) -> list[Name]:
    """Column names; a whole number that is not a name is a position."""
    names: list[Name] = []
    for name in as_list(given):
        if isinstance(name, bool | np.bool_) or not isinstance(name, Hashable):
            raise FetchError(f"{option} takes names or positions of columns, not {name!r}.")
        is_position = isinstance(name, Integral) and 0 <= int(name) < len(frame.names)
        positional = is_position and name not in frame.names
        names.append(frame.names[cast(int, name)] if positional else frame.find(name))
    return names
