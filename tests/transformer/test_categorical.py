import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

BOOSTERS = [
    LGBMRegressor(n_estimators=30, verbosity=-1, n_jobs=1),
    XGBRegressor(n_estimators=30, enable_categorical=True, n_jobs=1),
    HistGradientBoostingRegressor(max_iter=30),
]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=900),
            "city": rng.choice(["Oslo", "Rome", "Lima", None], 900),
            "user": [f"u{i}" for i in rng.integers(400, size=900)],
            "zip": rng.choice([101, 205], 900),
            "size": pd.Categorical(rng.choice([0.5, 1.5], 900)),
            "day": pd.date_range("2024-01-01", periods=900).astype(str),
            "paid": rng.choice([True, False, None], 900),
        }
    )
    return X, X.x + 3 * (X.city == "Rome") + 0.1 * rng.normal(size=900)


@pytest.fixture(scope="module")
def search(judge, table):
    options = {"required": [*table[0], "square(x)"], "categorical": ["zip"]}
    return judge(output="categorical", **options).fit(*table)


@pytest.mark.parametrize("booster", BOOSTERS, ids=lambda booster: type(booster).__name__)
def test_a_booster_takes_the_output_of_a_table_with_text(search, table, booster):
    X, y = table
    model = make_pipeline(search, booster).fit(X[:700], y[:700])
    assert model.score(X[700:], y[700:]) > 0.9
    # Alone, a row has other levels than the table had, and must be coded alike.
    rome = X[700:][X.city[700:] == "Rome"][:1]
    assert model.predict(rome)[0] == pytest.approx(y[rome.index[0]], abs=1)
    assert np.isfinite(model.predict(rome.assign(city="Pisa", zip=7))).all()


def test_levels_are_those_of_the_fit(judge, table):
    X, y = table
    search = judge(output="categorical", required=list(X), categorical=["zip"], min_group_size=1)
    search.fit(X, y)
    new = X[:3].assign(city=["Rome", "Pisa", None], zip=[205, 205, 9])
    rows = pickle.loads(pickle.dumps(search.plan_)).transform(new)
    assert rows.city.cat.categories.tolist() == ["Lima", "Oslo", "Rome"]
    assert rows.city.cat.codes.tolist() == [2, -1, -1]
    assert rows.zip.cat.categories.tolist() == [101, 205]
    assert rows.zip.cat.codes.tolist() == [1, 1, -1]
    assert len(rows.user.cat.categories) == 255
    assert list(rows) == list(search.get_feature_names_out())
    assert set(map(str, rows.dtypes)) == {"category", "float64"}


def test_a_category_without_a_level_is_dropped(judge, table):
    X, y = table[0][["x", "city", "user"]], table[1]
    search = judge(output="categorical", min_group_size=30)
    make_pipeline(search, BOOSTERS[1]).fit(X, y)
    assert (search.plan_.columns, search.plan_.dropped) == (["city", "x"], ["user"])


def test_other_tables_get_their_own_kind_of_category(judge, table):
    X, y = table[0][["city", "x"]], table[1]
    plan = judge(output="categorical").fit(X, y).plan_
    new = X[:3].assign(city=["Rome", "Pisa", "Lima"])
    polars, arrow = plan.transform(pl.from_pandas(new)), plan.transform(pa.table(new))
    assert polars["city"].dtype == pl.Enum(["Lima", "Oslo", "Rome"])
    assert pa.types.is_dictionary(arrow["city"].type)
    assert polars["city"].to_list() == arrow["city"].to_pylist() == ["Rome", None, "Lima"]
    np.testing.assert_array_equal(plan.transform(new.to_numpy()), np.c_[[2, np.nan, 0], new.x])
