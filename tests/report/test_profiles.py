import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fetchfe._fit.profiles import profile, profiles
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


@pytest.mark.parametrize("size", [7, 20, 75, 901])
def test_no_position_is_one_rows_value_and_no_group_is_small(size):
    rng = np.random.default_rng(size)
    latitude = rng.uniform(52, 53, size).round(6)
    latitude[:2] = np.nan
    groups = profile(latitude, Target(rng.normal(size=size), np.ones(size)), smallest=3)
    assert groups.known == len(groups.rows) > 0
    assert groups.rows.min() >= 3
    assert not np.isin(groups.positions, latitude).any()
    assert (np.diff(groups.positions) > 0).all()


def test_a_position_is_the_mean_of_the_middle_rows():
    values = np.array([1.0, 2, 4, 9, 1e3, 2e3, 3e3, 4e3, 8e3, 1e308])
    groups = profile(values, Target(values, np.ones(10)), smallest=3)
    assert_array_equal(groups.positions, [5, 5000])


@pytest.mark.parametrize(
    ("sizes", "named"), [([9, 2, 9], ("a", "c")), ([9, 2], ("a",)), ([9, 3], ("b",)), ([2, 2], ())]
)
def test_a_rare_class_is_not_named(sizes, named):
    classes, codes = (
        tuple("abc"[: len(sizes)]),
        np.repeat(np.arange(len(sizes), dtype=float), sizes),
    )
    followed = (1,) if len(sizes) == 2 else (0, 1, 2)
    target = Target(codes, np.ones(len(codes)), "y", classes, followed)
    found = profiles({"x": np.zeros(len(codes))}, target, smallest=3)
    assert found.labels == named
    shares = [[sizes[classes.index(label)] / sum(sizes) for label in named]] if named else []
    assert [groups.overall.tolist() for groups in found.features.values()] == shares
