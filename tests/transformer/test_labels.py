"""Columns whose labels are neither text nor integers."""

import numpy as np
import pandas as pd
import pytest

from fetchfe import FetchTransformer

QUICK = {"max_epochs": 0, "time_budget": None, "n_jobs": 1, "random_state": 0}


@pytest.mark.filterwarnings("ignore:The table is too small")
def test_after_a_fit_on_an_array_any_labels_go_by_position():
    X = np.random.default_rng(0).normal(size=(12, 2))
    search = FetchTransformer("linear", **QUICK).fit(X, X[:, 0] + X[:, 1])
    labelled = pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]))
    np.testing.assert_array_equal(search.transform(labelled), search.transform(X))
