"""Speed of the residual screen on one core, against a plain pass and against LightGBM."""

import lightgbm
import numpy as np

from benchmarks.speed.stopwatch import cpu_seconds
from fetchfe._kernels.formulas import OPERATIONS, Operands
from fetchfe._kernels.screen import screen

ROW_COUNTS = (4_096, 10_000, 30_000)
COLUMNS = 20
CANDIDATES = 1_000
ARITHMETIC = [OPERATIONS.index(name) for name in ("add", "subtract", "multiply", "divide")]
TREES = 20
SMALL_MODEL = {"num_leaves": 8, "num_threads": 1, "verbose": -1}


def measure() -> dict[str, float]:
    """Return the figures by readable name."""
    return {
        f"{rows:,} rows: {name}": figure
        for rows in ROW_COUNTS
        for name, figure in _measure_at(rows).items()
    }


def _measure_at(rows: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((COLUMNS, rows), np.float32)
    signals = rng.standard_normal((rows, 2), np.float32)
    operation = rng.choice(ARITHMETIC, CANDIDATES)
    left, right = rng.integers(COLUMNS, size=(2, CANDIDATES))
    pairs = [(columns[first], columns[second]) for first, second in zip(left, right, strict=True)]
    result = np.empty(rows, np.float32)

    def add_each_pair() -> None:
        for first, second in pairs:
            np.add(first, second, out=result)

    def fit_one_candidate() -> None:
        candidate = columns[0, :, None] / columns[1, :, None]
        lightgbm.train(SMALL_MODEL, lightgbm.Dataset(candidate, signals[:, 1].copy()), TREES)

    operands, candidates = Operands.of_numbers(columns), np.column_stack([operation, left, right])
    took, fitting, adding = cpu_seconds(
        lambda: screen(operands, candidates, signals), fit_one_candidate, add_each_pair
    )
    return {
        "candidates a second": CANDIDATES / took,
        "million candidate-rows a second": CANDIDATES * rows / took / 1e6,
        "times as fast as a small LightGBM fit": fitting * CANDIDATES / took,
        "times as long as adding the two columns": took / adding,
    }
