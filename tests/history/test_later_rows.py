"""Rows after the fit: the history that they read, alone, in a pipeline and in `evaluate`."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from fetchfe import FetchError, FetchTransformer

COUNT, LATEST = "count(history, by=id)", "latest(history.y, by=id)"


@pytest.fixture
def rows():
    """Two rows a day, for a target that wanders."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2024-01-01", periods=60).repeat(2)
    table = pd.DataFrame({"id": [1, 2] * 60, "date": dates, "x": rng.normal(size=120)})
    return table.assign(y=rng.normal(size=(60, 2)).cumsum(axis=0).ravel())


def search(**options):
    linked = {"time_order": "date", "history": ["id"], "horizon": "2D"}
    quick = {"max_epochs": 1, "time_budget": None, "n_jobs": 1, "random_state": 0, "operators": []}
    required = {"n": COUNT, "before": LATEST}
    return FetchTransformer("linear", required=required, **linked, **quick, **options)


def split(rows):
    return rows.drop(columns="y"), rows.y


def test_a_kept_history_serves_as_far_as_the_horizon_and_its_longest_pause(rows):
    fitted, X = search(output="all").fit(*split(rows[:100])), split(rows)[0]
    assert fitted.transform(X[100:106]).n.tolist() == [50] * 6
    with pytest.raises(FetchError, match=r"Row 7 .* 'history'.*set_transform_request"):
        fitted.transform(X[100:])
    assert fitted.transform(X[118:], {"history": rows}).n.tolist() == [59, 59]
    assert fitted.transform(X[118:], {"history": rows[:100]}).n.tolist() == [50, 50]


def test_tables_pass_through_a_pipeline_and_cross_validation(rows):
    (X, y), tables, fold = split(rows), {"history": rows}, (np.arange(80), np.arange(90, 120))
    with sklearn.config_context(enable_metadata_routing=True):
        step = search().set_transform_request(tables=True)
        pipeline = make_pipeline(step, LinearRegression()).fit(X[:80], y[:80])
        with pytest.raises(FetchError, match="further past the end"):
            pipeline.predict(X[90:])
        score = r2_score(y[90:], pipeline.predict(X[90:], tables=tables))
        folds = cross_validate(pipeline, X, y, cv=[fold], params={"tables": tables})
    assert folds["test_score"].tolist() == pytest.approx([score])


def test_rows_without_a_target_are_past_events_at_fit(rows):
    rows.loc[::6, "y"] = np.nan
    known = rows.dropna()
    features = search(output="all").fit_transform(*split(known), tables={"history": rows})
    assert features.n.tolist() == (known.index // 2).tolist()


@pytest.mark.parametrize(
    "history",
    [
        lambda rows: rows[:60],
        lambda rows: rows[:90][::-1],
        lambda rows: rows.assign(y=rows.y.where(rows.index < 60)),
        lambda rows: rows.assign(date=rows.date.astype(str), x=rows.x.astype(np.float32)),
    ],
)
def test_rows_join_a_passed_history_once(rows, linked_plan, history):
    rows["date"] = rows.date.mask(rows.index == 60, rows.date[58])  # a tie across the cut
    options = {"time_order": "date", "history": ["id"], "horizon": "2D"}
    plan, expected = linked_plan(*split(rows), [COUNT, LATEST], **options)
    later = split(rows[60:])
    features = plan.refit_transform(*later, {"history": history(rows)}, time_order="date")[1]
    np.testing.assert_array_equal(features[list(plan.formulas)], expected[60:])


def test_evaluate_adds_its_rows_to_a_passed_history(rows):
    plan, later = search().fit(*split(rows[:80])).plan_, split(rows[40:])
    old, whole = (plan.evaluate(*later, {"history": past}, n_jobs=1) for past in (rows[:40], rows))
    assert old.gain.estimate == whole.gain.estimate > 0
