import numpy as np
import pytest
from numpy.testing import assert_allclose

from fetchfe._policy.chooser import Chooser, Effects
from fetchfe._policy.choosing import greedy
from fetchfe._policy.offer import CORRELATION, Evidence, Offer, Trials


def test_the_gains_of_sets_worked_by_hand():
    # Only a stronger move takes a share, so the first row does not count.
    overlap = np.array([[1, 0.9, 0.9], [0.5, 1, 0.9], [0.25, 0.2, 1]])
    effects = Effects(np.array([0.4, 0.2, 0.1]), np.array([0.01, 0.02, 0.03]), overlap)
    gains = {
        (0, 0, 0): 0,
        (0, 1, 0): 0.2 - 0.02,
        (1, 1, 0): 0.4 + 0.2 * 0.5 - 0.03,
        (0, 1, 1): 0.2 + 0.1 * 0.8 - 0.05,
        (1, 1, 1): 0.4 + 0.2 * 0.5 + 0.1 * 0.75 * 0.8 - 0.06,
    }
    assert_allclose(effects.of_sets(np.array(list(gains), float)), [*gains.values()], atol=3e-4)


def test_the_reading_follows_a_permutation_of_the_moves(chooser, make_offer, make_trials):
    offer, trials, order = make_offer([0.0] * 4), make_trials([0.1, 0, -0.1, 0.02]), [2, 0, 3, 1]
    offer.pairs[:] = np.random.default_rng(0).random(offer.pairs.shape)
    moved = Offer(offer.moves[order], offer.pairs[order][:, order], *offer[2:])
    before = chooser.read(offer, Evidence.of(trials))
    after = chooser.read(moved, Evidence.of(trials._replace(sets=trials.sets[:, :, order])))
    assert_allclose(after[:2], np.array(before[:2])[:, order], rtol=1e-3)
    assert_allclose(after.overlap, before.overlap[order][:, order], atol=1e-4)


@pytest.mark.parametrize("part", ["moves", "pairs"])
def test_a_move_attends_to_the_others(chooser, make_offer, part):
    offer, changed, nothing = *(make_offer([0.0] * 3) for _ in "ab"), Evidence.of(Trials.none(1, 3))
    {"moves": changed.moves[2], "pairs": changed.pairs[0, 2]}[part][:] += 1
    before, after = (chooser.read(each, nothing).benefit[0] for each in (offer, changed))
    assert after != pytest.approx(before, rel=1e-3)


def test_an_untrained_head_follows_the_trials_and_takes_a_copy_for_redundant(
    make_offer, make_trials
):
    chooser, offer = Chooser.untrained(np.random.default_rng(0)), make_offer([0.005] * 4)
    evidence = Evidence.of(make_trials([0.02, -0.1, 0.1, 0]))
    assert greedy(chooser.read(offer, evidence), offer).moves == [2, 0]
    offer.pairs[[0, 2], [2, 0], CORRELATION] = 1
    assert greedy(chooser.read(offer, evidence), offer).moves == [2]
