from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from fetchfe._kernels.forest import Forest, forest_codes
from fetchfe._kernels.forest_random import bootstrap
from fetchfe._kernels.forest_trees import N_TREES

TRAIN, TEST = np.arange(600), np.arange(600, 1200)


def forest_predict(codes, target, n_classes, train, test, seed, weight=None):
    return Forest(codes, target, n_classes, weight).predict(train, test, seed)


def encode(X):
    return np.stack([forest_codes(column) for column in X.T])


def mean_errors(X, y, n_classes):
    """Test error of both forests over several seeds: squared, or Brier for classes."""
    codes, ours, theirs = encode(X), [], []
    truth = np.eye(n_classes)[y[TEST]] if n_classes else y[TEST, None]
    for seed in range(6):
        forest = RandomForestClassifier if n_classes else RandomForestRegressor
        model = forest(n_estimators=10, random_state=seed).fit(X[TRAIN], y[TRAIN])
        theirs.append(
            model.predict_proba(X[TEST]) if n_classes else model.predict(X[TEST])[:, None]
        )
        ours.append(forest_predict(codes, y, n_classes, TRAIN, TEST, seed))
    return np.mean((np.array(ours) - truth) ** 2), np.mean((np.array(theirs) - truth) ** 2)


@pytest.mark.parametrize("distinct", [1, 2, 3, 129, 256])
def test_few_distinct_values_are_coded_by_rank(distinct):
    rng = np.random.default_rng(distinct)
    values = rng.choice(rng.normal(size=distinct), size=5000)
    np.testing.assert_array_equal(forest_codes(values), np.unique(values, return_inverse=True)[1])


@pytest.mark.parametrize(("size", "bins"), [(65, 64), (1000, 64), (1600, 100), (20_000, 256)])
def test_many_distinct_values_keep_their_order_in_even_bins(size, bins):
    values = np.random.default_rng(size).lognormal(size=size)
    codes = forest_codes(values)
    assert (np.diff(codes[values.argsort()].astype(int)) >= 0).all()
    assert np.ptp(np.bincount(codes, minlength=bins)) <= 1
    np.testing.assert_array_equal(codes, forest_codes(np.log(values)))


def test_a_crowded_value_leaves_bins_for_the_rest():
    codes = forest_codes(np.concatenate([np.zeros(9000), np.arange(1.0, 1000)]))
    assert (codes[9000:] > 0).all()
    assert codes.max() >= 128


def test_missing_and_infinite_values_take_the_end_codes():
    assert forest_codes(np.array([3, np.nan, np.inf, -1, np.nan])).tolist() == [2, 0, 3, 1, 0]
    assert forest_codes(np.full(3, np.nan)).tolist() == [0, 0, 0]
    assert forest_codes(np.empty(0)).shape == (0,)


@pytest.mark.parametrize("seed", range(5))
def test_thresholds_lie_midway_between_training_codes(seed):
    # Two rows make one split, so every prediction shows where its threshold lies.
    codes, target = np.array([[10, 20, 9, 15, 16, 255]], np.uint8), np.array([0.0, 1, 0, 0, 0, 0])
    low, middle, above, high = forest_predict(codes, target, 0, np.arange(2), np.arange(2, 6), seed)
    assert low == middle < above == high


def test_a_tree_equals_scikit_learns_on_the_same_sample():
    rng = np.random.default_rng(0)
    codes, target = rng.integers(256, size=(1, 300)).astype(np.uint8), rng.normal(size=300)
    train, test = np.arange(150), np.arange(150, 300)
    state, counts = np.array([5], np.uint64), np.zeros(300, np.int32)
    trees, draw = [], njit(bootstrap)
    for _ in range(N_TREES):
        draw(train, np.empty(0), state, counts, np.empty(150, np.uint32))
        tree = DecisionTreeRegressor().fit(codes.T, target, sample_weight=counts)
        trees.append(tree.predict(codes.T[test]))
    predicted = forest_predict(codes, target, 0, train, test, seed=5)
    np.testing.assert_allclose(predicted[:, 0], np.mean(trees, axis=0), atol=1e-12)


def test_regression_follows_scikit_learn_as_columns_come_and_go():
    X, y = make_friedman1(1200, n_features=12, noise=0.1, random_state=0)
    for table in (X, X[:, 1:], X[:, :5], np.column_stack([X, 2 * X[:, 3] + X[:, 4]])):
        ours, theirs = mean_errors(table, y, 0)
        assert ours == pytest.approx(theirs, rel=0.08)


