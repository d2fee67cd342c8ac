import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError
from fetchfe._pretrain.retargeting import retargeted
from fetchfe._pretrain.synthetic import Task

ROWS = 3_000


def table(**columns):
    return Task(pd.DataFrame(columns), np.empty(0), False)


def test_each_fit_column_takes_a_turn_and_its_rows_stay_aligned():
    rng = np.random.default_rng(0)
    source = table(
        row=np.arange(ROWS, dtype=float),
        size=np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS)),
        colour=pd.Categorical(rng.choice([*"abcz"], ROWS, p=[0.4, 0.3, 0.29, 0.01])),
        town=pd.Categorical(rng.integers(50, size=ROWS).astype(str)),
        day=pd.to_datetime(rng.integers(900, size=ROWS), unit="D"),
    )
    drawn = [task for _ in range(30) if "row" in (task := retargeted(source, rng)).features]
    assert {task.classify for task in drawn} == {False, True}
    for task in drawn:
        name, rows = "colour" if task.classify else "size", source.features.loc[task.features.row]
        assert name not in task.features
        assert 1_000 <= len(rows) <= 2_500
        assert (task.features.dtypes == rows.dtypes[task.features.columns]).all()
        expected = (
            rows.colour.astype(str).map({"a": 0, "b": 1, "c": 2}) if task.classify else rows["size"]
        )
        assert (task.target == expected).all()


def unfit_columns():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=ROWS), rng.integers(5, size=ROWS)
    return {
        "a rising copy": {"a": x, "b": np.exp(x)},
        "a falling copy with gaps": {"a": x, "b": np.where(level == 0, np.nan, -x)},
        "renamed levels": {"a": pd.Categorical(level), "b": pd.Categorical(level * 2 % 5)},
        "a named identifier": {"customer_id": rng.integers(300, size=ROWS)},
        "a shuffled identifier": {"a": rng.permutation(ROWS)},
        "a panel's counter": {"a": np.arange(ROWS) // 10},
        "a near constant": {"a": rng.random(ROWS) < 0.01},
    }


@pytest.mark.parametrize("case", unfit_columns())
def test_identifiers_and_copies_are_never_the_target(case):
    with pytest.raises(FetchError, match="No column"):
        retargeted(table(**unfit_columns()[case]), np.random.default_rng(0))


def test_classes_cut_from_a_number_are_not_the_target():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    assert not any(retargeted(table(x=x, high=x > 1), rng).classify for _ in range(10))
