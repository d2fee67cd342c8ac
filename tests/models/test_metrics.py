from functools import partial

import numpy as np
import pytest
from sklearn import config_context
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from fetchfe import FetchError, FetchWarning
from fetchfe._confirm.gain import error_drop
from fetchfe._models import metrics
from fetchfe._models.custom_metric import from_scorer
from fetchfe._table.target import read_target

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
NOISY = X[:, 0] + RNG.normal(size=120)
COUNTS = RNG.poisson(np.exp(X[:, 0])).astype(float)
BINARY = (NOISY > 0).astype(int)
GRADES = np.array(["10", "9", "8"])[np.digitize(NOISY, [-1, 1])]  # as text they sort otherwise
WEIGHT = RNG.exponential(size=120)
HINGE = reference.make_scorer(
    reference.hinge_loss, greater_is_better=False, response_method="decision_function"
)
RECALL_OF_NINE = reference.make_scorer(
    reference.recall_score, labels=["9"], average="macro", pos_label=None
)


def predictions(y, weight=None):
    """The target as we read it, a fitted model, and its predictions in our order of classes."""
    if y is COUNTS:
        model = PoissonRegressor().fit(X, y)
        return read_target(y, 120, "regression", weight), model, model.predict(X)[:, None]
    target, model = read_target(y, 120, None, weight), LogisticRegression().fit(X, y)
    return target, model, model.predict_proba(X)[:, model.classes_.searchsorted(target.originals)]


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("metric", "y", "scorer"),
    [
        (metrics.RMSE, COUNTS, "neg_root_mean_squared_error"),
        (metrics.LOG_LOSS, GRADES, "neg_log_loss"),
        (metrics.ACCURACY, BINARY, "accuracy"),
        (metrics.MICRO_F1, GRADES, "f1_micro"),
    ],
)
def test_our_metrics_match_scikit_learns(metric, y, scorer, weight):
    target, model, predicted = predictions(y, weight)
    expected = reference.get_scorer(scorer)(model, X, y, sample_weight=weight)
    assert metric.score(target, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("y", "scorer", "best"),
    [
        (COUNTS, "r2", 1),
        (COUNTS, "neg_mean_poisson_deviance", 0),
        (COUNTS, "neg_mean_absolute_percentage_error", 0),
        (BINARY, "roc_auc", 1),
        (BINARY, "average_precision", 1),
        (BINARY, "f1", 1),
        (BINARY, HINGE, 0),
        (GRADES, "neg_log_loss", 0),
        (GRADES, "roc_auc_ovr", 1),
        (GRADES, RECALL_OF_NINE, 1),
    ],
)
def test_a_scorer_gives_what_it_gives_on_the_model(y, scorer, best, weight):
    target, model, predicted = predictions(y, weight)
    metric = from_scorer(scorer, target)
    expected = reference.get_scorer(scorer)(model, X, y, sample_weight=weight)
    assert metric.score(target, predicted) == pytest.approx(expected)
    assert metric.best == pytest.approx(best, abs=1e-9)


def own_rmsle(y, predicted):
    return np.sqrt(np.mean((np.log1p(y) - np.log1p(predicted)) ** 2))


def own_logit_error(y, predicted):
    return np.mean(np.abs(np.log(y / (1 - y)) - np.log(predicted / (1 - predicted))))


@pytest.mark.parametrize(
    ("function", "y", "predicted", "counted"),
    [
        (reference.root_mean_squared_log_error, [0, 1.5, 6], [-0.5, -1, 90], [-0.5, 0, 90]),
        (own_rmsle, [2, 2.5, 6], [-0.5, -7, 1], [-0.5, 2, 1]),
        (reference.mean_poisson_deviance, [0, 1.5, 7.5], [-2, 0, 1e-9], [0.03, 0.03, 1e-9]),
        (reference.mean_gamma_deviance, [2e9, 3e9, 5e9], [-1, 0, 1], [2e9, 2e9, 1]),
        (partial(reference.mean_tweedie_deviance, power=1.5), [0, 1, 2], [1, 2, -3], [1, 2, 0.01]),
        (own_logit_error, [0.2, 0.5, 0.7], [-1, 0.99, 1], [0.2, 0.99, 0.7]),
        (reference.mean_squared_error, [0, 1.5, 6], [-1e9, 0, 1e9], [-1e9, 0, 1e9]),
    ],
)
def test_a_prediction_outside_the_metrics_domain_has_a_stand_in(function, y, predicted, counted):
    target = read_target(y, 3, "regression")
    metric = from_scorer(reference.make_scorer(function, greater_is_better=False), target)
    expected = -function(np.array(y), np.array(counted))
    assert metric.score(target, np.array(predicted, float)[:, None]) == pytest.approx(expected)


def test_a_target_outside_the_metrics_domain_is_refused():
    with pytest.raises(FetchError, match=r"cannot score.*strictly positive"):
        from_scorer("neg_mean_gamma_deviance", predictions(COUNTS)[0])


