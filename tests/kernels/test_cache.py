"""The cache of compiled kernels, tried on a package of two small ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fetchfe
from fetchfe._kernels import caching

KERNEL = "from tiny.caching import cached\n{}\n@cached()\ndef {}():\n    return {}\n"
PROGRAM = """
import numba
setting = numba.config.CACHE_DIR
from tiny.caller import caller
print(caller(), len(caller.stats.cache_hits), numba.config.CACHE_DIR == setting)
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "tiny"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(caching.__file__, package)
    (package / "callee.py").write_text(KERNEL.format("", "callee", 1))
    calls = KERNEL.format("from tiny.callee import callee", "caller", "callee()")
    (package / "caller.py").write_text(calls)
    return package


def run(package, **places):
    """The result, the number of hits in the cache, and whether the user's setting is intact."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = inherited | {name: str(place) for name, place in places.items()}
    command = [sys.executable, "-B", "-c", PROGRAM]
    done = subprocess.run(
        command, cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert not done.stderr
    return done.stdout.strip()


def test_a_changed_callee_compiles_its_callers_afresh_and_the_old_cache_goes(package):
    assert [run(package), run(package)] == ["1 0 True", "1 1 True"]
    (package / "__pycache__" / "caller.caller-3.py311.nbi").touch()
    (package / "callee.py").write_text(KERNEL.format("", "callee", 2))
    assert run(package) == "2 0 True"
    assert len([*(package / "__pycache__").iterdir()]) == 1


def test_kernels_run_where_neither_the_package_nor_home_can_be_written(package, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    # A file in the way of each cache folder stops even root, which permissions do not.
    (blocked := package / "__pycache__").touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    assert run(package, TMPDIR=temporary, **places) == "1 0 True"
    assert not [*temporary.iterdir()]


def test_no_kernel_is_cached_another_way_or_reads_source_that_is_not_watched():
    files = Path(fetchfe.__file__).parent.rglob("*.py")
    sources = {file: file.read_text(encoding="utf-8") for file in files}
    assert [file.name for file, text in sources.items() if "cache=True" in text] == ["caching.py"]
    for file in Path(caching.__file__).parent.glob("*.py"):
        assert sources[file].count("from fetchfe") == sources[file].count("from fetchfe._kernels")
