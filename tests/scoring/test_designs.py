import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fetchfe._expr.parsing import parse
from fetchfe._scoring.designs import (
    MOST_INDICATORS,
    dense_design,
    plain_design,
    sparse_design,
    tree_design,
)

RNG = np.random.default_rng(0)
Y = RNG.normal(size=12)
CITY = [*"bbbbaaac", "a", "new", None, "b"]


def test_a_number_is_filled_and_scaled_from_the_training_side(fold_of):
    x = np.array([1, 2, np.nan, 4, 9, 3, np.nan, 5, 100, np.nan, -7, 2])
    problem, fold = fold_of({"x": x}, Y, train=8)
    steps = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    design = dense_design(fold, problem.inputs)
    np.testing.assert_allclose(design.train, steps.fit_transform(x[:8, None]))
    np.testing.assert_allclose(design.test, steps.transform(x[8:, None]))


@pytest.mark.parametrize("cell", [0.0, 0.1, 1e30, 1e300, np.nan])
def test_a_column_that_is_constant_in_training_is_zero_there(fold_of, cell):
    problem, fold = fold_of({"x": [cell] * 11 + [1.0]}, Y, train=7)
    design = dense_design(fold, problem.inputs)
    np.testing.assert_allclose(design.train, 0, atol=1e-12)
    assert np.isfinite(design.test).all()


def test_levels_come_from_the_training_side(fold_of):
    problem, fold = fold_of({"city": CITY}, Y, train=8)
    coded, dense = tree_design(fold, problem.inputs), dense_design(fold, problem.inputs)
    assert coded.categorical == [0]
    np.testing.assert_equal(coded.train[:, 0], [0, 0, 0, 0, 1, 1, 1, 2])
    np.testing.assert_equal(coded.test[:, 0], [1, np.nan, np.nan, 0])
    np.testing.assert_equal(dense.test, [[0, 1, 0], [0, 0, 0], [0, 0, 0], [1, 0, 0]])


def test_rare_levels_share_one_indicator(fold_of):
    problem, fold = fold_of({"id": [f"row {i}" for i in range(200)]}, RNG.normal(size=200), 150)
    design = dense_design(fold, problem.inputs)
    assert design.train.shape == (150, MOST_INDICATORS)
    assert (design.train.sum(axis=1) == 1).all()


def test_a_sparse_design_holds_the_numbers_of_the_dense_one(fold_of):
    x = np.where(np.arange(12) % 5, np.arange(12), np.nan)
    problem, fold = fold_of({"x": x, "city": CITY}, Y, train=8)
    dense, sparse = dense_design(fold, problem.inputs), sparse_design(fold, problem.inputs)
    used = sparse.train.toarray().any(axis=0)  # a term that training lacks gets no weight
    np.testing.assert_allclose(sparse.train.toarray()[:, used], dense.train)
    np.testing.assert_allclose(sparse.test.toarray()[:, used], dense.test)


def test_what_single_precision_cannot_hold_is_missing(fold_of):
    problem, fold = fold_of({"x": [1e300, -1e39, *range(10)]}, Y, train=8)
    np.testing.assert_equal(plain_design(fold, problem.inputs).train[:3, 0], [np.nan, np.nan, 0])


@pytest.mark.parametrize("formula", ["target_mean(city)", "group_mean(x, city)", "count(city)"])
def test_the_test_side_has_no_part_in_any_statistic(fold_of, formula):
    def sides(x, city, y):
        problem, fold = fold_of({"x": x, "city": city}, y, train=8)
        train, test = fold.numbers(parse(formula, problem.kinds))
        return train, test[0]

    x = np.arange(12.0)
    changed = sides([*x[:9], 50, 60, 70], [*CITY[:9], *"aaa"], [*Y[:8], 90, 91, 92, 93])
    np.testing.assert_equal(changed, sides(x, CITY, Y))
