"""Opening a file through the compression that its name ends with."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from fetchfe._errors import FetchError

DAMAGE = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def _open_zstandard(file: Path | IO[bytes], mode: str) -> Any:
    return (pa.input_stream if mode == "rb" else pa.output_stream)(file, compression="zstd")


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # an open member outlives its archive
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in members if not name.endswith("/")]
        if len(files) != 1:
            raise FetchError(f"{path} holds {len(files)} files. Unpack the one that you mean.")
        return archive.open(files[0])


_OPENERS: dict[str, Callable[[Any, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,  # for reading only
}


def open_bytes(path: Path) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def compressing(stream: IO[bytes], path: Path) -> IO[bytes]:
    """The stream, behind the compression that `path` asks for."""
    opener = _OPENERS.get(path.suffix.lower())
    return opener(stream, "wb") if opener else stream


def plain_suffix(path: Path) -> str:
    """The suffix that tells the format: ".csv" for "Data.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()
