import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from fetchfe import FetchTransformer, FetchWarning
from fetchfe._policy.choosing import Choice
from fetchfe._rows.sample import formulas_of, inputs_of
from fetchfe._search.limits import Limits

ARITHMETIC = ["add", "subtract", "multiply", "divide"]
BRIEF = {"only": ["multiply", "divide"], "steps": 1, "draws": (50, 0, 0, 0, 0), "batches": 1}


def choosing(moves):
    """In place of a policy's `choose`: the moves that this function picks from the offer."""
    return lambda offer, _: Choice(moves(offer), *np.zeros((2, len(offer.prices))))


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
    assert (straight.features, straight.candidates) == (resumed.features, resumed.candidates)
    assert straight.tried == resumed.tried
    np.testing.assert_array_equal(straight.screened, resumed.screened)


def test_a_candidate_that_is_screened_again_is_counted_once(searching, table):
    X, _ = table
    quotas = {"steps": 1, "draws": (999, 0, 0, 0, 0), "max_features": 0, "promoted": 0}
    search = searching(X, X.u, "linear", only=["divide"], **quotas).search
    state = search.epoch(search.epoch(search.start()))
    assert [epoch.candidates for epoch in state.history] == [6 * 5, 6 * 5]


def test_the_search_stalls_after_epochs_in_a_row_that_change_nothing(searching, table):
    search = searching(*table, "linear", patience=2, **BRIEF).search
    state, stalled = search.start(), []
    for moves in ([], [0], [], []):
        search.policy.choose = choosing(lambda _, moves=moves: moves)
        state = search.epoch(state)
        stalled.append(search.has_stalled(state))
    assert stalled == [False, False, False, True]


def test_even_a_policy_that_takes_every_move_leaves_the_required_columns(
    searching, table, monkeypatch
):
    monkeypatch.setattr(
        "fetchfe._search.loop.without_loss", lambda moves, chosen, _: moves.applied(chosen)
    )
    required = searching(*table, "linear").exprs("u", "v / w")
    scene = searching(*table, "linear", limits=Limits(required), max_features=2, **BRIEF)
    scene.search.policy.choose = choosing(lambda offer: list(range(len(offer.prices))))
    features = scene.search.epoch(scene.search.start()).features
    assert inputs_of(features) == required[:1]
    assert formulas_of(features)[0] == required[1]
    assert len(formulas_of(features)) == 2


def test_a_useless_formula_is_deleted_and_a_useful_one_stays(searching, table):
    scene = searching(*table, "linear", **BRIEF | {"batches": 3})
    useless, law = scene.exprs("u * v / square(w)", "m1 * m2 / square(r)")
    state = scene.search.epoch(scene.search.start((useless, law)))
    assert law in state.features
    assert useless not in state.features
    assert state.tried[law.text].effect > 20 > 2 > state.tried[useless.text].effect


def test_a_suggested_formula_is_tried_though_it_was_never_drawn(searching, table):
    (law,) = searching(*table, "linear").exprs("m1 * m2 / square(r)")
    search = searching(*table, "linear", starts=(law,), **BRIEF | {"batches": 3}).search
    assert law not in search.start().features
    assert law in search.epoch(search.start()).features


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
