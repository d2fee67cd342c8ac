"""What the shipped head that chooses has learned, on searches of tables that it never met."""

import numpy as np
import pytest

from fetchfe._policy import file
from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.policies import SHIPPED
from fetchfe._pretrain import choices, lessons, tasks
from fetchfe._pretrain.synthetic import numbers, planted_task

BRIEF = {"steps": 2, "draws": (1_000, 20, 4, 0, 0), "shortlist": 24, "batches": 1}


@pytest.fixture(scope="module")
def unmet():
    def task(_, rng, *__):
        return planted_task(numbers(1_800, 8, rng), [2], rng)

    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "draw_task", task)
        patch.setattr(tasks, "_SETTINGS", {("lightgbm", "default"): 1.0})
        patch.setattr(tasks, "_SEARCHED_ROWS", (600,))
        patch.setattr(lessons, "_SETS", 4)
        for seed in range(5):
            rng = np.random.default_rng([2029, seed])
            search, judge = tasks.draw_search([], HeuristicPolicy(), rng, **BRIEF)
            search.epoch(search.start())
            found.append(lessons.labelled(*search.latest, search.policy, judge, rng))
    return found


def shuffled(rng):
    arrays = file.load(SHIPPED)[1].arrays().items()
    return Chooser.of({name: rng.permutation(w.ravel()).reshape(w.shape) for name, w in arrays})


@pytest.mark.parametrize("batches", [0, 1], ids=["before any trial", "after a batch"])
@pytest.mark.parametrize("rival", [shuffled, Chooser.untrained])
def test_it_foresees_gains_better_than_shuffled_or_untrained_weights(unmet, rival, batches):
    seen = [lesson._replace(trials=lesson.trials.first(batches)) for lesson in unmet]
    theirs = [choices.loss(rival(np.random.default_rng(seed)), seen) for seed in range(5)]
    ours = choices.loss(file.load(SHIPPED)[1], seen)
    assert ours < 0.97 * min(theirs)
