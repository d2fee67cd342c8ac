"""The candidates that a default fit screens in all its searches, on one thread and on two."""

from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.speed.stopwatch import seconds
from fetchfe import FetchTransformer
from fetchfe._search.screen import Screen

ROWS, COLUMNS, BUDGET = 10_000, 20, 30


def planted_ratio(rows: int, columns: int) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (columns, rows)).T).add_prefix("x")
    return X, np.log(X.iloc[:, columns // 3] / X.iloc[:, -2]) + rng.normal(0, 0.2, rows)


def measure(size: float) -> dict[str, float]:
    """A fit may stop before its budget is spent, so the counts come with their seconds."""
    warm_up = FetchTransformer(time_budget=None, max_epochs=1, n_jobs=1, random_state=0)
    warm_up.fit(*planted_ratio(300, COLUMNS))
    X, y = planted_ratio(int(ROWS * size), COLUMNS)
    figures, counts, rates = {}, [], []
    for jobs in (1, 2):
        search = FetchTransformer(time_budget=BUDGET * size, n_jobs=jobs, random_state=0)
        with patch.object(Screen, "screen", autospec=True, side_effect=Screen.screen) as screen:
            took = seconds(search.fit, X, y)
        counts.append(sum(len(call.args[2]) for call in screen.call_args_list))
        rates.append(counts[-1] / took)
        run = f"{len(X):,} × {COLUMNS} in {BUDGET * size:g} s, {jobs} thread(s)"
        figures |= {f"{run}: candidates": counts[-1], f"{run}: seconds": took}
    if not counts[0]:
        raise SystemExit("The budget is too short for an epoch: raise --size.")
    return figures | {
        "two threads: times as many candidates": counts[1] / counts[0],
        "two threads: times as many a second": rates[1] / rates[0],
    }
