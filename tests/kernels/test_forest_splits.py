"""Each split search against trying every cut in NumPy."""

import numpy as np
import pytest

from fetchfe._kernels.forest_classes import Classes
from fetchfe._kernels.forest_split import Search, gini_split, variance_split

SIZES = [2, 3, 10, 19, 20, 21, 200, 3000]


def random_node(rng, size, n_columns):
    levels = rng.choice([2, 5, 70, 256], size=(n_columns, 1))
    codes = rng.integers(0, levels, size=(n_columns, size + 5)).astype(np.uint8)
    rows = rng.permutation(size + 5)[:size].astype(np.uint32)
    counts = rng.integers(1, 4, size=size + 5).astype(np.int32)
    return codes, rows, counts


def error_drop(left, outputs, weights):
    """Squared error removed by a cut; over one-hot outputs, that is the Gini impurity."""

    def error(part):
        mean = np.average(outputs[part], axis=0, weights=weights[part])
        return (weights[part] @ (outputs[part] - mean) ** 2).sum()

    return error(left | ~left) - error(left) - error(~left)


def assert_best_split(split, codes, outputs, weights):
    drops = [
        error_drop(column <= cut, outputs, weights)
        for column in codes
        for cut in np.unique(column)[:-1]
    ]
    column, cut = split
    if not drops or (outputs == outputs[0]).all():
        assert column == -1
    else:
        assert column >= 0
        drop = error_drop(codes[column] <= cut, outputs, weights)
        assert drop == pytest.approx(max(drops), rel=1e-3, abs=1e-12 * np.ptp(outputs) ** 2)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e9)])
def test_variance_split_is_the_best_one(size, scale, offset):
    rng = np.random.default_rng(size)
    codes, rows, counts = random_node(rng, size, n_columns=11)
    space, value = Search.allocate(codes, classify=False), np.empty(1)
    for _ in range(2):  # The second search finds the scratch arrays as the first left them.
        target = rng.normal(size=size + 5) * scale + offset
        split = variance_split(space, rows, counts, target, np.zeros(1, np.uint64), value)
        assert_best_split(split, codes[:, rows], target[rows, None], counts[rows])
        mean = np.average(target[rows], weights=counts[rows])
        np.testing.assert_allclose(value[0], mean)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("n_classes", [2, 3, 8, 9, 100])
def test_gini_split_is_the_best_one_when_all_columns_are_drawn(size, n_classes):
    rng = np.random.default_rng(size)
    codes, rows, counts = random_node(rng, min(size, 500), n_columns=11)
    space = Search.allocate(codes, classify=True)._replace(n_drawn=len(codes))
    classes, value = Classes.allocate(codes.shape[1], n_classes), np.empty(n_classes)
    for _ in range(2):
        labels = rng.integers(n_classes, size=codes.shape[1])
        state = np.zeros(1, np.uint64)
        split = gini_split(space, classes, rows, counts, labels * 1.0, state, value)
        one_hot = np.eye(n_classes)[labels[rows]]
        assert_best_split(split, codes[:, rows], one_hot, counts[rows])
        np.testing.assert_allclose(value, np.average(one_hot, axis=0, weights=counts[rows]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gini_split_draws_on_past_constant_columns(n_classes):
    codes = np.zeros((25, 6), np.uint8)
    codes[17] = range(6)
    node = np.arange(6, dtype=np.uint32), np.ones(6, np.int32), np.arange(6.0) % n_classes
    spaces = Search.allocate(codes, classify=True), Classes.allocate(6, n_classes)
    state = np.zeros(1, np.uint64)
    assert {gini_split(*spaces, *node, state, np.empty(n_classes))[0] for _ in range(50)} == {17}


@pytest.mark.parametrize("size", [2, 3])
def test_equally_good_columns_win_equally_often(size):
    codes = np.tile(np.arange(size, dtype=np.uint8), (10, 1))
    node = np.arange(size, dtype=np.uint32), np.ones(size, np.int32), np.arange(size) ** 2.0
    space, state = Search.allocate(codes, classify=False), np.zeros(1, np.uint64)
    winners = [variance_split(space, *node, state, np.empty(1))[0] for _ in range(5000)]
    np.testing.assert_allclose(np.bincount(winners, minlength=10), 500, rtol=0.25)
