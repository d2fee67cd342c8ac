"""Small untimed fits, so that a process's first timed fit pays for nothing that the rest do not."""

from functools import cache

import numpy as np
import pandas as pd

from fetchfe import FetchTransformer, Related

ROWS = 600


@cache
def warm_up(linked: bool = False) -> None:
    """Load the libraries and the kernels, once. `linked` adds those of related tables."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(ROWS, 3)), columns=["a", "b", "c"])
    X["key"] = rng.integers(30, size=ROWS).astype(str)
    X["day"] = pd.date_range("2020", periods=ROWS)
    y = np.log(X["a"] * X["b"] / X["c"])
    search = FetchTransformer(time_budget=None, max_epochs=1, n_jobs=1, random_state=0)
    if linked:
        events = X[["key", "day", "a"]].assign(kind=rng.choice(list("pqr"), ROWS))
        related = {"events": Related(events, "key", "day")}
        search.set_params(time_order="day", history=["key"], related=related)
    for target in (y, y > 0):
        search.fit(X, target)
