"""Roles keep formulas that nobody would sign out of the search, and let the real ones through."""

import numpy as np
import pandas as pd
import pytest

from fetchfe._expr.nodes import calls, variables
from fetchfe._expr.roles import Meaning, Role
from fetchfe._policy.spaces import ACTIONS, POSITION
from fetchfe._search.roles import inferred

ROWS = 1_500
QUANTITY, FLAG, CODE = Meaning(Role.QUANTITY), Meaning(Role.FLAG), Meaning(Role.CODE)
RARE = np.minimum(np.random.default_rng(0).geometric(0.3, 500), 12)


@pytest.mark.parametrize(
    ("name", "values", "meaning"),
    [
        ("smoker", [0, 1, np.nan], FLAG),
        ("sex", [1, 2], FLAG),
        ("term", [36, 60], QUANTITY),
        ("children", range(5), QUANTITY),
        ("rating", range(1, 6), QUANTITY),
        ("answer", [0, 1, 666], CODE),
        ("fee", [0, 1, 650], QUANTITY),
        ("StoreID", range(40), CODE),
        ("schoolid", range(40), CODE),
        ("payment_type", range(4), CODE),
        ("amount_paid", range(40), QUANTITY),
        ("NO2", range(40), QUANTITY),
        ("lines_of_code", np.repeat(range(30), range(30, 0, -1)), QUANTITY),
        ("built", range(1900, 2020), Meaning(Role.CALENDAR, "year")),
        ("yr_renovated", [0] * 500 + [1990, 2005], Meaning(Role.CALENDAR, "year")),
        ("years_employed", range(40), QUANTITY),
        ("MonthSold", range(1, 13), Meaning(Role.CALENDAR, "month")),
        ("months", range(1, 13), QUANTITY),
        ("visits_per_month", range(13), QUANTITY),
        ("visits_month", [0] * 200 + [*RARE], QUANTITY),
        ("hour_of_day", range(1, 25), Meaning(Role.CALENDAR, "hour")),
        ("day_of_week", range(7), Meaning(Role.CALENDAR, "weekday")),
        ("HR", range(50, 120), QUANTITY),
        ("pickupLat", [40.6, 40.7, 40.9], Meaning(Role.COORDINATE, "latitude")),
        ("northing", [5e6, 5.1e6, 5.3e6], Meaning(Role.COORDINATE, "north")),
        ("long", [-122.5, -121.3, -122.0], Meaning(Role.COORDINATE, "longitude")),
        ("long_term_debt", [0.2, 0.4, 0.5], QUANTITY),
        ("latency", [0.2, 0.4, 0.5], QUANTITY),
        ("x", [3.9, 4.2, 5.1], QUANTITY),
        ("wind_direction", range(360), Meaning(Role.QUANTITY, "angle")),
        ("year", [np.nan], QUANTITY),
    ],
)
def test_a_name_counts_only_where_the_values_bear_it_out(name, values, meaning):
    assert inferred(name, np.array(values, float)) == meaning


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def whole(low, high):
        return rng.integers(low, high, ROWS)

    def skewed(levels):
        shares = rng.lognormal(0, 0.8, len(levels))
        return rng.choice(levels, ROWS, p=shares / shares.sum())

    X = {
        "num_char": rng.uniform(1, 40, ROWS),
        "netw": rng.uniform(1, 900, ROWS),
        "dep_delay": whole(-10, 70),
        "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(whole(0, 900), "D"),
        "minute": whole(0, 60),
        "hour": whole(0, 24),
        "year_built": whole(1900, 2010),
        "year_sold": whole(2010, 2020),
        "latitude": rng.uniform(32, 42, ROWS),
        "longitude": rng.uniform(-124, -114, ROWS),
        "home_latitude": rng.uniform(32, 42, ROWS),
        "unver": 1 * (rng.random(ROWS) < 0.9),
        "approved": 1 * (rng.random(ROWS) < 0.95),
        "gdlin": rng.choice([0, 1, 666], ROWS, p=[0.08, 0.91, 0.01]),
        "CLNO": rng.poisson(21, ROWS),
        "item_weight": skewed(rng.uniform(4, 20, 40).round(2)),
        "store_id": skewed(np.arange(60)),
        "rooms": whole(1, 7),
        "Records": rng.choice(["no", "yes"], ROWS),
    }
    return X, X["netw"] / X["num_char"] + rng.normal(size=ROWS)


@pytest.fixture(scope="module")
def scene(searching, table):
    return searching(*table)


@pytest.fixture(scope="module")
def linear(searching, table):
    return searching(*table, "linear")


def is_allowed(scene, action, *operands):
    return scene.generator.allowed(scene.exprs(*operands))[0, POSITION[action], -1]


