import os
import shutil
import subprocess
import sys
from pathlib import Path

import fetchfe

PROGRAM = """
import numpy as np
from fetchfe._kernels import binning

print(binning.__file__)
print(binning.bin_codes(np.array([np.nan, 0.0, 2.0]), np.array([1.0])))
"""


def test_kernels_run_where_neither_the_package_nor_home_can_be_written(tmp_path):
    package, temporary = tmp_path / "fetchfe", tmp_path / "temporary"
    source = Path(fetchfe.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    temporary.mkdir()
    # A file in the way of each cache folder stops even root, which permissions do not.
    blocked = package / "_kernels" / "__pycache__"
    blocked.touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    environment = os.environ | places | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(temporary)}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [str(blocked.with_name("binning.py")), "[0 1 2]"], (
        done.stderr
    )
    assert not [*temporary.iterdir()]
