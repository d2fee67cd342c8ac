import numpy as np
import pandas as pd
import pytest

from fetchfe._confirm.folds import divide
from fetchfe._models.problem import HELD_OUT, SEARCHED_FOLDS, read_problem

ROWS = 840
RNG = np.random.default_rng(0)
X = pd.DataFrame({"row": np.arange(ROWS) + 0.5, "day": RNG.integers(100, size=ROWS)})
Y = RNG.normal(size=ROWS)
GROUPS = RNG.integers(60, size=ROWS)


def parts(seed=0, searched=ROWS, y=Y, **options):
    """The train, validation and test rows, as the table's own row numbers."""
    scorers, test = divide(read_problem(X, y, model="linear", **options), seed, searched)
    numbers = scorers.pool.columns["row"].astype(int)
    assert (
        scorers.sample.columns["row"].tolist() == (numbers[scorers.train[:searched]] + 0.5).tolist()
    )
    return numbers[scorers.train], numbers[scorers.validation], test


@pytest.mark.parametrize("options", [{}, {"groups": GROUPS}, {"time_order": "day"}], ids=list)
@pytest.mark.parametrize("seed", range(3))
def test_each_row_is_in_exactly_one_part(seed, options):
    train, validation, test = parts(seed, **options)
    assert sorted([*train, *validation, *test]) == list(range(ROWS))
    assert len(train) > ROWS / 2
    assert min(len(validation), len(test)) > ROWS / 20


@pytest.mark.parametrize("time_order", [None, "day"])
@pytest.mark.parametrize("seed", range(3))
def test_no_group_is_in_two_parts(seed, time_order):
    groups = [set(GROUPS[rows]) for rows in parts(seed, groups=GROUPS, time_order=time_order)]
    assert all(groups)
    assert sum(map(len, groups)) == len(set.union(*groups))


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["alone", "with groups"])
@pytest.mark.parametrize(("time_order", "column"), [("day", "day"), (True, "row")])
def test_later_parts_hold_later_rows(time_order, column, groups):
    train, validation, test = (X[column][r] for r in parts(time_order=time_order, groups=groups))
    assert train.max() < validation.min()
    assert validation.max() < test.min()


def test_a_rare_class_has_its_share_of_each_part():
    y = np.arange(ROWS) % 20 == 0
    assert [y[rows].mean() for rows in parts(y=y)] == pytest.approx([0.05] * 3, abs=0.01)


def test_rows_without_weight_are_in_no_part():
    weight = 1.0 * (np.arange(ROWS) % 3 > 0)
    assert sorted(np.concatenate(parts(sample_weight=weight))) == np.flatnonzero(weight).tolist()


def test_the_searched_rows_are_a_fair_sample_in_random_order():
    searched = parts(searched=200, time_order=True)[0]
    assert abs(np.corrcoef(searched, np.arange(len(searched)))[0, 1]) < 0.15


def test_the_seed_decides_the_parts():
    first, again, other = (parts(seed)[2].tolist() for seed in (0, 0, 1))
    assert first == again
    assert set(first) != set(other)


def test_the_papers_evaluation_searches_every_row():
    assert [*map(len, parts(evaluation=SEARCHED_FOLDS))] == [ROWS, 0, 0]


@pytest.mark.parametrize(("rows", "groups"), [(20, None), (ROWS, np.arange(ROWS) % 2)])
def test_too_few_rows_or_groups_cannot_be_divided(rows, groups):
    problem = read_problem(X[:rows], Y[:rows], model="linear", evaluation=HELD_OUT, groups=groups)
    assert divide(problem, 0, ROWS) is None
