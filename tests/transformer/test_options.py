import re

import duckdb
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, median_absolute_error
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from fetchfe import FetchError, FetchWarning

TASKS = {
    "regression": lambda y: y,
    "binary": lambda y: y > 1.5,
    "multiclass": lambda y: np.array(["low", "middle", "high"])[np.digitize(y, [1.33, 1.67])],
}


@pytest.mark.parametrize(
    ("model", "task"),
    [
        *((model, task) for model in ("lightgbm", "linear") for task in TASKS),
        ("xgboost", "multiclass"),
        ("catboost", "regression"),
        ("forest", "binary"),
        (LinearSVC(), "binary"),
        (make_pipeline(StandardScaler(), Ridge()), "regression"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_every_model_gains_from_a_planted_ratio(
    searcher, ratio, model, task, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    X, y = ratio
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = searcher(model=model, cv=2, operators=["divide"]).fit(X, TASKS[task](y))
    assert search.task_ == task
    assert {"a / b", "b / a"} & set(search.formulas_.values())
    assert search.gain_.estimate > 20
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task", "metric", "cv"),
    [
        ("binary", "roc_auc", KFold(3)),
        ("multiclass", "f1_macro", ShuffleSplit(3, test_size=0.4, random_state=0)),
        ("regression", make_scorer(median_absolute_error, greater_is_better=False), 3),
        ("regression", lambda model, X, y: model.score(X, y), [(range(120), range(120, 240))]),
    ],
    ids=["roc_auc", "f1_macro", "scorer", "function"],
)
def test_any_scorer_and_splitter_confirm(judge, ratio, task, metric, cv):
    X, y = ratio
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = judge("a / b", metric=metric, cv=cv).fit(X, TASKS[task](y))
    assert search.formulas_ == {"a_over_b": "a / b"}
    assert search.gain_.estimate > 50


def test_the_metric_decides(judge, ratio):
    upside_down = make_scorer(median_absolute_error, greater_is_better=True)
    with pytest.warns(FetchWarning, match="may be a leak"):
        assert not judge("a / b", metric=upside_down).fit(*ratio).formulas_


@pytest.mark.parametrize("faint", [0, 1e-4])
def test_weights_decide_which_rows_matter(judge, make_ratio, faint):
    X, y = make_ratio(400)
    odd = np.arange(400) % 2 == 1
    y = np.where(odd, y, X.c**2 + X.a % 1 / 5)
    for wanted, weight in {"a / b": odd, "square(c)": ~odd}.items():
        with pytest.warns(FetchWarning, match="may be a leak|alone all but determines"):
            search = judge("a / b", "square(c)").fit(X, y, sample_weight=np.maximum(weight, faint))
        assert next(iter(search.formulas_.values())) == wanted
        assert search.gain_.estimate > 50


def test_the_task_follows_the_option_or_else_the_model(judge, ratio):
    X, y = ratio
    ratings = np.digitize(y, [1.2, 1.4, 1.6, 1.8]) + 1
    searches = [judge(), judge(task="regression"), judge(model=Ridge())]
    assert [s.fit(X, ratings).task_ for s in searches] == ["multiclass", "regression", "regression"]


def test_operators_and_max_features_limit_the_result(searcher, ratio):
    X, y = ratio
    search = searcher(operators=["divide", "square"], max_features=1, max_epochs=2)
    (formula,) = search.fit(X, y + 0.2 * X.c**2).formulas_.values()
    assert set(re.findall(r"\w+|[-+*/]", formula)) <= {"a", "b", "c", "/", "square"}


@pytest.mark.parametrize("policy", ["pretrained", "heuristic", "scratch", "blind", "random"])
def test_every_policy_finds_a_planted_ratio_and_only_networks_learn(searcher, ratio, policy):
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = searcher(policy=policy).fit(*ratio)
    assert next(iter(search.formulas_.values())) == "a / b"
    assert (search.history_.entropy > 0).any() == (policy not in ("heuristic", "random"))


def test_a_plans_formulas_fed_back_come_out_as_they_went_in(searcher, judge, raw_table):
    with pytest.warns(FetchWarning, match="may be a leak"):
        first = searcher(output="numeric").fit(*raw_table)
    with pytest.warns(FetchWarning, match="may be a leak"):
        again = judge(*first.formulas_.values(), output="numeric").fit(*raw_table)
    assert "a / b" in again.formulas_.values()
    assert again.formulas_.items() <= first.formulas_.items()


def test_a_useless_formula_of_the_users_is_left_out(judge, ratio):
    search = judge("a/b", "abs(c)", policy="heuristic")
    with pytest.warns(FetchWarning, match="may be a leak"):
        assert search.fit(*ratio).formulas_ == {"a_over_b": "a / b"}


def test_an_exportable_plan_runs_as_sql(searcher, raw_table):
    X, y = raw_table
    search = searcher(exportable=True, output="new").fit(X, y)
    assert search.formulas_
    with duckdb.connect() as database:
        computed = database.register("t", X).sql(search.plan_.to_sql()).df()
    np.testing.assert_allclose(computed.astype(float), search.transform(X), rtol=1e-6, atol=1e-9)


def test_columns_can_be_excluded_or_declared_by_name_or_position(judge, ratio):
    X, y = ratio
    X = X.assign(zone=np.arange(240) % 3, spoilt="#DIV/0!")
    search = judge("a / b", exclude=[2, "spoilt"], categorical="zone", output="numeric")
    with pytest.warns(FetchWarning, match="may be a leak"):
        columns = search.fit_transform(X, y + (X.zone == 1)).columns
    assert not {"c", "spoilt", "zone"} & set(columns)
    assert sum("zone" in name for name in columns) == 3


def test_the_papers_searched_score_is_scikit_learns(searcher, ratio):
    def one_minus_rae(y, predicted):
        return 1 - np.abs(predicted - y).sum() / np.abs(y.mean() - y).sum()

    X, y = ratio
    with pytest.warns(FetchWarning, match="may be a leak"):
        search = searcher(model=None, preset="paper").fit(X, y)
    forest = RandomForestRegressor(n_estimators=10, random_state=0)
    scores = cross_val_score(forest, search.transform(X), y, scoring=make_scorer(one_minus_rae))
    assert search.searched_score_ == pytest.approx(scores.mean())
    assert search.searched_score_ > 0.9
    assert search.gain_ is None


def test_verbose_shows_the_task_and_is_otherwise_silent(judge, ratio, capfd):
    with pytest.warns(FetchWarning, match="may be a leak"):
        judge("a / b", model="lightgbm", cv=2).fit(*ratio)
    assert capfd.readouterr() == ("", "")
    with pytest.warns(FetchWarning, match="may be a leak"):
        judge("a / b", verbose=1).fit(*ratio)
    assert "regression" in "".join(capfd.readouterr()).lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "papre"}, "Did you mean 'paper'"),
        ({"preset": None}, "Unknown preset"),
        ({"output": "numerc"}, "Did you mean 'numeric'"),
        ({"policy": "randon"}, "Did you mean 'random'"),
        ({"operators": ["divid"]}, "Did you mean 'divide'"),
        ({"operators": 3}, "list of strings"),
        ({"formulas": ["a / z"]}, "'z'"),
        ({"formulas": ["a"]}, "must compute a number"),
        ({"formulas": [None]}, "list of strings"),
        ({"formulas": ['target_mean(a, class="1")']}, "takes no class"),
        ({"formulas": ["neighbours(a, b, k=3)"], "exportable": True}, "no SQL form"),
        ({"exclude": ["a", "b", "c"]}, "Every column is excluded"),
        ({"exclude": [True, False, False]}, "names or positions"),
        ({"categorical": [3]}, "Unknown column 3"),
        ({"model": Ridge}, "an instance"),
        ({"time_budget": 0}, "time_budget"),
        ({"time_budget": "60"}, "time_budget"),
        ({"max_epochs": 1.5}, "max_epochs"),
        ({"max_features": -1}, "max_features"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "seed"}, "random_state"),
        ({"scheduler": 8786}, "address"),
        ({"checkpoint": True}, "a path"),
        ({"checkpoint": "absent/folder/file"}, "does not exist"),
        ({"preset": "paper", "max_epochs": None}, "never stops"),
    ],
)
def test_a_mistake_is_named(searcher, ratio, options, message):
    with pytest.raises(FetchError, match=message):
        searcher(**options).fit(*ratio)
