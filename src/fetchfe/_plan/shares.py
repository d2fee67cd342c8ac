"""The one test behind every finding: whether a share of the new rows differs from training's."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# Sizes are Cohen's h, the difference in 2 arcsin(√share), which is as telling at any share.
NOTABLE = 0.4  # from 0% to 4%, from 10% to 25%, or from 50% to 69%
GROSS = math.pi / 2  # from none to half

_FALSE_ALARMS = 0.001  # the share of batches like the training rows that may have a finding
_TESTS_A_COLUMN = 10


@dataclass(frozen=True)
class Test:
    """A difference counts if it has the `size`, and sampling gives it with less than `chance`."""

    chance: float
    size: float = NOTABLE
    fault_size: float = 0.0  # for what no drift explains, such as a column with no value left

    @classmethod
    def over(cls, columns: int) -> "Test":
        return cls(_FALSE_ALARMS / (_TESTS_A_COLUMN * max(columns, 1)))

    @property
    def gross(self) -> "Test":
        return Test(self.chance, GROSS, GROSS)

    @property
    def of_faults(self) -> "Test":
        return Test(self.chance, self.fault_size)

    def rose(self, old: int, of_old: int, new: int, of_new: int) -> bool:
        old = min(old, of_old)
        return new * of_old > old * of_new and self.moved([old], of_old, [new], of_new) is not None

    def fell(self, old: int, of_old: int, new: int, of_new: int) -> bool:
        return self.rose(of_old - old, of_old, of_new - new, of_new)

    def beyond(self, old: int, of_old: int, new: int, times: float) -> bool:
        """Whether all `new` values can lie so many `times` beyond a bound that `old` ones passed.

        It takes the tail to be no heavier than Cauchy's, in which twice as far is half as likely.
        """
        return min((old + new) / (of_old + new) / times, 1.0) ** new < self.chance

    def moved(self, old: ArrayLike, of_old: int, new: ArrayLike, of_new: int) -> int | None:
        """Which of these counts differs most, of those that pass Fisher's exact test."""
        before, after = np.asarray(old), np.asarray(new)
        if min(of_old, of_new, len(before)) < 1:
            return None
        sizes = 2 * (np.arcsin(np.sqrt(after / of_new)) - np.arcsin(np.sqrt(before / of_old)))
        for i in np.argsort(-np.abs(sizes), kind="stable").tolist():
            if abs(sizes[i]) < self.size:
                break
            from scipy.stats import hypergeom  # slow to load, and ordinary batches seldom need it

            drawn = of_old + of_new, before[i] + after[i], of_new
            tail = (
                hypergeom.sf(after[i] - 1, *drawn)
                if sizes[i] > 0
                else hypergeom.cdf(after[i], *drawn)
            )
            if tail * len(before) < self.chance:
                return i
        return None
