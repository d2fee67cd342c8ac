"""The real tables to train on: folders with an index, or pairs of features and target."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from fetchfe._errors import FetchError, unknown
from fetchfe._files import StrPath
from fetchfe._fit.reading import read_problem
from fetchfe._models.problem import Problem
from fetchfe._pretrain.synthetic import Task
from fetchfe._table.frame import Frame
from fetchfe._table.values import Keys, Kind, as_keys

Tables = StrPath | Iterable[StrPath | tuple[Any, Any]]

_FEWEST_ROWS = 50


class _WithoutTarget(Problem):
    """Its target is a stand-in, so that the table is read and checked like any other."""


class _Entry(msgspec.Struct):
    file: str
    target: str | None = None
    task: str | None = None
    categorical: list[str] = []
    date_format: str | dict[str, str] | None = None
    datetime_format: str | None = None  # another name for it


def read_tables(tables: Tables) -> list[Problem]:
    """Each table is read as `fit` would read it, so a bad one is refused before training."""
    several = isinstance(tables, Iterable) and not isinstance(tables, str | pd.DataFrame)
    given: list[Any] = list(tables) if several else [tables]  # type: ignore[arg-type]
    folders = [Path(each).resolve() for each in given if isinstance(each, str | PathLike)]
    if len(set(folders)) < len(folders):
        raise FetchError("A folder is given twice, so its tables would both train and validate.")
    problems = []
    for i, each in enumerate(given, start=1):
        if isinstance(each, str | PathLike):
            problems += _read_folder(Path(each))
        elif isinstance(each, tuple | list) and len(each) == 2:
            problems.append(_read(f"Table {i}", *each))
        else:
            raise FetchError(
                "tables must be a folder, or a list of pairs such as [(X, y)] or of folders."
            )
    return problems


def _read_folder(folder: Path) -> list[Problem]:
    index = folder / "index.json"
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
    if entry.target is not None and entry.target not in frame:
        raise unknown(f"target in {path},", entry.target, frame.columns)
    y = None if entry.target is None else frame.pop(entry.target)
    options = {
        "categorical": entry.categorical,
        "date_format": entry.date_format or entry.datetime_format,
    }
    return _read(str(path), frame, y, task=entry.task, **options)


def _read(name: str, X: Any, y: Any, **options: Any) -> Problem:
    try:
        if y is None:
            options["task"] = "regression"
        target = np.arange(len(Frame(X)), dtype=float) if y is None else y
        problem = read_problem(X, target, model="lightgbm", **options)
    except FetchError as error:
        raise FetchError(f"{name}: {error}") from None
    if len(problem.sample) < _FEWEST_ROWS:
        raise FetchError(f"{name}: {len(problem.sample)} rows are too few to learn from.")
    return _WithoutTarget(**vars(problem)) if y is None else problem


def as_task(problem: Problem) -> Task:
    """With every type fixed, so that any sample of the rows reads the same way."""
    sample, columns = problem.sample, {}
    for name, values in sample.columns.items():
        if isinstance(values, Keys) or problem.kinds[name] is Kind.CODE:
            keys = as_keys(values)
            columns[name] = pd.Categorical.from_codes(keys.codes, keys.levels)
        elif problem.kinds[name] is Kind.DATE:
            columns[name] = pd.to_datetime(values, unit="s")
        elif problem.kinds[name] is Kind.BOOLEAN:
            columns[name] = pd.array(values, dtype="boolean")
        else:
            columns[name] = values
    if isinstance(problem, _WithoutTarget):
        return Task(pd.DataFrame(columns), np.empty(0), classify=False)
    return Task(pd.DataFrame(columns), sample.target.values, bool(sample.target.classes))
