"""The real tables to train on: a folder with an index, or pairs of features and target."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from fetchfe._data.problem import Problem, read_problem
from fetchfe._data.splits import divide
from fetchfe._errors import FetchError, unknown
from fetchfe._files import StrPath
from fetchfe._pretrain.synthetic import Task
from fetchfe._table.values import Keys, Kind, as_keys

Tables = StrPath | Iterable[tuple[Any, Any]]


class _Entry(msgspec.Struct):
    file: str
    target: str
    task: str | None = None
    categorical: list[str] = []
    date_format: str | dict[str, str] | None = None
    datetime_format: str | None = None  # another name for it


def read_tables(tables: Tables) -> list[Problem]:
    """Each table is read as `fit` would read it, so a bad one is refused before training."""
    if not isinstance(tables, str | PathLike):
        pairs = list(tables) if isinstance(tables, Iterable) else [tables]
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise FetchError("tables must be a folder, or a list of pairs such as [(X, y)].")
        return [_read(f"Table {i}", X, y) for i, (X, y) in enumerate(pairs, start=1)]
    index = Path(tables) / "index.json"
    if not index.is_file():
        raise FetchError(
            f"{index} is missing. It lists the tables, like "
            '[{"file": "sales.parquet", "target": "price"}].'
        )
    try:
        entries = msgspec.json.decode(index.read_bytes(), type=list[_Entry])
    except msgspec.MsgspecError as error:
        raise FetchError(f"{index} is not a usable index: {error}.") from None
    return [_read_entry(index.parent / entry.file, entry) for entry in entries]


def _read_entry(path: Path, entry: _Entry) -> Problem:
    try:
        frame = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise FetchError(f"{path} is not a readable Parquet file: {error}") from None
    if entry.target not in frame:
        raise unknown(f"target in {path},", entry.target, frame.columns)
    y = frame.pop(entry.target)
    options = {
        "categorical": entry.categorical,
        "date_format": entry.date_format or entry.datetime_format,
    }
    return _read(str(path), frame, y, task=entry.task, **options)


def _read(name: str, X: Any, y: Any, **options: Any) -> Problem:
    try:
        problem = read_problem(X, y, model="lightgbm", **options)
    except FetchError as error:
        raise FetchError(f"{name}: {error}") from None
    if divide(problem, 0, len(problem.sample)) is None:
        raise FetchError(f"{name}: {len(problem.sample)} rows are too few to learn from.")
    return problem


def as_task(problem: Problem) -> Task:
    """With every type settled, so that any sample of the rows reads the same way."""
    sample, columns = problem.sample, {}
    for name, values in sample.columns.items():
        if isinstance(values, Keys) or problem.kinds[name] is Kind.CODE:
            keys = as_keys(values)
            columns[name] = pd.Categorical.from_codes(keys.codes, keys.levels)
        elif problem.kinds[name] is Kind.DATE:
            columns[name] = pd.to_datetime(values, unit="s")
        else:
            columns[name] = values
    return Task(pd.DataFrame(columns), sample.target.values, bool(sample.target.classes))
