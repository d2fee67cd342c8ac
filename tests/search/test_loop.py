import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from fetchfe import FetchTransformer, FetchWarning
from fetchfe._rows.sample import formulas_of
from fetchfe._search.epoch import Epoch
from fetchfe._search.state import State

ARITHMETIC = ["add", "subtract", "multiply", "divide"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (700, 6)), columns=["m1", "m2", "r", "u", "v", "w"])
    return X, X.m1 * X.m2 / X.r**2 * (1 + 0.03 * rng.normal(size=700))


@pytest.mark.parametrize(
    ("model", "preset"), [("lightgbm", "default"), ("linear", "default"), ("forest", "paper")]
)
def test_a_planted_ratio_is_found_and_holds_on_new_rows(model, preset):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(600, 3)), columns=["rooms", "age", "floor"])
    ratio, X["area"] = rng.uniform(1, 2, 600), np.exp(rng.uniform(0, 8, 600))
    X["price"], y = ratio * X.area, ratio + 0.02 * rng.normal(size=600)
    options = {"max_epochs": 1, "time_budget": None, "n_jobs": 1, "random_state": 0}
    options["operators"] = ARITHMETIC  # few enough for chance
    search = FetchTransformer(model=model, preset=preset, policy="random", **options)
    new = search.fit(X[:400], y[:400]).transform(X[400:])
    assert max(abs(spearmanr(new[name], ratio[400:])[0]) for name in search.formulas_) > 0.98


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
def test_a_law_comes_first_as_a_person_would_write_it(table, model):
    options = {"max_epochs": 2, "time_budget": None, "n_jobs": 1, "random_state": 0}
    search = FetchTransformer(model, policy="heuristic", **options).fit(*table)
    first, *others = search.formulas_.values()
    assert first == "m1 * m2 / square(r)"
    assert len(others) <= 1


def test_an_epoch_follows_from_the_seed_and_the_state_alone(searching, table):
    def search():
        return searching(*table, "linear", only=ARITHMETIC, draws=(50, 0, 2, 0, 1, 0)).search

    running = search()
    first = running.epoch(running.start())
    straight, resumed = running.epoch(first), search().epoch(first)
    assert formulas_of(straight.features)
    assert (straight.features, straight.operands) == (resumed.features, resumed.operands)
    np.testing.assert_array_equal(straight.screened, resumed.screened)


def test_a_candidate_that_is_screened_again_is_counted_once(searching, table):
    X, _ = table
    quotas = {"steps": 1, "draws": (999, 0, 0, 0, 0), "max_features": 0, "promoted": 0}
    search = searching(X, X.u, "linear", only=["divide"], **quotas).search
    state = search.epoch(search.epoch(search.start()))
    assert [epoch.candidates for epoch in state.history] == [6 * 5, 6 * 5]


@pytest.mark.parametrize(
    ("errors", "stalled"),
    [
        ([1, 1, 1], False),
        ([1, 1, 1, 1], True),
        ([1, 1, 0.9, 0.9], False),
        ([1, 0.999, 0.998, 0.997], True),
        ([1, 0.993, 0.986, 0.979], False),
    ],
)
def test_the_search_stalls_when_its_latest_epochs_gain_too_little(
    searching, table, errors, stalled
):
    search = searching(*table, "linear", patience=3, progress=0.01).search
    history = tuple(Epoch(i, 0.0, 0, 0, -error, *[0.0] * 5) for i, error in enumerate(errors))
    assert search.has_stalled(State((), history=history)) == stalled


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
@pytest.mark.parametrize("given", [["a / b", "a * c"], ["a * c", "a / b"]])
def test_the_cap_keeps_the_best_of_the_users_formulas(model, given):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (1_500, 4)), columns=[*"abcd"])
    y = X.a / X.b + 0.05 * rng.normal(size=1_500)
    search = FetchTransformer(model, max_features=1, formulas=given, time_budget=None, max_epochs=1)
    assert list(search.set_params(random_state=0).fit(X, y).formulas_.values()) == ["a / b"]


def test_without_room_for_a_feature_the_search_ends_at_once():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (300, 3)), columns=[*"abc"])
    search = FetchTransformer(max_features=0, time_budget=None, random_state=0).fit(X, X.a / X.b)
    assert (len(search.history_), search.formulas_) == (1, {})


def test_the_paper_preset_leaves_out_folds_on_which_the_metric_is_undefined():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 3)), columns=[*"abc"])
    y = (X.a / X.b).rank() > 196  # four positives, for five folds
    search = FetchTransformer(preset="paper", metric="roc_auc", time_budget=None, max_epochs=0)
    with pytest.warns(FetchWarning):
        search.set_params(random_state=0).fit(X, y)
    assert 0.5 < search.searched_score_ <= 1
