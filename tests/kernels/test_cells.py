import numpy as np
import pandas as pd
import pytest

from fetchfe._kernels.cells import SHRINKAGE, screen_cells
from fetchfe._kernels.formulas import ITSELF, Operands


def naive_gain(left, right, signal, smallest, share):
    """Each row is guessed from the other rows of its cell."""
    known = (left > 0) & (right > 0)
    cells = pd.Series(signal[known]).groupby([left[known], right[known]])
    sizes, totals = cells.transform("size"), cells.transform("sum")
    guess = (totals - signal[known]) / (sizes - 1 + SHRINKAGE)
    covariance = guess @ signal[known]
    if covariance <= 0 or (sizes >= smallest).mean() < share:
        return 0.0
    return covariance**2 / (guess @ guess) / len(signal)


@pytest.mark.parametrize(("smallest", "share"), [(5, 0.8), (2, 0.3), (15, 0.5)])
@pytest.mark.parametrize("rows", [1, 333, 400])
def test_gains_match_the_naive_twin(operands, rows, smallest, share):
    keys = operands.keys[:, :rows]
    noise = np.random.default_rng(rows).normal(size=(3, rows))
    signals = (noise + np.array([keys[0] * keys[2] % 3 - 1, keys[1] % 2, 0 * keys[0]])).T
    pairs = [(left, right) for left in range(len(keys)) for right in range(left)]
    gains = screen_cells(operands, [(ITSELF, *pair) for pair in pairs], signals, smallest, share)
    expected = [
        [naive_gain(*keys[[*pair]], s, smallest, share) for s in signals.T] for pair in pairs
    ]
    np.testing.assert_allclose(gains, expected, rtol=1e-3, atol=1e-6)
    assert gains.any() == (rows > 1)


def test_a_chequerboard_is_explained_by_its_own_two_keys_only():
    keys = np.random.default_rng(0).integers(1, 5, (3, 2000), np.int32)
    operands = Operands(keys.astype(np.float32), keys, keys.max(axis=1) + 1)
    signal = (-1.0) ** (keys[0] + keys[1])[:, None]
    own, other = screen_cells(operands, [(ITSELF, 0, 1), (ITSELF, 0, 2)], signal, 5, 0.8)[:, 0]
    assert own > 0.99
    assert other < 0.02


def test_a_key_that_is_not_there_is_refused(operands):
    with pytest.raises(ValueError, match="three whole numbers below"):
        screen_cells(operands, [(ITSELF, 0, 99)], np.ones((5, 1)), 5, 0.8)
