import numpy as np
import pytest
from scipy.stats import pearsonr, rankdata, spearmanr

from fetchfe._search.columns import ranks

ROWS = 900


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    level = rng.normal(size=ROWS)
    X = {f"pay_{month}": 1_000 + 100 * (level + rng.normal(size=ROWS)) for month in (1, 2, 3)}
    X |= {"mass": rng.lognormal(size=ROWS), "speed": rng.uniform(1, 3, ROWS)}
    X |= {"hour": rng.integers(24, size=ROWS), "same": np.full(ROWS, 0.1)}
    return X, X["mass"] * X["speed"] ** 2


@pytest.fixture(scope="module")
def scene(searching, table):
    return searching(*table, key_levels=30)


def test_ranks_match_scipys():
    values = np.random.default_rng(0).integers(9, size=50).astype(float)
    np.testing.assert_allclose(ranks(values), (rankdata(values) - 0.5) / 50)
    np.testing.assert_allclose(ranks(np.array([np.nan, 7, np.nan, 1])), [0.75, 0.375, 0.75, 0.125])


@pytest.mark.parametrize(("model", "correlation"), [("lightgbm", spearmanr), ("linear", pearsonr)])
def test_signatures_multiply_to_the_correlation_that_the_model_sees(
    searching, table, model, correlation
):
    scene = searching(*table, model)
    a, b = scene.exprs("mass", "power3(mass) / speed")
    expected = correlation(scene.columns.numbers(a), scene.columns.numbers(b))[0]
    product = scene.columns.signature(a) @ scene.columns.signature(b)
    assert product == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("formula", ["same", "mass / mass", "log(-1 * mass)"])
def test_a_constant_or_undefined_column_has_an_empty_signature(scene, formula):
    assert not scene.columns.signature(scene.expr(formula)).any()


def test_the_law_fits_better_than_its_near_copies(scene):
    formulas = "mass * square(speed)", "mass * square(speed) + speed", "mass * speed", "hour"
    assert (np.diff([scene.columns.rank_error(expr) for expr in scene.exprs(*formulas)]) > 0).all()


def test_only_a_number_with_many_values_is_binned_to_be_a_key(scene):
    hour, mass = scene.exprs("hour", "mass")
    assert scene.columns.key(hour) == hour
    assert scene.columns.key(mass).text.startswith("bin(mass")


def test_a_columns_relatives_are_its_family(scene):
    assert set(scene.columns.related(scene.expr("pay_2"))) == set(scene.exprs("pay_1", "pay_3"))
    assert not scene.columns.related(scene.expr("mass"))
