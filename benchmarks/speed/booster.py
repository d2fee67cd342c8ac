"""The compiled booster against LightGBM, on one fold as the search fits it, on one thread.

Both get the same bin codes, depth, leaves, penalty and patience, and return predictions and
importances. LightGBM runs without callbacks, its importances are read off the trees and not
measured on the test rows, and its faster layout counts. It builds its data sets in every fit,
because every fit of a search has other columns.
"""

from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean

import lightgbm
import numpy as np

from benchmarks.speed.stopwatch import cpu_seconds
from benchmarks.tables import Table
from fetchfe._kernels.binning import N_BINS, bin_codes, quantile_edges
from fetchfe._kernels.boosting import COLUMN_SHARE, PATIENCE, boost
from fetchfe._kernels.boosting_split import L2
from fetchfe._kernels.boosting_tree import MIN_LEAF_ROWS

TREES, LEARNING_RATE = 130, 0.15


def measure(tables: Iterable[Table]) -> dict[str, float]:
    speedups, losses = {}, []
    for table in tables:
        ours, rivals = _contestants(table)
        name = "{}, {:,} × {}: times as fast".format(table.name, *table.features.shape)
        took, *rivals_took = cpu_seconds(ours, *rivals)
        speedups[name] = min(rivals_took) / took
        losses.append(ours() / rivals[0]())
    return {
        "times as fast as LightGBM, geometric mean": geometric_mean(speedups.values()),
        "test loss over LightGBM's, geometric mean": geometric_mean(losses),
    } | speedups


def _contestants(table: Table) -> tuple[Callable[[], float], list[Callable[[], float]]]:
    """Fits that return their test loss: ours, and LightGBM's by columns and by rows."""
    numbers = table.features.select_dtypes("number").to_numpy(float).T
    codes = np.array([bin_codes(column, quantile_edges(column)) for column in numbers])
    rows = np.random.default_rng(0).permutation(len(table.target))
    train, test = np.split(rows, [len(rows) * 3 // 4 if len(rows) < 4_000 else len(rows) // 2])
    target = table.target.astype(float)
    classes = int(target.max()) + 1 if table.classify else 0
    depth = 4 if len(train) < 2_000 else 5 if len(train) < 8_000 else 6
    sides = np.ascontiguousarray(codes[:, train]), np.ascontiguousarray(codes[:, test])

    def ours() -> float:
        targets, weights = (target[train], target[test]), map(np.ones, (len(train), len(test)))
        settings = {"trees": TREES, "depth": depth, "learning_rate": LEARNING_RATE, "seed": 0}
        categorical = np.zeros(len(codes), bool)
        return boost(*sides, categorical, *targets, *weights, classes, **settings).loss

    settings = {
        "objective": {0: "l2", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "learning_rate": LEARNING_RATE,
        "max_depth": depth,
        "num_leaves": 2**depth,
        "min_data_in_leaf": MIN_LEAF_ROWS,
        "lambda_l2": L2,
        "feature_fraction": COLUMN_SHARE,
        "max_bin": N_BINS,
        "num_threads": 1,
        "verbose": -1,
    }
    train_rows, test_rows = (np.ascontiguousarray(side.T, np.float32) for side in sides)

    def rival(layout: str) -> float:
        fitted = lightgbm.Dataset(train_rows, target[train])
        booster = lightgbm.Booster(settings | {layout: True}, fitted)
        booster.add_valid(fitted.create_valid(test_rows, target[test]), "test")
        losses: list[float] = []
        while len(losses) < TREES and len(losses) <= np.argmin(losses or [0]) + PATIENCE:
            booster.update()
            losses.append(booster.eval_valid()[0][2])
        rounds = int(np.argmin(losses)) + 1
        booster.predict(test_rows, num_iteration=rounds, num_threads=1)
        booster.feature_importance("gain", rounds)
        return min(losses)

    return ours, [partial(rival, layout) for layout in ("force_col_wise", "force_row_wise")]
