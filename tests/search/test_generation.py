"""The rules for formulas that a person would sign. Each refusal has a case that is allowed."""

import numpy as np
import pandas as pd
import pytest

from fetchfe._expr.nodes import calls
from fetchfe._expr.parsing import parse
from fetchfe._policy.spaces import ACTIONS, POSITION

ROWS = 1_200
RULES = {
    "unit_ratio": 3.0,
    "few_levels": 12,
    "defined_share": 0.8,
    "smallest_cell": 5,
    "most_operations": 7,
    "most_terms": 4,
    "key_levels": 48,
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def labels(pattern, count):
        return [pattern.format(i) for i in rng.integers(count, size=ROWS)]

    X = {name: rng.uniform(1, 3, ROWS) for name in ("width", "height", "depth", "reach", "span")}
    X |= {
        "income": rng.uniform(20_000, 90_000, ROWS),
        "debt_ratio": rng.uniform(0, 203, ROWS),
        "radiation": rng.uniform(0, 3.5, ROWS),
        "hour": rng.integers(24, size=ROWS),
        "wind_direction": rng.uniform(0, 360, ROWS),
        "defaults": 1.5 * (rng.random(ROWS) < 0.1) * rng.uniform(1, 2, ROWS),
        "bonus": np.where(rng.random(ROWS) < 0.7, np.nan, rng.uniform(1, 3, ROWS)),
        "clarity": labels("VS{} grade", 8),
        "cut": labels("cut {}", 5),
        "shop": labels("shop {}", 40),
        "street": labels("{} High Street", 40),
        "ticket": [f"ticket {i // 2}" for i in range(ROWS)],
        "remark": [f"{i} {'very ' * (i % 7)}good" for i in range(ROWS)],
        "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D"),
    }
    return X, X["width"] / X["height"] + 0.1 * rng.normal(size=ROWS)


@pytest.fixture(scope="module")
def scene(searching, table):
    return searching(*table, **RULES)


@pytest.fixture(scope="module")
def linear(searching, table):
    return searching(*table, "linear", **RULES)


def made(scene, action, *operands):
    """The formulas that can come of the action, if a policy may take it."""
    picked = scene.exprs(*operands)
    if not scene.generator.allowed(picked)[0, POSITION[action], -1]:
        return []
    return [formula.text for formula in scene.generator.formulas(action, picked[0], picked[-1])]


@pytest.mark.parametrize("action", ["add", "subtract", "min", "max", "abs_diff", "add_squares"])
def test_unlike_units_are_not_added(scene, action):
    assert made(scene, action, "width", "height")
    assert not made(scene, action, "hour", "radiation")
    assert not made(scene, action, "income", "width")
    assert not made(scene, action, "width", "income / height")


@pytest.mark.parametrize("action", ["multiply", "divide", "weighted_sum"])
def test_unlike_units_may_be_multiplied_or_given_weights(scene, action):
    assert scene.generator.allowed(scene.exprs("income", "width"))[0, POSITION[action], 1]


def test_a_shared_word_vouches_for_a_unit(searching):
    a, b, y = np.random.default_rng(0).uniform(1, 2, (3, 300))
    scene = searching({"base_price": 6 * a, "shipping_price": b, "volume": b}, y, **RULES)
    assert made(scene, "add", "base_price", "shipping_price")
    assert not made(scene, "add", "base_price", "volume")


@pytest.mark.parametrize(
    ("action", "text"),
    [("length", "remark"), ("number_in", "street"), ("first_word", "street"), ("count", "shop")],
)
def test_a_handful_of_labels_is_neither_parsed_nor_counted(scene, action, text):
    assert made(scene, action, text)
    assert not made(scene, action, "clarity")
    assert not made(scene, action, "cut")


def test_a_group_mean_does_not_merely_relabel_a_few_levels(scene):
    assert made(scene, "group_mean", "income", "shop")
    assert not made(scene, "group_mean", "income", "cut")


@pytest.mark.parametrize("action", ["cycle_sin", "cycle_cos"])
def test_cycles_are_for_times_and_angles(linear, action):
    for column, period in {"hour": 24, "wind_direction": 360, "month(sold)": 12}.items():
        assert made(linear, action, column) == [f"{action}({column}, period={period})"]
    for column in ("debt_ratio", "income", "hour * width"):
        assert not made(linear, action, column)


def test_a_formula_is_defined_on_most_rows_on_which_its_inputs_are(linear):
    assert made(linear, "divide", "defaults", "width") == ["defaults / width"]
    assert made(linear, "divide", "width", "bonus") == ["width / bonus"]
    assert not made(linear, "divide", "width", "defaults")
    assert not made(linear, "log", "defaults")


