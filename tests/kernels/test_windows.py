"""Each kernel against a twin that slices every window anew."""

import math
from fractions import Fraction

import numpy as np
import pytest

from fetchfe._kernels import windows


class Timeline:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        keys, times = rng.integers(8, size=300), rng.integers(60, size=300).astype(float)
        _, self.times, self.offsets = windows.grouped(keys, times, 10)
        self.x = rng.integers(-5, 9, 300) / 3
        keys, moments = rng.integers(10, size=80), rng.integers(-5, 70, 80).astype(float)
        turn = np.lexsort([moments, keys])
        self.keys, self.moments, self.first = keys[turn], moments[turn], self.offsets[keys[turn]]
        self.start, self.stop = (self.older(age) for age in (rng.integers(2, 30), 1))
        if seed % 2:  # bounds move back at a month's end
            self.stop = self.older(rng.integers(1, 20, 80))
            self.start = np.minimum(self.older(rng.integers(10, 40, 80)), self.stop)

    def older(self, age):
        return windows.earlier(self.offsets, self.times, self.keys, self.moments - age + 0.5)

    def each(self, function, *columns, empty=0.0):
        bounds = zip(self.start, self.stop, strict=True)
        return [function(*(c[a:b] for c in columns)) if a < b else empty for a, b in bounds]


@pytest.fixture(params=range(5))
def line(request):
    return Timeline(request.param)


def test_grouping_sorts_and_leaves_out_rows_without_a_key_or_time():
    rng = np.random.default_rng(0)
    keys, times = rng.integers(-1, 5, 200), rng.permutation(200).astype(float)
    times[::9] = np.nan
    rows, ordered, offsets = windows.grouped(keys, times, 6)
    expected = sorted(
        (k, t, i) for i, (k, t) in enumerate(zip(keys, times, strict=True)) if k >= 0 and t >= 0
    )
    assert list(zip(keys[rows], ordered, rows, strict=True)) == expected
    assert offsets.tolist() == [sum(k < key for k, _, _ in expected) for key in range(7)]


def test_earlier_counts_the_events_before_each_bound(line):
    bounds = np.random.default_rng(0).permutation(line.moments)
    pairs = zip(line.keys, bounds, strict=True)
    expected = [(line.times[line.offsets[k] : line.offsets[k + 1]] < b).sum() for k, b in pairs]
    ends = windows.earlier(line.offsets, line.times, line.keys, bounds)
    assert (ends - line.first).tolist() == expected


def test_sums_are_exact_after_a_huge_value(line):
    line.x[line.offsets[:8]] = 1e14
    totals = windows.totals(line.offsets, line.x, None)
    actual = windows.sums(totals, line.first, line.start, line.stop)
    np.testing.assert_allclose(actual, line.each(math.fsum, line.x), 1e-15, 1e-15)


def test_comoments_survive_a_large_offset(line):
    def twin(a, b):
        a, b = (np.array(list(map(Fraction, column))) for column in (a, b))
        return float((a - a.mean()) @ (b - b.mean()))

    a, b = line.x + 1e6, line.times + 1.7e9
    running = (windows.totals(line.offsets, *terms) for terms in ((a, None), (b, None), (a, b)))
    actual = windows.comoments(*running, line.first, line.start, line.stop)
    np.testing.assert_allclose(actual, line.each(twin, a, b), 1e-9, 1e-9)


@pytest.mark.parametrize(("sign", "twin"), [(1, max), (-1, min)])
def test_extremes(line, sign, twin):
    filled = line.start < line.stop
    actual = windows.extremes(line.x, line.start, line.stop, sign)
    assert actual[filled].tolist() == np.array(line.each(twin, line.x))[filled].tolist()


def test_distinct(line):
    levels, codes = np.unique(line.x, return_inverse=True)
    actual = windows.distinct(codes, len(levels), line.start, line.stop)
    assert actual.tolist() == line.each(lambda x: len(set(x)), line.x)


def test_decayed(line):
    line.start = line.first
    expected = line.each(
        lambda x, t: np.average(x, weights=2 ** (t / 4)), line.x, line.times, empty=np.nan
    )
    actual = windows.decayed(line.x, line.times, 4.0, line.first, line.stop)
    np.testing.assert_allclose(actual, expected, 1e-12, 1e-12)
