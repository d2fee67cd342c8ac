"""A formula spells out a lookup's text only if enough of the lookup's rows have it."""

import numpy as np
import pandas as pd

from fetchfe import FetchTransformer, Related


def test_the_search_names_no_text_that_one_row_of_a_lookup_has():
    rng = np.random.default_rng(0)
    jobs = ["mayor", *["clerk"] * 4, *["judge"] * 4, *["nurse"] * 3]
    people = pd.DataFrame({"id": range(12), "job": jobs})
    X = pd.DataFrame({"id": rng.integers(12, size=600), "x": rng.normal(size=600)})
    y = X.x + 3 * (X.id == 0) + 2 * X.id.between(1, 4) + rng.normal(size=600)
    search = FetchTransformer(
        model="linear",
        related={"people": Related(people, on="id")},
        operators=["equals"],
        cv=2,
        time_budget=None,
        max_epochs=4,
        random_state=0,
    ).fit(X, y)
    tried = " ".join(search.tried_.formula)
    assert "clerk" in tried
    assert "mayor" not in tried
