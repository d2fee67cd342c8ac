from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats
from autograd import grad
from numpy.testing import assert_allclose, assert_equal

from fetchfe._policy import choosing, file, ppo
from fetchfe._policy.offer import Evidence, Trials
from fetchfe._policy.policies import make_policy
from fetchfe._policy.spaces import ACTIONS, COST, POSITION, Cost, weights_of


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ([5, 3], [1, -1]),
        ([5e-20, 3e-20], [1, -1]),
        ([-3e15, -5e15], [1, -1]),
        ([4, 2, np.nan, 4], [1, -1, -1, 1]),
        ([7, 7], [0, 0]),
        ([np.nan, np.nan], [0, 0]),
        ([1, -np.inf], [0, 0]),
    ],
)
def test_advantages_have_no_unit_and_count_the_undefined_as_the_worst(rewards, expected):
    assert_allclose(ppo.standardised(rewards), expected)


def test_the_loss_matches_a_case_worked_by_hand():
    """One column drew each of four partners. Their returns make advantages of 1, 1, −1 and −1."""
    before, now = np.log([[0.4, 0.44, 0.01, 0.15]]), np.log([[0.64, 0.24, 0.03, 0.09]])
    network = SimpleNamespace(read=lambda seen: joint)
    drawn = np.array([[0, POSITION["divide"], partner] for partner in range(4)])
    joint = np.tile(now + 7, (4, len(POSITION), 1))  # weights need not sum to one
    step = ppo.Experience(None, drawn, before[0], np.array([3.0, 3, 1, 1]))
    loss, progress = ppo.loss(network, step)
    # The ratios are 1.6, 6/11, 3 and 0.6, and only a move that helps is clipped. The third draw
    # had 0.4 of a negligible chance, which scales its negative advantage. The fourth was merely
    # below the mean chance, and is pushed down in full.
    surrogate = (1.2 + 6 / 11 - 0.4 * 3 - 0.8) / 4
    entropy = scipy.stats.entropy([0.64, 0.24, 0.03, 0.09])
    expected = -surrogate - ppo.SETTINGS.entropy_weight * entropy
    assert loss == pytest.approx(expected)
    kl = (1.6 + 6 / 11 + 3 + 0.6 - 4 - np.log(1.6 * 6 / 11 * 3 * 0.6)) / 4
    assert progress == pytest.approx((entropy, kl, 1.0))


def test_draws_compete_only_with_those_of_their_cost():
    drawn = np.array([[0, POSITION[name], 1] for name in ("add", "cross", "divide", "cross")])
    chances = np.exp(ppo.log_chances(np.log([1.0, 2e200, 3.0, 8e200]), drawn))
    assert_allclose(chances, [0.25, 0.2, 0.75, 0.8])


def test_every_arrays_gradient_matches_finite_differences(network, make_observation):
    rng, seen = np.random.default_rng(0), make_observation()
    drawn, own = np.argwhere(seen.allowed), network.read(seen)
    older = weights_of(own, drawn) + rng.normal(
        0, 0.2, len(drawn)
    )  # so that some ratios are clipped
    step = ppo.Experience(seen, drawn, older, rng.random(len(drawn)))
    arrays = {name: array.astype(float) for name, array in file.network_arrays(network).items()}

    def loss(arrays):
        return ppo.loss(file.assembled(arrays, network.shape), step)[0]

    for name, gradient in grad(loss)(arrays).items():
        nudge = 1e-7 * rng.normal(size=gradient.shape)
        up, down = (loss(arrays | {name: arrays[name] + sign * nudge}) for sign in (1, -1))
        assert gradient.any() or name.endswith("value"), name
        assert (gradient * nudge).sum() == pytest.approx((up - down) / 2, 1e-4, 1e-14), name


