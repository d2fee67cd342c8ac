import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fetchfe import FetchError, FetchWarning
from fetchfe._expr.parsing import parse
from fetchfe._fit.options import search_config
from fetchfe._fit.reading import read_problem
from fetchfe._table.values import Kind

pytestmark = pytest.mark.filterwarnings("ignore:Left out of your formulas")


@pytest.fixture
def wide():
    """Three of nine columns matter, and they come last."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 8)), columns=[*"stuvwabc"])
    X.insert(0, "kind", rng.choice([*"pqr"], len(X)))
    return X, 3 * X.a + 2 * X.b + X.c + 0.3 * rng.normal(size=len(X))


def test_a_required_formula_is_kept_under_its_name_though_it_is_useless(judge, ratio):
    X, y = ratio
    search = judge(required={"c squared": "c ** 2"})
    np.testing.assert_allclose(search.fit_transform(X, y)["c squared"], X.c**2)
    assert list(search.formulas_) == ["c squared"]


@pytest.mark.parametrize("options", [{"model": "lightgbm"}, {"preset": "paper"}, {}])
def test_required_formulas_lead_what_the_search_finds(searcher, ratio, options):
    required = ["square(c)", "abs(c)"]
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = searcher(required=required, operators=["divide"], max_epochs=0, **options).fit(
            *ratio
        )
    assert list(search.formulas_.values())[:2] == required
    assert {"a / b", "b / a"} & set(search.formulas_.values())


def test_the_search_builds_on_a_required_formula(searcher, wide):
    X = wide[0][[*"abc"]]
    search = searcher(required=["a * b"], operators=["multiply"], max_epochs=0, policy="heuristic")
    with pytest.warns(FetchWarning, match="may be a leak"):
        assert "a * b * c" in search.fit(X, X.a * X.b * X.c).formulas_.values()


@pytest.mark.filterwarnings("ignore:The table is too small")
def test_limits_hold_also_where_nothing_can_be_searched(judge, wide):
    X, y = (part[:12] for part in wide)
    plan = judge(required={"ab": "a * b"}, max_columns=3).fit(X, y).plan_
    assert plan.columns == ["kind", "s", "ab"]


def test_a_required_input_is_never_dropped(judge, wide):
    assert judge(required=["s"], max_columns=3).fit(*wide).plan_.columns == [*"sab"]


def test_the_fit_says_which_suggestions_it_left_out(judge, ratio):
    search = judge("a / b", "square(c)", "a / b * square(c)", max_complexity=2, policy="heuristic")
    with pytest.warns(FetchWarning, match="Left out|may be a leak") as caught:
        search.fit(*ratio)
    (said,) = (text for text in search.plan_.warnings if text.startswith("Left out"))
    assert said in [str(each.message) for each in caught]
    assert "square(c) did not earn a place" in said
    assert "is longer than max_complexity" in said
    assert list(search.formulas_.values()) == ["a / b"]
    assert ": a / b " not in said.replace("a / b *", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": {"A": "a / b"}}, "cannot be called 'A': a column is called 'a'"),
        ({"required": {"y": "a / b"}}, "cannot be called 'y'"),
        ({"required": {"": "a / b"}}, "one line of text"),
        ({"required": {"p": "a * b", "q": "b * a"}}, "twice, as 'p' and 'q'"),
        ({"required": {"p": "a"}}, "but an input keeps its name"),
        ({"required": ["a / b", "a * b"], "max_columns": 1}, "required makes 2 columns"),
        ({"required": ["a / c"], "protected": "c"}, "reads 'c', which is protected"),
        ({"formulas": ["a / c"], "exclude": "c"}, "reads 'c', which is excluded"),
        ({"required": ["c"], "exclude": "c"}, "reads 'c', which is excluded"),
        ({"operators": ["neighbours"], "exportable": True}, "neighbours, which has no SQL form"),
        ({"operators": ["group_max"], "min_group_size": 4}, "group_max, which stores values"),
        ({"formulas": ["linear(a, b)"], "min_group_size": 4}, "values of single rows"),
        ({"required": ["group_quantile(a, b, share=1)"], "min_group_size": 9}, "of single rows"),
        ({"required": ["a"], "output": "new"}, "has no column for it"),
        ({"protected": ["C2"]}, "Unknown column 'C2'"),
        ({"max_columns": 0}, "max_columns must be a whole number, 1 or more"),
        ({"min_group_size": 2.5}, "min_group_size must be a whole number"),
    ],
)
def test_demands_that_cannot_be_met_are_refused(searcher, ratio, options, message):
    with pytest.raises(FetchError, match=message):
        searcher(**options).fit(*ratio)


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_a_cap_on_columns_keeps_the_inputs_that_matter(judge, wide, model):
    search = judge(model=model, max_columns=2).fit(*wide)
    assert search.plan_.columns == [*"ab"]
    # The gain is still against the whole table, so it shows what the cap costs.
    assert search.gain_.estimate < 0
    assert search.gain_.after > search.gain_.before


def test_under_a_cap_a_formula_takes_the_place_of_inputs(searcher, ratio):
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = searcher(max_columns=1, operators=["divide"]).fit(*ratio)
    assert search.plan_.columns == ["a_over_b"]


@pytest.mark.parametrize(("output", "most"), [("numeric", 5), ("categorical", 3), ("new", 1)])
def test_the_cap_counts_the_columns_that_come_out(searcher, wide, output, most):
    X, y = wide
    y = y + 9 * (X.kind == "p") + 4 * X.s * X.t + 4 * X.u * X.v
    search = searcher(output=output, max_columns=most, operators=["multiply"], max_epochs=0)
    assert search.fit_transform(X, y).shape[1] == most


@pytest.mark.parametrize("most", [1, 2])
def test_no_formula_is_longer_than_the_cap(searcher, wide, most):
    X = wide[0][[*"abcs"]]
    search = searcher(max_complexity=most, policy="heuristic")
    search.fit(X, X.a * X.b * X.c + X.a * X.s + np.sin(2 * X.b) + np.abs(X.c * X.s))
    sizes = [parse(f, dict.fromkeys(X, Kind.NUMBER)).size for f in search.formulas_.values()]
    assert max(sizes) == most


@pytest.mark.parametrize("output", ["all", "numeric", "categorical"])
def test_no_small_group_leaves_a_trace_in_the_plan(judge, tmp_path, output):
    rng = np.random.default_rng(0)
    town = np.repeat(["Large", "Exact", "Short", "Gappy"], [200, 30, 29, 40])
    X = pd.DataFrame(
        {"town": town, "x": rng.normal(size=299), "side": ["left", "right"] * 149 + ["left"]}
    )
    X.loc[X.index[-11:], "x"] = np.nan
    y = X.town.factorize()[0] + rng.normal(size=len(X))
    required = {
        "n": "count(town)",
        "mean": "group_mean(x, town)",
        "rate": "target_mean(town)",
        "cell": "target_mean(cross(town, side))",
    }
    search = judge(required=required, min_group_size=30, output=output).fit(X, y)
    for plan in (search.plan_, search.plan_.refit(X[::-1], y[::-1])):
        plan.save(tmp_path / "plan.json")
        text = (tmp_path / "plan.json").read_text()
        assert "Short" not in text
        states = json.loads(text)["plan"]["states"]
        assert states["count(town)"]["keys"] == ["Exact", "Gappy", "Large"]
        assert states["group_mean(x, town)"]["keys"] == ["Exact", "Large"]
        assert states["cross(side, town)"]["right"] == ["Large"]
    if output == "all":
        counts = search.transform(X).groupby(town)["n"].first().to_dict()
        assert counts == {"Large": 200, "Exact": 30, "Short": 0, "Gappy": 40}


@pytest.mark.parametrize(("floor", "offered"), [(None, True), (3, True), (4, False)])
def test_only_a_raised_floor_bars_what_stores_single_rows(ratio, floor, offered):
    problem = read_problem(*ratio, model="linear", min_group_size=floor)
    operators = search_config(problem).operators
    assert {name in operators for name in ("group_min", "group_rank", "linear")} == {offered}
    assert "neighbours" in operators


def test_a_small_group_gets_the_mean_of_all_rows_and_copies_do_not_enlarge_it(judge):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "key": np.r_[[0] * 40, [1] * 12, 2:150]})
    X["x"] += X["key"] > 0
    y, rows = rng.normal(size=200), np.r_[:200, 40:52, 40:52]
    options = {"categorical": ["key"], "min_group_size": 30}
    search = judge(required=["group_mean(x, key)", "target_mean(key)"], **options)
    new = search.fit(X.iloc[rows], y[rows]).transform(X[39:41]).iloc[:, -2:].to_numpy()
    np.testing.assert_allclose(new[:, 0], [X.x[:40].mean(), X.x.mean()])
    assert new[1, 1] == pytest.approx(y[rows].mean())


def test_a_lone_value_is_no_columns_centre_and_no_dot_in_the_report(judge, ratio):
    X, y = ratio
    X["bonus"] = np.where(X.index == 7, 123456.0, np.nan)
    search = judge(required=["bonus", "abs(bonus)"], output="numeric", min_group_size=30).fit(X, y)
    assert "1234" not in search.plan_.to_python()
    X["b"] = X["b"].mask(X.index < 2)
    search = judge(required=["log(b)"], min_group_size=30).fit(X, y)
    [drawn] = search._findings.profiles.features.values()
    assert drawn.rows.min() >= 30


def test_the_search_names_no_rare_level(searcher):
    X = pd.DataFrame({"floor": np.repeat([1, 7, 20], 150)})
    y = (X.floor == 7) + 0.1 * np.random.default_rng(0).normal(size=len(X))
    fits = (searcher(operators=["equals"], min_group_size=n) for n in (None, 151))
    assert [bool(search.fit(X, y).formulas_) for search in fits] == [True, False]


@pytest.mark.parametrize(
    ("name", "axes"), [("distance", ["easting", "northing"]), ("great_circle", ["lat", "lon"])]
)
def test_the_search_measures_no_distance_to_a_single_row(searcher, name, axes):
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(500, 2)), columns=axes)

    def is_at_a_row(floor):
        search = searcher(operators=[name], min_group_size=floor)
        text = str(search.fit(X, np.hypot(*(X.to_numpy() - 0.5).T)).formulas_)
        points = np.array(re.findall(rf"{name}\(\w+, \w+, ([\d.]+), ([\d.]+)\)", text), float)
        return np.abs(np.sort(X)[:, None] - np.sort(points)).max(axis=2).min() < 1e-5

    assert [is_at_a_row(floor) for floor in (1, 3, 30)] == [True, False, False]


def test_a_list_of_operands_counts_as_a_sum_does(judge, wide):
    X, y = wide[0], wide[0][[*"abcs"]].max(axis=1)
    with pytest.warns(FetchWarning, match="may be a leak"):
        kept = [judge("row_max(a, b, c, s)", max_complexity=n).fit(X, y).formulas_ for n in (2, 3)]
    assert list(map(len, kept)) == [0, 1]


def test_a_required_formula_is_kept_as_written(judge, ratio):
    rows = judge(required={"z": "standardize(log(b), centre=1, scale=2)"}).fit_transform(*ratio)
    np.testing.assert_allclose(rows["z"], (np.log(ratio[0].b) - 1) / 2)


def test_an_unreadable_protected_column_does_not_stop_the_fit(judge, ratio):
    X, y = ratio
    with pytest.warns(FetchWarning, match="'born' is protected, but .* not measured"):
        search = judge(protected="born").fit(X.assign(born="01/02/1990"), y)
    assert (search.plan_.record["protected"], len(search.protected_)) == (["born"], 0)
    assert "its cells could not be read" in search.report()


def test_protected_columns_stay_out_and_their_proxies_are_measured(judge):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2_000, 3)), columns=[*"abc"])
    X["sex"] = np.where(X.a * X.b + 0.5 * rng.normal(size=len(X)) > 0, "f", "m")
    X["age"] = X.c + rng.normal(size=len(X))
    search = judge(required={"ab": "a * b"}, protected=["sex", "age"])
    search.fit(X, X.a + X.b + X.c + X.age + (X.sex == "f"))
    assert list(search.transform(X[[*"abc"]])) == ["a", "b", "c", "ab"]
    assert search.plan_.record["protected"] == ["sex", "age"]
    assert search.plan_.record["excluded"] == []
    scores = search.protected_.set_index(["protected", "feature", "measure"])["score"]
    auc = roc_auc_score(X.sex == "f", X.a * X.b)
    assert scores["sex", "ab", "AUC"] == pytest.approx(auc, abs=0.01)
    assert scores["sex", "c", "AUC"] < 0.53
    assert scores["age", "c", "R²"] == pytest.approx(0.5, abs=0.04)
    assert scores["age", "ab", "R²"] < 0.01
