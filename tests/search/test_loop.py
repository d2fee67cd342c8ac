import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from fetchfe import FetchTransformer


@pytest.mark.parametrize(
    ("model", "preset"), [("lightgbm", "default"), ("linear", "default"), ("forest", "paper")]
)
def test_a_planted_ratio_is_found_and_holds_on_new_rows(model, preset):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(600, 3)), columns=["rooms", "age", "floor"])
    ratio, X["area"] = rng.uniform(1, 2, 600), np.exp(rng.uniform(0, 8, 600))
    X["price"], y = ratio * X.area, ratio + 0.02 * rng.normal(size=600)
    options = {"max_epochs": 1, "time_budget": None, "n_jobs": 1, "random_state": 0}
    options["operators"] = ["add", "subtract", "multiply", "divide"]  # few enough for chance
    search = FetchTransformer(model=model, preset=preset, policy="random", **options)
    new = search.fit(X[:400], y[:400]).transform(X[400:])
    assert max(abs(spearmanr(new[name], ratio[400:])[0]) for name in search.formulas_) > 0.98
