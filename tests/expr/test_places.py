"""Distances on the globe, and what a place adds to the target."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import Plan
from fetchfe._expr.computing import CrossFit

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame({"lat": RNG.uniform(47, 48, 900), "lon": RNG.uniform(-123, -122, 900)})
PREMIUM = np.sin(6 * HOUSES.lat) + np.cos(5 * HOUSES.lon)
# Large houses stand in the south whatever the premium there, and so do high prices.
HOUSES["size"] = np.exp(RNG.normal(size=900) - 6 * (HOUSES.lat - 47) + PREMIUM)
PRICE = HOUSES["size"] * np.exp(PREMIUM + RNG.normal(0, 0.1, 900))


@pytest.mark.parametrize(
    ("points", "kilometres"),
    [
        ((51.5074, -0.1278, 48.8566, 2.3522), 343.6),  # London to Paris
        ((0, 179.5, 0, -179.5), 111.2),
        ((10, 350, 10, -10), 0),
        ((90, 0, -90, 77), 20_015.1),
        ((-12, -94, 12, 86), 20_015.1),  # where rounding lifts the haversine above 1
        ((91, 0, 0, 0), np.nan),
        ((0, 0, 0, -999), np.nan),
    ],
)
def test_known_distances(fitted, points, kilometres):
    table = pd.DataFrame([points, (1.5, 2.5, 3.5, 4.5)], columns=list("abcd"), dtype=float)
    result = fitted(table).values("great_circle(a, b, c, d)")[0]
    np.testing.assert_allclose(result, kilometres, atol=0.1)


def test_the_residual_finds_the_premium_that_size_hides(fitted):
    values = fitted(HOUSES, PRICE).values
    residual = values("neighbours_residual(lat, lon, size, k=12)")
    assert np.corrcoef(residual, PREMIUM)[0, 1] > 0.9
    assert np.corrcoef(np.log(values("neighbours(lat, lon, k=12)")), PREMIUM)[0, 1] < 0.85


def test_a_class_has_the_same_residual_alone_as_beside_the_others(fitted):
    train = fitted(HOUSES, pd.qcut(PRICE, 3, labels=list("xyz")).astype(str))
    formula = 'neighbours_residual(lat, lon, size, k=12, class="z")'
    frozen = train.plan(formula).transform(HOUSES[:100]).iloc[:, 0]
    assert np.corrcoef(frozen, train.values(formula)[:100])[0, 1] > 0.8


@pytest.mark.parametrize("floor", [3, 20])
def test_a_saved_plan_holds_only_cells_of_enough_rows(fitted, floor, tmp_path):
    train = fitted(HOUSES, PRICE, cross_fit=CrossFit([], smallest_group=floor))
    plan = train.plan("neighbours_residual(lat, lon, size, k=12)")
    plan.save(tmp_path / "plan.json")
    loaded = Plan.load(tmp_path / "plan.json")
    (cells,) = loaded._contents.states.values()
    assert cells.points.shape[1] == 2
    assert cells.weight.min() >= floor
    pd.testing.assert_frame_equal(loaded.transform(HOUSES[:9]), plan.transform(HOUSES[:9]))
