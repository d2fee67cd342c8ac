from functools import partial

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer
from fetchfe._policy.base import HeuristicPolicy, Policy

QUICK = {
    "model": "linear",
    "output": "all",
    "policy": "random",
    "max_epochs": 2,
    "time_budget": None,
    "n_jobs": 1,
    "random_state": 0,
}


@pytest.fixture(scope="session")
def searcher():
    """Makes a short, seeded search."""
    return partial(FetchTransformer, **QUICK)


@pytest.fixture(scope="session")
def judge(searcher):
    """Makes a search that only judges the formulas it is given, so its result is known."""
    return lambda *formulas, **options: searcher(
        formulas=list(formulas), **{"operators": [], "max_epochs": 0} | options
    )


@pytest.fixture(scope="session")
def make_ratio():
    """A table whose target is a / b, which neither a line nor a tree can see in a and b."""

    def make_ratio(rows=240, seed=0):
        rng = np.random.default_rng(seed)
        b, ratio = np.exp(rng.uniform(0, 8, rows)), rng.uniform(1, 2, rows)
        X = pd.DataFrame({"a": b * ratio, "b": b, "c": rng.normal(size=rows)})
        return X, pd.Series(ratio + 0.01 * rng.normal(size=rows), name="y")

    return make_ratio


@pytest.fixture
def ratio(make_ratio):
    return make_ratio()


@pytest.fixture
def raw_table(make_ratio):
    """The same with text, dates and missing values, and a city that shifts the target."""
    (X, y), rng = make_ratio(), np.random.default_rng(1)
    X["city"] = rng.choice(["Oslo", "Rome", "Lima", None], len(X))
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=len(X)), "D")
    X.loc[::9, ["c", "day"]] = None
    return X, y + 0.2 * (X["city"] == "Rome")


@pytest.fixture
def on_each_step(monkeypatch):
    """Have a function called with the number of each step that a policy of that kind takes."""

    def on_each_step(function, policy="random"):
        kind = {"random": Policy, "heuristic": HeuristicPolicy}[policy]
        act, steps = kind.act, iter(range(1, 10**6))

        def watched(*arguments):
            function(next(steps))
            return act(*arguments)

        monkeypatch.setattr(kind, "act", watched)

    return on_each_step


@pytest.fixture(scope="session")
def outcome():
    """All of a fit that a seed should fix."""
    return lambda search: (
        search.formulas_,
        search.plan_.columns,
        search.gain_,
        search.summary_.to_json(),
        search.tried_.to_json(),
        search.path_.to_json(double_precision=15),
        search.history_.drop(columns="seconds").to_json(double_precision=15),
    )
