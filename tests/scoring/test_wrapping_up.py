import numpy as np
import pytest

from fetchfe._scoring.models import OutOfTime
from fetchfe._scoring.sample import Fold
from fetchfe._search.problem import read_problem


def test_lightgbm_out_of_time_makes_do_with_fewer_trees_or_gives_up():
    X = np.random.default_rng(0).uniform(size=(1_500, 4))
    y = np.sin(9 * X[:, 0]) * np.cos(9 * X[:, 1])
    problem = read_problem(X, y, model="lightgbm", paper=False)
    fold = Fold(problem.sample, (np.arange(1_000), np.arange(1_000, 1_500)), 0)

    def error(**clock):
        return np.std(problem.model.predict(fold, problem.inputs, 0, **clock)[:, 0] - y[1_000:])

    assert error() < error(wrap_up=0) < y.std()
    with pytest.raises(OutOfTime):
        error(deadline=0)
