from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

from fetchfe._policy.file import load_network
from fetchfe._policy.heuristic import heuristic
from fetchfe._policy.network import Reading
from fetchfe._policy.policies import SHIPPED, HeuristicPolicy, LearningPolicy, Policy, make_policy
from fetchfe._policy.spaces import COST, POSITION, Cost
from fetchfe._pretrain import rounds, tasks
from fetchfe._pretrain.synthetic import Task, numbers, planted_task
from fetchfe._pretrain.teaching import imitation_loss, wanted

PRODUCT = 0, POSITION["multiply"], 1
NO_TABLES = rounds.Corpus([], [])


@pytest.fixture(scope="module")
def steps():
    """The heuristic's search of a table whose target is the product of its first two columns."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=[*"abcd"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "_SETTINGS", {("linear", "paper"): 1.0})
        patch.setattr(tasks, "synthetic_task", lambda rng: Task(X, X.a * X.b, False))
        return rounds.play(NO_TABLES, [0], HeuristicPolicy())


@pytest.fixture
def step(steps):
    """The first, as if only that product had paid."""
    return steps[0]._replace(returns=3.0 * (steps[0].actions == PRODUCT).all(axis=1))


def test_a_search_credits_the_planted_pair_and_its_lessons_are_allowed(steps):
    assert len(steps) == 6
    for step in steps:
        assert not wanted(step)[~step.seen.allowed].any()
    first = steps[0]
    assert {*first.actions[first.returns.argmax(), ::2]} == {0, 1}
    by_pair = wanted(first).sum(axis=1) * ~np.eye(4, dtype=bool)
    assert by_pair[0, 1] + by_pair[1, 0] > 0.5 * by_pair.sum()


def test_what_paid_weighs_as_much_as_the_heuristics_whole_choice(step):
    fused = step.seen.allowed & (COST == Cost.FUSED)[:, None]
    expected = np.zeros(fused.shape)
    expected[fused] = softmax(heuristic(step.seen)[fused])
    expected[PRODUCT] += 1
    assert wanted(step)[fused] == pytest.approx(expected[fused], rel=1e-4)


def test_the_loss_is_the_cross_entropy_among_the_candidates_of_each_cost(steps):
    step, target = steps[1], wanted(steps[1])
    joint = np.random.default_rng(0).normal(size=target.shape)
    groups = [step.seen.allowed & (cost == COST)[:, None] for cost in Cost]
    expected = -sum(target[g] @ log_softmax(joint[g]) for g in groups if g.any()) / target.sum()
    network = SimpleNamespace(read=lambda seen: Reading(None, joint, None))
    assert imitation_loss(network, step) == pytest.approx((expected, expected), rel=1e-4)


def test_imitation_gives_the_action_that_paid_its_half_of_the_draws(step):
    policy, seen = make_policy("scratch", 0), step.seen
    for _ in range(150):
        policy.descend(imitation_loss, step)
    fused = np.exp(policy.act(seen)[0]) * seen.allowed * (COST == Cost.FUSED)[:, None]
    assert fused[PRODUCT] / fused.sum() == pytest.approx(0.5, abs=0.1)


def test_the_shipped_weights_beat_random_on_forms_left_out_of_training(monkeypatch):
    def held_out(rng):
        return planted_task(numbers(600, 20, rng), [3], rng, held_out=True)

    monkeypatch.setattr(tasks, "_SETTINGS", {("lightgbm", "default"): 1.0})
    monkeypatch.setattr(tasks, "synthetic_task", held_out)
    shipped, random = (
        np.array([rounds.examine(NO_TABLES, [seed], policy) for seed in range(4)])
        for policy in (LearningPolicy(load_network(SHIPPED), 0), Policy())
    )
    assert (shipped > random).sum() >= 3
    assert shipped.sum() > 1.3 * random.sum()
