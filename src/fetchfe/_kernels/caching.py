"""Decorators that compile kernels, and cache them in a folder named for the source of them all.

Numba watches only a cached function's own file, but compiles into it all that it calls. After an
upgrade, an unchanged caller would go on running the old callee.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

_PREFIX = "kernels-"


def cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """In place of `njit(cache=True, ...)`."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba reads the setting as it decorates, so the user's own functions never see ours.
        config: Any = numba.config
        folder, users = _folder(), config.CACHE_DIR
        config.CACHE_DIR = folder
        try:
            return numba.njit(cache=True, **options)(function)
        finally:
            config.CACHE_DIR = users

    return decorate


@cache
def _folder() -> str:
    """Within the one that Numba would choose, which belongs to this installation alone."""
    with suppress(RuntimeError, OSError, AttributeError):  # none is writable, or the JIT is off
        probe: Any = numba.njit(cache=True)(lambda: None)
        folder = Path(probe.stats.cache_path, _PREFIX + _digest())
        folder.mkdir(exist_ok=True)
        if os.access(folder, os.W_OK):
            _remove_older(folder)
            return str(folder)
    # A private folder, never a fixed name, since Numba runs whatever it finds in its cache.
    temporary = tempfile.mkdtemp(prefix="fetchfe-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return temporary


def _digest() -> str:
    files = [file for file in resources.files(__package__).iterdir() if file.name.endswith(".py")]
    sources = sorted((file.name, file.read_bytes()) for file in files)
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:12]


def _remove_older(folder: Path) -> None:
    for other in set(folder.parent.glob(f"{_PREFIX}*")) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    for loose in folder.parent.glob("*.nb[ic]"):  # where earlier releases kept theirs
        with suppress(OSError):
            loose.unlink()


_OPTIONS: Any = {"nogil": True, "error_model": "numpy"}

# Numba compiles a function once by itself, and again within every function above it. So Python
# calls a `kernel`, which calls `inner_kernel`s. A stage between the two is `inlined` as source.
kernel = cached(**_OPTIONS)
inner_kernel: Any = register_jitable(**_OPTIONS, forceinline=True)
inlined: Any = numba.njit(**_OPTIONS, inline="always")
