"""Many tasks from one real table, by changing its rows, its columns and its target."""

import re

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._pretrain.planting import normal_ranks
from fetchfe._pretrain.synthetic import Task
from fetchfe._table.values import Floats, Indices

_ROWS = (1_000, 2_500)
_CHECKED_ROWS = 1_000
_MOST_CLASSES = 6
_RAREST_CLASS = 0.03  # of the rows
_COPY = 0.95  # rank correlation, or the share of a target's changes that a column explains
_TRIED_COLUMNS = 12
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|key|index|code|zip|rownames)$|^id[\W_])|[a-z]I[dD]$")


def sampled(
    table: Task,
    rng: np.random.Generator,
    usable: np.ndarray | None = None,
    sizes: tuple[int, int] = _ROWS,
) -> Task:
    """Some of the `usable` rows, and half of the time only some of the columns."""
    rows = np.arange(len(table.features)) if usable is None else np.flatnonzero(usable)
    rows = rng.permutation(rows)[: rng.integers(*sizes, endpoint=True)]
    kept = rng.random(table.features.shape[1]) < rng.choice([0.75, 1.0])
    features = table.features.iloc[rows, kept].reset_index(drop=True)
    return Task(features, table.target[rows] if table.has_target else table.target, table.classify)


def retargeted(table: Task, rng: np.random.Generator, sizes: tuple[int, int] = _ROWS) -> Task:
    """With one of the columns as the target. The table's own target becomes a column."""
    features = table.features
    if table.has_target and "outcome" not in features:
        features = features.assign(
            outcome=pd.Categorical(table.target) if table.classify else table.target
        )
    columns = {name: _as_numbers(column) for name, column in features.items()}
    checked = rng.permutation(len(features))[:_CHECKED_ROWS]
    names = [n for n in table.features.columns if features[n].dtype.kind != "M"]
    for i in rng.permutation(len(names))[:_TRIED_COLUMNS]:
        name = names[i]
        found = _as_target(columns[name], features[name].dtype == "category")
        if found is None or _is_identifier(str(name), columns[name]):
            continue
        usable, classify = found
        rows = checked[usable[checked]]
        others = (values[rows] for other, values in columns.items() if other != name)
        if not any(_is_copy(columns[name][rows], values) for values in others):
            task = Task(features.drop(columns=name), columns[name], classify)
            return sampled(task, rng, usable, sizes)
    raise FetchError("No column of the table can serve as a target.")


def _as_numbers(column: pd.Series) -> Floats:
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes.astype(float))
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.total_seconds()
    return column.to_numpy(float, na_value=np.nan)


def _as_target(values: Floats, is_category: bool) -> tuple[np.ndarray, bool] | None:
    """The rows that can be used, and whether to classify them. None if it would be no target."""
    known = ~np.isnan(values)
    if known.mean() < 0.5:
        return None
    levels, sizes = np.unique(values[known], return_counts=True)
    shares = sizes / sizes.sum()
    common = shares >= _RAREST_CLASS
    covered = shares[common].sum() >= (0.8 if is_category else 0.97)
    if 2 <= common.sum() <= _MOST_CLASSES and covered:
        return np.isin(values, levels[common]), True
    return None if is_category or shares.max() > 0.8 else (known, False)


def _is_identifier(name: str, values: Floats) -> bool:
    """By its name, or as whole numbers that hardly repeat or that count up through the table."""
    if _IDENTIFIER.search(name):
        return True
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if (known % 1).any() or distinct <= _MOST_CLASSES:
        return False
    return bool(distinct > 0.98 * len(known) or (np.diff(known) >= 0).mean() > 0.995)


def _is_copy(target: Floats, column: Floats) -> bool:
    """Whether the column ranks the rows as the target does, or its values fix the target's.

    The rows are in random order, so the target's changes from row to row are those of chance.
    """
    known = ~np.isnan(column)
    if known.sum() < max(len(known) / 4, 2):
        return False
    target, column = target[known], column[known]
    if abs(normal_ranks(target) @ normal_ranks(column)) >= _COPY * len(target):
        return True
    order: Indices = np.argsort(column, kind="stable")
    changes, tied = np.diff(target[order]) != 0, np.diff(column[order]) == 0
    left = changes[tied].mean() if tied.mean() > 0.25 else changes.mean()
    return bool(left < (1 - _COPY) * (np.diff(target) != 0).mean())
