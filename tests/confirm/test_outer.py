"""The outer folds decide with the user's model, on rows that their search did not see."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from fetchfe import FetchWarning
from fetchfe._search.loop import Search


class Narrow(LinearRegression):
    def fit(self, X, y):
        if X.shape[1] > 4:
            raise ValueError("Too many columns.")
        return super().fit(X, y)


def left_out():
    return pytest.warns(FetchWarning, match="Left out of your formulas")


def reasons(search):
    return dict(zip(search.tried_.formula, search.tried_.reason, strict=True))


def test_the_gain_is_the_cross_validated_drop_in_error(judge, table):
    X, y = table
    search = judge("b * c", model=LinearRegression(), cv=KFold(4), required=list(X)).fit(X, y)
    before, after = (
        root_mean_squared_error(y, cross_val_predict(LinearRegression(), columns, y, cv=KFold(4)))
        for columns in (X, X.assign(e=X.b * X.c))
    )
    gain = search.gain_
    assert (gain.before, gain.after) == pytest.approx((before, after))
    assert gain.estimate == pytest.approx(100 * (1 - after / before))
    assert gain.rows == len(X)
    assert 45 < gain.low < 100 * (1 - np.sqrt(0.25 / 1.25)) < gain.high < 65
    assert search.summary_.found_again.tolist() == [1.0]


def test_a_folds_search_sees_none_of_its_test_rows_and_starts_afresh(judge, table, monkeypatch):
    searches, init = [], Search.__init__

    def watched(search, scorers, workers, config, policy, budget):
        searches.append((sorted(scorers.sample.splitter.rows), policy, scorers.seed))
        init(search, scorers, workers, config, policy, budget)

    monkeypatch.setattr(Search, "__init__", watched)
    judge("b * c", cv=KFold(3)).fit(*table)
    rows, policies, seeds = zip(*searches, strict=True)
    everything = np.arange(len(table[1]))
    assert list(rows) == [*(list(train) for train, _ in KFold(3).split(everything)), [*everything]]
    assert len(set(map(id, policies))) == len(set(seeds)) == 4


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_a_true_formula_is_kept_and_a_useless_one_has_its_reason(judge, table, model):
    with left_out():
        search = judge("a * d", "b * c", model=model).fit(*table)
    assert list(search.formulas_.values()) == ["b * c"]
    assert search.tried_.formula.tolist()[:2] == ["b * c", "a * d"]
    assert reasons(search)["b * c"] == "kept" != reasons(search)["a * d"]
    assert search.tried_.effect[0] > 5 > search.tried_.effect[1]
    assert search.searched_score_ is None


def test_a_gain_on_the_searched_rows_alone_is_refused(judge, table):
    X, y = table
    tested = X.index < 200
    search = judge("b * c", cv=[(np.flatnonzero(~tested), np.flatnonzero(tested))])
    with left_out():
        search.fit(X, y - 6 * X.b * X.c * tested)
    assert reasons(search) == {"b * c": "the plan was refused"}
    assert (search.formulas_, search.gain_.estimate, search.gain_.rows) == ({}, 0, 200)


def test_the_users_model_decides_and_not_the_proxy(judge, table):
    with left_out():
        assert not judge("b * c", model=DummyRegressor()).fit(*table).formulas_


def test_a_plan_on_which_the_model_fails_is_skipped_and_counted(judge, table):
    with left_out(), pytest.warns(FetchWarning, match="with every feature set"):
        search = judge("b * c", model=Narrow(), cv=3, required=list("abcd")).fit(*table)
    assert (search.formulas_, search._findings.skipped) == ({}, 3)
    assert "made the model fail" in search.report()


def test_a_failure_on_the_raw_table_rises(judge, table):
    X, y = table
    with pytest.raises(ValueError, match="Too many columns"):
        judge("b * c", model=Narrow()).fit(X.assign(e=X.a**2), y)


def test_a_formula_that_is_too_long_or_required_says_so(judge, table):
    with left_out():
        search = judge("a * b * c", required=["b * c"], max_complexity=1).fit(*table)
    assert reasons(search) == {"b * c": "required", "a * b * c": "is longer than max_complexity"}
