import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

from fetchfe._policy.base import HeuristicPolicy
from fetchfe._policy.offer import Evidence
from fetchfe._pretrain import tasks
from fetchfe._pretrain.lessons import Lesson, labelled
from fetchfe._pretrain.synthetic import Task

ROWS = 3_000


@pytest.fixture(scope="module")
def drawn():
    """A linear model's first epoch. The product and the noise have variances of 1 and 1 / 4."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=[*"abcd"])
    task = Task(X, (X.a * X.b + rng.normal(0, 0.5, ROWS)).to_numpy(), False)
    brief = {"steps": 1, "draws": (200, 0, 0, 0, 0), "batches": 2}
    brief["actions"] = brief["operators"] = frozenset({"multiply"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "_SETTINGS", {("linear", "default"): 1.0})
        patch.setattr(tasks, "draw_task", lambda *_: task)
        search, judge = tasks.draw_search([], HeuristicPolicy(), rng, **brief)
    search.epoch(search.start())
    return search.latest[0], labelled(*search.latest, search.policy, judge, rng)


def test_a_label_is_the_sets_true_gain(drawn):
    moves, lesson = drawn
    has_product = lesson.sets[:, [expr.text for expr in moves.columns].index("a * b")]
    assert 0 < has_product.mean() < 1
    assert_allclose(lesson.gains, has_product * np.log(1.25 / 0.25) / 2, atol=0.08)


def test_a_stored_lesson_comes_back_the_same(drawn):
    moves, lesson = drawn
    assert_equal(Lesson.of(lesson.arrays()), lesson)
    assert_allclose(lesson.offer.pairs, moves.offer.pairs, atol=0.002)


def test_the_importance_of_an_exact_formula_is_stored_finite(drawn):
    _, lesson = drawn
    exact = lesson._replace(trials=lesson.trials._replace(importance=1e9 * lesson.trials.sets))
    assert np.isfinite(Evidence.of(Lesson.of(exact.arrays()).trials).features()).all()
