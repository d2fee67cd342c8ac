import numpy as np
import pytest

from fetchfe._policy.spaces import POSITION
from fetchfe._search.screen import Screen, Screened, View
from fetchfe._search.shortlist import shortlist

ROWS = 1_500
LAW = "weight / square(height)"


@pytest.fixture(scope="module")
def scene(searching):
    rng = np.random.default_rng(0)
    X = {"weight": rng.uniform(50, 110, ROWS), "height": rng.uniform(1.4, 2, ROWS)}
    X |= {"drift": rng.uniform(1, 1.1, ROWS), "rate": rng.uniform(1, 1.001, ROWS)}
    X |= {name: rng.uniform(1, 5, ROWS) for name in "abcdefgh"}
    return searching(X, X["weight"] / X["height"] ** 2, max_correlation=0.98)


def listed(scene, *choices, known=(), size=16):
    """The shortlist from choices of (operand, action, partner), the best screened first."""
    texts = list(dict.fromkeys(text for choice in choices for text in choice[::2]))
    batch = np.array([(texts.index(a), POSITION[do], texts.index(b)) for a, do, b in choices])
    merit = np.tile(np.linspace(1, 0.5, len(batch))[:, None], len(View))
    step = Screened(scene.exprs(*texts), batch, None, merit, merit[:, 0], {})
    screen = Screen(scene.generator, scene.price, scene.workers)
    features = (*scene.inputs, *scene.exprs(*known))
    origins, swaps = shortlist([step], features, size, screen, scene.generator, scene.price)
    rows = {formula.text: row for formula, (_, row) in origins.items()}
    return rows, {new.text: old.text for new, old in swaps.items()}


def test_a_twin_of_an_input_is_refused(scene):
    twin, new = ("weight", "multiply", "rate"), ("weight", "multiply", "height")
    assert listed(scene, twin, new) == ({"height * weight": 1}, {})


def test_a_kept_formula_is_offered_neither_again_nor_with_noise_attached(scene):
    again, noisy = ("weight", "divide_square", "height"), (LAW, "multiply", "drift")
    assert listed(scene, again, noisy, known=[LAW]) == ({}, {})


@pytest.mark.parametrize("turn", [1, -1], ids=["the law first", "the copy first"])
def test_of_two_twins_the_plainer_and_truer_is_listed(scene, turn):
    choices = [("weight", "divide_square", "height"), (LAW, "multiply", "drift")][::turn]
    assert list(listed(scene, *choices)[0]) == [LAW]


def test_a_law_is_offered_in_place_of_its_decorated_copy(scene):
    decorated = scene.expr(f"{LAW} * drift").text
    found = listed(scene, ("weight", "divide_square", "height"), known=[decorated])
    assert found == ({LAW: 0}, {LAW: decorated})


def test_the_list_is_no_longer_than_asked_and_starts_with_the_best(scene):
    choices = [(a, "multiply", b) for a, b in ("ab", "cd", "ef", "gh")]
    assert listed(scene, *choices, size=2)[0] == {"a * b": 0, "c * d": 1}


def test_no_one_action_crowds_the_others_out(scene):
    products = [(a, "multiply", b) for a in "abcd" for b in "efgh"]
    assert "abs_diff(a, b)" in listed(scene, *products, ("a", "abs_diff", "b"), size=8)[0]


@pytest.mark.parametrize("turn", [1, -1], ids=["the plainer first", "the plainer last"])
def test_of_products_that_differ_only_in_their_powers_the_plainer_is_listed(scene, turn):
    choices = [("a", "multiply", "b"), ("a", "multiply_square", "b")][::turn]
    assert list(listed(scene, *choices)[0]) == ["a * b"]


def test_a_higher_power_that_is_truer_replaces_the_plainer_product(scene):
    choices = [("weight", "divide", "height"), ("weight", "divide_square", "height")]
    assert list(listed(scene, *choices)[0]) == [LAW]
