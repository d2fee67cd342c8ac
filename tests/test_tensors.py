import json
import os
import struct

import msgspec
import numpy as np
import pytest
from safetensors.numpy import load, save

from fetchfe import FetchError
from fetchfe._tensors import TensorFormat


class Note(msgspec.Struct, forbid_unknown_fields=True):
    text: str


NOTE = TensorFormat("note", 1, Note)
GRID = np.arange(12.0).reshape(3, 4)


@pytest.fixture
def path(tmp_path):
    NOTE.save(tmp_path / "note", Note("città"), {"grid": GRID})
    return tmp_path / "note"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
def test_a_private_file_is_its_owners_alone(path):
    path.chmod(0o644)
    NOTE.save(path, Note("secret"), {}, private=True)
    assert path.stat().st_mode & 0o777 == 0o600


def edit_header(path, old, new):
    content = path.read_bytes()
    end = 8 + struct.unpack("<Q", content[:8])[0]
    assert old in content[8:end]
    header = content[8:end].replace(old, new)
    path.write_bytes(struct.pack("<Q", len(header)) + header + content[end:])


@pytest.mark.parametrize(
    "array", [GRID, GRID.T, GRID[::-1, ::2], np.array(3, np.int32), np.zeros((0, 2)), GRID > 4]
)
def test_an_array_comes_back_whatever_its_layout(path, array):
    NOTE.save(path, Note("x"), {"array": array})
    record, arrays = NOTE.load(path)
    assert record == Note("x")
    np.testing.assert_array_equal(arrays["array"], array, strict=True)


def test_any_safetensors_reader_opens_the_file(path):
    np.testing.assert_array_equal(load(path.read_bytes())["grid"], GRID)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("città".encode(), b"paese", "changed after it was saved"),
        (b"[3,4]", b"[4,3]", "changed after it was saved"),
        (rb"\"version\":1,\"sha256\"", rb"\"version\":2,\"other\"", "format is 2.*Upgrade"),
        (rb"\"note\"", rb"\"policy\"", "it is a policy"),
        (b'"F64","shape":[3,4]', b'"BF16","shape":[48]', "never writes"),
        (b'"F64","shape":[3,4]', b'"F8_E4M3","shape":[96]', "never writes"),
    ],
)
def test_an_edited_file_is_refused_with_its_cause(path, old, new, message):
    edit_header(path, old, new)
    with pytest.raises(FetchError, match=message):
        NOTE.load(path)


def test_another_programs_file_is_refused(path):
    path.write_bytes(save({"grid": GRID}))
    with pytest.raises(FetchError, match="fetchfe did not write it"):
        NOTE.load(path)


def test_endless_nesting_is_refused(path):
    envelope = json.dumps({"format": "note", "version": 1, "sha256": "", "record": None})
    path.write_bytes(save({}, {"fetchfe": envelope.replace("null", "[" * 100_000)}))
    with pytest.raises(FetchError, match="not a usable note"):
        NOTE.load(path)


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(FetchError, match="not a usable note"):
            NOTE.load(path)


def test_changed_bytes_are_refused_or_change_nothing(path):
    whole, rng = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for _ in range(500):
        changed = whole.copy()
        changed[rng.integers(len(whole), size=rng.integers(1, 3))] = rng.integers(256)
        path.write_bytes(changed.tobytes())
        try:
            record, arrays = NOTE.load(path)
        except FetchError:
            continue
        assert record == Note("città")
        np.testing.assert_array_equal(arrays["grid"], GRID, strict=True)
