import numpy as np
import pytest
from numpy.testing import assert_allclose

from fetchfe._policy.base import Policy
from fetchfe._policy.chooser import Effects
from fetchfe._policy.choosing import SET_SIZE, chances, greedy, sample_sets
from fetchfe._policy.offer import Evidence, Trials


def effects_of(benefit, harm=0.0, overlap=0.0):
    size = len(benefit)
    return Effects(np.array(benefit), np.zeros(size) + harm, np.zeros((size, size)) + overlap)


def test_the_greedy_choice_worked_by_hand(make_offer):
    effects = effects_of([0.3, 0.4, 0.2, 0.05], harm=[0, 0.02, 0, 0.01])
    effects.overlap[[0, 2], 1] = 0.9, 0.5
    effects.overlap[3, 2] = 0.5
    # The second move leaves 0.03 of the first, which is under its price, and 0.1 of the third.
    # That in turn leaves 0.025 of the last, which less its harm is under its price too.
    choice = greedy(effects, make_offer([0.04, 0.02, 0.02, 0.02]))
    assert choice.moves == [1, 2]
    assert_allclose(choice.effects, [0.03, 0.38, 0.1, 0.015])
    assert_allclose(choice.marginal, [0.3, 0.38, 0.2, 0.04])


@pytest.mark.parametrize(("price", "moves"), [(0.09, [0]), (0.11, []), (np.inf, [])])
def test_a_move_is_made_only_if_it_pays_its_price(make_offer, price, moves):
    assert greedy(effects_of([0.1]), make_offer([price])).moves == moves


@pytest.mark.parametrize(("harm", "moves"), [(0.009, [0]), (0.011, [])])
def test_a_formula_is_deleted_if_that_does_less_harm_than_it_saves(make_offer, harm, moves):
    assert greedy(effects_of([0.0], harm), make_offer([-0.01])).moves == moves


def test_of_two_equal_moves_in_conflict_only_the_cheaper_is_made(make_offer):
    offer = make_offer([0.02, 0.01, 0.01], conflicts=[(0, 1)])
    assert greedy(effects_of([0.2, 0.2, 0.1]), offer).moves == [1, 2]


def test_chances_fill_a_set_and_favour_what_pays(make_offer):
    offer, nothing = make_offer([np.inf] + [0.001] * 39), Evidence.of(Trials.none(12, 40))
    found = chances(effects_of(np.linspace(0.05, 0, 40)), offer, nothing)
    assert found.sum() == pytest.approx(SET_SIZE, rel=0.01)
    assert found[0] == 0 < found[-1]
    assert (np.diff(found[1:]) < 0).all()


def test_of_two_equal_moves_the_less_certain_is_tried_more(make_offer):
    errors = np.r_[0.01, np.full(29, 0.001)]
    evidence = Evidence(np.zeros(30), errors, np.ones(30), np.zeros(30), 0.002)
    found = chances(effects_of(np.zeros(30)), make_offer([0.001] * 30), evidence)
    assert found[0] > 1.5 * found[1]


def test_of_a_few_moves_the_best_is_not_always_tried_and_a_ruinous_one_hardly_ever(make_offer):
    effects = effects_of([1.0, 0, 0, 0], harm=[0, 0, 0, 1.0])
    found = chances(effects, make_offer([0.0] * 4), Evidence.of(Trials.none(1, 4)))
    assert 0.4 < found[0] <= 0.5
    assert found[3] < 0.01


def test_sampled_sets_follow_their_chances_and_moves_are_independent(make_offer):
    wanted, rng = np.array([0, 0.02, 0.1, 0.3, 0.5]), np.random.default_rng(0)
    batches = np.array([sample_sets(wanted, make_offer([0.0] * 5), 12, rng) for _ in range(400)])
    assert (np.abs(batches.sum(axis=1) - 12 * wanted) < 1).all()
    assert_allclose(batches.mean(axis=(0, 1)), wanted, atol=0.005)
    assert_allclose(np.corrcoef(batches.reshape(-1, 5).T[1:]), np.eye(4), atol=0.05)


def test_of_moves_in_conflict_a_set_keeps_one_by_lot(make_offer):
    offer = make_offer([0.0] * 4, conflicts=[(0, 1), (1, 2), (0, 2)])
    sets = sample_sets(np.full(4, 0.5), offer, 3_000, np.random.default_rng(0))
    assert sets[:, :3].sum(axis=1).max() == 1
    # Seven sets in eight draw one of the three or more.
    assert_allclose(sets.mean(axis=0), [7 / 24] * 3 + [0.5], atol=0.025)


def test_the_random_policy_tries_every_open_move_alike(make_offer):
    found = Policy().chances(make_offer([np.inf, *np.linspace(0, 1, 30)]), None)
    assert_allclose(found, [0] + [SET_SIZE / 30] * 30, rtol=0.01)


@pytest.mark.parametrize(("price", "moves"), [(0.01, [2, 0]), (0.05, [2]), (0.2, [])])
def test_the_random_policy_keeps_the_best_set_after_its_price(make_offer, price, moves):
    sets = np.array([[1, 0, 1, 0], [0, 0, 1, 0], [0, 1, 0, 0]], bool)
    trials = Trials.none(3, 4).extended(sets, np.array([0.13, 0.1, -0.1]), 0.0 * sets)
    assert Policy().choose(make_offer([price] * 3 + [np.inf]), trials).moves == moves
