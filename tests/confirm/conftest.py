import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer

ROWS = 1_000


@pytest.fixture
def table():
    """Of a linear model's squared error, `b * c` removes 1 and leaves 0.25."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 4)), columns=[*"abcd"])
    return X, X.a + 3 * X.b * X.c + 0.5 * rng.normal(size=ROWS)


@pytest.fixture(scope="session")
def judge():
    """Makes a search that only judges the formulas it is given."""
    quick = {"operators": [], "max_epochs": 1, "time_budget": None, "n_jobs": 1, "random_state": 0}
    quick |= {"model": "linear", "policy": "heuristic"}
    return lambda *formulas, **options: FetchTransformer(formulas=formulas, **quick | options)
