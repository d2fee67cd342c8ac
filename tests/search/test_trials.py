from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fetchfe._policy.base import Policy
from fetchfe._policy.offer import Offer
from fetchfe._search.budget import Budget
from fetchfe._search.config import Config
from fetchfe._search.trials import reward, try_sets, without_loss

EFFECTS = np.array([0.1, -0.2, 0.0, 0.3])
PRICES = np.array([0.01, 0.02, -0.01, np.inf])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.6, 0.65, 1.0], 0.75 - 0.1 - 0.05),
        ([0.5, 0.7, 0.9], 0.7 - 0.2),
        ([0.8, 0.8, 0.8], 0.8),
        ([0.6], 0.6 - 0.1),
    ],
)
def test_the_reward_is_the_papers_less_the_previous_mean(scores, expected):
    assert reward(np.array(scores) - 0.7) == pytest.approx(expected - 0.7)


def tried(prices=PRICES, budget=None):
    """The trials, and what the policy was given to learn from. A set's columns are its moves."""

    def trial(base, sets, number):
        gains = np.array([[EFFECTS[list(each)].sum()] for each in sets])
        return gains, [dict.fromkeys(range(4), 1.0 + number) for _ in sets]

    offer = Offer(None, None, prices, np.zeros((4, 4), bool), None)
    moves = SimpleNamespace(offer=offer, columns=range(4), features=(), applied=tuple)
    policy, batches, config = Policy(), [], replace(Config(), batches=3, episodes=8)
    policy.learn_to_choose = batches.append
    given = SimpleNamespace(trial=trial), config, budget or Budget(None, None)
    return try_sets(moves, policy, *given, np.random.default_rng(0)), batches


def test_each_batch_is_recorded_and_rewarded_less_its_price():
    trials, batches = tried()
    assert trials.sets.any(axis=(0, 1)).tolist() == [True, True, True, False]
    assert_allclose(trials.gains, trials.sets @ EFFECTS)
    assert_array_equal(trials.importance, trials.sets * np.array([1, 2, 3])[:, None, None])
    assert_array_equal([batch.sets for batch in batches], trials.sets)
    rewards = np.where(trials.gains < 0, 2, 1) * trials.gains - trials.sets[..., :3] @ PRICES[:3]
    assert_allclose([batch.rewards for batch in batches], rewards)


def test_a_batch_is_drawn_on_the_evidence_of_those_before_it():
    _, (first, _, last) = tried()
    assert not first.evidence.tries.any()
    assert_allclose(last.evidence.effect[:3], EFFECTS[:3], atol=1e-3)


def test_out_of_time_there_is_one_batch():
    budget = Budget(1e6, None)
    budget.charge(2e6)
    assert len(tried(budget=budget)[0].gains) == 1


def test_with_no_open_move_there_is_no_trial():
    assert tried(np.full(4, np.inf))[0].gains.size == 0


@pytest.mark.parametrize(
    ("deleted", "kept"), [("ad", "bc"), ("ab", "cd"), ("abc", "bcd"), ("dabc", "bc"), ("", "abcd")]
)
def test_columns_that_stand_in_for_each_other_are_not_all_deleted(deleted, kept):
    """Any one of a, b and c halves the error, and d is useless."""
    columns = list("abcd")
    moves = SimpleNamespace(
        offer=Offer(None, None, np.full(4, -0.01), None, None),
        columns=columns,
        features=tuple(columns),
        applied=lambda made: tuple(c for move, c in enumerate(columns) if move not in made),
    )
    proxy = SimpleNamespace(error=lambda features: 1.0 if {*features} & {*"abc"} else 2.0)
    chosen = list(map(columns.index, deleted))
    assert without_loss(moves, chosen, proxy) == tuple(kept)


def test_an_addition_does_not_pay_for_a_deletion_that_does_harm():
    moves = SimpleNamespace(
        offer=Offer(None, None, np.array([-0.01, 0.01]), None, None),
        columns=["old", "new"],
        features=("old",),
        applied=lambda made: ("old",) * (0 not in made) + ("new",) * (1 in made),
    )
    errors = {("old",): 1.0, ("old", "new"): 0.8, ("new",): 0.9}
    assert without_loss(moves, [1, 0], SimpleNamespace(error=errors.get)) == ("old", "new")
