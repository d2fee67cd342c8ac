"""Wall time of a call, and of the functions that it reaches."""

import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


@contextmanager
def timing(functions: Mapping[str, str]) -> Iterator[Counter[str]]:
    """Sum seconds by label, for one thread. `functions` maps a dotted path to its label.

    Time in a listed function that another one calls counts for the inner one only.
    """
    spent: Any = Counter()

    def timed(function: Callable[..., Any], label: str) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            started, counted = time.perf_counter(), spent.total()
            try:
                return function(*arguments, **options)
            finally:
                spent[label] += time.perf_counter() - started - (spent.total() - counted)

        return wrapper

    with ExitStack() as stack:
        for path, label in functions.items():
            stack.enter_context(patch(path, timed(resolve_name(path), label)))
        yield spent


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least CPU time of several runs, which leaves out compilation."""
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))
