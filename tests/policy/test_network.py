from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

from fetchfe._policy import file
from fetchfe._policy.spaces import POSITION, Observation

# A random observation, and what release 0.1.0 made of it with its shipped weights.
READING = Path(__file__).parent / "samples" / "reading.safetensors"
RELEASED = READING.with_name("format1_shipped.safetensors")


def test_weights_of_format_1_give_what_they_gave_whatever_else_is_seen(
    make_observation,
):
    saved, seen = load_file(READING), make_observation(4)
    places = np.array([POSITION[name] for name in file.FORMAT.load(RELEASED)[0].actions])
    seen.allowed[:] = False
    seen.allowed[:, places], seen.made_by[:] = saved["allowed"], places[saved["made_by"]]
    seen.columns[:, :34], seen.pairs[:, :, :22] = saved["columns"], saved["pairs"]
    reading = file.load(RELEASED)[0].read(seen)
    assert_allclose(reading[:, places][saved["allowed"]], saved["joint"], atol=1e-4)


def test_the_output_follows_a_permutation_of_columns(network, make_observation):
    seen, order = make_observation(), [3, 4, 0, 2, 1]
    moved = Observation(
        seen.columns[order],
        seen.pairs[order][:, order],
        seen.made_by[order],
        seen.allowed[order][:, :, order],
    )
    before, after = network.read(seen), network.read(moved)
    expected = before[order][:, :, order]
    assert_allclose(after[moved.allowed], expected[moved.allowed], atol=1e-3)
    assert np.abs(after - before)[moved.allowed & seen.allowed].max() > 0.5


@pytest.mark.parametrize("part", ["columns", "pairs", "made_by"])
def test_a_column_attends_to_each_part_of_another(network, make_observation, part):
    seen, changed = make_observation(), make_observation()
    getattr(changed, part)[4] = getattr(make_observation(seed=1), part)[4]
    assert np.abs(network.read(seen) - network.read(changed))[0, :, 0].max() > 0.01


@pytest.mark.parametrize("share", [0.0, 0.1, 1.0])
@pytest.mark.parametrize("size", [1, 2, 60])
def test_any_number_of_columns_get_finite_weights(network, make_observation, size, share):
    seen = make_observation(size, share)
    reading = network.read(seen)
    assert reading.shape == seen.allowed.shape
    assert np.isfinite(reading).all()
