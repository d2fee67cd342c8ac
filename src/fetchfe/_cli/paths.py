"""Refusing, before any long work, an output that cannot be written or would destroy a file."""

from collections.abc import Mapping
from pathlib import Path

from fetchfe._errors import FetchError
from fetchfe._files import check_writable, same_file


def check_outputs(inputs: Mapping[str, Path], outputs: Mapping[str, Path | None]) -> None:
    """Both map the words that a message should use for a file to its path."""
    taken = dict(inputs)
    for option, path in outputs.items():
        if path is None:
            continue
        check_writable(path)
        for role, other in taken.items():
            if same_file(path, other):
                raise FetchError(f"{option} {path} is the same file as {role}. Choose another.")
        taken[option] = path
