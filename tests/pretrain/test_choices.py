import numpy as np
import pytest

from fetchfe._policy.chooser import Chooser
from fetchfe._policy.choosing import greedy
from fetchfe._policy.offer import MOVE_FEATURES, MOVE_PAIR_FEATURES, Evidence, Offer, Trials
from fetchfe._pretrain import choices
from fetchfe._pretrain.lessons import Lesson

MOVES, MARK = 12, 20


def lesson(seed):
    """Marked moves gain 3%. The others gain as much in the trials, but lose 1% on unseen rows."""
    rng = np.random.default_rng(seed)
    moves = 0.3 * rng.random((MOVES, MOVE_FEATURES), np.float32)
    moves[:, MARK] = marked = rng.permutation(MOVES) < 4
    pairs = np.zeros((MOVES, MOVES, MOVE_PAIR_FEATURES), np.float32)
    none = np.zeros((MOVES, MOVES))
    offer = Offer(moves, pairs, np.full(MOVES, 0.002), none.astype(bool), none)
    tried, sets = rng.random((2, 12, MOVES)) < 0.3, rng.random((30, MOVES)) < 0.3
    trials = Trials(tried, 0.03 * tried.sum(axis=2), np.zeros(tried.shape))
    gains = sets @ np.where(marked, 0.03, -0.01) + rng.normal(0, 0.002, len(sets))
    return Lesson(offer, trials, sets, gains)


@pytest.fixture(scope="module")
def untrained():
    return Chooser.untrained(np.random.default_rng(0))


def test_a_planted_rule_is_learned_against_misleading_trials(untrained, monkeypatch):
    monkeypatch.setattr(choices, "RECIPE", choices.Recipe(passes=10, rate=3e-3))
    taught = choices.taught(untrained, [*map(lesson, range(30))], np.random.default_rng(0))
    unmet = [*map(lesson, range(30, 35))]
    assert choices.loss(taught, unmet) < 0.1 * choices.loss(untrained, unmet)
    for offer, trials, *_ in unmet:
        before, after = (
            greedy(head.read(offer, Evidence.of(trials)), offer) for head in (untrained, taught)
        )
        assert len(before.moves) == MOVES
        assert sorted(after.moves) == np.flatnonzero(offer.moves[:, MARK]).tolist()


def test_out_of_time_teaching_stops_after_one_update(untrained):
    taught = choices.taught(untrained, [lesson(0)] * 9, np.random.default_rng(0), lambda: True)
    # Adam's first step moves each weight by its rate.
    moved = np.abs(taught.embed - untrained.embed).max()
    assert moved == pytest.approx(choices.RECIPE.rate, rel=0.1)
