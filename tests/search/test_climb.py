import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score

from fetchfe import FetchTransformer
from fetchfe._rows.sample import formulas_of, inputs_of
from fetchfe._search import law

BRIEF = {"only": ["multiply", "divide"], "steps": 1, "draws": (200, 0, 0, 0, 0), "shortlist": 8}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (200, 24))).add_prefix("x")
    return X, X.x0 / X.x1 + 0.3 * X.x2 + 0.1 * rng.normal(size=200)


def test_an_epoch_clears_a_wide_table_of_noise_and_helps_scikit_learns_forest(searching, table):
    scene = searching(*table, "forest", "paper", **BRIEF)
    features = scene.search.epoch(scene.search.start()).features

    def error(columns):
        X = np.column_stack([scene.columns.numbers(expr) for expr in columns])
        forest, y = RandomForestRegressor(10, random_state=0), scene.scorers.sample.target.values
        return -cross_val_score(forest, X, y, scoring="neg_mean_absolute_error").mean()

    assert len(inputs_of(features)) < 12
    assert error(features) < 0.85 * error(scene.inputs)


def test_no_step_is_taken_that_leads_under_one_seed_alone(searching, table, monkeypatch):
    scene = searching(*table, "forest", "paper", **BRIEF)
    lucky = scene.config.batches + 1

    def trial(base, sets, number):
        gains = [[(each != base) * (0.1 if number == lucky else -0.2)] for each in sets]
        return np.array(gains), [{}] * len(sets)

    monkeypatch.setattr(scene.proxy, "trial", trial)
    start = scene.search.start()
    assert scene.search.epoch(start).features == start.features


def test_only_the_score_decides_what_stays(searching, table, monkeypatch):
    def features():
        search = searching(*table, "forest", "paper", **BRIEF | {"climbing_steps": 5}).search
        return search.epoch(search.start()).features

    climbed = features()
    monkeypatch.setattr(law, "is_law", lambda *_: True)
    assert features() == climbed
    assert len(formulas_of(climbed)) > 1


@pytest.mark.filterwarnings("ignore:.*all but determines the target")
@pytest.mark.parametrize("seed", [0, 1])
def test_a_better_formula_takes_the_place_of_another_in_a_full_set(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 3, (150, 6))).add_prefix("x")
    y = X.x0 / X.x1 + 0.3 * X.x2 + 0.05 * rng.normal(size=150)
    options = {"time_budget": None, "max_epochs": 1, "n_jobs": 1, "random_state": 0}
    search = FetchTransformer(preset="paper", max_columns=1, formulas=["x0/x1+0.3*x2"], **options)
    assert np.corrcoef(search.fit_transform(X, y).iloc[:, 0], y)[0, 1] > 0.99


def test_the_runners_up_are_ranked_and_within_the_limits(searching, table):
    options = BRIEF | {"max_features": 1, "runners_up": 5, "climbing_steps": 20}
    search = searching(*table, "forest", "paper", **options).search
    runners_up = search.epoch(search.start()).runners_up
    assert len(runners_up) == 5
    assert list(runners_up.values()) == sorted(runners_up.values(), reverse=True)
    assert max(len(formulas_of(features)) for features in runners_up) == 1
