"""A CSV of results that lets a long benchmark resume where it stopped."""

import csv
import fcntl
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

Row = Mapping[str, Any]


class Ledger:
    """Rows named by their `keys` columns. Several processes may append to one file."""

    def __init__(self, path: Path, keys: Sequence[str], values: Sequence[str]) -> None:
        self.path = path
        self.keys = list(keys)
        self.columns = [*keys, *values]
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+", newline="", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            header = next(csv.reader(file), None)
            if header is None:
                csv.writer(file, lineterminator="\n").writerow(self.columns)
            elif header != self.columns:
                raise ValueError(f"{path} has the columns {header}, not {self.columns}")

    def rows(self) -> list[dict[str, str]]:
        """Return every row written so far, as text."""
        with self.path.open(newline="", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return list(csv.DictReader(file))

    def find(self, key: Row) -> dict[str, str] | None:
        """Return the row with this key, or None if that work is still to do."""
        wanted = {name: str(key[name]) for name in self.keys}
        return next((row for row in self.rows() if wanted.items() <= row.items()), None)

    def append(self, *rows: Row) -> None:
        """Add rows. Columns that they lack stay empty."""
        with self.path.open("a", newline="", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            csv.DictWriter(file, self.columns, lineterminator="\n").writerows(rows)

    def fill(self, key: Row, measure: Callable[..., Row | Iterable[Row]], *arguments: Any) -> None:
        """Record a measure's row or rows, unless that is done or another process is doing it."""
        with self.path.with_suffix(".lock").open("a") as claims:
            try:  # Each key has a byte of its own, which the system frees if the process dies.
                fcntl.lockf(
                    claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(repr(key).encode())
                )
            except (BlockingIOError, PermissionError):
                return
            if self.find(key):
                return
            measured = measure(*arguments)
            rows = [measured] if isinstance(measured, Mapping) else list(measured)
            rows = [{name: _short(value) for name, value in row.items()} for row in rows]
            self.append(*({**key, **row} for row in rows))
            print(*key.values(), rows[-1], file=sys.stderr)

    def frame(self) -> pd.DataFrame:
        """Return every row written so far, typed."""
        with self.path.open(encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return pd.read_csv(file)


def _short(value: object) -> object:
    return f"{value:.6g}" if isinstance(value, float) else value