def test_a_key_is_crossed_in_only_once(scene):
    assert not made(scene, "cross", "cross(clarity, cut)", "cut")


def test_no_key_has_tiny_cells(scene):
    assert made(scene, "cross", "clarity", "cut") == ["target_mean(cross(clarity, cut))"]
    assert not made(scene, "cross", "shop", "street")
    assert made(scene, "group_diff", "income", "shop")
    assert not made(scene, "group_diff", "income", "ticket")
    assert not made(scene, "target_mean", "ticket")


@pytest.mark.parametrize(
    ("action", "operands", "plain"),
    [
        ("divide", ("width / height", "height"), ["width / square(height)"]),
        ("multiply", ("width / height", "depth * height"), ["depth * width"]),
        ("subtract", ("depth + width", "depth - height"), ["height + width"]),
        ("multiply", ("width / height", "height"), []),
        ("divide", ("width / height", "width / height * 1"), []),
    ],
)
def test_factors_cancel_and_terms_are_collected(linear, action, operands, plain):
    formulas = linear.generator.formulas(action, *linear.exprs(*operands))
    assert [formula.text for formula in formulas] == plain


def test_only_a_linear_model_gets_an_outer_monotone_step(scene, linear):
    assert made(linear, "log", "width * height") == ["log(height * width)"]
    assert not made(scene, "log", "width * height")
    assert made(scene, "square", "width * height") in ([], ["height * width"])


def test_for_trees_a_ratio_is_turned_to_rise_with_the_target(scene):
    assert made(scene, "divide", "height", "width") == ["width / height"]
    assert made(scene, "divide", "width", "height") == ["width / height"]


def test_a_formula_has_few_columns_and_few_operations(searching, table):
    short = searching(*table, **RULES | {"most_terms": 3, "most_operations": 3})
    assert made(short, "multiply", "width / height", "depth")
    assert not made(short, "multiply", "width / height", "depth / reach")
    assert not made(short, "multiply", "square(width) / square(height)", "depth")


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
def test_formulas_use_only_the_operators_allowed(searching, table, model):
    scene = searching(*table, model, only=["divide", "multiply"], **RULES)
    operands = scene.exprs("width", "height", "width / height", "income", "shop", "sold")
    formulas = [
        formula
        for left, action, right in np.argwhere(scene.generator.allowed(operands))
        for formula in scene.generator.formulas(ACTIONS[action], operands[left], operands[right])
    ]
    assert {call.operator.name for call in calls(formulas)} == {"divide", "multiply"}


@pytest.mark.parametrize("model", ["scene", "linear"])
def test_any_allowed_action_gives_numbers_that_parse_back(request, model):
    scene, rng = request.getfixturevalue(model), np.random.default_rng(0)
    operands = (*scene.inputs, *scene.exprs("width / height", "month(sold)", "income * hour"))
    allowed, count = np.argwhere(scene.generator.allowed(operands)), 0
    for action in np.unique(allowed[:, 1]):
        for left, _, right in rng.permutation(allowed[allowed[:, 1] == action])[:3]:
            picked = operands[left], operands[right]
            for formula in scene.generator.formulas(ACTIONS[action], *picked):
                assert parse(formula.text, scene.problem.kinds) == formula
                assert np.nanstd(scene.generator.values(formula)) > 0, formula.text
                count += 1
    assert count > 60


def test_a_linear_model_gets_a_long_tail_clipped_unless_the_target_follows_all_of_it(searching):
    a, b, noise = np.random.default_rng(0).uniform(0.01, 1, (3, 2_000))

    def first_form(y):
        scene = searching({"a": a, "b": b}, y, "linear", long_tail=6.0)
        return scene.generator.linear_forms(scene.expr("a / b"))[0].text

    assert first_form(np.minimum(a / b, 10) + noise).startswith("clip(a / b")
    assert first_form(np.maximum(a / b, 45) + noise).startswith("clip(a / b")
    assert first_form(a / b + noise) == "a / b"


@pytest.mark.parametrize(
    "finished", ['curve(width, through="(1, 0) (2, 1) (3, 0)")', "clip(width, low=1.5, high=2.5)"]
)
def test_a_finished_formula_is_not_finished_again(linear, finished):
    assert linear.generator.linear_forms(linear.expr(finished)) == [linear.expr(finished)]


def test_no_column_is_added_to_a_formula_of_itself(scene):
    assert made(scene, "add", "width / height", "depth")
    assert not made(scene, "add", "width / height", "width")
