"""A quick tour of the product, which `.ci/run` takes with the lowest versions that we allow."""

import runpy
import sqlite3
from contextlib import closing

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import LocalCluster

from fetchfe import FetchTransformer, Plan
from fetchfe._cli import main

QUICK = {"max_epochs": 2, "time_budget": None, "n_jobs": 2, "random_state": 0}
FORMULAS = ["a / b", "target_mean(city)", "count(city)", "month(day)"]


def make_table(rows=400):
    rng = np.random.default_rng(0)
    b, ratio = np.exp(rng.uniform(0, 8, rows)), rng.uniform(1, 2, rows)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=rows), "D")
    city = rng.choice(["Oslo", "Rome", "L'Aquila", None], rows)
    X = pd.DataFrame({"a": b * ratio, "b": b, "city": city, "day": days})
    X.loc[::50, ["b", "day"]] = None
    return X, ratio + 0.2 * (city == "Rome") + 0.05 * rng.normal(size=rows)


ROWS, TARGETS = make_table(500)
X = ROWS[400:].reset_index(drop=True)  # new rows
TRAIN, Y = ROWS[:400], TARGETS[:400]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def search():
    return FetchTransformer(formulas=FORMULAS, exportable=True, **QUICK).fit(TRAIN, Y)


def assert_same_features(result, search):
    names = list(search.formulas_)
    expected = search.transform(X)[names]
    np.testing.assert_allclose(result[names].to_numpy(float), expected, rtol=1e-9)


def test_a_fit_gains_and_reports(search):
    assert search.gain_.low > 0
    assert "<svg" in search.report()


@pytest.mark.parametrize("model", ["xgboost", "catboost", "linear"])
def test_each_model_finds_the_ratio_in_polars(model):
    search = FetchTransformer(model, formulas=["a / b"], operators=[], **QUICK | {"max_epochs": 0})
    assert "a_over_b" in search.fit_transform(pl.from_pandas(TRAIN), pl.Series(Y)).columns


def test_a_cluster_scores():
    options = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with LocalCluster(protocol="tcp", host="127.0.0.1", **options) as cluster:
        search = FetchTransformer("linear", scheduler=cluster.scheduler_address, **QUICK)
        assert search.fit(TRAIN, Y).formulas_


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_a_saved_plan_transforms_any_table(search, convert):
    search.plan_.save("plan.json")
    assert_same_features(Plan.load("plan.json").transform(convert(X)), search)


def test_a_plan_transforms_dask(search):
    assert_same_features(search.plan_.transform(dd.from_pandas(X, 2)).compute(), search)


def test_duckdb_runs_the_export(search):
    database = duckdb.connect()
    database.register("t", X.reset_index())
    query = search.plan_.to_sql("t", "duckdb", passthrough=["index"])
    assert_same_features(database.sql(query).df().sort_values("index"), search)


def test_sqlite_runs_the_export(search):
    query = search.plan_.to_sql("t", "sqlite", passthrough=["index"])
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database)
        assert_same_features(pd.read_sql(query, database).sort_values("index"), search)


def test_python_runs_the_export(search, tmp_path):
    (tmp_path / "features.py").write_text(search.plan_.to_python(), encoding="utf-8")
    assert_same_features(runpy.run_path("features.py")["transform"](X), search)


def test_far_dates_are_read(search):
    far = X[:2].assign(day=["1500-01-01", "9999-12-31"])
    expected = search.transform(far.assign(day=np.array(far["day"].tolist(), "datetime64[s]")))
    names = list(search.formulas_)
    pd.testing.assert_frame_equal(search.transform(far)[names], expected[names])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_the_command_line_fits_transforms_and_exports(suffix):
    write = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}[suffix]
    getattr(TRAIN.assign(y=Y), write)(f"in.{suffix}", index=False)
    commands = [
        f"fit in.{suffix} --target y --model linear --exportable --epochs 0 --output t.{suffix}",
        f"transform plan.json in.{suffix} --frozen --output out.csv",
        "export plan.json --to sql --table t",
        "show plan.json",
    ]
    for command in commands:
        assert main(command.split()) == 0
    assert set(Plan.load("plan.json").formulas) <= set(pd.read_csv("out.csv"))
