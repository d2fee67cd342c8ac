"""Reading files within a size limit, and writing them so that a failure loses nothing."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fetchfe._errors import FetchError

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 512 * 2**20


def checked_size(path: StrPath, what: str) -> Path:
    """Return the path of one of our own files, unless it is too large to be one."""
    path = Path(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FetchError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for a {what}.")
    if not path.is_file():
        raise FetchError(f"{path} is not a regular file, so it cannot be a {what}.")
    return path


def check_writable(path: StrPath) -> None:
    """Fail before long work, rather than after it, if its result could not be saved."""
    path = Path(path)
    if path.is_dir():
        raise FetchError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not path.is_file():
        raise FetchError(f"Cannot write {path}: it is not a regular file.")
    if not path.parent.is_dir():
        raise FetchError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise FetchError(f"Cannot write {path}: the folder {path.parent} is read-only.")


def same_file(first: StrPath, second: StrPath) -> bool:
    """Also through a link, and for files that are yet to be written."""
    if Path(first).exists() and Path(second).exists():
        return Path(first).samefile(second)
    return Path(first).resolve() == Path(second).resolve()


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole.

    The draft ends with the same name, so writers that go by the suffix still work.
    """
    check_writable(path)
    final = Path(path).resolve()
    draft = final.with_name(f".{uuid.uuid4().hex[:8]}.{final.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: StrPath, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
