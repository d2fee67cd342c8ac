"""A user's estimator, however it is wrapped, against the same one fitted by hand."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context
from sklearn import ensemble as ens
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LarsCV, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from fetchfe import FetchError, FetchTransformer

RNG = np.random.default_rng(0)
SIGNAL = RNG.uniform(-3, 3, 300)
TABLE = {"x": SIGNAL, "patchy": np.where(RNG.random(300) < 0.2, np.nan, RNG.normal(size=300))}
NOISY = SIGNAL + RNG.normal(size=300)
ANSWERS = np.where(NOISY > 0, "yes", "no")
WEIGHT = RNG.exponential(size=300)
WEIGHT /= WEIGHT.mean()

LGBM, LGBM_C = LGBMRegressor(n_estimators=25), LGBMClassifier(n_estimators=25)
CAT = CatBoostRegressor(iterations=10, learning_rate=0.5, custom_metric=["MAE"])
CAT_C = CatBoostClassifier(iterations=10, learning_rate=0.5, class_weights=[1, 1])
FOREST, LOGISTIC = ens.RandomForestRegressor(5), LogisticRegression()
ADA = ens.AdaBoostRegressor(DecisionTreeRegressor(max_depth=3), n_estimators=5)
KNN = KNeighborsRegressor()


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def tuned(model, **options):
    return GridSearchCV(model, {}, **{"cv": 2} | options)


def name(value):
    return "".join(repr(value).split())[:60] if hasattr(value, "fit") else None


@pytest.fixture
def trial(fold_of):
    """Our predictions, and what they were made from."""

    def trial(model, y, **options):
        problem, fold = fold_of(TABLE, y, 220, model, **options)
        predicted = problem.model.predict(fold, problem.inputs, 0)
        return predicted, problem.model.design(fold, problem.inputs)

    return trial


class OwnForest(ens.RandomForestRegressor):
    pass


@pytest.mark.parametrize(
    ("model", "family", "takes_missing"),
    [
        (TransformedTargetRegressor(LGBM), "boosting", True),
        (tuned(TransformedTargetRegressor(scaled(scaled(LGBM)))), "boosting", True),
        (TransformedTargetRegressor(), "linear", False),
        (make_pipeline(PCA(), LGBM), "boosting", False),
        (make_pipeline(SimpleImputer(), PCA(), LGBM), "boosting", True),
        (make_pipeline(SelectFromModel(FOREST), Ridge()), "linear", False),
        (
            GridSearchCV(Pipeline([("m", "passthrough"), ("n", FOREST)]), {"n": [LGBM]}),
            "boosting",
            True,
        ),
        (RFE(OwnForest(5)), "forest", True),
        (RFE(CAT), "boosting", True),
        (ADA, "boosting", False),
        (ens.BaggingRegressor(), "forest", True),
        (ens.BaggingRegressor(Ridge()), "linear", False),
        (ens.BaggingRegressor(CAT, 2), "boosting", True),
        (ens.VotingRegressor([("a", Ridge()), ("b", FOREST), ("c", "drop")]), "forest", False),
        (ens.StackingRegressor([("a", Ridge()), ("b", KNN)], LGBM, cv=2), "linear", False),
        (ens.StackingRegressor([("a", FOREST), ("b", LGBM)], cv=2), "boosting", True),
        (CalibratedClassifierCV(XGBClassifier(n_estimators=5), cv=2), "boosting", True),
        (OneVsRestClassifier(ens.HistGradientBoostingClassifier(max_iter=5)), "boosting", True),
        (OneVsOneClassifier(ens.GradientBoostingClassifier(n_estimators=5)), "boosting", False),
    ],
    ids=name,
)
def test_a_wrapped_model_is_of_the_family_that_it_wraps(fold_of, model, family, takes_missing):
    y = ANSWERS if "Classifier" in repr(model) else NOISY
    problem, fold = fold_of(TABLE, y, 220, model)
    assert problem.model.family == family
    assert problem.model.layout.inputs == ("codes" if takes_missing else "indicators")
    assert problem.model.layout.scaled != takes_missing
    assert np.isfinite(problem.model.predict(fold, problem.inputs, 0)).all()


@pytest.mark.parametrize("routing", [False, True], ids=["off", "on"])
@pytest.mark.parametrize(
    "model",
    [
        TransformedTargetRegressor(LGBM),
        tuned(TransformedTargetRegressor(LGBM)),
        tuned(scaled(CAT)),
        TransformedTargetRegressor(scaled(scaled(Ridge()))),
        scaled(RidgeCV(scoring="neg_mean_absolute_error")),
        scaled(ADA),
        ens.BaggingRegressor(scaled(Ridge()), 3),
        ens.VotingRegressor([("a", scaled(Ridge())), ("b", XGBRegressor(n_estimators=9))]),
        ens.StackingRegressor([("a", scaled(Ridge())), ("b", CAT)], cv=2),
        CalibratedClassifierCV(scaled(LOGISTIC), cv=2),
        OneVsRestClassifier(CAT_C),
        OneVsRestClassifier(ens.HistGradientBoostingClassifier(max_iter=25)),
        OneVsRestClassifier(ens.BaggingClassifier(n_estimators=3)),
        TransformedTargetRegressor(),
        OneVsOneClassifier(scaled(LOGISTIC)),
        FixedThresholdClassifier(LGBM_C),
        TunedThresholdClassifierCV(LOGISTIC, cv=2, thresholds=5),
        tuned(OneVsRestClassifier(LOGISTIC), scoring=["accuracy", "roc_auc"], refit="roc_auc"),
    ],
    ids=name,
)
def test_weights_reach_the_innermost_model(trial, model, routing):
    misleading = (np.arange(300) % 3 > 0) & (np.arange(300) < 220)
    y, weight = np.where(misleading, -SIGNAL, SIGNAL), np.where(misleading, 1e-4, 1)
    with config_context(enable_metadata_routing=routing):
        predicted, _ = trial(
            model, y > 0 if "Classifier" in repr(model) else y, sample_weight=weight
        )
    assert np.corrcoef(predicted[:, -1], SIGNAL[220:])[0, 1] > 0.75  # negative without weights


@pytest.mark.parametrize("scaler", [True, False])
@pytest.mark.parametrize("ridge", [True, False, "other_name"])
def test_weights_follow_the_users_requests(trial, scaler, ridge):
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=scaler),
            Ridge(100).set_fit_request(sample_weight=ridge),
        )
    predicted, (train, test, _) = trial(model, NOISY, sample_weight=WEIGHT)
    scale = StandardScaler().fit(train, sample_weight=WEIGHT[:220] if scaler else None).transform
    by_hand = Ridge(100).fit(scale(train), NOISY[:220], WEIGHT[:220] if ridge else None)
    np.testing.assert_allclose(predicted[:, 0], by_hand.predict(scale(test)))


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_an_inner_splitter_gets_the_groups(trial, weight, scoring):
    groups = np.arange(300) // 10
    search = GridSearchCV(
        Ridge(), {"alpha": np.logspace(-1, 2, 9)}, cv=GroupKFold(2), scoring=scoring
    )
    model = TransformedTargetRegressor(search)
    predicted, (train, test, _) = trial(model, NOISY, groups=groups, sample_weight=weight)
    weights = {} if weight is None else {"sample_weight": weight[:220]}
    search.fit(train, NOISY[:220], groups=groups[:220], **weights)
    np.testing.assert_allclose(predicted[:, 0], search.predict(test))


@pytest.mark.parametrize(
    "model", [scaled(KNN), LarsCV(), tuned(TransformedTargetRegressor(KNN))], ids=name
)
def test_weights_that_can_reach_no_model_are_refused(trial, model):
    with pytest.raises(FetchError, match="does not take sample_weight"):
        trial(model, NOISY, sample_weight=WEIGHT)


def test_a_frozen_model_is_refused(trial):
    with pytest.raises(FetchError, match="cannot learn from new features"):
        trial(scaled(FrozenEstimator(Ridge().fit([[0], [1]], [0, 1]))), NOISY)


def test_a_stack_gives_probabilities_before_it_is_fitted(fold_of):
    problem, _ = fold_of(TABLE, ANSWERS, 220, scaled(ens.StackingClassifier([("a", LGBM_C)])))
    assert problem.metric.name == "log loss"


def test_a_seed_fixes_an_inner_splitter(trial):
    model = ens.StackingRegressor([("a", KNN)], cv=KFold(2, shuffle=True))
    np.testing.assert_array_equal(trial(model, NOISY)[0], trial(model, NOISY)[0])
    assert model.cv.random_state is None


def quiet_catboost(**settings):
    return CatBoostClassifier(iterations=5, verbose=0, allow_writing_files=False, **settings)


@pytest.mark.parametrize(
    ("make", "no", "yes"),
    [
        (lambda: quiet_catboost(class_weights=[1, 3]), 0, 1),
        (lambda: quiet_catboost(class_weights=[1, 3]), False, True),
        (lambda: quiet_catboost(class_weights=[1, 3]), "9", "10"),
        (lambda: quiet_catboost(class_weights={"yes": 3, "no": 1}), "no", "yes"),
        (lambda: quiet_catboost(class_weights=[1, 3], class_names=[7, 2]), 2, 7),
        (lambda: GaussianNB(priors=[0.1, 0.9]), "9", "10"),
        (lambda: GridSearchCV(LOGISTIC, {"class_weight": [{"no": 1, "yes": 9}]}), "no", "yes"),
        (lambda: tuned(LOGISTIC, scoring=make_scorer(f1_score, pos_label="b")), "b", "a"),
    ],
)
def test_settings_about_classes_mean_what_they_mean_on_the_users_labels(fold_of, make, no, yes):
    y = np.where(NOISY > 0, yes, no)
    problem, fold = fold_of(TABLE, y, 220, make())
    train, test, _ = problem.model.design(fold, problem.inputs)
    by_hand = make().fit(train, y[:220])
    expected = by_hand.predict_proba(test)[:, list(by_hand.classes_).index(yes)]
    column = problem.sample.target.classes.index(str(yes))
    predicted = problem.model.predict(fold, problem.inputs, 0)
    np.testing.assert_allclose(predicted[:, column], expected)


@pytest.mark.parametrize("labels", [(0.5, 1.5), (2.0, 5.0), (-1, 1), (False, True), ("b", "a")])
@pytest.mark.parametrize(
    "model", [LOGISTIC, LGBM_C, tuned(CAT_C), scaled(XGBClassifier(n_estimators=5))], ids=name
)
def test_any_labels_suit_any_classifier(fold_of, model, labels):
    problem, fold = fold_of(TABLE, np.where(SIGNAL > 0, *labels), 220, model)
    predicted = problem.model.predict(fold, problem.inputs, 0)
    assert (predicted.argmax(axis=1) == fold.test_target.values).mean() > 0.9


@pytest.mark.parametrize(
    "wrap", [lambda model: model, scaled, tuned], ids=["bare", "scaled", "tuned"]
)
def test_catboost_is_silent_writes_nothing_and_keeps_to_one_thread(
    trial, wrap, tmp_path, monkeypatch, capfd
):
    from catboost import core

    threads = []

    def spy(owner, method, read):
        real = getattr(owner, method)

        def spying(*arguments):
            threads.append(read(arguments))
            return real(*arguments)

        monkeypatch.setattr(owner, method, spying)

    spy(core.Pool, "_init", lambda arguments: arguments[-1])
    spy(core._CatBoostBase, "_train", lambda arguments: arguments[3]["thread_count"])
    spy(core._CatBoostBase, "_base_predict", lambda arguments: arguments[5])
    monkeypatch.chdir(tmp_path)
    settings = {"iterations": 5, "verbose": 1, "class_weights": [1, 3], "cat_features": ["city"]}
    booster = CatBoostClassifier(**settings)
    trial(wrap(booster), ANSWERS)
    assert set(threads) == {1}
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
    assert type(booster) is CatBoostClassifier
    assert booster.get_params() == settings


def test_other_boosters_are_silent_and_keep_to_one_thread(trial, capfd):
    seen = []

    class Watched(LGBMRegressor):
        def fit(self, X, y):
            seen.append((self.n_jobs, self.get_params()["num_threads"]))
            return super().fit(X, y)

    trial(tuned(TransformedTargetRegressor(Watched(n_estimators=2, num_threads=8))), NOISY)
    assert set(seen) == {(1, 1)}
    assert capfd.readouterr().out == ""


def test_a_transformer_that_holds_catboost_can_be_cloned():
    with config_context(enable_metadata_routing=True):
        search = FetchTransformer(scaled(CAT_C), max_epochs=3).set_fit_request(groups=True)
        twin = clone(search)
        assert twin.get_metadata_routing().consumes("fit", ["groups"])
    assert twin.max_epochs == 3
    assert twin.model[-1] is not CAT_C
    assert type(twin.model[-1]) is CatBoostClassifier
    assert twin.model[-1].get_params() == CAT_C.get_params()
    assert search.model[-1] is CAT_C


def test_a_clone_holds_an_unfitted_model():
    X, booster = SIGNAL[:, None], type(CAT_C)(**CAT_C.get_params())
    booster.set_params(silent=True, allow_writing_files=False)
    twin = clone(FetchTransformer(scaled(booster).fit(X, ANSWERS)))
    assert not twin.model[-1].is_fitted()
    assert not hasattr(clone(FetchTransformer(Ridge().fit(X, NOISY))).model, "coef_")


def test_catboost_follows_the_seed_unless_it_has_its_own(fold_of):
    def predictions(model, seed):
        problem, fold = fold_of(TABLE, NOISY, 220, model)
        return problem.model.predict(fold, problem.inputs, seed).ravel().tolist()

    assert predictions(CAT, 1) == predictions(CAT, 1) != predictions(CAT, 2)
    own = CatBoostRegressor(iterations=10, random_state=5)
    assert predictions(own, 1) == predictions(own, 2)
    grid = GridSearchCV(CatBoostRegressor(iterations=10), {"random_seed": [5]}, cv=2)
    assert predictions(grid, 1) == predictions(own, 2)
