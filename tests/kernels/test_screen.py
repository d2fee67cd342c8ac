import numpy as np
import pytest

from fetchfe._kernels.binning import edges_of_each
from fetchfe._kernels.formulas import ITSELF, OPERATIONS, Operands
from fetchfe._kernels.screen import N_EDGES, SAMPLE_ROWS, screen


def screen_columns(columns, signals):
    candidates = np.array([(ITSELF, index, index) for index in range(len(columns))]).reshape(-1, 3)
    return screen(Operands.of_numbers(columns), candidates, signals)


def centred(*channels):
    signals = np.column_stack(channels)
    return (signals - signals.mean(axis=0)).astype(np.float32)


def naive_gain(bins, signals):
    signals = signals.astype(float)
    groups = [signals[bins == code] for code in np.unique(bins)]
    explained = sum(len(group) * (group.mean(0) - signals.mean(0)) ** 2 for group in groups)
    return (explained - (len(groups) - 1) * (signals**2).mean(0)) / len(signals)


def naive_bins(column):
    sample = column[:SAMPLE_ROWS]
    (edges,) = edges_of_each(sample[None, np.isfinite(sample)], N_EDGES)
    return np.where(np.isfinite(column), np.searchsorted(edges, column), -1)


def awkward_columns(rng, rows):
    columns = rng.standard_normal((7, rows), np.float32)
    columns[1] = columns[1].round()
    columns[2] *= rng.random(rows) < 0.05
    columns[3, rng.random(rows) < 0.3] = np.nan
    columns[4] = np.where(abs(columns[4]) > 1, columns[4] * np.inf, columns[4])
    columns[5] *= 1e30
    columns[6, :SAMPLE_ROWS] = np.nan
    return columns


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 20])
@pytest.mark.parametrize("rows", [1, 7, 127, 2048, 2049, 4101])
def test_gains_match_the_naive_twin_on_the_first_rows(rows, channels):
    rng = np.random.default_rng(rows + channels)
    columns = awkward_columns(rng, rows + 50)
    signals = centred(rng.normal(size=(rows, channels)) + columns[0, :rows, None])
    expected = [naive_gain(naive_bins(column[:rows]), signals) for column in columns]
    np.testing.assert_allclose(screen_columns(columns, signals), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_formulas_gains_match_the_naive_twins(operands, naive_formula, name):
    signals = centred(
        np.random.default_rng(0).normal(size=(333, 2)) + operands.numbers[0, :333, None]
    )
    pairs = list(np.ndindex(len(operands.numbers), len(operands.numbers)))
    gains = screen(operands, [(OPERATIONS.index(name), *pair) for pair in pairs], signals)
    values = [naive_formula(name, *pair, len(signals)) for pair in pairs]
    expected = [naive_gain(naive_bins(column), signals) for column in values]
    np.testing.assert_allclose(gains, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("value", [0, 0.1, -3e38, np.nan, np.inf])
def test_a_constant_column_gains_exactly_nothing(value):
    signals = centred(np.random.default_rng(0).normal(size=(5001, 2)))
    assert not screen_columns(np.full((1, 5001), value, np.float32), signals).any()


@pytest.mark.parametrize("levels", [2, 5, 12])
def test_few_values_each_get_a_bin(levels):
    rng = np.random.default_rng(levels)
    column = rng.integers(levels, size=4000).astype(np.float32)
    signals = centred(column % 2 + rng.normal(size=4000))
    gain = screen_columns(column[None], signals)[0]
    np.testing.assert_allclose(gain, naive_gain(column, signals), rtol=1e-4)


def test_rare_values_beyond_the_sample_part_from_a_constant():
    column = np.zeros(4000, np.float32)
    column[-20:-10], column[-10:] = -1, 1
    signals = centred(abs(column))
    assert screen_columns(column[None], signals)[0, 0] == pytest.approx(signals.var(), rel=0.01)


def test_a_smooth_signal_is_explained_and_noise_is_not():
    rng = np.random.default_rng(0)
    columns = rng.random((400, 2000), np.float32)
    signals = centred(np.sin(6 * columns[0]))
    share = screen_columns(columns, signals)[:, 0] / signals.var()
    assert share[0] > 0.95
    assert abs(share[1:].mean()) < 1e-3


def test_no_rows_or_no_columns_give_empty_handed_results():
    assert not screen_columns(np.ones((3, 5), np.float32), np.ones((0, 2), np.float32)).any()
    assert screen_columns(np.ones((0, 5), np.float32), np.ones((5, 2), np.float32)).shape == (0, 2)


@pytest.mark.parametrize(
    ("candidate", "rows", "message"),
    [
        ([len(OPERATIONS), 0, 0], 5, "three whole numbers below"),
        ([0, 2, 0], 5, "three whole numbers below"),
        ([0, 0, 2], 5, "three whole numbers below"),
        ([0, -1, 0], 5, "three whole numbers below"),
        ([0, 0], 5, "three whole numbers below"),
        ([0, 0, 0], 6, "6 rows are wanted, but the columns have 5"),
    ],
)
def test_bad_arguments_are_named(candidate, rows, message):
    with pytest.raises(ValueError, match=message):
        screen(Operands.of_numbers(np.ones((2, 5))), [candidate], np.ones((rows, 2), np.float32))
