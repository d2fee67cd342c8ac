import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fetchfe import FetchError, FetchTransformer, FetchWarning, Plan, Related

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row changes the folds and the rows set aside, which a weight does not."
    ),
}


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks_pass(searcher):
    results = estimator_checks.check_estimator(
        searcher(max_epochs=1), expected_failed_checks=EXPECTED_FAILURES, on_fail=None
    )
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert sum(r["status"] == "passed" for r in results) > 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_the_checks_of_names_and_output_pass(searcher, check):
    check("FetchTransformer", searcher(max_epochs=1))


def test_any_kind_of_table_gives_the_same_features_in_its_own_kind(searcher, ratio, as_table):
    X, y = ratio
    table = as_table(X.set_axis(["x0", "x1", "x2"], axis=1))
    search = searcher(operators=["divide"], output="new")
    train = search.fit_transform(table, y.to_numpy())
    assert type(train) is type(search.transform(table)) is type(table)
    assert "x0 / x1" in search.formulas_.values()
    column = list(search.formulas_.values()).index("x0 / x1")
    for features in (train, search.transform(table)):
        np.testing.assert_allclose(np.asarray(features, float)[:, column], X.a / X.b)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(("output", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_keeps_names_and_types(judge, raw_table, make, output, kind):
    X, y = raw_table
    search = judge("a / b").set_output(transform=output)
    for features in (search.fit_transform(make(X), y), search.transform(make(X))):
        assert type(features) is kind
        assert list(features.columns) == list(search.get_feature_names_out())
        assert features["a_over_b"].to_numpy().dtype == float
        np.testing.assert_allclose(features["a_over_b"], X.a / X.b)
        assert pa.table(features)["city"].to_pylist() == pa.array(X.city).to_pylist()


def test_the_names_of_an_array_can_be_supplied(judge, ratio):
    X, y = ratio
    search = judge("x0 / x1").fit(X.to_numpy(), y)
    renamed = {"x0": "a", "x1": "b", "x2": "c"}
    expected = [renamed.get(name, name) for name in search.plan_.columns]
    assert list(search.get_feature_names_out(["a", "b", "c"])) == expected


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_after_a_fit_on_an_array_a_frame_is_read_by_position(judge, ratio, make):
    X, y = ratio
    features = judge("x0 / x1").fit(X.to_numpy(), y).transform(make(X))
    np.testing.assert_allclose(features["x0_over_x1"], X.a / X.b)


def test_a_clone_and_a_pickle_give_the_same_features(searcher, raw_table):
    X, y = raw_table
    search = searcher(max_epochs=1).fit(X, y)
    assert search.formulas_
    loaded = pickle.loads(pickle.dumps(search))
    assert all(name in loaded.report() for name in search.formulas_)
    for twin in (loaded, clone(search).fit(X, y)):
        pd.testing.assert_frame_equal(twin.transform(X), search.transform(X))


def test_the_attributes_describe_the_plan(judge, ratio, tmp_path):
    X, y = ratio
    search = judge("a / b", max_epochs=2, operators=["abs"]).fit(X, y)
    assert search.summary_[["feature", "formula", "contribution"]].to_numpy().tolist() == [
        ["a_over_b", "a / b", 1.0]
    ]
    assert search.history_["epoch"].tolist() == [0, 1]
    assert (search.task_, search.searched_score_) == ("regression", None)
    assert 80 < search.gain_.low <= search.gain_.estimate <= search.gain_.high
    search.plan_.save(tmp_path / "plan.json")
    assert Plan.load(tmp_path / "plan.json").gain == search.gain_
    assert search.report(tmp_path / "r.html") == (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "a / b" in search._repr_html_()
    assert "FetchTransformer" in FetchTransformer()._repr_html_()


def test_an_unfitted_transformer_has_no_result():
    assert not [name for name in ("plan_", "path_") if hasattr(FetchTransformer(), name)]
    with pytest.raises(NotFittedError):
        FetchTransformer().report()


def test_dask_tells_two_fits_with_equal_options_apart(judge, raw_table):
    dd = pytest.importorskip("dask.dataframe")
    X, y = raw_table
    fits = [judge(required=["target_mean(city)"]).fit(X, y + n) for n in (0, 100)]
    lazy = [search.transform(dd.from_pandas(X[:50], 2)) for search in fits]
    for search, frame in zip(fits, lazy, strict=True):
        np.testing.assert_array_equal(
            frame.compute().iloc[:, -1], search.transform(X[:50]).iloc[:, -1]
        )


class Tagged(FetchTransformer):
    def __init__(self, tag=None):
        super().__init__("linear", required=["a / c"], operators=[], max_epochs=1, policy="random")
        self.tag = tag


def test_a_subclass_keeps_its_own_options_and_results(ratio):
    search = clone(Tagged("mine")).fit(*ratio)
    search.extra_ = 7
    loaded = pickle.loads(pickle.dumps(search))
    assert (loaded.tag, loaded.extra_, loaded.formulas_) == ("mine", 7, {"a_over_c": "a / c"})


def test_a_warning_points_at_the_users_line_through_a_pipeline(judge, ratio):
    with pytest.warns(FetchWarning, match="Left out") as caught:
        make_pipeline(judge("abs(c)"), Ridge()).fit(*ratio)
    assert caught[0].filename == __file__


def test_numeric_output_lets_logistic_regression_fit_a_raw_table(searcher, raw_table):
    X, y = raw_table
    y = np.where(y > y.median(), "dear", "cheap")
    pipeline = make_pipeline(searcher(output="numeric", formulas=["a / b"]), LogisticRegression())
    pipeline.fit(X[:180], y[:180])
    assert pipeline.score(X[180:], y[180:]) > 0.8
    awkward = X[:2].assign(a=[np.nan, 1.0], b=[1.0, 0.0], city="Quito")
    assert np.isfinite(pipeline.predict_proba(awkward)).all()


def test_a_grid_search_can_tune_it(judge, ratio):
    pipeline = make_pipeline(judge("a / b"), Ridge())
    grid = GridSearchCV(pipeline, {"fetchtransformer__max_features": [0, 1]}, cv=2).fit(*ratio)
    assert grid.best_params_ == {"fetchtransformer__max_features": 1}
    assert grid.best_score_ > 0.95


def test_a_pipeline_routes_groups_to_it(judge, ratio):
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(judge("a / b").set_fit_request(groups=True), Ridge())
        with pytest.raises(FetchError, match="groups has one value"):
            pipeline.fit(*ratio, groups=np.zeros(240))


def test_a_pickle_names_no_private_class(judge, raw_table):
    X, y = raw_table
    related = {"cities": Related(pd.DataFrame({"city": ["Oslo"], "size": [7.0]}), on="city")}
    required = ["target_mean(city)", "cities.size"]
    search = judge(related=related, required=required, protected=["c"]).fit(
        X.dropna(), y[X.dropna().index]
    )
    named = set()

    class Watched(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    again = Watched(io.BytesIO(pickle.dumps(search))).load()
    ours = {name for module, name in named if module == "fetchfe"}
    assert ours == {"FetchTransformer", "Plan", "Related"}
    assert not [module for module, _ in named if module.startswith("fetchfe.")]
    pd.testing.assert_frame_equal(again.transform(X), search.transform(X))
    assert (again.gain_, again.formulas_, again.task_) == (
        search.gain_,
        search.formulas_,
        "regression",
    )
    for name in ("summary_", "history_", "path_", "protected_"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(search, name))
