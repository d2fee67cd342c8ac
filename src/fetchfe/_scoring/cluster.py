"""Scoring on Dask workers. Each gets the context once, also one that joins or restarts later."""

import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any

from distributed import Client, WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from fetchfe._errors import FetchError

_CONNECT_SECONDS = 10


class _Resident(WorkerPlugin):
    def __init__(self, context: Any) -> None:
        self.context = context

    def setup(self, worker: Any) -> None:
        self._limits = threadpool_limits(1)

    def teardown(self, worker: Any) -> None:
        self._limits.restore_original_limits()


def _run(name: str, function: Callable[..., Any], tasks: "_Opaque") -> list[Any]:
    context = get_worker().plugins[name].context  # type: ignore[attr-defined]
    return [function(context, *task) for task in tasks]


class Cluster:
    def __init__(self, stack: ExitStack, address: str, context: Any) -> None:
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._client = stack.enter_context(client)
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise FetchError(f"No Dask scheduler with workers is at {address}: {error}") from error
        self._name = f"fetchfe-{uuid.uuid4().hex}"
        client.register_plugin(_Resident(context), name=self._name)
        stack.callback(self._evict)
        self.width = sum(client.nthreads().values())

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Tasks travel in batches, since most take less time than a message."""
        tasks = list(tasks)
        size = max(1, len(tasks) // (2 * self.width))
        futures = [
            self._client.submit(
                _run, self._name, function, _Opaque(tasks[i : i + size]), pure=False
            )
            for i in range(0, len(tasks), size)
        ]
        return [result for batch in self._client.gather(futures) for result in batch]

    def _evict(self) -> None:
        with suppress(OSError, ValueError):  # a lost worker must not hide the result
            self._client.unregister_worker_plugin(self._name)


class _Opaque:
    """Keeps Dask from searching nested tuples for tasks of its own."""

    def __init__(self, tasks: list[tuple[Any, ...]]) -> None:
        self._tasks = tasks

    def __iter__(self) -> Any:
        return iter(self._tasks)
