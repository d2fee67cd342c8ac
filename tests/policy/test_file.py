from pathlib import Path

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from safetensors.numpy import load_file

from fetchfe import FetchError
from fetchfe._policy import file
from fetchfe._policy.policies import SHIPPED, LearningPolicy, make_policy
from fetchfe._policy.spaces import ACTIONS, POSITION

# Written by `save_network` from an untrained Shape(4, 1, 2) at seed 0. Never write a sample again.
SAMPLE = Path(__file__).parent / "samples" / "format1.safetensors"


@pytest.fixture
def path(tmp_path, network):
    file.save_network(tmp_path / "policy.safetensors", network, {"steps": 3})
    return tmp_path / "policy.safetensors"


def test_a_file_keeps_weights_version_actions_and_recipe(path, network):
    assert_equal(make_policy(path, 0).network, network)
    record, _ = file.FORMAT.load(path)
    assert (record.actions, record.recipe) == (list(ACTIONS), {"steps": 3})
    assert rb"\"format\":\"policy\",\"version\":2" in path.read_bytes()


def test_operators_added_removed_or_moved_later_are_matched_by_name(path, network):
    record, arrays = file.FORMAT.load(path)
    older = [action for action in reversed(ACTIONS) if action != "divide"]
    rows = network.actions[[POSITION[action] for action in older]]
    record.actions, arrays["network.actions"] = [*older, "retired"], np.vstack([rows, rows[:1]])
    file.FORMAT.save(path, record, arrays)
    loaded = file.load_network(path).actions
    assert_array_equal(loaded[[POSITION[action] for action in older]], rows)
    assert_allclose(loaded[POSITION["divide"]], arrays["network.actions"].mean(axis=0))


def test_the_optimisers_state_is_kept_only_for_the_same_actions(network):
    saved = {name: array + 1 for name, array in LearningPolicy(network, 0).arrays().items()}
    same, moved = LearningPolicy(network, 0), LearningPolicy(network, 0)
    same.restore(saved, list(ACTIONS))
    moved.restore(saved, list(ACTIONS)[::-1])
    assert_equal(same.arrays(), saved)
    assert not moved.arrays()["moment.1"].any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "not a usable policy"),
        (lambda content: content[:-20], "not a usable policy"),
        (lambda content: content[:-4] + b"1234", "changed after"),
        (lambda content: content.replace(rb"steps\":3", rb"steps\":4"), "changed after"),
        (lambda content: content.replace(rb"version\":2", rb"version\":3"), "Upgrade fetchfe"),
    ],
)
def test_a_truncated_edited_or_newer_file_is_refused(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(FetchError, match=message):
        make_policy(path, 0)


@pytest.mark.parametrize(
    ("fields", "changed"),
    [
        ({"width": 16}, {}),
        ({"depth": 3}, {}),
        ({"heads": 5}, {}),
        ({"actions": ["nothing"]}, {}),
        ({}, {"network.value": np.full((48, 1), np.nan)}),
    ],
)
def test_weights_that_do_not_fit_their_record_are_refused(path, fields, changed):
    record, arrays = file.FORMAT.load(path)
    file.FORMAT.save(path, msgspec.structs.replace(record, **fields), arrays | changed)
    with pytest.raises(FetchError, match="missing or malformed"):
        make_policy(path, 0)


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_opens_whole(make_observation, version):
    sample = SAMPLE.with_name(f"format{version}.safetensors")
    network, (record, _) = file.load_network(sample), file.FORMAT.load(sample)
    loaded = file.network_arrays(network)
    loaded["network.actions"] = network.actions[[POSITION[name] for name in record.actions]]
    for name, saved in load_file(sample).items():
        assert_array_equal(loaded[name][loaded[name] != 0], saved.ravel())
    assert (network.shape, record.recipe) == ((4, 1, 2), {"steps": 0})
    assert np.isfinite(network.read(make_observation())).all()


def test_the_shipped_weights_are_small_and_record_their_training():
    assert SHIPPED.stat().st_size <= 1e7
    assert file.FORMAT.load(SHIPPED)[0].recipe["steps"] > 0