def test_a_trivial_task_is_learned_for_observations_that_were_not_met(make_observation):
    """Only one candidate pays: the ratio of the pair that shows a signal. Every candidate is
    drawn every time, as on a narrow table."""
    policy, rng = make_policy("scratch", 0), np.random.default_rng(0)

    def task(seed):
        seen, (left, right) = make_observation(4, 1, seed), rng.permutation(4)[:2]
        seen.pairs[:] = 0
        seen.pairs[left, right, 0] = 1
        return seen, (left, POSITION["divide"], right)

    def chance():
        def of(seen, best):
            weights = np.exp(policy.act(seen)) * seen.allowed
            return weights[best] / weights[:, COST == Cost.FUSED].sum()

        return np.mean([of(*task(seed)) for seed in range(10)])

    assert chance() < 0.02
    for seen, best in map(task, range(10, 160)):
        drawn = np.argwhere(seen.allowed)
        returns = (drawn == best).all(axis=1).astype(float)
        weights = weights_of(policy.act(seen), drawn)
        progress = policy.learn([ppo.Experience(seen, drawn, weights, returns)])
    assert chance() > 0.7
    assert np.isfinite(progress).all()


def test_a_step_without_draws_teaches_nothing(make_observation):
    policy, seen = make_policy("scratch", 0), make_observation(share=0)
    step = ppo.Experience(seen, np.empty((0, 3), int), np.empty(0), np.empty(0))
    assert np.isnan(policy.learn([step])).all()
    assert policy.arrays()["moment.0"] == 0


def test_the_loss_of_episodes_matches_a_case_worked_by_hand(monkeypatch):
    """Two episodes each made one of two moves. Their advantages are 1 and −1."""
    monkeypatch.setattr(ppo, "chances", lambda *_: np.array([0.4, 0.45]))
    batch = ppo.Episodes(None, None, np.eye(2, dtype=bool), np.array([0.2, 0.5]), np.array([5, 3]))
    # The first has ratios of 2, which is clipped, and 1.1. The second has 0.75, clipped, and 0.9.
    loss, _ = ppo.choice_loss(SimpleNamespace(read=lambda *_: None), batch)
    assert loss == pytest.approx(-(1.2 + 1.1 - 0.8 - 0.9) / 2)


def played(policy, offer, effects, batches, seed=0):
    """The chances after so many batches. The evidence stays empty, so only PPO can move them."""
    rng, nothing = np.random.default_rng(seed), Evidence.of(Trials.none(12, len(effects)))
    for _ in range(batches):
        chances = policy.chances(offer, nothing)
        sets = choosing.sample_sets(chances, offer, 12, rng)
        policy.learn_to_choose(ppo.Episodes(offer, nothing, sets, chances, sets @ effects))
    return policy.chances(offer, nothing)


@pytest.mark.parametrize("name", ["scratch", "pretrained"])
def test_episodes_raise_the_chance_of_a_rewarded_move_and_lower_a_punished_ones(make_offer, name):
    changes = []
    for seed in range(4):
        policy, effects = make_policy(name, seed), np.zeros(30)
        offer = make_offer([0.001] * 30, seed=seed)
        before = played(policy, offer, effects, 0)
        pair = np.argsort(np.abs(before - 0.2))[:2]
        effects[pair] = 0.05, -0.05
        changes.append((played(policy, offer, effects, 20) / before)[pair])
    rewarded, punished = np.mean(changes, axis=0)
    assert rewarded > 1.2
    assert punished < 0.8


def test_episodes_leave_the_final_choice_to_the_head_as_it_came(make_offer, make_trials):
    policy, offer, effects = make_policy("scratch", 0), make_offer([0.001] * 9), np.arange(9) / 99
    before = policy.choose(offer, make_trials(effects))
    played(policy, offer, -effects, 2)
    assert_equal(policy.choose(offer, make_trials(effects)), before)


def test_a_restored_policy_learns_the_same_from_its_next_episodes(make_offer):
    unbroken, restored = make_policy("scratch", 0), make_policy("scratch", 1)
    given = make_offer([0.001] * 20), np.arange(20.0)
    played(unbroken, *given, 2)
    restored.restore(unbroken.arrays(), list(ACTIONS))
    assert_equal(played(restored, *given, 2), played(unbroken, *given, 2))
