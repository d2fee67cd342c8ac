"""The default output is the table that the model takes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from fetchfe import FetchTransformer, FetchWarning, Plan

ONE_EPOCH = {"max_epochs": 1, "time_budget": None, "n_jobs": 1, "random_state": 0}


@pytest.fixture(autouse=True)
def _quietly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # CatBoost writes a folder
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size, [m]": rng.normal(size=260),
            "city: name": rng.choice(["Oslo", "Rome", "Lima", None], 260),
            "email": [f"user{i}@example.org" for i in range(260)],
            "seen at": pd.date_range("2024-01-01", periods=260, freq="7h")[rng.permutation(260)],
            "seen_at": rng.choice([True, False], 260),
            7: pd.Categorical(rng.choice([101, 205], 260)),
            "empty": np.nan,
        }
    )
    y = X["size, [m]"] + 3 * (X["city: name"] == "Rome") + 0.3 * rng.normal(size=260)
    X.loc[::19, ["size, [m]", "seen at"]] = None
    X.loc[230:, "city: name"] = X.loc[230:, "city: name"].replace("Oslo", "Pisa")
    assert (X["city: name"] == "Pisa").any()
    return X, y


@pytest.mark.parametrize(
    "kind",
    [
        LGBMRegressor,
        XGBRegressor,
        CatBoostRegressor,
        RandomForestRegressor,
        HistGradientBoostingRegressor,
        LinearRegression,
    ],
)
def test_each_usual_model_with_its_defaults_fits_and_predicts(table, kind):
    (X, y), model = table, kind()
    inputs = [name for name in X if name not in ("email", "empty")]
    search = FetchTransformer(model, operators=[], required=inputs, **ONE_EPOCH)
    pipeline = make_pipeline(search, model).fit(X[:200], y[:200])
    assert pipeline.score(X[200:], y[200:]) > 0.7
    assert list(map(str, search.transform(X[200:]))) == list(search.get_feature_names_out())


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, lambda X: X.to_numpy()])
def test_lightgbm_gets_categories_from_any_kind_of_table(table, convert):
    X, y = table[0][["size, [m]", "city: name"]], table[1]
    pipeline = make_pipeline(FetchTransformer(operators=[], **ONE_EPOCH), LGBMRegressor())
    pipeline.fit(convert(X[:200]), y[:200])
    assert pipeline[-1].booster_.pandas_categorical == [["Lima", "Oslo", "Rome"]]
    assert pipeline.score(convert(X[200:]), y[200:]) > 0.7
    plan, new = pipeline[0].plan_, convert(X[200:])
    for rows in plan.transform(new), plan.refit_transform(new, y[200:])[1]:
        assert isinstance(rows, pd.DataFrame)  # LightGBM aborts on a Polars Enum
        assert pipeline[-1].score(rows, y[200:]) > 0.7


def test_names_that_a_booster_refuses_are_changed_on_every_route(table, tmp_path):
    X, y = table[0].drop(columns=["email", "empty"]), table[1]
    search = FetchTransformer(operators=[], required=list(X), **ONE_EPOCH).fit(X, y)
    search.plan_.save(tmp_path / "plan.json")
    plan, module = Plan.load(tmp_path / "plan.json"), {}
    exec(plan.to_python(), module)
    names = ["city_ name", "7", "size_ _m_", "timestamp_seen_at", "seen_at"]
    assert list(plan.transform(X[:3])) == list(module["transform"](X[:3])) == names
    assert list(plan.transform_record(X.iloc[1].to_dict())) == names
    assert '"city_ name"' in plan.to_sql()


def test_lightgbm_keeps_more_levels_than_the_categorical_output():
    X = pd.DataFrame({"user": [f"u{i % 300}" for i in range(1_200)], "x": np.sin(np.arange(1_200))})
    search = FetchTransformer(operators=[], required=["user"], **ONE_EPOCH)
    y = np.cos(np.arange(1_200) ** 2)
    assert search.fit_transform(X, y)["user"].nunique() == 300
    assert search.plan_.refit_transform(X, y)[1]["user"].nunique() == 300
    capped = clone(search).set_params(output="categorical")
    assert capped.fit_transform(X, y)["user"].nunique() == 255


def test_polars_categories_for_lightgbm_come_with_a_warning(table):
    X, y = table
    search = FetchTransformer(operators=[], required=["city: name"], **ONE_EPOCH)
    search.set_output(transform="polars")
    with pytest.warns(FetchWarning, match="categories in Polars"):
        output = search.fit_transform(X[["size, [m]", "city: name"]], y)
    assert isinstance(output, pl.DataFrame)
