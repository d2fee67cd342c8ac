import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer


@pytest.fixture(scope="session")
def keeping():
    """Makes a search that returns the inputs and just these formulas."""

    def keeping(required, **options):
        quick = {"max_epochs": 0, "time_budget": None, "n_jobs": 1, "random_state": 3}
        options = {"model": "linear", "output": "all", "operators": [], **quick, **options}
        return FetchTransformer(required=required, **options)

    return keeping


@pytest.fixture(scope="session")
def make_table():
    """`a * b` matters, and so does the shop, of which there are too many for indicators."""

    def make_table(rows=600, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
        X["shop"] = [f"s{i}" for i in rng.integers(8, size=rows)]
        y = X.a + X.b + 2 * X.a * X.b + (X.shop == "s1") + rng.normal(size=rows)
        return X, y.rename("y")

    return make_table
