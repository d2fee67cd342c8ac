import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fetchfe._policy.policies import LearningPolicy, Policy, make_policy
from fetchfe._policy.spaces import ACTIONS, NEEDS_PARTNER, POSITION, draw, stack


def output(network, seen):
    """Probabilities [column, action] and [column, action, partner], and the value."""
    reading, count = network.read(seen), seen.present.sum()
    every = np.tile(np.arange(len(ACTIONS)), (len(seen.present), 1))
    partners = np.exp(network.partners(seen, reading.tokens, every))
    partners *= (seen.legal & NEEDS_PARTNER)[:, :, None]
    return np.exp(reading.actions[:count]), partners[:count, :, :count], reading.value


def assert_same(first, second):
    for ours, theirs in zip(first, second, strict=True):
        assert_allclose(ours, theirs, atol=5e-4)


def test_the_output_follows_a_permutation_of_columns(network, make_table, observe):
    table, order = make_table(), [3, 4, 0, 2, 1]
    actions, partners, value = output(network, observe(table))
    moved = output(network, observe(table.iloc[:, [*order, 5, 6, 7]]))
    assert_same(moved, (actions[order], partners[order][:, :, order], value))
    assert np.abs(moved[0] - actions).max() > 0.05


def test_the_output_ignores_a_permutation_of_rows(network, make_table, observe):
    """Exactly so up to 128 rows. Past that the screen places its bins from a sample of rows."""
    table = make_table()
    shuffled = table.sample(frac=1, random_state=0, ignore_index=True)
    expected = output(network, observe(table))
    assert_same(output(network, observe(shuffled)), expected)
    only_target_shuffled = output(network, observe(table.assign(y=shuffled.y)))
    assert np.abs(only_target_shuffled[0] - expected[0]).max() > 0.01


@pytest.mark.parametrize(("rows", "numbers"), [(12, 2), (300, 9), (2_000, 50)])
def test_one_set_of_weights_runs_on_any_shape(network, make_table, observe, rows, numbers):
    seen = observe(make_table(rows, numbers), window=numbers + 1)
    actions, partners, value = output(network, seen)
    assert actions.shape == (numbers + 1, len(ACTIONS))
    assert_allclose(actions.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(partners.sum(axis=2), seen.legal & NEEDS_PARTNER, rtol=1e-5)
    assert np.isfinite(value)


@pytest.mark.parametrize("window", [6, 64])
def test_padding_changes_nothing(network, make_table, observe, window):
    table = make_table()
    seen = observe(table, window)
    seen.columns[5:] = seen.pairs[5:] = seen.pairs[:, 5:] = 3
    assert_same(output(network, seen), output(network, observe(table, window=5)))


def test_numpy_and_jax_give_the_same_log_probabilities(network, make_table, observe):
    seen = observe(make_table())
    draws = network.sample(seen, np.random.default_rng(0))
    assert isinstance(draws.log_probability, np.ndarray)
    compiled = jax.jit(type(network).log_probability)
    log_probability, reading = compiled(network, seen, draws.action, draws.partner)
    assert_same((log_probability, reading.value), (draws.log_probability, draws.value))

    actions, partners, _ = output(network, seen)
    column, action, partner = np.arange(5)[:, None], draws.action[:5], draws.partner[:5]
    second = np.where(NEEDS_PARTNER[action], partners[column, action, partner % 5], 1)
    assert_allclose(np.exp(log_probability[:5]), actions[column, action] * second, rtol=1e-3)


@pytest.mark.parametrize("learns", [False, True])
def test_illegal_actions_are_never_drawn(network, make_table, observe, learns):
    seen, policy = observe(make_table(), retired=["x0"]), Policy()
    policy = LearningPolicy(network, 0) if learns else policy
    action, partner, *_ = policy.act(stack([seen] * 200), np.random.default_rng(0))
    column = np.broadcast_to(np.arange(16)[:, None], action.shape)
    paired = NEEDS_PARTNER[action]
    assert seen.legal[column, action].all()
    assert seen.partners[action, partner][paired].all()
    assert (partner != column)[paired].all()

    retired, text, padding = 0, 4, slice(5, None)
    assert (action[:, retired] == POSITION["nothing"]).all()
    assert (action[:, padding] == POSITION["nothing"]).all()
    assert POSITION["log"] not in action[:, text]
    assert set(partner[action == POSITION["divide"]]) == {1, 2, 3}


def test_the_shipped_policy_acts_without_loading_jax():
    script = """
import sys
import numpy as np
from fetchfe import FetchTransformer
from fetchfe._policy import policies, spaces
seen = spaces.blank(4)._replace(present=np.ones(4, bool))
policies.make_policy("pretrained", 0).act(spaces.stack([seen]), np.random.default_rng(0))
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_draws_are_in_proportion_to_their_weights():
    drawn = draw(np.tile([0, 1, 0, 3, 0], (5_000, 1, 1)), np.random.default_rng(0))
    assert set(drawn.flat) == {1, 3}
    assert (drawn == 3).mean() == pytest.approx(0.75, abs=0.01)


def test_blind_sees_no_data(make_table, observe):
    sees_data = make_policy("blind", 0).sees_data
    first, second = (observe(make_table(rows), sees_data=sees_data) for rows in (60, 200))
    for ours, theirs in zip(first, second, strict=True):
        assert_array_equal(ours, theirs)
    assert len(np.unique(first.columns[:5], axis=0)) == 5  # yet it can tell the columns apart
