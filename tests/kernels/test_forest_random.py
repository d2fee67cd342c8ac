import numpy as np
import pytest
from numba import njit

from fetchfe._kernels import forest_random

bootstrap = njit(forest_random.bootstrap)


@pytest.mark.parametrize("weights", [None, [0, 1, 0, 3, 4, 0]])
def test_bootstrap_draws_training_rows_in_proportion_to_their_weight(weights):
    train = np.array([7, 1, 4, 2, 9, 5])
    cumulative = np.empty(0) if weights is None else np.cumsum(weights, dtype=float)
    state, counts, rows = np.zeros(1, np.uint64), np.zeros(10, np.int32), np.empty(6, np.uint32)
    totals = np.zeros(10)
    for _ in range(3000):
        distinct = bootstrap(train, cumulative, state, counts, rows)
        assert counts.sum() == len(train)
        assert sorted(rows[:distinct]) == np.flatnonzero(counts).tolist()
        totals += counts
    expected = np.zeros(10)
    expected[train] = weights or 1
    np.testing.assert_allclose(totals / totals.sum(), expected / expected.sum(), rtol=0.06)
