import numpy as np
import pytest
from numpy.testing import assert_allclose

from fetchfe._policy.offer import EVIDENCE_FEATURES, Evidence, Trials, squashed, unsquashed

PLANTED = np.r_[0.2, -0.05, 0.02, np.zeros(37)]


def test_squashing_can_be_undone():
    effects = np.array([-0.5, -1e-4, 0, 0.002, 3])
    assert_allclose(unsquashed(squashed(effects)), effects)


@pytest.mark.parametrize("seed", range(3))
def test_planted_effects_are_recovered_among_useless_moves(make_trials, seed):
    evidence = Evidence.of(make_trials(PLANTED, noise=0.005, share=0.15, seed=seed))
    assert_allclose(evidence.effect, PLANTED, atol=0.006)
    assert (np.abs(evidence.effect - PLANTED) < 2 * evidence.error).mean() >= 0.9
    assert evidence.noise == pytest.approx(0.005, rel=0.35)


def test_one_large_effect_is_not_spread_over_more_moves_than_there_are_trials(make_trials):
    effects = np.r_[0.3, np.zeros(59)]
    found = Evidence.of(make_trials(effects, batches=3, noise=0.003, share=0.15)).effect
    assert_allclose(found, effects, atol=0.02)


def test_with_many_trials_the_regression_is_least_squares(make_trials):
    trials = make_trials([0.05, -0.03, 0.02], batches=100, noise=0.01)
    # Each batch has an intercept of its own, and the empty set gains nothing.
    sets = np.pad(trials.sets, [(0, 0), (0, 1), (0, 0)]).reshape(-1, 3)
    design = np.hstack([sets, np.eye(100).repeat(13, axis=0)])
    expected, *_ = np.linalg.lstsq(design, np.pad(trials.gains, [(0, 0), (0, 1)]).ravel())
    errors = 0.01 * np.sqrt(np.linalg.inv(design.T @ design).diagonal())
    evidence = Evidence.of(trials)
    assert_allclose(evidence.effect, expected[:3], rtol=0.01)
    assert_allclose(evidence.error, errors[:3], rtol=0.1)


def test_counts_and_importance_are_of_the_sets_that_had_the_move():
    sets = np.array([[1, 0, 0], [1, 1, 0]], bool)
    trials = Trials.none(2, 3).extended(sets, np.array([0.1, 0.3]), sets * [[0.2], [0.6]])
    evidence = Evidence.of(trials)
    assert evidence.tries.tolist() == [2, 1, 0]
    assert_allclose(evidence.importance, [0.4, 0.6, 0])
    assert evidence.effect[2] == 0


@pytest.mark.parametrize(("batches", "share"), [(0, 0.3), (2, 0.0), (2, 0.3), (1, 1.0)])
def test_trials_that_show_nothing_give_no_effect_and_finite_features(make_trials, batches, share):
    evidence = Evidence.of(make_trials(np.zeros(5), batches, share=share))
    assert not evidence.effect.any()
    assert evidence.features().shape == (5, EVIDENCE_FEATURES)
    assert np.isfinite(evidence.features()).all()
