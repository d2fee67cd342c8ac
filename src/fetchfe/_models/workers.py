"""Running scoring tasks on local threads, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from fetchfe._errors import FetchError


class Workers:
    """Calls functions whose first argument is a shared `context`. Results keep their order."""

    def __init__(self, context: Any, threads: Executor | None, jobs: int, cluster: Any) -> None:
        self._context, self._threads, self._cluster = context, threads, cluster
        self.jobs, self.width = jobs, jobs if cluster is None else cluster.width
        self.is_remote = cluster is not None

    def over(self, context: Any) -> "Workers":
        """The same local threads, for another context."""
        return Workers(context, self._threads, self.jobs, None)

    def local(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """For work too small to send anywhere."""
        return list((map if self._threads is None else self._threads.map)(function, items))

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
        if self._cluster is not None:
            return self._cluster.map(function, tasks)
        return self.local(lambda task: function(self._context, *task), tasks)

    def start(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
    ) -> list[Callable[[], Any]]:
        """For long tasks: each gets a function that waits for its result."""
        if self._cluster is not None:
            return self._cluster.start(function, tasks)
        calls = [partial(function, self._context, *task) for task in tasks]
        return [self._threads.submit(call).result if self._threads else call for call in calls]


@contextmanager
def open_workers(context: Any, n_jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    jobs = effective_n_jobs(n_jobs or 1)
    with ExitStack() as stack:
        # Tasks already fill the cores, and one thread per sum keeps results the same anywhere.
        pools = _native_pools(len(sys.modules))
        stack.enter_context(pools.limit(limits=1))
        openmp = pools.select(user_api="openmp")  # its limit holds only in the thread that sets it
        threads = ThreadPoolExecutor(jobs, "fetchfe", lambda: openmp.limit(limits=1))
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        cluster = None if scheduler is None else _connect(stack, scheduler, context)
        yield Workers(context, threads if jobs > 1 else None, jobs, cluster)


@lru_cache(maxsize=1)
def _native_pools(_modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is redone only after an import."""
    return ThreadpoolController()


def _connect(stack: ExitStack, scheduler: str, context: Any) -> Any:
    try:
        from fetchfe._models.cluster import Cluster
    except ImportError as error:
        raise FetchError("scheduler= needs Dask: install fetchfe[dask].") from error
    return Cluster(stack, scheduler, context)
