import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchError, Plan
from fetchfe._plan.building import training_values
from fetchfe._plan.contents import About
from fetchfe._plan.layout import CODES, LAYOUTS

TRAIN = pd.DataFrame(
    {
        "x": [1.0, 3.0, None, 1.0, 3.0, None],
        "k": ["a", "b", "a", None, "a", "b"],
        "day": pd.to_datetime(["2021-01-01", "2021-01-03"] * 3),
        "noise": range(6),
        "id": range(6),
    }
)


@pytest.mark.parametrize(
    ("layout", "columns"),
    [
        ("all", ["x", "k", "day", "square_x"]),
        ("new", ["square_x"]),
        (
            "numeric",
            ["x", "is_missing_x", "equals_k_a", "equals_k_b", "day_number_day", "square_x"],
        ),
    ],
)
def test_layouts_leave_out_dropped_and_excluded_columns(fitted, layout, columns):
    plan = fitted(TRAIN, exclude=["id"]).plan("square(x)", layout=layout, dropped={"noise"})
    assert list(plan.transform(TRAIN.drop(columns=["noise", "id"]))) == plan.columns == columns
    assert list(plan.formulas) == ["square_x"]
    assert plan.dropped == ["noise"]


def test_the_numeric_layout_is_scaled_and_has_no_gaps(fitted, as_table):
    plan = fitted(TRAIN[["x", "k", "day"]]).plan("square(x)", layout="numeric")
    new = {"x": [5.0, None], "k": ["b", "unseen"], "day": pd.to_datetime(["2021-01-04", None])}
    result = np.asarray(plan.transform(as_table(new)))
    assert result.dtype == float
    assert result.tolist() == [[3, 0, 0, 1, 2, 5], [0, 1, 0, 0, 0, 0]]


def test_scaling_reaches_every_value_and_no_formula(fitted):
    train = fitted(TRAIN[["x"]])
    contents = train.contents("square(x)", layout="numeric")
    plan = Plan(contents)
    assert plan.formulas == {"square_x": "square(x)"}
    assert plan.transform_record({"x": 5}) == {"x": 3, "is_missing_x": 0, "square_x": 5}
    assert training_values(train.fitter, contents)[-1].tolist() == [-1, 1, 0] * 2


def test_a_constant_column_is_not_magnified(fitted):
    plan = fitted({"x": [0.1] * 3}).plan(layout="numeric")
    np.testing.assert_allclose(plan.transform([[0.1], [0.2]]), [[0], [0.1]], atol=1e-12)


def test_only_the_commonest_levels_get_an_indicator(fitted):
    plan = fitted({"k": [f"k{i}" for i in range(99)] + ["zz"] * 2}).plan(layout="numeric")
    assert len(plan.columns) == 30
    assert "equals_k_zz" in plan.columns


@pytest.mark.parametrize("layout", [*LAYOUTS, CODES], ids=str)
@pytest.mark.parametrize("cells", [[None] * 3, [np.nan] * 3, [1] * 3, list("abc")])
def test_nothing_to_work_with_gives_a_valid_plan(fitted, cells, layout, tmp_path):
    table = pd.DataFrame({"only": cells})
    fitted(table).plan(layout=layout).save(tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    assert plan.formulas == {}
    assert plan.transform(table).shape == (3, len(plan.columns))


def test_training_values_differ_from_the_plan_only_where_cross_fitted(fitted):
    train = fitted(TRAIN)
    contents = train.contents("group_diff(noise, k)", "target_mean(k)")
    values, applied = training_values(train.fitter, contents), Plan(contents).transform(TRAIN)
    np.testing.assert_array_equal(values[0], applied.iloc[:, 0])
    np.testing.assert_array_equal(values[1], train.values("target_mean(k)"))
    assert (values[1] != applied.iloc[:, 1]).any()


def test_what_cannot_be_a_plan_is_refused(fitted):
    with pytest.raises(FetchError, match=r"first_word\(k\) is text"):
        fitted(TRAIN).plan("first_word(k)")


def test_the_numeric_layout_takes_bins_and_pairs(fitted):
    plan = fitted(TRAIN).plan("bin(x, bins=2)", "cross(k, x)", layout="numeric")
    assert plan.transform(TRAIN)["bin_x"].tolist() == [-1, 1, 0] * 2
    assert np.isfinite(plan.transform(TRAIN)).all(axis=None)


def test_a_feature_never_takes_the_name_of_the_target(fitted):
    plan = fitted(TRAIN).plan("square(x)", about=About(target="square_x"))
    assert plan.columns == ["square_x_2"]
