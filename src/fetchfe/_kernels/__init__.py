"""Compiled code on plain arrays."""

from tempfile import TemporaryDirectory

import numba

try:
    numba.njit(cache=True)(lambda: None)  # fails if Numba finds no folder to write to
except RuntimeError:
    # A private folder, never a fixed name, since Numba runs whatever it finds in its cache.
    _cache = TemporaryDirectory(prefix="fetchfe-")
    numba.config.CACHE_DIR = _cache.name  # type: ignore[attr-defined]
