import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fetchfe._policy import ppo
from fetchfe._policy.policies import make_policy
from fetchfe._search.playing import as_rollout


def test_advantages_match_a_case_worked_by_hand():
    rewards, values = np.array([[1.0, 0], [0, 0], [2, 1]]), np.array([[0.5, 0], [1, 0], [1.5, 0]])
    # Surprises: 1 + 0.9 − 0.5 = 1.4, 0 + 1.35 − 1 = 0.35, 2 − 1.5 = 0.5. They fade by 0.45.
    expected = [[1.4 + 0.45 * 0.575, 0.2025], [0.35 + 0.45 * 0.5, 0.45], [0.5, 1]]
    assert_allclose(ppo.advantages(rewards, values, discount=0.9, decay=0.5), expected)


def advantage(rewards):
    """One step of two episodes of two columns. The second column's actions were not admitted."""
    whole, acted = np.zeros((1, 2, 2), int), np.ones((1, 2, 2), bool)
    admitted, credit = acted & [True, False], np.array([[[3.0, 0], [1, 2]]])
    rollout = ppo.Rollout(None, whole, whole, whole, acted, admitted, credit, np.zeros((1, 2)))
    return ppo.prepare(rollout, np.array([rewards], float)).advantage


@pytest.mark.parametrize("rewards", [(5, 3), (5e-20, 3e-20), (-3e15, -5e15)])
def test_an_action_earns_its_own_credit_and_if_admitted_a_share_of_the_tables(rewards):
    share = ppo.SETTINGS.table_weight
    assert_allclose(advantage(rewards), [[1 + share, -1], [-1 - share, 1]], atol=2e-3)


@pytest.mark.parametrize("rewards", [(7, 7), (np.nan, np.nan), (1, -np.inf)])
def test_equal_or_undefined_rewards_leave_only_the_credit(rewards):
    assert_allclose(advantage(rewards), [[1, -1], [-1, 1]], atol=2e-3)


def test_ppo_from_scratch_beats_random_on_a_planted_formula(open_stage):
    """Every epoch starts from the raw table, so both policies' rewards have the same baseline."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 10))).add_prefix("x")
    y = X.x0 * X.x1 + 0.1 * rng.normal(size=200)
    stage_for = open_stage(X, y, preset="paper", episodes=8, steps=1, paired_reward=True)

    def play(policy, round):
        stage = stage_for(round)
        turns = stage.play(policy)
        return as_rollout(turns), stage.score(turns)[0]

    def reward_and_credit(policy):
        epochs = [play(policy, round) for round in range(1_000, 1_020)]
        return np.array([(r.mean(), rollout.credit[rollout.acted].mean()) for rollout, r in epochs])

    policy = make_policy("scratch", 0)
    for round in range(60):
        progress = policy.learn(*play(policy, round), rng)
    assert np.isfinite(progress).all()
    learned, random = reward_and_credit(policy), reward_and_credit(make_policy("random", 0))
    error = np.sqrt((learned.var(axis=0) + random.var(axis=0)) / 20)
    assert (learned.mean(axis=0) > random.mean(axis=0) + 4 * error).all()
