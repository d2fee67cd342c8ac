"""What the search makes of coordinates, and of dates in a country."""

import re

import holidays
import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer, Plan, Related
from fetchfe._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fetchfe.FetchWarning")

RNG = np.random.default_rng(0)
TRIPS = pd.DataFrame(
    {
        "pickup_lat": RNG.uniform(59, 60, 400),
        "dropoff_lat": RNG.uniform(59, 60, 400),
        "dropoff_lon": RNG.uniform(10, 12, 400),
        "pickup_lon": RNG.uniform(10, 12, 400),
        "riders": RNG.uniform(1, 4, 400),
    }
)
CENTRAL = np.hypot(TRIPS.pickup_lat - 59.3, (TRIPS.pickup_lon - 11.4) / 2)


def offered(scene, action, *picked):
    picked = scene.exprs(*picked)
    return [f.text for _ in range(12) for f in scene.generator.formulas(action, *picked)]


def test_a_latitude_goes_with_the_longitude_of_its_name(searching):
    scene = searching(TRIPS, CENTRAL)
    texts = offered(scene, "great_circle", "pickup_lat", "pickup_lon")
    between_points = {text for text in texts if "dropoff" in text}
    assert between_points == {"great_circle(dropoff_lat, dropoff_lon, pickup_lat, pickup_lon)"}
    assert not offered(scene, "great_circle", "pickup_lat", "dropoff_lon")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_centre_is_fitted_to_the_target(searching, sign):
    scene = searching(TRIPS[["pickup_lat", "pickup_lon"]], sign * CENTRAL)
    texts = offered(scene, "great_circle", "pickup_lat", "pickup_lon")
    centres = np.array([re.findall(r"[\d.]+", text) for text in texts], float)
    assert np.median(np.hypot(*((centres - [59.3, 11.4]) / [1, 2]).T)) < 0.07


def test_a_linear_model_gets_a_class_residual_as_it_is(searching):
    scene = searching(TRIPS, CENTRAL > 0.4, "linear")
    texts = set(offered(scene, "neighbours_residual", "pickup_lon", "pickup_lat"))
    assert texts == {'neighbours_residual(pickup_lat, pickup_lon, riders, k=16, class="True")'}


def test_the_search_measures_between_two_lookup_tables():
    homes, shops = (
        TRIPS[[f"{end}_lat", f"{end}_lon"]][:40].set_axis(["lat", "lon"], axis=1)
        for end in ("pickup", "dropoff")
    )
    X = pd.DataFrame(np.random.default_rng(1).integers(40, size=(400, 2)), columns=["home", "shop"])
    y = np.hypot(*((homes.to_numpy()[X.home] - shops.to_numpy()[X.shop]) / [1, 2]).T)
    related = {
        "homes": Related(homes.assign(home=range(40)), on="home"),
        "shops": Related(shops.assign(shop=range(40)), on="shop"),
    }
    search = FetchTransformer(
        "linear", related=related, operators=["great_circle"], max_epochs=1, time_budget=None
    ).set_params(n_jobs=1, random_state=0, cv=2)
    found = search.fit(X, y).formulas_.values()
    assert "great_circle(homes.lat, homes.lon, shops.lat, shops.lon)" in found


def test_the_command_line_finds_the_holidays_of_its_country(tmp_path):
    days = pd.date_range("2022-01-01", "2023-12-31")
    closed = np.array([day in holidays.country_holidays("KR", years=day.year) for day in days])
    sales = np.random.default_rng(0).normal(10, 1, len(days)) - 8 * closed
    data, plan = tmp_path / "sales.csv", tmp_path / "plan.json"
    pd.DataFrame({"day": days, "sales": sales}).to_csv(data, index=False)
    options = "--target sales --holidays kr --model linear --epochs 1 --folds 2 --jobs 1 --quiet"
    assert not main(["fit", str(data), "--plan", str(plan), *options.split()])
    assert 'is_holiday(day, country="KR")' in Plan.load(plan).formulas.values()
