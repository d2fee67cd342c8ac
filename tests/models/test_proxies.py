"""The proxies against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import zscore
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error

ROWS = 1_000


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (ROWS, 4)), columns=[*"abcd"])


@pytest.fixture(scope="module")
def y(X):
    return X.a + 2 * X.b * X.c + X.d**2 + 0.2 * np.random.default_rng(1).normal(size=ROWS)


def first_outcome(scene):
    proxy = scene.scorers.proxy(0)
    design = np.column_stack([*scene.scorers.sample.columns.values()])
    return proxy.outcome(scene.inputs, 0, 0), proxy.folds[0], design


def test_the_linear_proxy_is_a_ridge_regression(searching, X, y):
    outcome, fold, design = first_outcome(searching(X.assign(d=X.b * X.c), y, "linear"))
    train, known = design[fold.train], fold.train_target.values
    ridge = Ridge(alpha=3).fit(zscore(train), known)
    predicted = ridge.predict((design[fold.test] - train.mean(axis=0)) / train.std(axis=0))
    error = root_mean_squared_error(fold.test_target.values, predicted)
    assert_allclose(outcome.fitted[:, 0], predicted, atol=1e-3)
    assert outcome.losses.mean() == pytest.approx(error**2, rel=2e-3)

    def unexplained(columns):
        return (1 - LinearRegression().fit(columns, known).score(columns, known)) * known.var()

    rises = [unexplained(np.delete(train, i, axis=1)) - unexplained(train) for i in range(4)]
    assert_allclose(outcome.importance, np.array(rises) / (2 * error**2), rtol=0.03, atol=1e-3)


def test_the_linear_proxy_is_a_logistic_regression(searching, X, y):
    outcome, fold, design = first_outcome(searching(X, y > 0.3, "linear"))
    design = (design - design[fold.train].mean(axis=0)) / design[fold.train].std(axis=0)
    model = LogisticRegression(C=1 / 3).fit(design[fold.train], fold.train_target.values)
    assert_allclose(outcome.fitted, model.predict_proba(design[fold.test])[:, 1:], atol=2e-3)


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_fits_error_is_that_of_its_predictions(searching, X, y, model, classes):
    target = pd.qcut(y, classes, labels=[*"pqr"][:classes]).astype(str) if classes else y
    scene = searching(X, target, model)
    result = scene.proxy.fit(scene.inputs)
    metric = log_loss if classes else root_mean_squared_error
    expected = metric(scene.scorers.sample.target.values, result.fitted)
    assert result.error == pytest.approx(expected, rel=1e-3)
    assert result.importance[scene.expr("a")] > 0.02


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_predictions_are_of_rows_that_the_proxy_did_not_learn_from(searching, model):
    *columns, y = np.random.default_rng(0).normal(size=(41, 300))
    scene = searching({f"x{i}": column for i, column in enumerate(columns)}, y, model)
    assert scene.proxy.error(scene.inputs) > 0.97 * scene.scorers.sample.target.values.std()


def test_sets_are_compared_under_one_seed_which_changes_with_the_batch_and_epoch(searching, X, y):
    scene, other = searching(X, y), searching(X, y)
    product = scene.expr("b * c")
    sets = [scene.inputs, (*scene.inputs, product)]
    (same, better), (_, importance) = scene.proxy.trial(scene.inputs, sets, 0)
    assert same == 0
    assert better > -np.log(0.8)
    assert max(importance, key=importance.get) == product
    assert_allclose(other.proxy.trial(scene.inputs, sets[::-1], 0)[0], [better, same])
    assert scene.proxy.trial(scene.inputs, sets, 1)[0][1] != better
    scene.proxy.epoch = 1
    assert scene.proxy.trial(scene.inputs, sets, 0)[0][1] != better


def test_a_trials_gain_is_the_drop_in_the_logarithm_of_the_error(searching, X, y):
    scene = searching(X, y, "linear")
    sets = [(*scene.inputs, *scene.exprs("b * c", "square(d)")), scene.inputs[1:]]
    gains = np.hstack([scene.proxy.trial(scene.inputs, sets, number)[0] for number in range(4)])
    # The variances of a, the product, the square and the noise are 1 / 3, 4 / 9, 4 / 45 and 0.04.
    raw = 4 / 9 + 4 / 45 + 0.04
    assert_allclose(gains.mean(axis=1), np.log([raw / 0.04, raw / (raw + 1 / 3)]) / 2, atol=0.06)
