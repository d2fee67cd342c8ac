"""Fit one peer under a cap on CPU time. Runs in the peer's environment, on files in the cwd."""

import importlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

OVER_CAP_STATUS = 124
CHECK_EVERY_SECONDS = 0.5


def family_cpu_seconds() -> float:
    """Return the CPU time of this process and all its descendants, running or finished."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


@contextmanager
def cpu_cap(seconds: float) -> Iterator[None]:
    """End this process and its descendants once the block has used that much CPU time."""
    limit = family_cpu_seconds() + seconds

    def check(*_: object) -> None:
        if family_cpu_seconds() > limit:
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            os._exit(OVER_CAP_STATUS)  # an exception could be swallowed by the peer

    # A resource limit would count each process on its own, and OpenFE starts many.
    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, CHECK_EVERY_SECONDS, CHECK_EVERY_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    check()


def main() -> None:
    tool, task, cap = sys.argv[1:]
    adapter = importlib.import_module(f"benchmarks.peers.adapters.{tool}")
    train, y = pd.read_feather("train.feather"), np.load("y_train.npy")
    start = family_cpu_seconds()
    with cpu_cap(float(cap)):
        apply = adapter.fit(train, y, task == "classification")
    Path("fit_seconds.txt").write_text(f"{family_cpu_seconds() - start:.2f}")
    new_train, new_test = apply(pd.read_feather("test.feather"))
    new_train.to_feather("new_train.feather")
    new_test.to_feather("new_test.feather")


if __name__ == "__main__":
    main()
