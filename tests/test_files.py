import errno
import os
import subprocess
import sys

import pytest

from fetchfe import FetchError
from fetchfe._files import MAX_FILE_BYTES, check_writable, checked_size, replacing, write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def previous(tmp_path):
    path = tmp_path / "out.csv.gz"
    path.write_bytes(b"previous")
    return path


def test_a_write_replaces_the_file_and_leaves_no_draft(previous):
    with replacing(previous) as draft:
        assert draft.name.endswith(".csv.gz")
        draft.write_bytes(b"new")
        assert previous.read_bytes() == b"previous"
    assert previous.read_bytes() == b"new"
    assert list(previous.parent.iterdir()) == [previous]


def test_a_kill_during_a_write_leaves_the_previous_file(previous):
    script = (
        "import sys; from fetchfe._files import replacing\n"
        "with replacing(sys.argv[1]) as draft:\n"
        "    draft.write_bytes(b'half'); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, previous]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline()
        writer.kill()
        writer.wait()
    assert previous.read_bytes() == b"previous"


@posix
def test_a_write_that_runs_out_of_room_leaves_the_previous_file(previous):
    script = (
        "import resource, sys; from fetchfe._files import write_whole\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "write_whole(sys.argv[1], bytes(100_000))"
    )
    result = subprocess.run([sys.executable, "-c", script, previous], capture_output=True)
    assert b"OSError" in result.stderr
    assert previous.read_bytes() == b"previous"
    assert list(previous.parent.iterdir()) == [previous]


def test_a_full_disk_that_shows_only_on_flushing_leaves_the_previous_file(previous, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*/out\.csv\.gz"):
        write_whole(previous, b"new")
    assert previous.read_bytes() == b"previous"
    assert list(previous.parent.iterdir()) == [previous]


@posix
def test_permissions_and_links_survive(previous):
    previous.chmod(0o600)
    link = previous.with_name("link")
    link.symlink_to(previous)
    write_whole(link, b"new")
    assert link.is_symlink()
    assert previous.read_bytes() == b"new"
    assert previous.stat().st_mode & 0o777 == 0o600


def test_a_path_that_cannot_be_written_is_refused_beforehand(tmp_path, monkeypatch):
    with pytest.raises(FetchError, match="is a folder"):
        check_writable(tmp_path)
    with pytest.raises(FetchError, match="does not exist"):
        check_writable(tmp_path / "nowhere" / "plan.json")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    with pytest.raises(FetchError, match="read-only"):
        check_writable(tmp_path / "plan.json")


@posix
def test_a_name_or_link_that_leads_nowhere_is_refused_beforehand(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere" / "plan.json")
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    for name, cause in {"link": "does not exist", "loop": "links", "x" * 300: "too long"}.items():
        with pytest.raises(FetchError, match=f"Cannot write .*{name}: .*{cause}"):
            check_writable(tmp_path / name)


@posix
def test_the_longest_name_is_written(tmp_path):
    write_whole(path := tmp_path / ("x" * 255), b"new")
    assert path.read_bytes() == b"new"


@posix
def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(FetchError, match="not a regular file"):
        checked_size(pipe, "plan")
    with pytest.raises(FetchError, match="not a regular file"):
        write_whole(pipe, b"new")


def test_a_file_over_the_limit_is_refused_unread(previous):
    os.truncate(previous, MAX_FILE_BYTES + 1)
    with pytest.raises(FetchError, match="512 MB, the limit for a plan"):
        checked_size(previous, "plan")
    previous.unlink()
