import numpy as np
import pytest

from fetchfe._kernels.binning import N_BINS, bin_codes, quantile_edges


def codes_of(values):
    return bin_codes(values, quantile_edges(values))


def naive_codes(values, edges):
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


@pytest.mark.parametrize("seed", range(40))
def test_codes_match_a_sorted_search(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(rng.integers(1, 9000)).round(rng.integers(-1, 4))
    for special in (np.nan, np.inf, -np.inf, 0.0):
        values[rng.random(len(values)) < rng.choice([0, 0.01, 0.4])] = special
    edges = quantile_edges(values)
    codes = bin_codes(values, edges)
    assert np.all(edges[1:] > edges[:-1])
    assert codes.dtype == np.uint8
    assert codes.max() < N_BINS
    np.testing.assert_array_equal(codes, naive_codes(values, edges))


@pytest.mark.parametrize("rows", [630, 50_000])
def test_bins_of_a_continuous_column_are_even(rows):
    counts = np.bincount(codes_of(np.random.default_rng(0).lognormal(size=rows)))[1:]
    assert len(counts) == N_BINS - 1
    assert 0.4 < counts.min() / counts.mean() <= counts.max() / counts.mean() < 1.8


@pytest.mark.parametrize("distinct", [2, 10, 62, 63])
@pytest.mark.parametrize("common", [0, 1])
def test_every_rare_value_gets_its_own_bin(distinct, common):
    values = np.full(50_000, float(common))
    values[1 : distinct + 1] = np.arange(distinct)
    assert len(np.unique(codes_of(values))) == distinct


def test_a_heavy_value_leaves_the_other_bins_to_the_rest():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * (rng.random(3000) < 0.1)
    codes = codes_of(values)
    assert len(np.unique(codes)) >= 60
    assert not set(codes[values == 0]) & set(codes[values != 0])


@pytest.mark.parametrize("values", [[], [np.nan] * 5000, [3.0], [-np.inf] * 9, [np.inf] * 5000])
def test_degenerate_columns_take_one_bin_at_most(values):
    assert len(np.unique(codes_of(np.array(values)))) <= 1


def test_too_many_edges_are_refused():
    with pytest.raises(ValueError, match="at most 62 edges"):
        bin_codes(np.zeros(3), np.arange(63.0))
