from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.policies import make_policy
from fetchfe._policy.ppo import Experience
from fetchfe._policy.spaces import COST, POSITION, Cost, weights_of
from fetchfe._pretrain import rounds, tasks
from fetchfe._pretrain.synthetic import Task
from fetchfe._pretrain.teaching import SHARPNESS, imitation_loss, reached, wanted

PRODUCT = 0, POSITION["multiply"], 1
NO_TABLES = rounds.Corpus([], [])


@pytest.fixture(scope="module")
def steps():
    """The heuristic's search of a table whose target is the product of its first two columns."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=[*"abcd"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "_SETTINGS", {("linear", "paper"): 1.0})
        patch.setattr(rounds, "_EPOCHS", (1,))
        patch.setattr(tasks, "draw_task", lambda *_: Task(X, X.a * X.b, False))
        return rounds.play(NO_TABLES, [0], HeuristicPolicy(), False, [rounds.PROPOSING]).steps


@pytest.fixture
def step(steps):
    """The first, as if only that product had paid."""
    return steps[0]._replace(returns=3.0 * (steps[0].actions == PRODUCT).all(axis=1))


def test_a_search_credits_the_planted_pair(steps):
    first = steps[0]
    fused = COST[first.actions[:, 1]] == Cost.FUSED
    of_pair = np.isin(first.actions[:, ::2], [0, 1]).all(axis=1)
    assert {*first.actions[first.returns.argmax(), ::2]} == {0, 1}
    assert wanted(first)[fused & of_pair].sum() > 0.5


def test_each_cost_shares_out_one_lesson_or_less_if_it_earned_little():
    drawn = np.array([[0, POSITION[name], 1] for name in ("add", "divide", "cross", "cross")])
    step = Experience(None, drawn, None, np.log1p([6, 2, 0.1, -0.5]))
    assert wanted(step) == pytest.approx([0.75, 0.25, 0.1, 0])


def test_the_loss_is_the_cross_entropy_among_the_draws_of_each_cost(steps):
    step, target = steps[1], wanted(steps[1])
    joint = np.random.default_rng(0).normal(size=step.seen.allowed.shape)
    weights, costs = weights_of(joint, step.actions) / SHARPNESS, COST[step.actions[:, 1]]
    expected = -sum(target[costs == c] @ log_softmax(weights[costs == c]) for c in set(costs))
    network = SimpleNamespace(read=lambda seen: joint)
    assert imitation_loss(network, step) == pytest.approx((expected, expected), rel=1e-4)


def test_an_exam_counts_the_best_of_the_few_draws_that_the_network_favours():
    drawn = np.array([[0, POSITION["divide"], partner] for partner in range(80)])
    joint, returns = np.tile(-np.arange(80.0), (80, len(POSITION), 1)), np.zeros(80)
    returns[[0, 1, 2, 3, 4, 50]] = 1, 4, 2, 3, 9, 5  # it favours the first four
    network = SimpleNamespace(read=lambda seen: joint)
    assert reached(network, Experience(None, drawn, None, returns)) == [(4 + 3 + 2) / (9 + 5 + 4)]
    assert reached(network, Experience(None, drawn, None, 0 * returns)) == []


def test_imitation_gives_the_draws_to_the_action_that_paid(step):
    policy, fused = make_policy("scratch", 0), step.actions[COST[step.actions[:, 1]] == Cost.FUSED]
    for _ in range(60):
        policy.descend(imitation_loss, step)
    chances = softmax(policy.act(step.seen)[tuple(fused.T)])
    assert chances[(fused == PRODUCT).all(axis=1)] > 0.9
