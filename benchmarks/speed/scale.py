"""Tall and wide tables with a planted ratio. Each fit has a process of its own.

Peak memory includes the table itself and the libraries.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.speed.stopwatch import seconds
from fetchfe import FetchTransformer
from fetchfe._pretrain.planting import rank_correlations

TALL, WIDE = (1_000_000, 50), (5_000, 1_000)
BUDGET, EPOCHS = 120, 3
FOUND = 0.98  # rank correlation
_PEAK_UNITS_IN_GB = 2**30 if sys.platform == "darwin" else 2**20


def planted_ratio(rows: int, columns: int, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 0.5, (columns, rows))
    X = pd.DataFrame(values.T, columns=[f"x{i}" for i in range(columns)], copy=False)
    return X, np.log(_ratio(X)) + rng.normal(0, 0.2, rows)


def _ratio(X: pd.DataFrame) -> pd.Series:
    return X.iloc[:, X.shape[1] // 3] / X.iloc[:, -2]


def within_budget(size: float, jobs: int) -> dict[str, float]:
    figures = {}
    for rows, columns in (int(TALL[0] * size), TALL[1]), (WIDE[0], int(WIDE[1] * size)):
        fit = _apart(rows, columns, time_budget=BUDGET * size, n_jobs=jobs)
        figures |= _named(f"{rows:,} × {columns:,} in {BUDGET * size:g} s", fit)
    return figures


def growth(size: float, jobs: int) -> dict[str, float]:
    """Ten times the rows, twice over, for the same number of epochs."""
    columns, options = TALL[1], {"time_budget": None, "max_epochs": EPOCHS, "n_jobs": jobs}
    counts = [int(TALL[0] * size) // divisor for divisor in (100, 10, 1)]
    fits = {rows: _apart(rows, columns, **options) for rows in counts}
    figures = {}
    for rows, fit in fits.items():
        figures |= _named(f"{rows:,} × {columns}, {EPOCHS} epochs", fit)
    for few, many in pairwise(counts):
        ratios = {name: fits[many][name] / fits[few][name] for name in ("seconds", "peak GB")}
        figures |= _named(f"ratio of {many:,} rows to {few:,}", ratios)
    return figures


def _named(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}: {name}": figure for name, figure in figures.items()}


def _apart(rows: int, columns: int, **options: Any) -> dict[str, float]:
    # Any other kind of child would start from this process's peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_fit, rows, columns, options).result()


def _fit(rows: int, columns: int, options: dict[str, Any]) -> dict[str, float]:
    search = FetchTransformer(random_state=0, **options)
    if search.time_budget is None:  # compiling costs the same at any size, so would hide growth
        clone(search).set_params(max_epochs=1).fit(*planted_ratio(100, columns))
    took = seconds(search.fit, *planted_ratio(rows, columns))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _PEAK_UNITS_IN_GB
    fresh, _ = planted_ratio(2_000, columns, seed=1)
    output = search.transform(fresh)
    # A model of the target inside a feature would match the ratio without having found it.
    formulas = [o for o in search._findings.contents.outputs if not o.expr.reads_target]
    features = [output[formula.name].to_numpy(float) for formula in formulas]
    best = max(rank_correlations(_ratio(fresh).to_numpy(), features), default=0.0)
    return {"seconds": took, "peak GB": peak, "found (1 is yes)": best > FOUND}
