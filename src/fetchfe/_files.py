"""Reading files within a size limit, and writing them so that a failure loses nothing."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fetchfe._errors import FetchError

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 512 * 2**20
_DRAFT_ENDING = 32  # characters; with the whole of a long name, the draft's would be too long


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
    try:
        mode = Path(path).stat().st_mode
    except FileNotFoundError:
        mode = stat.S_IFREG
    except OSError as error:  # such as a name that is too long, or a loop of links
        raise FetchError(f"Cannot write {path}: {error.strerror}.") from None
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "not a regular file"
        raise FetchError(f"Cannot write {path}: it is {kind}.")
    folder = (Path(path).resolve() if Path(path).is_symlink() else Path(path)).parent
    if not folder.is_dir():
        raise FetchError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise FetchError(f"Cannot write {path}: the folder {folder} is read-only.")


def same_file(first: StrPath, second: StrPath) -> bool:
    """Also through a link, and for files that are yet to be written."""
    if Path(first).exists() and Path(second).exists():
        return Path(first).samefile(second)
    return Path(first).resolve() == Path(second).resolve()


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole.

    The draft's name ends like the file's, so writers that go by the suffix still work.
    """
    check_writable(path)
    final = Path(path).resolve()
    draft = final.with_name(f".{uuid.uuid4().hex[:8]}.{Path(path).name[-_DRAFT_ENDING:]}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:  # which names the draft, or no file at all
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, cause, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: StrPath, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
