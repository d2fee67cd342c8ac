import numpy as np
import pytest
from numpy.testing import assert_allclose

from fetchfe._expr.actions import CATALOGUE
from fetchfe._policy import offer as described
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.heuristic import heuristic
from fetchfe._policy.offer import Trials, squashed
from fetchfe._policy.spaces import EXPLAINED, IMPORTANCE, POSITION, SIZE


@pytest.fixture
def seen(make_observation):
    """Four inputs that are all alike."""
    seen = make_observation(4, share=1)
    seen.columns[:] = seen.pairs[:] = 0
    return seen


def weights(seen, action):
    """[column, partner]"""
    return (np.exp(heuristic(seen)) * seen.allowed)[:, POSITION[action]]


def test_each_actions_weights_sum_to_its_prior_however_many_candidates_it_has(make_observation):
    seen = make_observation(8, share=0.9)
    for name, action in CATALOGUE.items():
        assert weights(seen, name).sum() == pytest.approx(action.facts.prior, rel=1e-3)


def test_like_columns_get_like_weights(seen):
    assert_allclose(
        weights(seen, "divide") / CATALOGUE["divide"].facts.prior, (1 - np.eye(4)) / 12, 1e-5
    )


def test_important_columns_act_and_partner_more(seen):
    seen.columns[:, IMPORTANCE] = [0.8, 0.4, 0.1, 0.0]
    for making in (
        np.diag(weights(seen, "log")),
        *(weights(seen, "divide").sum(a) for a in (0, 1)),
    ):
        assert (np.diff(making) < 0).all()
        assert making[-1] > 0


def test_the_pair_with_a_signal_is_favoured(seen):
    seen.pairs[1, 3, 0] = 1
    second, first = np.sort(weights(seen, "multiply"), axis=None)[-2:]
    assert weights(seen, "multiply")[1, 3] == first > 2 * second


def test_a_new_formula_is_built_on_more_if_it_explains_more_or_is_shorter(seen):
    seen.columns[:, SIZE], seen.columns[:, EXPLAINED] = [1 / 6, 1 / 6, 5 / 6, 0], [0.9, 0.1, 0.1, 0]
    telling, plain, long, idle_input = np.diag(weights(seen, "square"))
    assert telling > plain > long
    assert telling > idle_input


def test_weights_are_finite_when_nothing_is_allowed(make_observation):
    assert np.isfinite(heuristic(make_observation(share=0))).all()


@pytest.fixture
def offer(make_offer):
    """The screen likes the first two of four candidates."""
    offer = make_offer([0.002] * 4)
    offer.moves[:] = 0
    offer.moves[:, described.SCREENED] = squashed([0.1, 0.2, 0, 0])
    return offer


def test_the_screen_chooses_until_the_trials_overrule_it(offer, make_trials):
    assert HeuristicPolicy().choose(offer, Trials.none(12, 4)).moves == [1, 0]
    trials = make_trials([0.05, -0.02, 0.1, 0], noise=0.002)
    assert HeuristicPolicy().choose(offer, trials).moves == [2, 0]


def test_of_two_correlated_candidates_the_stronger_is_chosen(offer):
    offer.pairs[:2, :2, described.CORRELATION] = 0.99
    assert HeuristicPolicy().choose(offer, Trials.none(12, 4)).moves == [1]


def test_an_idle_formula_is_deleted_and_an_important_one_is_not(offer):
    offer.moves[:, described.DELETES], offer.prices[:] = 1, -0.002
    offer.moves[:, described.IMPORTANCE] = squashed([0.1, 0.1, 0, 0.1])
    assert HeuristicPolicy().choose(offer, Trials.none(12, 4)).moves == [2]
