"""The clock and the epoch limit."""

import math
import time


class Budget:
    """Without a time limit every amount of time is infinite, so no choice depends on the clock."""

    def __init__(self, seconds: float | None, epochs: int | None) -> None:
        self.seconds = math.inf if seconds is None else float(seconds)
        self.epochs = math.inf if epochs is None else epochs
        self._start = time.time()

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def deadline(self) -> float:
        return self._start + self.seconds

    def spent(self) -> float:
        return time.time() - self._start

    def left(self) -> float:
        return self.deadline - time.time()

    def charge(self, seconds: float) -> None:
        """Count time spent elsewhere, as before a resume; or, if negative, give it back."""
        self._start -= seconds

    def done(self, epoch: int) -> float:
        return min(1.0, max(self.spent() / self.seconds, epoch / max(self.epochs, 1)))
