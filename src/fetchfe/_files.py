"""Reading files within a size limit, and writing them so that a failure loses nothing."""

import os
import shutil
import signal
import stat
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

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
def replacing(path: StrPath, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Yield a stream whose bytes take the place of `path` only once they are whole.

    Until then they have no name, so a process that is killed leaves nothing behind. The new file
    has the old one's permissions, unless it is `private`: for its owner alone.
    """
    check_writable(path)
    final = Path(path).resolve()
    try:
        with tempfile.TemporaryFile(dir=final.parent) as written:
            with open(written.fileno(), "wb", closefd=False) as stream:  # which a writer may close
                yield stream
            written.seek(0)
            with _sigterm_delayed():
                _put_in_place(written, final, private)
    except OSError as error:  # which names the draft, or no file at all
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, cause, os.fspath(path)) from error


def write_whole(path: StrPath, content: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as stream:
        stream.write(content)


def _put_in_place(written: IO[bytes], final: Path, private: bool) -> None:
    draft = final.with_name(f".{uuid.uuid4().hex[:8]}.fetchfe")
    old = final.stat() if final.exists() else None
    mode = (old.st_mode & 0o600) if old else 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as copy:
            shutil.copyfileobj(written, copy)
            copy.flush()
            os.fsync(copy.fileno())
        if old and not private:
            _copy_permissions(old, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:  # the draft's group is another, and gets only what everyone had
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    draft.chmod(mode)


@contextmanager
def on_sigterm(action: Callable[[int], object]) -> Iterator[None]:
    """Handle SIGTERM within the block, unless the program has a handler or Python allows none."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: action(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def _sigterm_delayed() -> Iterator[None]:
    received: list[int] = []
    try:
        with on_sigterm(received.append):
            yield
    finally:
        if received:
            signal.raise_signal(signal.SIGTERM)
