"""How long a call takes."""

import time
import timeit
from collections.abc import Callable
from typing import Any


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def cpu_seconds(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each work's least CPU time, which leaves out compiling. They take turns, to meet one load."""
    times = [
        [timeit.timeit(work, timer=time.process_time, number=1) for work in works]
        for _ in range(rounds)
    ]
    return [min(each) for each in zip(*times, strict=True)]
