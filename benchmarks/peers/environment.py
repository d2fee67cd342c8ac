"""Give each peer a virtual environment of its own, and run its fits there."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.holdout import Engineered, Split
from benchmarks.peers.worker import OVER_CAP_STATUS

REQUIREMENTS = Path(__file__).resolve().with_name("requirements")
REPOSITORY = REQUIREMENTS.parents[2]
TOOLS = sorted(path.stem for path in REQUIREMENTS.glob("*.txt"))
OVER_CAP = "over the cap"
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class PeerError(Exception):
    """A peer crashed or ran over its cap."""


def install(tool: str, environments: Path, pins: Path | None = None) -> Path:
    """Bring the peer's environment up to its pinned list with uv, and return its interpreter."""
    home = environments.resolve() / tool
    python = home / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, home], check=True)
    pins = pins or REQUIREMENTS / f"{tool}.txt"
    subprocess.run(["uv", "pip", "sync", "--quiet", "--python", python, pins], check=True)
    return python


def engineer(tool: str, python: Path, split: Split, cap: float) -> Engineered:
    """Run the peer on a split in a subprocess, which is never given the test targets."""
    # OpenFE and autofeat parse column names as formulas, so peers get plain ones.
    plain = {name: f"x{position:03}" for position, name in enumerate(split.train.columns)}
    original = {alias: name for name, alias in plain.items()}
    task = "classification" if split.classify else "regression"
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        for part, frame in {"train": split.train, "test": split.test}.items():
            frame.rename(columns=plain).reset_index(drop=True).to_feather(
                folder / f"{part}.feather"
            )
        np.save(folder / "y_train.npy", split.y_train)
        run = subprocess.run(
            [python, "-m", "benchmarks.peers.worker", tool, task, str(cap)],
            cwd=folder,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": str(REPOSITORY)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        if run.returncode == OVER_CAP_STATUS:
            raise PeerError(f"{OVER_CAP} of {cap:g} CPU seconds")
        if run.returncode or not (folder / "new_test.feather").exists():
            last_line = run.stderr.strip().rpartition("\n")[2]
            raise PeerError(f"exit status {run.returncode}: {last_line}")
        return Engineered(
            train=pd.read_feather(folder / "new_train.feather").rename(columns=original),
            test=pd.read_feather(folder / "new_test.feather").rename(columns=original),
            fit_seconds=float((folder / "fit_seconds.txt").read_text()),
        )
