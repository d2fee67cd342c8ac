"""Digests of data and descriptions of options, the same in any process."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fetchfe._plan.contents import Contents
from fetchfe._rows.sample import Sample
from fetchfe._table.values import Keys


def of_rows(sample: Sample) -> str:
    """Of the inputs and the target as they were read, so a file's format leaves no trace."""
    target = sample.target
    return digest(list(sample.columns), *sample.columns.values(), target.classes, target.values)


def of_tables(contents: Contents, sample: Sample) -> dict[str, str]:
    """Of the columns that the plan reads in each linked table."""
    if sample.past is None:
        return {}
    read = [(t.name, field) for t in contents.links for field in (*t.keys, t.time) if field]
    read += [(a.table, a.field) for query in contents.queries for a in query.attributes]
    index, columns = sample.past.index, sorted(dict.fromkeys(read), key=lambda c: c[1].label)
    return {
        name: digest(*(index.read(*column) for column in columns if column[0] == name))
        for name in contents.tables
    }


def digest(*parts: Any) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, Keys):
            hashed.update(digest(part.levels.tolist(), part.codes).encode())
        elif isinstance(part, np.ndarray):
            numbers = np.where(np.isnan(part), np.nan, part).astype("<f8")  # one form of NaN
            hashed.update(f"{len(numbers)}:".encode() + numbers.tobytes())
        else:
            hashed.update(ascii(part).encode())
    return hashed.hexdigest()


def described(value: Any) -> str:
    """Like `repr`, but whole, and free of addresses and of the order of hashing."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__ + described(value.get_params(deep=False))
    if isinstance(value, Mapping):
        value = set(map(described, value.items()))
    if isinstance(value, set | frozenset):
        value = sorted(map(described, value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(described, value))}]"
    return without_addresses(repr(value))


def without_addresses(text: str) -> str:
    return re.sub(r" at 0x\w+", "", text)
