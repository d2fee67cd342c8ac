from types import SimpleNamespace

import numpy as np
import pytest

from fetchfe._confirm.agreement import Agreement


@pytest.fixture
def agreement(searching, table):
    def agreement(model, *plans, close=()):
        X, y = table
        scene = searching(np.exp(3 * X), y, model)
        near = scene.exprs(*close)
        folds = [SimpleNamespace(formulas=scene.exprs(*plan), candidates=near) for plan in plans]
        return scene, Agreement(folds, scene.scorers)

    return agreement


def test_what_most_folds_found_starts_in_the_set_and_the_rest_are_candidates(agreement):
    plans = ["a / b", "c * d"], ["b / a"], ["a / b", "a * d"], ["c * d"]
    scene, folds = agreement("lightgbm", *plans, close=["b * c"])
    assert [*map(folds.count, scene.exprs("log(a / b)", "c * d", "a * c"))] == [3, 2, 0]
    assert folds.start() == (scene.exprs("a / b"), scene.exprs("b / a", "c * d", "a * d", "b * c"))


def test_to_a_linear_model_the_same_ranks_are_not_the_same_feature(agreement):
    scene, folds = agreement("linear", ["a / b"], ["b / a"], ["2 * a / b"])
    assert [*map(folds.count, scene.exprs("a / b", "b / a", "log(a / b)"))] == [2, 1, 0]
