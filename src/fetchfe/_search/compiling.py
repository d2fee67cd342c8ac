"""Stopping a budget's clock while kernels compile, which they do once after installation."""

import time
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from fetchfe._search.budget import Budget


class _Refund(event.Listener):
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._starts: list[float] = []  # compiling one kernel compiles those that it calls

    def on_start(self, _: event.Event) -> None:
        self._starts.append(time.time())

    def on_end(self, _: event.Event) -> None:
        if len(self._starts) == 1:
            self._budget.charge(self._starts[0] - time.time())
        del self._starts[-1:]


def compiling_is_free(budget: Budget) -> AbstractContextManager[Any]:
    return event.install_listener("numba:compile", _Refund(budget))
