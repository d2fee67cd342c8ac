import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score


def one_minus_rae(model, X, y):
    return 1 - np.abs(y - model.predict(X)).sum() / np.abs(y - y.mean()).sum()


def test_the_papers_scores_are_those_of_scikit_learns_folds(judge, table):
    X, y = table
    search = judge("b * c", model=LinearRegression(), preset="paper")
    best = search.fit_transform(X, y)
    expected = [
        cross_val_score(LinearRegression(), columns, y, cv=KFold(5), scoring=one_minus_rae).mean()
        for columns in (X, best)
    ]
    assert list(search.formulas_.values()) == ["b * c"]
    assert search._findings.searched == pytest.approx(expected)
    assert search.gain_ is None
    assert search.summary_.found_again.isna().all()
