import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from fetchfe import Plan
from fetchfe._expr.parsing import parse
from fetchfe._models.designs import design
from fetchfe._models.families import LIGHTGBM
from fetchfe._plan import batch, building
from fetchfe._plan.contents import About
from fetchfe._plan.layout import CATEGORICAL, CODES, INDICATORS, NUMERIC
from fetchfe._table.frame import Frame

RNG = np.random.default_rng(0)
Y = RNG.normal(size=12)
CITY = [*"bbbbaaac", "a", "new", None, "b"]


def as_numbers(table):
    coded = {
        name: table[name].cat.codes.replace(-1, np.nan) for name in table.select_dtypes("category")
    }
    return table.assign(**coded).to_numpy(float)


@pytest.mark.parametrize("layout", [LIGHTGBM, CATEGORICAL, CODES, INDICATORS, NUMERIC], ids=str)
def test_the_model_is_given_what_the_plan_would_return(fold_of, layout):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3_000, 3)), columns=["a", "b", "c"]).mask(lambda X: X > 1)
    X["user"] = [f"u{i}" for i in rng.integers(400, size=3_000)]
    X["zip"], X["id"] = rng.integers(5, size=3_000), [f"row {i}" for i in range(3_000)]
    X["at"] = pd.date_range("2024", periods=3_000, freq="17min")
    options = {"categorical": ["zip"], "min_group_size": 3}
    problem, fold = fold_of(X, rng.normal(size=3_000), 2_500, **options)
    formulas = [parse(text, problem.kinds) for text in ("log(a)", "target_mean(user)")]

    fitter = problem.sample[fold.train].fitter(0)
    contents = building.build(fitter, list(X), problem.fields, formulas, {"a"}, layout, About())
    values = building.training_values(fitter, contents)
    train = batch.assemble(contents, Frame(X[:2_500]), fitter.columns, values)
    measured = design(layout, fold, (*problem.inputs[1:], *formulas))
    np.testing.assert_array_equal(measured.train, as_numbers(train))
    np.testing.assert_array_equal(measured.test, as_numbers(Plan(contents).transform(X[2_500:])))
    categories = train.select_dtypes("category")
    assert measured.levels == [len(categories[name].cat.categories) for name in categories]
    assert train.filter(like="timestamp").nunique().tolist() == [2_500]


def test_a_number_is_filled_and_scaled_from_the_training_side(fold_of):
    x = np.array([1, 2, np.nan, 4, 9, 3, np.nan, 5, 100, np.nan, -7, 2])
    problem, fold = fold_of({"x": x}, Y, train=8)
    scaled = StandardScaler().fit(x[:8, None]).transform(x[:, None])
    expected = SimpleImputer(strategy="constant", add_indicator=True).fit_transform(scaled)
    measured = design(NUMERIC, fold, problem.inputs)
    np.testing.assert_allclose(np.r_[measured.train, measured.test], expected, rtol=1e-3)


@pytest.mark.parametrize("cell", [0.0, 0.1, 1e30, 1e300, np.nan])
def test_a_column_that_is_constant_in_training_is_zero_there(fold_of, cell):
    problem, fold = fold_of({"x": [cell] * 11 + [1.0]}, Y, train=7)
    measured = design(NUMERIC, fold, problem.inputs)
    np.testing.assert_allclose(measured.train[:, 0], 0, atol=1e-12)
    assert np.isfinite(measured.test).all()


def test_levels_come_from_the_training_side(fold_of):
    problem, fold = fold_of({"city": CITY}, Y, train=8, min_group_size=1)
    for layout in (CATEGORICAL, CODES):
        coded = design(layout, fold, problem.inputs)
        np.testing.assert_equal(coded.train[:, 0], [1, 1, 1, 1, 0, 0, 0, 2])
        np.testing.assert_equal(coded.test[:, 0], [0, np.nan, np.nan, 1])
    indicators = design(NUMERIC, fold, problem.inputs).test
    np.testing.assert_equal(indicators, [[1, 0, 0], [0, 0, 0], [0, 0, 0], [0, 1, 0]])


def test_a_sparse_design_holds_the_numbers_of_the_dense_one(fold_of):
    x = np.where(np.arange(12) % 5, np.arange(12), np.nan)
    problem, fold = fold_of({"x": x, "city": CITY}, Y, train=8)
    dense, sparse = (design(NUMERIC, fold, problem.inputs, each) for each in (False, True))
    np.testing.assert_array_equal(sparse.train.toarray(), dense.train)
    np.testing.assert_array_equal(sparse.test.toarray(), dense.test)


def test_what_single_precision_cannot_hold_is_missing(fold_of):
    problem, fold = fold_of({"x": [1e300, -1e39, *range(10)]}, Y, train=8)
    np.testing.assert_equal(design(CODES, fold, problem.inputs).train[:3, 0], [np.nan, np.nan, 0])


@pytest.mark.parametrize("formula", ["target_mean(city)", "group_mean(x, city)", "count(city)"])
def test_the_test_side_has_no_part_in_any_statistic(fold_of, formula):
    def sides(x, city, y):
        problem, fold = fold_of({"x": x, "city": city}, y, train=8)
        train, test = fold.numbers(parse(formula, problem.kinds))
        return train, test[0]

    x = np.arange(12.0)
    changed = sides([*x[:9], 50, 60, 70], [*CITY[:9], *"aaa"], [*Y[:8], 90, 91, 92, 93])
    np.testing.assert_equal(changed, sides(x, CITY, Y))
