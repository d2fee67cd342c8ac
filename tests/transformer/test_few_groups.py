import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from fetchfe import FetchWarning


@pytest.fixture
def tall():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (4_000, 2)), columns=["a", "b"])
    return X.assign(year=np.arange(4_000) // 800), X.a / X.b + rng.normal(0, 0.02, 4_000)


@pytest.mark.parametrize("time_budget", [None, 600])
@pytest.mark.parametrize("by", ["groups", "time_order"])
def test_five_groups_or_periods_are_enough_to_keep_a_feature(searcher, tall, by, time_budget):
    X, y = tall
    options = {"time_order": "year"} if by == "time_order" else {}
    search = searcher(model="linear", operators=["divide"], time_budget=time_budget, **options)
    search.fit(X, y, groups=X.year if by == "groups" else None)
    assert "a / b" in search.formulas_.values()
    assert search.gain_.low > 50


def test_folds_that_test_only_the_last_rows_are_the_outer_folds(searcher, tall):
    search = searcher(model="linear", operators=["divide"], cv=TimeSeriesSplit(3, test_size=30))
    assert "a / b" in search.fit(*tall).formulas_.values()
    assert search.gain_.rows == 90


def test_folds_that_leave_too_few_rows_to_search_give_way_with_a_warning(searcher, tall):
    search = searcher(model="linear", operators=["divide"], cv=[(range(5), range(5, 4_000))])
    with pytest.warns(FetchWarning, match="other folds"):
        search.fit(*tall)
    assert "a / b" in search.formulas_.values()