def made(scene, action, *operands):
    picked = scene.exprs(operands[0], operands[-1])
    formulas = is_allowed(scene, action, *operands) and scene.generator.formulas(action, *picked)
    return [formula.text for formula in formulas or ()]


@pytest.mark.parametrize("model", ["scene", "linear"])
@pytest.mark.parametrize(
    "choice",
    [
        ("divide_square", "num_char", "month(time)"),
        ("square", "month(time)"),
        ("divide", "weekday(time)", "longitude"),
        ("subtract", "dep_delay", "minute"),
        ("divide", "netw * unver", "gdlin"),
        ("divide", "netw * unver", "approved"),
        ("divide", "netw", "num_char * approved"),
        ("count", "CLNO"),
        ("subtract", "hour", "month(time)"),
        ("multiply", "netw", "store_id"),
        ("multiply", "netw", "latitude + longitude"),
        ("divide", "year_built", "year_sold"),
        ("weighted_sum", "netw", "hour"),
        ("power_product", "netw", "latitude"),
        ("cycle_sin", "year_sold"),
        ("distance", "latitude", "longitude"),
        ("great_circle", "longitude", "latitude"),
    ],
    ids=" ".join,
)
def test_what_nobody_would_sign_cannot_be_drawn(request, model, choice):
    assert not is_allowed(request.getfixturevalue(model), *choice)


def test_only_a_linear_model_gets_an_indicator_of_a_small_category(scene, linear):
    assert not is_allowed(scene, "equals", "Records")
    assert made(scene, "equals", "hour")
    assert made(linear, "equals", "Records")
    assert made(linear, "multiply", 'equals(Records, level="yes")', "netw")


@pytest.mark.parametrize(
    "choice",
    [
        ("multiply", "netw", "unver"),
        ("divide", "netw", "rooms"),
        ("cross", "hour", "weekday(time)"),
        ("cross", "gdlin", "Records"),
        ("target_mean", "store_id"),
        ("target_mean", "month(time)"),
        ("subtract", "year_sold", "year_built"),
        ("subtract", "year(time)", "year_built"),
        ("divide", "netw", "year_sold - year_built"),
        ("cycle_cos", "hour"),
        ("cycle_cos", "weekday(time)"),
        ("neighbours", "latitude", "longitude"),
        ("neighbours_residual", "latitude", "longitude"),
        ("great_circle", "latitude", "longitude"),
        ("add", "latitude", "longitude"),
        ("subtract", "latitude", "longitude"),
        ("square", "latitude - home_latitude"),
        ("count", "item_weight"),
        ("group_mean", "netw", "item_weight"),
        ("group_diff", "year_built", "store_id"),
    ],
    ids=" ".join,
)
def test_real_gains_can_be_drawn(scene, choice):
    assert made(scene, *choice)


def test_a_code_with_many_values_is_a_key_without_bands(scene):
    assert made(scene, "group_mean", "netw", "store_id") == ["group_mean(netw, store_id)"]


def test_a_ratio_is_not_turned_so_that_it_divides_by_a_flag(scene):
    assert made(scene, "divide", "approved", "netw * rooms") == ["approved / (netw * rooms)"]


def test_the_columns_that_an_action_adds_have_its_roles_too(searching, table):
    X, _ = table
    scene = searching(
        X, X["netw"] * X["num_char"] * X["latitude"] ** 4 * (1 + X["hour"]) * (1 + X["store_id"])
    )
    picked = scene.exprs("netw", "num_char")
    actions = ["weighted_sum", "log_sum", "power_product"] * 4
    formulas = [f for action in actions for f in scene.generator.formulas(action, *picked)]
    assert formulas
    assert {"latitude", "hour", "store_id"}.isdisjoint(v.name for v in variables(formulas))


def test_the_paper_preset_goes_without_roles(searching, table):
    scene = searching(*table, "forest", "paper")
    assert made(scene, "subtract", "dep_delay", "minute")
    assert made(scene, "multiply", "netw", "store_id")


@pytest.mark.parametrize(
    "law", ["(y2 - y1) / (x2 - x1)", "m * c * (T2 - T1)", "sqrt(square(x1) + square(y1))"]
)
def test_roles_bar_no_step_of_a_law(searching, law):
    rng = np.random.default_rng(0)
    X = {name: rng.uniform(1, 10, 200) for name in ("x1", "x2", "y1", "y2", "m", "c", "T1", "T2")}
    free, bound = (searching(X, rng.normal(size=200), roles=roles) for roles in (False, True))
    steps = (*bound.inputs, *calls([bound.expr(law)]))
    lost = free.generator.allowed(steps) & ~bound.generator.allowed(steps)
    on_maps = {"neighbours", "neighbours_residual", "great_circle"}
    assert {ACTIONS[i] for i in np.argwhere(lost)[:, 1]} == {"cycle_sin", "cycle_cos", *on_maps}
