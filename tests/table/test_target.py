from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.multiclass import type_of_target

from fetchfe import FetchError, FetchWarning
from fetchfe._table.target import read_target

RATINGS = [1, 2, 3, 4, 5] * 4


@pytest.fixture(
    params=[
        list,
        np.array,
        lambda y: np.array(y)[:, None],
        lambda y: pd.Series(y, index=range(len(y), 0, -1)),
        lambda y: pd.Series(y).convert_dtypes(),
        lambda y: pd.Series(y).convert_dtypes(dtype_backend="pyarrow"),
        pl.Series,
        pa.array,
        lambda y: pa.chunked_array([y]),
    ]
)
def read(request):
    return lambda y, task=None: read_target(request.param(y), len(y), task)


@pytest.mark.parametrize(
    ("y", "task", "classes", "values"),
    [
        ([0.5, 2.0, 1.0], "regression", (), [0.5, 2, 1]),
        (["0.5", "2", "1"], "regression", (), [0.5, 2, 1]),
        (list(range(11)) * 4, "regression", (), list(range(11)) * 4),
        ([1, -1, 1], "binary", ("-1", "1"), [1, 0, 1]),
        ([True, False], "binary", ("False", "True"), [1, 0]),
        (["+", "-"], "binary", ("+", "-"), [0, 1]),
        (["b", "None", "a"], "multiclass", ("None", "a", "b"), [2, 0, 1]),
        (RATINGS, "multiclass", tuple("12345"), [0, 1, 2, 3, 4] * 4),
    ],
)
def test_the_inferred_task(read, y, task, classes, values):
    target = read(y)
    assert (target.task, target.classes, target.values.tolist()) == (task, classes, values)
    if classes:
        assert target.originals[target.values.astype(int)].tolist() == y


def test_the_task_can_be_given(read):
    assert read(RATINGS, "regression").values.tolist() == RATINGS
    assert read(["01", "02", "10"], "regression").values.tolist() == [1, 2, 10]
    assert read([10, 20, 30], "classification").classes == ("10", "20", "30")
    assert read([10, 20, 30], "multiclass").classes == ("10", "20", "30")
    assert read([0.5, 2], "binary").classes == ("0.5", "2")


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        ([1.0, None, 2.0], None, "missing.*1 of 3 rows, first in row 2"),
        ([1.5, 2.0, np.inf], None, "infinite.*row 3"),
        (["a", "", "b"], None, "row 2"),
        (["1", "N/A", "2"], None, "row 2"),
        ([3, 3, 3], None, "one class or value"),
        (["1", "high", "low"], "regression", "'high', but should hold numbers"),
        (["1", "2", "3", "#REF!"], None, "'#REF!'.*task="),
        (["2021-01-01", "2021-01-02"], None, "holds dates"),
        ([f"c{i}" for i in range(101)], None, "101 classes; the limit is 100"),
        ([0, 1, 2], "binary", "3 classes, so the task is not binary"),
        ([0, 1], "multiclass", "2 classes, so the task is not multiclass"),
        ([0, 1], "regresion", "Did you mean 'regression'"),
    ],
)
def test_a_doubtful_target_is_refused(read, y, task, message):
    with pytest.raises(FetchError, match=message):
        read(y, task)


@pytest.mark.parametrize(
    ("y", "rows", "message"),
    [
        (None, 2, "y is None"),
        ([], 0, "no rows"),
        ([1, 2], 3, "3 rows, but y has 2"),
        (np.eye(2), 2, "1d array"),
    ],
)
def test_a_target_of_the_wrong_shape_is_refused(y, rows, message):
    with pytest.raises(FetchError, match=message):
        read_target(y, rows)


def test_a_mark_of_a_missing_value_is_a_class_only_if_declared():
    y = pd.Series(["yes", "no", "N/A"], name="churn")
    with pytest.raises(FetchError, match=r"'churn' has a class.*'N/A'.*--missing.*--task"):
        read_target(y, 3)
    with pytest.warns(FetchWarning, match="'churn' has a class.*'N/A'"):
        assert read_target(y, 3, "classification").classes == ("N/A", "no", "yes")


def test_features_follow_the_ten_commonest_classes():
    y = np.repeat(list("abcdefghijkl"), [1, 1, *[2] * 10])
    target = read_target(y, len(y))
    assert target.channel_labels == tuple("cdefghijkl")
    np.testing.assert_array_equal(target.channels, pd.get_dummies(y).iloc[:, 2:])


def test_weights_that_count_average_one():
    assert read_target([1, 2, 3], 3, sample_weight=[0, 2, 6]).weight.tolist() == [0, 0.5, 1.5]


@pytest.mark.parametrize("weight", [[1, -1], [1, None], [1, "x"], [0, 0], [1]])
def test_bad_weights_are_refused(weight):
    with pytest.raises(FetchError, match="sample_weight"):
        read_target([0, 1], 2, sample_weight=weight)


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([1, 7], [0, 5, 10]),
        pd.period_range("2021", periods=2, freq="Q"),
        pd.Categorical(pd.to_datetime(["2021-01-01", "2021-01-02"])),
        pd.to_timedelta([1, 2], unit="D"),
        pd.arrays.SparseArray([0, 1]),
        np.float16([0, 1]),
        [time(1), time(2)],
        ["2021-03", "2021-04"],
        [Decimal(0), Decimal("1.0")],
        [b"no", b"yes"],
        [(1,), (2, 2)],
        [1, "a"],
    ],
)
@pytest.mark.parametrize("task", [None, "classification"])
def test_classes_of_any_type_reach_scikit_learn_as_classes(labels, task):
    target = read_target(pd.Series(labels).take([0, 1, 1]), 3, task)
    assert target.values.tolist() == [0, 1, 1]
    assert type_of_target(target.originals) == "binary"


def test_dates_can_be_declared_classes():
    days = pd.to_datetime(["2021-01-01", "2021-01-02"])
    assert read_target(days, 2, "classification").task == "binary"


def test_a_duration_is_predicted_in_seconds():
    assert read_target(pd.to_timedelta([1, 2, 4], unit="min"), 3).values.tolist() == [60, 120, 240]


def test_an_accent_does_not_split_a_class():
    assert read_target(["\xe9", "e\u0301", "a"], 3).classes == ("a", "\xe9")


def test_a_plans_mark_in_the_target_is_a_missing_value():
    with pytest.raises(FetchError, match=r"missing .* in 1 of 3 rows, first in row 2"):
        read_target([1.5, -999.0, 2], 3, missing=("-999",))
    assert read_target([True, False], 2, missing=("-999",)).classes == ("False", "True")
