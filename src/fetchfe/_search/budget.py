"""The clock: what each stage costs, and whether there is time for it. Nothing else reads one."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from numba.core import event


@dataclass(frozen=True)
class Deadline:
    """Called, it says whether it has passed. It can travel to a worker."""

    moment: float

    def __call__(self) -> bool:
        return time.time() > self.moment


class Budget:
    """Without a time limit every amount of time is infinite, so no choice depends on the clock."""

    def __init__(self, seconds: float | None, epochs: float | None) -> None:
        self.seconds = math.inf if seconds is None else float(seconds)
        self.epochs = math.inf if epochs is None else max(epochs, 1)
        self.reserved = 0.0  # seconds held back for later stages
        self._start = time.time()
        self.costs: dict[str, float] = {}  # seconds, by stage

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def grace(self) -> float:
        """Seconds that a fit of the user's model may overrun, rather than lose the plan."""
        return 0.08 * self.seconds

    def spent(self) -> float:
        return time.time() - self._start

    def left(self) -> float:
        return self.seconds - self.spent() - self.reserved

    def done(self, epoch: int) -> float:
        return min(1.0, max(self.spent() / self.seconds, epoch / self.epochs))

    def charge(self, seconds: float) -> None:
        """Count time spent elsewhere, as before a resume; or, if negative, give it back."""
        self._start -= seconds

    @contextmanager
    def measure(self, stage: str, count: float = 1) -> Iterator[None]:
        """Note how long the stage took, to run `count` times."""
        started = self.spent()
        yield
        self.costs[stage] = (self.spent() - started) / count

    def cost(self, **counts: float) -> float:
        """Seconds to run each stage so many times, going by its last run."""
        return sum(self.costs.get(stage, 0.0) * count for stage, count in counts.items())

    def allows(self, **counts: float) -> bool:
        return self.cost(**counts) < self.left()

    def allows_epoch(self) -> bool:
        """The least of one: a step, two batches of trials, and the new residuals."""
        return self.allows(step=1, batch=2, cv=1)

    def deadline(self, share: float = math.inf, grace: float = 0.0) -> Deadline:
        """After that share of the budget, or once only the reserve is left, plus `grace`."""
        return Deadline(time.time() + min(share * self.seconds, self.left()) + grace)

    def compiling_is_free(self) -> AbstractContextManager[Any]:
        """Stop the clock while kernels compile, which they do once after installation."""
        return event.install_listener("numba:compile", _Refund(self))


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
