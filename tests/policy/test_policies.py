import autograd.numpy as anp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fetchfe import FetchError
from fetchfe._policy import file
from fetchfe._policy.policies import NAMES, SHIPPED, LearningPolicy, make_policy
from fetchfe._policy.spaces import ACTIONS


def test_only_the_random_and_the_blind_policy_see_no_data():
    assert {name for name in NAMES if not make_policy(name, 0).sees_data} == {"random", "blind"}


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(FetchError, match="Did you mean 'heuristic'"):
        make_policy("heuristics", 0)


def test_the_random_policy_gives_each_action_the_same_weight(make_observation):
    seen = make_observation()
    weights = np.exp(make_policy("random", 0).act(seen)) * seen.allowed
    assert_allclose(weights.sum(axis=(0, 2)), seen.allowed.any(axis=(0, 2)))


def test_the_pretrained_policy_draws_from_its_network_alone(make_observation):
    seen = make_observation()
    expected = file.load(SHIPPED)[0].read(seen)
    assert_array_equal(make_policy("pretrained", 0).act(seen), expected)


def distance(network, scale):
    """Its gradient is `scale` times the distance from one, in two of the arrays."""
    parts = network.embed, network.blocks[1].merge
    return sum(scale / 2 * anp.sum((part - 1) ** 2) for part in parts), scale


def test_descent_is_adam_with_long_gradients_cut(network, chooser):
    def moving(network):
        return np.r_[network.embed.ravel(), network.blocks[1].merge.ravel()].astype(float)

    policy = LearningPolicy(network, chooser, 0.01)
    expected, first, second = moving(network), 0, 0
    for count, scale in enumerate([1e-3, 5.0, -4e-3, 1e-4], start=1):
        assert policy.descend(distance, scale) == scale
        gradient = scale * (expected - 1)
        gradient /= max(1, np.linalg.norm(gradient))
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        expected -= 0.01 * first / (1 - 0.9**count) / (np.sqrt(second / (1 - 0.999**count)) + 1e-8)
        assert_allclose(moving(policy.network), expected, atol=1e-6)
    assert_array_equal(policy.network.actions, network.actions)


def test_a_restored_policy_takes_the_same_next_step(network, chooser):
    unbroken, restored = (LearningPolicy(network, chooser, 0.01) for _ in range(2))
    unbroken.descend(distance, 1.0)
    restored.restore(unbroken.arrays(), list(ACTIONS))
    for policy in (unbroken, restored):
        policy.descend(distance, -1e-3)
    assert_equal(restored.arrays(), unbroken.arrays())
