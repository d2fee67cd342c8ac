import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
    with replacing(previous) as stream:
        stream.write(b"new")
        stream.close()
        assert previous.read_bytes() == b"previous"
    assert previous.read_bytes() == b"new"
    assert list(previous.parent.iterdir()) == [previous]


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_during_a_write_leaves_only_the_previous_file(previous, name):
    script = (
        "import sys; from fetchfe._files import replacing\n"
        "with replacing(sys.argv[1]) as stream:\n"
        "    stream.write(bytes(100_000)); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, previous]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline()
        writer.send_signal(signal.Signals[name])
        assert writer.wait() == -signal.Signals[name]
    assert previous.read_bytes() == b"previous"
    assert list(previous.parent.iterdir()) == [previous]


@posix
def test_sigterm_waits_for_a_draft_that_has_a_name(previous):
    script = (
        "import signal, sys; from fetchfe._files import write_whole\n"
        "sys.addaudithook(lambda event, _: event == 'os.rename' and signal.raise_signal(15))\n"
        "write_whole(sys.argv[1], b'new')"
    )
    assert subprocess.run([sys.executable, "-c", script, previous]).returncode == -signal.SIGTERM
    assert previous.read_bytes() == b"new"
    assert list(previous.parent.iterdir()) == [previous]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, print])
def test_a_write_leaves_the_programs_signal_handler(previous, handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        write_whole(previous, b"new")
        with ThreadPoolExecutor(1) as thread:
            thread.submit(write_whole, previous, b"newer").result()
    finally:
        assert signal.signal(signal.SIGTERM, before) is handler
    assert previous.read_bytes() == b"newer"


@posix
@pytest.mark.parametrize(
    ("old", "private", "new"),
    [
        (None, False, 0o644),
        (None, True, 0o600),
        (0o644, True, 0o600),
        (0o400, False, 0o400),
        (0o664, False, 0o664),
    ],
    ids=lambda value: oct(value) if type(value) is int else None,
)
def test_a_draft_is_never_more_open_than_its_file(tmp_path, monkeypatch, old, private, new):
    path, modes, fsync = tmp_path / "plan.json", [], os.fsync
    if old:
        path.touch()
        path.chmod(old)

    def watch(descriptor):
        modes.extend(each.stat().st_mode & 0o777 for each in tmp_path.iterdir() if each != path)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    umask = os.umask(0o022)
    try:
        write_whole(path, b"new", private=private)
    finally:
        os.umask(umask)
    assert not any(mode & ~new for mode in modes)
    assert path.stat().st_mode & 0o777 == new


@posix
def test_another_group_does_not_inherit_the_old_groups_rights(previous, monkeypatch):
    def of_another_group(path, **options):
        found = list(stat(path, **options))
        found[5] += path == previous
        return os.stat_result(found)

    def refuse(*_):
        raise PermissionError

    stat = Path.stat
    previous.chmod(0o664)
    monkeypatch.setattr(Path, "stat", of_another_group)
    monkeypatch.setattr(os, "chown", refuse)
    write_whole(previous, b"new")
    assert previous.stat().st_mode & 0o777 == 0o644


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
