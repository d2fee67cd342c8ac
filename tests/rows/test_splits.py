import numpy as np
import pytest

from fetchfe._rows.splits import Splitter


def random_splitter(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(40, 300))
    times = rng.integers(rng.integers(8, 2 * rows), size=rows)
    groups = rng.integers(rng.integers(6, rows), size=rows)
    classes = rng.integers(3, size=rows)
    return Splitter(
        np.arange(rows), classes, groups if seed & 1 else None, times if seed & 2 else None
    )


@pytest.mark.parametrize("seed", range(24))
def test_every_split_keeps_groups_whole_and_time_in_order(seed):
    splitter = random_splitter(seed)
    folds = splitter.folds(4, seed)
    assert len(folds) >= 2
    for train, test in [*folds, splitter.set_aside(5, seed), *splitter.cross_fit(seed).splits]:
        assert len(train)
        assert len(test)
        assert not set(train) & set(test)
        if splitter.groups is not None:
            assert not set(splitter.groups[train]) & set(splitter.groups[test])
        if splitter.times is not None:
            assert splitter.times[train].max() < splitter.times[test].min()
    tested = np.concatenate([test for _, test in folds])
    assert len(set(tested)) == len(tested)
    assert splitter.times is not None or len(tested) == len(splitter.rows)


def test_each_fold_has_its_share_of_each_class():
    classes = np.repeat([0, 1, 2], [80, 12, 8])
    for _, test in Splitter(np.arange(100), classes).folds(4, seed=0):
        assert np.bincount(classes[test]).tolist() == [20, 3, 2]


def test_cross_fitting_never_looks_at_the_classes():
    rows = np.arange(60)
    first, second = (Splitter(rows, classes).cross_fit(0) for classes in (rows % 2, rows // 20))
    np.testing.assert_equal(first.splits, second.splits)


def test_the_latest_rows_are_set_aside():
    times = np.random.default_rng(0).permutation(100)
    _, aside = Splitter(np.arange(100), times=times).set_aside(5, seed=0)
    assert sorted(times[aside]) == list(range(80, 100))


def test_groups_that_last_throughout_are_tested_in_turn():
    rows = np.arange(500)
    shop, week = rows % 10, rows // 10
    folds = Splitter(rows, groups=shop, times=week).folds(4, seed=0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(rows[week >= 10])
    for train, test in folds:
        assert list(train) == list(rows[(week < week[test].min()) & ~np.isin(shop, shop[test])])
        assert len(set(shop[train])) == 5


def test_short_lived_groups_cost_only_their_own_rows():
    rows = np.arange(100)
    train, test = Splitter(rows, groups=rows // 3, times=rows).set_aside(5, seed=0)
    assert (list(train), list(test)) == (list(range(78)), list(range(80, 100)))


@pytest.mark.parametrize("seed", range(4))
def test_one_huge_group_still_leaves_two_folds(seed):
    groups = np.repeat([0, 1], [99, 1])
    assert len(Splitter(np.arange(100), groups=groups).folds(5, seed)) == 2


def test_the_users_folds_follow_a_subset_of_the_rows():
    subset = Splitter(np.arange(10))[np.array([7, 2, 5])]
    folds = [(np.arange(5), np.arange(5, 10)), (np.arange(8), np.arange(8, 10))]
    np.testing.assert_equal(subset.restrict(folds), [([1], [0, 2])])
    assert subset.restrict(folds[1:]) == []


@pytest.mark.parametrize("horizon", [1, 4])
def test_a_model_never_learns_an_open_target_of_an_entity_that_it_is_tested_on(horizon):
    """Under the long horizon, waiting would leave only one early period."""
    times, entities = np.divmod(np.arange(500), 100)
    splitter = Splitter(np.arange(500), times=times, known_from=times + horizon, entities=entities)
    folds = splitter.scoring_folds(4, 0)
    for train, test in folds:
        assert times[train].max() < times[test].min()
        is_open = times[train] + horizon > times[test].min()
        assert not np.isin(entities[train[is_open]], entities[test]).any()
    assert sum(len(test) for _, test in folds) == 400
    assert max(len(train) for train, _ in folds) == (400 if horizon == 1 else 200)
    for train, test in splitter.cross_fit(0).splits:
        assert times[train].max() + horizon <= times[test].min()
