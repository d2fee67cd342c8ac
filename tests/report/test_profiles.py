import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fetchfe._report.profiles import profile
from fetchfe._table.target import Target


def test_a_discrete_feature_by_hand():
    values = np.array([5, 5, 2, np.nan, np.nan, 9])
    target = Target(np.array([1.0, 5, 7, 10, 20, 99]), np.array([3.0, 1, 1, 1, 1, 0]))
    groups = profile(values, target)
    assert_array_equal(groups.positions, [2, 5, np.nan])
    assert_array_equal(groups.rows, [1, 2, 2])
    assert_allclose(groups.means[:, 0], [7, 2, 15])
    assert_allclose(groups.overall, [45 / 7])


def test_a_common_value_leaves_the_rare_ones_a_group():
    values = np.r_[np.zeros(950), np.arange(1.0, 51)]
    groups = profile(values, Target(values, np.ones(1000)))
    assert_array_equal(groups.rows, [950, 50])
    assert_allclose(groups.means[:, 0], [0, 25.5])


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_runs_of_the_sorted_rows_that_split_no_tie(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(5, 900)
    values = rng.lognormal(size=size).round(rng.integers(3))
    values[rng.random(size) < rng.choice([0, 0.3])] = np.nan
    table = pd.DataFrame({"x": values, "y": rng.normal(size=size), "w": rng.random(size)})
    groups = profile(values, Target(table["y"].to_numpy(), table["w"].to_numpy()))
    runs = table.sort_values("x").groupby(np.repeat(np.arange(len(groups.rows)), groups.rows))
    assert_allclose(groups.means[:, 0], [(run.y * run.w).sum() / run.w.sum() for _, run in runs])
    assert runs["x"].nunique().sum() == table["x"].nunique()
