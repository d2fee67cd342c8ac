"""Scoring on Dask workers. Each gets the context once, also one that joins or restarts later."""

import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from distributed import Client, Future, WorkerPlugin, get_worker
from threadpoolctl import ThreadpoolController

from fetchfe._errors import FetchError

CONNECT_SECONDS = 10.0
VACANT_SECONDS = 60.0  # how long a search waits for a worker once it has lost them all
_WATCH_SECONDS = 1.0


class _Resident(WorkerPlugin):
    def __init__(self, context: Any) -> None:
        self.context = context

    def setup(self, worker: Any) -> None:
        pools = ThreadpoolController()
        self.openmp = pools.select(user_api="openmp")
        self._limits = pools.limit(limits=1)

    def teardown(self, worker: Any) -> None:
        self._limits.restore_original_limits()


def _run(name: str, function: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> list[Any]:
    resident: Any = get_worker().plugins[name]
    with resident.openmp.limit(limits=1):  # it holds only in the thread that sets it
        return [function(resident.context, *task) for task in tasks]


class Cluster:
    def __init__(self, stack: ExitStack, address: str, context: Any) -> None:
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client = stack.enter_context(client)
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise FetchError(f"No Dask scheduler with workers is at {address}: {error}") from error
        self._address, self._name = address, f"fetchfe-{uuid.uuid4().hex}"
        stack.callback(self._evict)
        client.register_plugin(_Resident(context), name=self._name)
        self.width = max(1, sum(client.nthreads().values()))

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Tasks travel in batches, since most take less time than a message."""
        tasks = list(tasks)
        size = max(1, len(tasks) // (2 * self.width))
        futures = [self._submit(function, tasks[i : i + size]) for i in range(0, len(tasks), size)]
        return self._results(futures)

    def start(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
    ) -> list[Callable[[], Any]]:
        futures = [self._submit(function, [task]) for task in tasks]
        return [partial(lambda own: self._results([own])[0], future) for future in futures]

    def _submit(self, function: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> Future:
        if self._client.status != "running":
            raise self._lost("its scheduler")
        # As arguments, the tuples would be searched for tasks of Dask's own.
        batch = partial(_run, self._name, function, tasks)
        return self._client.submit(batch, key=f"fetchfe-{uuid.uuid4().hex}")

    def _results(self, futures: list[Future]) -> list[Any]:
        try:
            for future in futures:
                self._await(future)
            return [result for batch in self._client.gather(futures) for result in batch]
        except CancelledError as error:
            raise self._lost("its scheduler") from error

    def _await(self, future: Future) -> None:
        """Dask gives a lost worker's tasks to another, and with none left would wait for ever."""
        while not future.done():
            with suppress(TimeoutError):
                future.exception(_WATCH_SECONDS)
                return
            try:
                self._client.wait_for_workers(1, timeout=VACANT_SECONDS)
            except OSError as error:
                vacant = isinstance(error, TimeoutError)
                raise self._lost("all its workers" if vacant else "its scheduler") from error

    def _lost(self, what: str) -> FetchError:
        return FetchError(f"The Dask cluster at {self._address} lost {what}.")

    def _evict(self) -> None:
        if self._client.status == "running":
            with suppress(OSError, ValueError):  # a lost worker must not hide the result
                self._client.unregister_worker_plugin(self._name)
