"""Read a folder of benchmark tables: Parquet files described by an `index.json`."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Table:
    """A typed table. Classes are numbered from 0 in sorted order; other targets are floats."""

    name: str
    classify: bool
    features: pd.DataFrame
    target: np.ndarray
    entry: dict[str, Any]  # its record in the index, with credit and published scores


def read_index(folder: Path) -> dict[str, dict[str, Any]]:
    """Return each table's record, by name."""
    entries = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    return {entry["name"]: entry for entry in entries}


def read_table(folder: Path, entry: dict[str, Any]) -> Table:
    """Load one table, with the categories and dates that its record declares."""
    frame = pd.read_parquet(folder / entry["file"])
    features = frame.drop(columns=entry["target"])
    features = features.astype(dict.fromkeys(entry["categorical"], "category"))
    for column in entry["datetime"]:
        features[column] = pd.to_datetime(features[column], format=entry.get("datetime_format"))
    classify = entry["task"] == "classification"
    labels = frame[entry["target"]]
    target = labels.factorize(sort=True)[0] if classify else labels.to_numpy(float)
    return Table(entry["name"], classify, features, target, entry)


def read_tables(folder: Path, only: Collection[str] | None = None) -> Iterator[Table]:
    """Load the folder's tables, or only the named ones, one at a time."""
    index = read_index(folder)
    if unknown := set(only or ()) - set(index):
        raise ValueError(f"{folder} has no table {sorted(unknown)}; it has {sorted(index)}")
    return (read_table(folder, index[name]) for name in only or index)
