"""A CSV of results that lets a long benchmark resume where it stopped."""

import csv
import fcntl
from collections.abc import Mapping, Sequence
from pathlib import Path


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

    def find(self, key: Mapping[str, object]) -> dict[str, str] | None:
        """Return the row with this key, or None if that work is still to do."""
        wanted = {name: str(key[name]) for name in self.keys}
        return next((row for row in self.rows() if wanted.items() <= row.items()), None)

    def append(self, row: Mapping[str, object]) -> None:
        """Add a row. Columns that it lacks stay empty."""
        with self.path.open("a", newline="", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            csv.DictWriter(file, self.columns, lineterminator="\n").writerow(row)
