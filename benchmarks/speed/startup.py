"""Wall time of a new process, with the compiled kernels already cached on disk."""

import subprocess
import sys

from benchmarks.speed.stopwatch import seconds

_UNTIL_FIRST_CANDIDATE = """
import os
import numpy as np
from fetchfe import FetchTransformer
from fetchfe._search.screen import Screen

def screen_and_leave(*arguments, screen=Screen.screen):
    screen(*arguments)
    os._exit(0)

Screen.screen = screen_and_leave
X = np.random.default_rng(0).lognormal(size=(1_000, 10))
FetchTransformer(random_state=0).fit(X, X[:, 0] / X[:, 1])
raise SystemExit("No candidate was scored.")
"""
COMMANDS = {
    "seconds until a fit scores its first candidates": ["-c", _UNTIL_FIRST_CANDIDATE],
    "seconds for fetchfe --help": ["-m", "fetchfe", "--help"],
    "seconds for Python to start and stop": ["-c", "pass"],
}


def measure() -> dict[str, float]:
    """The least of three runs, of which the first may fill the caches."""
    quiet = {"check": True, "stdout": subprocess.DEVNULL}
    return {
        name: min(seconds(subprocess.run, [sys.executable, *arguments], **quiet) for _ in range(3))
        for name, arguments in COMMANDS.items()
    }
