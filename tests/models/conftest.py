import numpy as np
import pandas as pd
import pytest

from fetchfe._fit.reading import read_problem
from fetchfe._rows.sample import Fold


@pytest.fixture
def fold_of():
    """A problem, and the fold that trains on its first `train` rows and tests on the rest."""

    def fold_of(columns, y, train, model="linear", **options):
        problem = read_problem(pd.DataFrame(columns), y, model=model, **options)
        rows = np.arange(len(y))
        return problem, Fold(problem.sample, (rows[:train], rows[train:]), seed=0)

    return fold_of
