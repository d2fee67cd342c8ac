import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit

from fetchfe._confirm.folds import on_all_rows, outer_folds
from fetchfe._fit.reading import read_problem
from fetchfe._rows.splits import Splitter

ROWS = 840
RNG = np.random.default_rng(0)
X = pd.DataFrame({"row": np.arange(ROWS) + 0.5, "day": RNG.integers(100, size=ROWS)})
Y = RNG.normal(size=ROWS)
GROUPS = RNG.integers(60, size=ROWS)


def folds(seed=0, y=Y, X=X, **options):
    problem = read_problem(X, y, model="linear", **options)
    sample = problem.sample
    return outer_folds(sample.splitter, sample.target.weight, seed, problem.given_folds)


@pytest.mark.parametrize("options", [{}, {"groups": GROUPS}, {"cv": LeaveOneOut()}], ids=list)
@pytest.mark.parametrize("seed", range(2))
def test_each_row_is_tested_once_by_a_fold_that_learns_from_all_others(seed, options):
    splits = folds(seed, **options)
    assert len(splits) == 5
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(ROWS))
    assert all(sorted([*train, *test]) == list(range(ROWS)) for train, test in splits)


@pytest.mark.parametrize("time_order", [None, "day"])
@pytest.mark.parametrize("seed", range(3))
def test_no_group_is_on_both_sides(seed, time_order):
    splits = folds(seed, groups=GROUPS, time_order=time_order)
    assert len(splits) > 2
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in splits)


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["alone", "with groups"])
@pytest.mark.parametrize(("time_order", "column"), [("day", "day"), (True, "row")])
def test_later_rows_are_tested_and_the_latest_first(time_order, column, groups):
    splits, times = folds(time_order=time_order, groups=groups), X[column]
    assert all(times[train].max() < times[test].min() for train, test in splits)
    assert times[splits[0][1]].min() > times.quantile(0.8)


def test_a_fold_learns_only_from_targets_that_were_known():
    dated = X.assign(day=pd.Timestamp("2024") + pd.to_timedelta(X.day, "D"))
    splits = folds(X=dated, time_order="day", horizon="7D")
    assert {X.day[test].min() - X.day[train].max() for train, test in splits} == {7}


@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(5, test_size=0.3, random_state=0)])
def test_the_users_folds_are_the_outer_folds(cv):
    expected = [[*map(sorted, split)] for split in cv.split(X)]
    assert [[*map(sorted, split)] for split in folds(cv=cv)] == expected


def test_one_fold_does_for_a_large_table():
    ((train, test),) = outer_folds(Splitter(np.arange(30_000)), np.ones(30_000), 0)
    assert (len(train), len(test)) == (24_000, 6_000)


def test_a_rare_class_has_its_share_of_each_fold():
    y = np.arange(ROWS) % 20 == 0
    assert [y[test].mean() for _, test in folds(y=y)] == pytest.approx([0.05] * 5, abs=0.01)


def test_rows_without_weight_are_in_no_fold():
    weight = 1.0 * (np.arange(ROWS) % 3 > 0)
    for split in folds(sample_weight=weight):
        assert sorted(np.concatenate(split)) == np.flatnonzero(weight).tolist()


def test_the_searched_rows_are_a_fair_sample_in_random_order():
    problem = read_problem(X, Y, model="linear", time_order=True)
    for rows in folds(time_order=True)[0][0], on_all_rows(problem, 0, 400).sample.splitter.rows:
        assert abs(np.corrcoef(rows, np.arange(len(rows)))[0, 1]) < 0.15


def test_the_seed_decides_the_folds():
    first, again, other = (folds(seed)[0][1].tolist() for seed in (0, 0, 1))
    assert first == again
    assert set(first) != set(other)


@pytest.mark.parametrize(("preset", "searched_folds"), [("default", 0), ("paper", 3)])
def test_the_final_search_sees_every_row(preset, searched_folds):
    scorers = on_all_rows(read_problem(X, Y, model="linear", preset=preset, cv=3), 0, ROWS)
    assert (len(scorers.sample), len(scorers.searched_folds)) == (ROWS, searched_folds)


@pytest.mark.parametrize(("rows", "groups"), [(20, None), (ROWS, np.arange(ROWS) % 2)])
def test_too_few_rows_or_groups_give_no_fold(rows, groups):
    assert folds(X=X[:rows], y=Y[:rows], groups=groups) == []
