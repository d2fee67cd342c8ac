from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kurtosis, rankdata, skew, zscore

from fetchfe._search.statistics import likeness, pair_signals, profile

ROWS = 90  # too few for any tail to be trimmed


def explained(view, *columns):
    design = np.column_stack([np.ones(len(view)), *columns])
    return 1 - np.linalg.lstsq(design, view)[1][0] / len(view)


def naive_statistics(a, b, view):
    def reciprocal(x):
        return np.sign(x) / np.maximum(abs(x), np.sort(abs(x))[ROWS // 30])

    better = max(explained(view, a), explained(view, b))
    candidates = [[a + b], [a - b], [a * b], [a * reciprocal(b)], [b * reciprocal(a)], [a, b]]
    shares = [(explained(view, *columns) - better) / (1.02 - better) for columns in candidates]
    u, v = zscore(rankdata(a)), zscore(rankdata(b))
    curved = np.mean((u * u - 1) * v * view) ** 2 + np.mean((v * v - 1) * u * view) ** 2
    return [*shares, np.mean(u * v * view) ** 2, curved / 2]


@pytest.mark.parametrize("seed", range(4))
def test_pair_statistics_match_computing_each_candidate(seed):
    rng = np.random.default_rng(seed)
    a, b, c = columns = [rng.normal(size=ROWS), rng.uniform(1, 5, ROWS), rng.lognormal(size=ROWS)]
    views = zscore([a * b + rng.normal(size=ROWS), c / b + a - b], axis=1)
    profiles = [*map(profile, columns)]
    statistics = pair_signals(profiles, views.astype(np.float32))
    for i, j in permutations(range(3), 2):
        naive = np.concatenate([naive_statistics(columns[i], columns[j], view) for view in views])
        alike = np.corrcoef(columns[i], columns[j])[0, 1]
        shares = np.expm1(4 * statistics[:16, i, j]) * 4 / ROWS  # before they were squashed
        assert_allclose(shares, np.maximum(naive, 0), atol=0.01)
        assert_allclose(likeness(profiles)[:2, i, j], [alike, alike**2], atol=1e-5)


def test_a_profile_describes_its_column():
    values = np.random.default_rng(0).poisson(2, ROWS) - 1.0
    found = profile(values)
    assert_allclose(found.standard, zscore(values), atol=1e-5)
    assert_allclose(found.ranks, zscore(rankdata(values)), atol=1e-5)
    moments = np.arcsinh(skew(values)) / 2, np.log1p(kurtosis(values, fisher=False)) / 3
    assert_allclose(found.shape[:5], [*moments, 0, np.mean(values == 0), np.mean(values < 0)], 1e-5)


def test_degenerate_columns_give_finite_statistics():
    rng = np.random.default_rng(0)
    z = rng.normal(size=ROWS)
    columns = [z, z, 0 * z, 0 * z + 0.1, np.nan * z, 1e300 * z, 1e-300 * z, 1.0 * (z == z[0])]
    profiles = [*map(profile, columns)]
    assert np.isfinite([found.shape for found in profiles]).all()
    assert np.isfinite(likeness(profiles)).all()
    assert np.isfinite(pair_signals(profiles, zscore(z)[None].astype(np.float32))).all()
