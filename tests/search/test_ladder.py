"""The screens and proxies against plain computations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import zscore
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error

from fetchfe._expr.parsing import parse
from fetchfe._scoring.screen import RESIDUAL, TARGET, BinnedScreen, LinearScreen
from fetchfe._search.crediting import Creditor
from fetchfe._search.dividing import divide
from fetchfe._search.problem import read_problem

ROWS = 1_000


def in_turn(work, jobs):
    return [*map(work, jobs)]


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (ROWS, 4)), columns=[*"abcd"])


@pytest.fixture(scope="module")
def y(X):
    return X.a + 2 * X.b * X.c + X.d**2 + 0.2 * np.random.default_rng(1).normal(size=ROWS)


@pytest.fixture(scope="module")
def data(fitted, X, y):
    data = fitted(X, y)
    data.exprs = lambda *texts: tuple(parse(text, data.kinds) for text in texts)
    return data


def test_the_binned_screen_gives_the_share_that_bin_means_explain(data, X, y):
    formulas = ["a", "b * c", "square(d)", "a + b", "abs(c)"]
    gains = BinnedScreen(data.fitter, X[["a"]].to_numpy()).gains(data.exprs(*formulas), in_turn)
    for formula, found in zip(formulas, gains, strict=True):
        bins = pd.qcut(data.values(formula), 32, labels=False)
        for view, signal in {TARGET: y, RESIDUAL: y - X.a}.items():
            share = signal.groupby(bins).transform("mean").var() / signal.var()
            assert found[view] == pytest.approx(share - 31 / ROWS, abs=0.02)


def test_the_linear_screen_gives_the_share_that_refitting_removes(data, X, y):
    def error(*more):
        design = np.column_stack([X, *map(data.values, more)])
        return np.var(y - LinearRegression().fit(design, y).predict(design))

    screen = LinearScreen(data.fitter, X[["a"]].to_numpy(), data.exprs(*X))
    formulas = ["b * c", "square(d)", "a + b", "power3(a)"]
    gains = screen.gains(data.exprs(*formulas), in_turn)[:, RESIDUAL]
    assert_allclose(gains, [1 - error(formula) / error() for formula in formulas], atol=3e-3)


@pytest.mark.parametrize("linear", [False, True])
def test_complementary_columns_do_not_repeat_each_other(data, X, linear):
    arguments = data.fitter, X[["a"]].to_numpy()
    screen = LinearScreen(*arguments, data.exprs(*X)) if linear else BinnedScreen(*arguments)
    pool = data.exprs("b * c", "2 * (b * c)", "a + b", "square(d)")
    first, second = screen.complementary(pool, 2)
    assert first in pool[:2]
    assert second == pool[3]


def test_credit_goes_only_to_what_beats_its_parents(data, X):
    creditor = Creditor([BinnedScreen(data.fitter, X[["a"]].to_numpy())], in_turn)
    formulas = data.exprs("b * c", "power3(b * c)", "a * b")
    product, same_ranks, useless = creditor.credits(formulas, [f.args for f in formulas])
    assert product > 3
    assert max(same_ranks, useless) < 0.01


def first_trial(X, y, model):
    problem = read_problem(X, y, model=model, paper=False)
    bench, _ = divide(problem, 0)
    fold = bench.guide.folds[0]
    design = np.column_stack([*bench.sample.columns.values()])
    return bench.guide.trial(problem.inputs, 0, 0), fold, design


def test_the_linear_proxy_is_a_ridge_regression(X, y):
    trial, fold, design = first_trial(X.assign(d=X.b * X.c), y, "linear")
    train, known = design[fold.train], fold.train_target.values
    ridge = Ridge(alpha=3).fit(zscore(train), known)
    predicted = ridge.predict((design[fold.test] - train.mean(axis=0)) / train.std(axis=0))
    error = root_mean_squared_error(fold.test_target.values, predicted)
    assert_allclose(trial.fitted[:, 0], predicted, atol=1e-3)
    assert trial.score == pytest.approx(-error, rel=1e-3)

    def unexplained(columns):
        return (1 - LinearRegression().fit(columns, known).score(columns, known)) * known.var()

    rises = [unexplained(np.delete(train, i, axis=1)) - unexplained(train) for i in range(4)]
    assert_allclose(trial.importance, np.array(rises) / (2 * error**2), rtol=0.03, atol=1e-3)


def test_the_linear_proxy_is_a_logistic_regression(X, y):
    trial, fold, design = first_trial(X, y > 0.3, "linear")
    design = (design - design[fold.train].mean(axis=0)) / design[fold.train].std(axis=0)
    model = LogisticRegression(C=1 / 3).fit(design[fold.train], fold.train_target.values)
    assert_allclose(trial.fitted, model.predict_proba(design[fold.test])[:, 1:], atol=2e-3)


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_trials_score_is_that_of_its_predictions(X, y, model, classes):
    target = pd.qcut(y, classes, labels=[*"pqr"][:classes]).astype(str) if classes else y
    trial, fold, _ = first_trial(X, target, model)
    metric = log_loss if classes else root_mean_squared_error
    assert trial.score == pytest.approx(-metric(fold.test_target.values, trial.fitted), rel=1e-3)
    assert trial.importance[0] > 0.02
