import json

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError
from fetchfe._fit.reading import read_problem
from fetchfe._pretrain.library import as_task, read_tables
from fetchfe._table.values import Kind

FRAME = pd.DataFrame(
    {
        "y": np.arange(100) / 7,
        "mileage": [f"{row} kmpl" for row in range(100)],
        "sold": pd.date_range("2024-01-01", periods=100).strftime("%Y-%m-%d"),
        "new": [True, False, None, True] * 25,
    }
)


def folder(path, **entry):
    path.mkdir()
    FRAME.to_parquet(path / "t.parquet")
    (path / "index.json").write_text(json.dumps([{"file": "t.parquet"} | entry]))
    return path


def test_folders_are_read_in_order_and_a_table_needs_no_target(tmp_path):
    given = [folder(tmp_path / "b", target="y"), str(folder(tmp_path / "a")), (FRAME, None)]
    labelled, *others = map(as_task, read_tables(given))
    assert labelled.target == pytest.approx(FRAME.y)
    assert [(task.has_target, task.features.shape) for task in others] == [(False, (100, 4))] * 2


def test_a_task_keeps_its_columns_types():
    [task] = map(as_task, read_tables([(FRAME, None)]))
    kinds = read_problem(task.features, FRAME.y, model="linear").kinds
    assert [*kinds.values()] == [Kind.NUMBER, Kind.TEXT, Kind.DATE, Kind.BOOLEAN]
    assert task.features.mileage.tolist() == FRAME.mileage.tolist()


def test_a_folder_given_twice_is_refused(tmp_path):
    with pytest.raises(FetchError, match="given twice"):
        read_tables([folder(tmp_path / "a"), tmp_path / "a"])
