import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from fetchfe import FetchError
from fetchfe._models.models import NAMES

RNG = np.random.default_rng(0)
SIGNAL = RNG.uniform(-3, 3, 300)
TABLE = {
    "x": SIGNAL,
    "patchy": np.where(RNG.random(300) < 0.2, np.nan, RNG.normal(size=300)),
    "city": RNG.choice(["Oslo", "Rome", None], 300),
}
GRADES = np.array(["low", "middle", "high"])[np.digitize(SIGNAL, [-1, 1])]
ESTIMATORS = [
    LinearSVC(),
    KNeighborsClassifier(),
    GradientBoostingClassifier(n_estimators=5),
    HistGradientBoostingClassifier(max_iter=5),
    make_pipeline(StandardScaler(), LogisticRegression()),
    LGBMClassifier(n_estimators=10, verbosity=-1),
    XGBClassifier(n_estimators=5),
    CatBoostClassifier(iterations=10, verbose=False, allow_writing_files=False),
]


@pytest.fixture
def predict(fold_of):
    def predict(y, model, **options):
        problem, fold = fold_of(TABLE, y, 220, model, **options)
        return problem.model.predict(fold, problem.inputs, 0), fold.test_target

    return predict


@pytest.mark.parametrize("model", NAMES)
def test_a_named_model_predicts_in_the_targets_units(predict, model):
    predicted, target = predict(1000 + 50 * SIGNAL, model)
    assert np.abs(predicted[:, 0] - target.values).mean() < 15


@pytest.mark.parametrize("y", [SIGNAL > 0, GRADES], ids=["binary", "multiclass"])
@pytest.mark.parametrize("model", [*NAMES, *ESTIMATORS], ids=lambda model: str(model)[:12])
def test_a_classifier_gives_a_share_per_class_despite_text_and_missing_values(predict, model, y):
    predicted, target = predict(y, model)
    np.testing.assert_allclose(predicted.sum(axis=1), 1, atol=1e-5)
    assert (predicted.argmax(axis=1) == target.values).mean() > 0.75


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "linear"])
def test_a_class_that_training_lacks_keeps_its_column(predict, model):
    predicted, target = predict([*GRADES[:-1], "a lone one"], model)
    assert predicted[:, target.classes.index("a lone one")].max() < 0.01
    assert (predicted.argmax(axis=1) == target.values).mean() > 0.85


@pytest.mark.parametrize("model", [*NAMES, make_pipeline(StandardScaler(), Ridge())])
def test_rows_of_little_weight_teach_little(predict, model):
    misleading = (np.arange(300) % 2 == 0) & (np.arange(300) < 220)
    y, weight = np.where(misleading, -SIGNAL, SIGNAL), np.where(misleading, 1e-4, 1)
    predicted, target = predict(y, model, sample_weight=weight)
    assert np.abs(predicted[:, 0] - target.values).mean() < 0.6  # 1.5 if weights were ignored


def test_class_weights_name_the_users_labels(predict):
    model = LogisticRegression(class_weight={"low": 1, "middle": 1e-6, "high": 1})
    predicted, target = predict(GRADES, model)
    assert predicted[:, target.classes.index("middle")].max() < 0.01


def test_the_users_estimator_is_left_as_it_was(predict):
    model = GradientBoostingClassifier(n_estimators=3, subsample=0.5)
    np.testing.assert_array_equal(predict(GRADES, model)[0], predict(GRADES, model)[0])
    assert model.random_state is None
    assert not hasattr(model, "classes_")


def test_a_late_lightgbm_makes_do_with_fewer_trees(fold_of):
    X = np.random.default_rng(0).uniform(size=(1_500, 4))
    y = np.sin(9 * X[:, 0]) * np.cos(9 * X[:, 1])
    problem, fold = fold_of(dict(enumerate(X.T)), y, 1_000, "lightgbm")

    def error(late):
        return np.std(problem.model.predict(fold, problem.inputs, 0, late)[:, 0] - y[1_000:])

    assert error(lambda: False) < error(lambda: True) < y.std()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("lightgmb", {}, "Did you mean 'lightgbm'"),
        (StandardScaler(), {}, "or an estimator"),
        (LogisticRegression(), {"task": "regression"}, "does not suit the task"),
        (KNeighborsClassifier(), {"sample_weight": np.arange(300)}, "does not take sample_weight"),
    ],
)
def test_a_model_that_cannot_work_is_refused(predict, model, options, message):
    with pytest.raises(FetchError, match=message):
        predict(SIGNAL > 0, model, **options)
