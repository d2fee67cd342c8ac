"""Whole fits with the models and metrics that users bring."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMRegressor
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

from fetchfe import evaluate

GROUPS, WEIGHT = np.arange(240) // 4, 1.0 + np.arange(240) % 3


def test_a_wrapper_that_changes_nothing_changes_no_result(searcher, outcome, ratio):
    booster = LGBMRegressor(n_estimators=10, learning_rate=0.3)
    bare = searcher(model=booster, max_epochs=0).fit(*ratio, sample_weight=WEIGHT)
    model = TransformedTargetRegressor(make_pipeline("passthrough", booster))
    wrapped = searcher(model=model, max_epochs=0, n_jobs=2).fit(*ratio, sample_weight=WEIGHT)
    assert bare.formulas_
    assert outcome(wrapped) == outcome(bare)


@pytest.mark.parametrize("model", ["linear", GridSearchCV(Ridge(), {}, cv=GroupKFold(2))], ids=str)
def test_routed_groups_and_weights_act_as_given_ones(judge, outcome, ratio, model):
    options = {"model": model, "metric": "neg_mean_absolute_error", "output": "numeric"}
    metadata = {"groups": GROUPS, "sample_weight": WEIGHT}
    direct = judge("a / b", **options).fit(*ratio, **metadata)
    with config_context(enable_metadata_routing=True):
        search = judge("a / b", **options).set_fit_request(groups=True, sample_weight=True)
        make_pipeline(search, Ridge().set_fit_request(sample_weight=True)).fit(*ratio, **metadata)
    assert search.formulas_
    assert outcome(search) == outcome(direct)


def test_catboost_with_lists_works_inside_cross_validation(judge, ratio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = ratio
    search = judge("a / b", model=CatBoostClassifier(iterations=10, class_weights=[1, 3]))
    pipeline = make_pipeline(search, LogisticRegression())
    rows = np.arange(len(y))
    result = cross_validate(
        pipeline, X, y > 1.5, cv=[(rows[40:], rows[:40])], return_estimator=True
    )
    assert "a_over_b" in result["estimator"][0][0].formulas_
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "metric",
    ["neg_root_mean_squared_log_error", "neg_mean_poisson_deviance", "neg_mean_gamma_deviance"],
)
def test_negative_predictions_do_not_stop_a_metric_of_positive_ones(judge, metric):
    X = pd.DataFrame(np.random.default_rng(0).uniform(0.1, 10, (300, 2)), columns=["a", "b"])
    y = X["a"] * X["b"]
    assert Ridge().fit(X, y).predict(X).min() < -1
    search = judge("a * b", metric=metric).fit(X, y)
    assert list(search.formulas_.values()) == ["a * b"]
    assert search.gain_.estimate > 90
    assert np.isfinite(evaluate(X, y, "linear", metric=metric)).all()


def test_a_model_that_needs_more_of_a_rare_class_gets_more_rows(judge):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3_000, 2)), columns=["a", "b"])
    model = CalibratedClassifierCV(LogisticRegression(), cv=5)
    search = judge("a * b", model=model, time_budget=600).fit(X, X.index % 300 == 150)
    assert search.stopped_by_ == "epoch limit"
