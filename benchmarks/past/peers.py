"""A peer's aggregates of each row's earlier orders. It runs in the peer's own environment.

python peers.py TOOL, in a folder with rows.feather and orders.feather.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def featuretools(rows: pd.DataFrame, orders: pd.DataFrame) -> tuple[np.ndarray, float]:
    import featuretools as ft

    entities = ft.EntitySet()
    customers = pd.DataFrame({"customer": np.union1d(rows["customer"], orders["customer"])})
    entities.add_dataframe(customers, "customers", index="customer")
    entities.add_dataframe(orders, "orders", index="id", make_index=True, time_index="at")
    entities.add_relationship("customers", "customer", "orders", "customer")
    features = ft.dfs(
        entityset=entities,
        target_dataframe_name="customers",
        agg_primitives=["count", "sum", "mean", "min", "max"],
        trans_primitives=[],
        max_depth=1,
        features_only=True,
    )
    cutoffs = rows.rename(columns={"date": "time"})[["customer", "time"]]
    started = time.perf_counter()
    values = ft.calculate_feature_matrix(features, entities, cutoffs, include_cutoff_time=False)
    return values.to_numpy(float, na_value=np.nan), time.perf_counter() - started


def getml(rows: pd.DataFrame, orders: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Its time leaves out sending the tables to its engine, and its fit."""
    import getml as gm

    home = str(Path.cwd())
    gm.engine.launch(
        home_directory=home,
        project_directory=home,
        launch_browser=False,
        allow_push_notifications=False,
    )
    try:
        gm.engine.set_project("speed")
        numbers = list(orders.columns.difference(["customer", "at"]))
        roles = {"join_key": ["customer"], "time_stamp": ["date"], "target": ["y"]}
        main = gm.DataFrame.from_pandas(rows, "population", roles)
        roles = {"join_key": ["customer"], "time_stamp": ["at"], "numerical": numbers}
        events = gm.DataFrame.from_pandas(orders, "orders", roles)
        star = gm.data.StarSchema(train=main, alias="population")
        star.join(events, on="customer", time_stamps=("date", "at"))
        learner = gm.feature_learning.FastProp(
            ["COUNT", "SUM", "AVG", "MIN", "MAX"], loss_function="SquareLoss", num_threads=1
        )
        pipeline = gm.Pipeline(data_model=star.data_model, feature_learners=[learner])
        pipeline.fit(star.train, check=False)
        started = time.perf_counter()
        return pipeline.transform(star.train), time.perf_counter() - started
    finally:
        gm.engine.shutdown()


if __name__ == "__main__":
    compute = {"featuretools": featuretools, "getml": getml}[sys.argv[1]]
    values, seconds = compute(pd.read_feather("rows.feather"), pd.read_feather("orders.feather"))
    np.savez("result.npz", values=values, seconds=seconds)
