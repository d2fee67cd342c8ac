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

# Each was saved by its release, untrained, of Shape(4, 1, 2) at seed 0. Never write one again.
SAMPLE = Path(__file__).parent / "samples" / "format1.safetensors"


@pytest.fixture
def path(tmp_path, network, chooser):
    file.save(tmp_path / "policy.safetensors", network, chooser, {"steps": 3})
    return tmp_path / "policy.safetensors"


def test_a_file_keeps_weights_version_actions_and_recipe(path, network, chooser):
    assert_equal(make_policy(path, 0).network, network)
    assert_equal(make_policy(path, 0).chooser, chooser)
    record, _ = file.FORMAT.load(path)
    assert (record.actions, record.recipe) == (list(ACTIONS), {"steps": 3})
    assert rb"\"format\":\"policy\",\"version\":3" in path.read_bytes()


def test_operators_added_removed_or_moved_later_are_matched_by_name(path, network):
    record, arrays = file.FORMAT.load(path)
    older = [action for action in reversed(ACTIONS) if action != "divide"]
    rows = network.actions[[POSITION[action] for action in older]]
    record.actions, arrays["network.actions"] = [*older, "retired"], np.vstack([rows, rows[:1]])
    file.FORMAT.save(path, record, arrays)
    loaded = file.load(path)[0].actions
    assert_array_equal(loaded[[POSITION[action] for action in older]], rows)
    assert_allclose(loaded[POSITION["divide"]], arrays["network.actions"].mean(axis=0))


def test_the_optimisers_state_is_kept_only_for_the_same_actions(network, chooser):
    same, moved = (LearningPolicy(network, chooser, 0) for _ in range(2))
    saved = {name: array + 1 for name, array in same.arrays().items()}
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
        (lambda content: content.replace(rb"version\":3", rb"version\":4"), "Upgrade fetchfe"),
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
        ({}, {"chooser.link": np.full(4, np.inf)}),
        ({}, {"chooser.embed": np.zeros((3, 32))}),
    ],
)
def test_weights_that_do_not_fit_their_record_are_refused(path, fields, changed):
    record, arrays = file.FORMAT.load(path)
    file.FORMAT.save(path, msgspec.structs.replace(record, **fields), arrays | changed)
    with pytest.raises(FetchError, match="missing or malformed"):
        make_policy(path, 0)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_format_opens_whole(make_observation, version):
    sample = SAMPLE.with_name(f"format{version}.safetensors")
    (network, chooser), (record, _) = file.load(sample), file.FORMAT.load(sample)
    assert (chooser is None) == (version < 3)
    loaded = file.network_arrays(network) | (chooser.arrays() if chooser else {})
    loaded["network.actions"] = network.actions[[POSITION[name] for name in record.actions]]
    for name, saved in load_file(sample).items():
        assert_array_equal(loaded[name][loaded[name] != 0], saved[saved != 0])
    assert (network.shape, record.recipe) == ((4, 1, 2), {"steps": 0})
    assert np.isfinite(network.read(make_observation())).all()


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_file_proposes_and_the_shipped_head_chooses(
    make_observation, make_offer, make_trials, version
):
    sample = SAMPLE.with_name(f"format{version}.safetensors")
    older, shipped, seen = make_policy(sample, 0), make_policy("pretrained", 0), make_observation()
    assert_array_equal(older.act(seen), file.load(sample)[0].read(seen))
    assert not np.allclose(older.act(seen), shipped.act(seen))
    given = make_offer([0.001] * 4), make_trials([0.1, 0, -0.1, 0])
    assert_equal(older.choose(*given), shipped.choose(*given))


def test_the_shipped_weights_are_small_and_record_their_training():
    assert SHIPPED.stat().st_size <= 1e7
    assert file.FORMAT.load(SHIPPED)[0].recipe["steps"] > 0