@pytest.mark.parametrize("n_classes", [2, 5, 20])
@pytest.mark.parametrize("n_constant", [0, 80])
def test_classification_follows_scikit_learn(n_classes, n_constant):
    X, y = make_classification(1200, 12, n_informative=8, n_classes=n_classes, random_state=0)
    ours, theirs = mean_errors(np.column_stack([X, np.ones((1200, n_constant))]), y, n_classes)
    assert ours == pytest.approx(theirs, rel=0.06)


def test_a_hundred_classes_are_learned():
    labels = np.arange(1200) % 100
    shares = forest_predict(encode(labels[:, None] * 1.0), labels, 100, TRAIN, TEST, 0)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(shares.argmax(axis=1), labels[TEST])


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_seed_and_training_targets_alone_fix_the_result_in_any_thread(n_classes):
    rng = np.random.default_rng(0)
    codes, target = encode(rng.normal(size=(1200, 9))), rng.integers(3, size=1200) * 1.0
    hidden = np.concatenate([target[TRAIN], np.full(600, np.nan)])

    def predict(target, seed):
        return forest_predict(codes, target, n_classes, TRAIN, TEST, seed)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(predict, [target, hidden] * 4, [1] * 8))
    assert all(np.array_equal(result, predict(target, 1)) for result in results)
    assert not np.array_equal(results[0], predict(target, 2))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_one_fold_leaves_no_trace_on_the_next(n_classes):
    rng = np.random.default_rng(0)
    codes, target = encode(rng.normal(size=(1200, 9))), rng.integers(2, size=1200) * 1.0
    forest = Forest(codes, target, n_classes)
    forest.predict(TEST, TRAIN, 0)
    expected = forest_predict(codes, target, n_classes, TRAIN, TEST, 1)
    np.testing.assert_array_equal(forest.predict(TRAIN, TEST, 1), expected)


def test_rows_without_weight_are_never_learned():
    target = np.arange(1200.0) % 2
    codes = encode(np.random.default_rng(0).normal(size=(1200, 3)))
    assert (forest_predict(codes, target, 0, TRAIN, TEST, 0, weight=target) == 1).all()


@pytest.mark.parametrize("n_classes", [0, 1, 2, 3])
@pytest.mark.parametrize("n_columns", [0, 1, 9])
@pytest.mark.parametrize(("n_train", "n_test"), [(1, 1), (1, 0), (80, 0), (80, 20)])
def test_constant_tables_predict_the_mean(n_classes, n_columns, n_train, n_test):
    target = np.arange(100.0) % (n_classes or 2)
    train, test = np.arange(n_train), np.arange(100 - n_test, 100)
    result = forest_predict(np.zeros((n_columns, 100), np.uint8), target, n_classes, train, test, 0)
    outputs = np.eye(n_classes)[target.astype(int)] if n_classes else target[:, None]
    expected = np.tile(outputs[train].mean(axis=0), (n_test, 1))
    np.testing.assert_allclose(result, expected, atol=0.08, strict=True)


@pytest.mark.parametrize("extreme", [5e-324, 1e-310, 1e308])
def test_targets_at_the_limits_of_floats_do_no_harm(extreme):
    rng = np.random.default_rng(0)
    codes, signs = encode(rng.normal(size=(1200, 3))), rng.choice([-1.0, 1.0], size=1200)
    assert forest_predict(codes, signs * extreme, 0, TRAIN, TEST, 0).shape == (600, 1)


def test_training_and_test_rows_may_repeat():
    codes, target = np.array([[0, 1, 0, 1]], np.uint8), np.array([0.0, 1, 0, 0])
    result = forest_predict(codes, target, 0, np.arange(400) % 2, np.array([3, 2] * 3), 0)
    assert result.tolist() == [[1], [0]] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": np.arange(0)}, "at least one training row"),
        ({"train": np.array([-1])}, "row numbers"),
        ({"test": np.array([4])}, "row numbers"),
        ({"target": np.zeros(3)}, r"must be \[columns, rows\]"),
        ({"target": np.full(4, np.nan)}, "finite"),
        ({"target": np.full(4, 2.0)}, "class indices"),
        ({"weight": np.zeros(4)}, "not all zero"),
        ({"weight": np.array([2.0, -1, 1, 1])}, "not negative"),
        ({"weight": np.ones(3)}, "shape of target"),
    ],
)
def test_bad_input_is_named(change, message):
    valid = {"target": np.zeros(4), "train": np.arange(3), "test": np.array([3])}
    with pytest.raises(ValueError, match=message):
        forest_predict(np.zeros((2, 4), np.uint8), n_classes=2, seed=0, **valid | change)


def test_columns_binned_together_get_the_codes_that_each_gets_alone():
    X = np.random.default_rng(0).normal(size=(900, 3)) * [1, 0, 1]
    X[::7, 2] = np.nan
    np.testing.assert_array_equal(forest_codes(X.T), [forest_codes(column) for column in X.T])
