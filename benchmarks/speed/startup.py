"""A first `fetchfe demo` with no compiled kernels, and a warm process's first candidate.

Given the source folder of another version, it takes turns with that. Each runs from a copy with
its bytecode, as after an installation. Times are CPU seconds, which other programs move least.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fetchfe

_UNTIL_FIRST_CANDIDATE = """
import os
import numpy as np
from fetchfe._kernels import screen as kernel

def screen_and_leave(operands, candidates, signals, screen=kernel.screen):
    gains = screen(operands, candidates, signals)
    if candidates[:, 0].any():  # more than the columns themselves
        os._exit(0)
    return gains

kernel.screen = screen_and_leave
from fetchfe import FetchTransformer

X = np.random.default_rng(0).lognormal(size=(1_000, 10))
FetchTransformer(random_state=0).fit(X, X[:, 0] / X[:, 1])
raise SystemExit("No candidate was scored.")
"""
# Each has its arguments and its number of runs. The demo comes first, and fills the cache.
COMMANDS = {
    "a first demo": (["-m", "fetchfe", "demo"], 1),
    "a warm fit's first candidate": (["-c", _UNTIL_FIRST_CANDIDATE], 3),
}


def measure(other: Path | None = None) -> dict[str, float]:
    sources = [Path(fetchfe.__file__).parents[1], *([other] if other else [])]
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        copies = [_install(source, Path(folder, str(i))) for i, source in enumerate(sources)]
        for name, (arguments, runs) in COMMANDS.items():
            rounds = [[_cpu_seconds(copy, arguments) for copy in copies] for _ in range(runs)]
            ours, *others = map(min, zip(*rounds, strict=True))
            figures[f"{name}: CPU seconds"] = ours
            for theirs in others:
                figures[f"{name}: share of the other version's"] = ours / theirs
    return figures


def _install(source: Path, folder: Path) -> Path:
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(source / "fetchfe", folder / "fetchfe", ignore=caches)
    compileall.compile_dir(folder, quiet=1)
    return folder


def _cpu_seconds(folder: Path, arguments: list[str]) -> float:
    """Python finds the package in the working folder before any that is installed."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command, before = [sys.executable, *arguments], os.times()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
