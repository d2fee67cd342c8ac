import numpy as np
import pandas as pd
import pytest

ROWS = 600


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (ROWS, 5)), columns=[*"abcde"])
    return X, X.a * X.b / X.c + 0.02 * rng.normal(size=ROWS)


@pytest.fixture(scope="session")
def scene(searching, table):
    only = ["add", "subtract", "multiply", "divide"]
    return searching(*table, only=only, steps=3, draws=(60, 0, 0, 0, 0, 0), promoted=12)
