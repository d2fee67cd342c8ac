"""The search takes formulas that it would never propose."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer

FORMULAS = [
    'a * 0.1 * 10 > 0.3 and city == "Rome"',
    "coalesce(c, a) ** 2",
    "if(when > '2021-01-01', zip, 0)",
    "count(coalesce(city, 'none'))",
    "not slot == '06:00'",
    "exp(a)",
]


@pytest.mark.filterwarnings("ignore::fetchfe.FetchWarning")
def test_a_search_builds_on_conditions_and_leaves_them_as_they_are():
    rng, rows = np.random.default_rng(0), 600
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")).assign(
        c=lambda X: X.c.where(X.c < 1),
        city=rng.choice(["Rome", "Oslo", None], rows),
        zip=rng.integers(1, 9, rows),
        slot=rng.choice(["06:00", "18:00"], rows),
        when=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
    )
    y = ((X.a > 0.3) & (X.city == "Rome")) * X.b * 5 + rng.normal(0, 0.1, rows)
    options = {"time_budget": None, "max_epochs": 1, "n_jobs": 1, "random_state": 0}
    search = FetchTransformer("linear", formulas=FORMULAS, categorical=["zip"], **options)
    search.fit(X, y)
    assert any('a * 0.1 * 10 > 0.3 and city == "Rome") * b' in f for f in search.formulas_.values())