@pytest.mark.filterwarnings("ignore:.*for the positive class")
@pytest.mark.parametrize("scorer", ["f1", "average_precision", "neg_brier_score", "neg_log_loss"])
@pytest.mark.parametrize(
    "labels", [("no", "yes"), (False, True), (0.5, 1.5), (2, 4), (-1.0, 1.0), ("0", "1")], ids=str
)
def test_any_two_labels_score_as_zero_and_one_do(scorer, labels):
    _, model, predicted = predictions(BINARY)
    target = read_target([labels[i] for i in BINARY], 120)
    expected = reference.get_scorer(scorer)(model, X, BINARY)
    assert from_scorer(scorer, target).score(target, predicted) == pytest.approx(expected)


def test_a_positive_class_that_we_choose_is_named_and_one_that_the_user_names_must_exist():
    target = read_target(np.array(["bad", "good"])[BINARY], 120)
    with pytest.warns(FetchWarning, match="f1 takes 'good' for the positive class"):
        from_scorer("f1", target)
    with pytest.raises(FetchError, match="pos_label=Bad"):
        from_scorer(reference.make_scorer(reference.f1_score, pos_label="Bad"), target)


@pytest.mark.parametrize("routing", [False, True], ids=["off", "on"])
def test_a_scorer_gets_the_weights_unless_it_declines_or_cannot_take_them(routing):
    target, _, predicted = predictions(COUNTS, WEIGHT)
    errors = np.abs(predicted[:, 0] - COUNTS)

    def score(scorer):
        with config_context(enable_metadata_routing=routing):
            return -from_scorer(scorer, target).score(target, predicted)

    def asking(request):
        with config_context(enable_metadata_routing=True):
            scorer = reference.get_scorer("neg_mean_absolute_error")
            return scorer.set_score_request(sample_weight=request)

    assert score("neg_mean_absolute_error") == pytest.approx(np.average(errors, weights=WEIGHT))
    assert score(asking(True)) == pytest.approx(np.average(errors, weights=WEIGHT))
    assert score(asking(False)) == pytest.approx(errors.mean())
    for scorer in ("neg_max_error", lambda model, X, y: -np.abs(model.predict(X) - y).max()):
        with pytest.warns(FetchWarning, match="takes no sample_weight"):
            assert score(scorer) == pytest.approx(errors.max())


def test_a_scorer_that_needs_numbers_gets_two_classes_as_zero_and_one():
    _, model, predicted = predictions(BINARY)
    target = read_target(np.array(["no", "yes"])[BINARY], 120)
    with pytest.warns(FetchWarning, match="takes 'yes' for the positive class"):
        metric = from_scorer("neg_mean_absolute_error", target)
    assert metric.score(target, predicted) == pytest.approx(model.score(X, BINARY) - 1)


def test_rows_that_lack_a_class_are_scored_among_the_others():
    target, _, predicted = predictions(GRADES)
    rows = target.values != 0
    shares = predicted[rows, 1:] / predicted[rows, 1:].sum(axis=1, keepdims=True)
    score = from_scorer("neg_log_loss", target).score(target[rows], predicted[rows])
    assert score == pytest.approx(-reference.log_loss(target.values[rows], shares))


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        ("r_2", "Did you mean 'r2'"),
        ("roc_auc", "roc_auc cannot score this regression"),
        (reference.mean_absolute_error, "make_scorer"),
        (["r2", "neg_max_error"], "one scorer"),
        (lambda model, X, y: np.inf, "finite"),
    ],
)
def test_a_metric_that_cannot_work_fails_at_once(scorer, message):
    with pytest.raises(FetchError, match=message):
        from_scorer(scorer, predictions(COUNTS)[0])


def test_a_metrics_name_holds_no_address():
    scorer = partial(lambda model, X, y, scale: scale * model.score(X, y), scale=2)
    assert "0x" not in from_scorer(scorer, predictions(COUNTS)[0]).name


def test_the_drop_in_error_worked_by_hand():
    target = read_target([0.5, 1.5, 2.5], 3)
    before, after = target.values[:, None] + 2, (target.values + np.array([0, 1, 2]))[:, None]
    metric = from_scorer("neg_mean_absolute_error", target)
    drop = error_drop(metric, target, before, after, np.arange(3))
    # The rows' own drops are 1, 1/2 and 0, and a mean's jackknife error is the usual one.
    assert (drop.share, drop.error, drop.blocks) == pytest.approx((0.5, 0.5 / np.sqrt(3), 3))


def test_the_standard_error_matches_the_spread_over_samples():
    rng, drops = np.random.default_rng(0), []
    for _ in range(150):
        y, shared, extra = rng.normal(size=(3, 300, 1))
        target = read_target(y, 300)
        blocks = np.arange(300) % 20
        drops.append(error_drop(metrics.RMSE, target, y + shared + extra, y + shared, blocks))
    shares, errors = np.transpose([(drop.share, drop.error) for drop in drops])
    assert shares.mean() == pytest.approx(1 - np.sqrt(0.5), abs=0.01)
    assert errors.mean() == pytest.approx(shares.std(), rel=0.2)


def test_one_block_shows_nothing():
    target, _, predicted = predictions(COUNTS)
    assert error_drop(metrics.RMSE, target, predicted + 5, predicted, np.zeros(120)).z == 0
