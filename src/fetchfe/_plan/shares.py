"""The test behind every finding: whether a share of the new rows differs from training's."""

import math
from typing import NamedTuple

# Sizes are Cohen's h, the difference in 2 arcsin(√share), which is as telling at any share.
ANY = 0.0  # for a fault that no drift explains, such as a column with no value left
NOTABLE = 0.4  # from 0% to 4%, from 10% to 25%, or from 50% to 69%
GROSS = math.pi / 2  # from none to half

_FALSE_ALARMS = 0.001  # the share of batches like the training rows that may have a finding
_TESTS_A_COLUMN = 20


class Share(NamedTuple):
    """How many of the new rows have some trait, and how many of the training rows had it."""

    new: int
    of_new: int
    old: int
    of_old: int

    @property
    def rest(self) -> "Share":
        """The rows without the trait."""
        return Share(self.of_new - self.new, self.of_new, self.of_old - self.old, self.of_old)

    @property
    def size(self) -> float:
        """Positive if the share rose."""
        if not (self.of_new and self.of_old):
            return 0.0
        shares = self.new / self.of_new, min(self.old / self.of_old, 1)
        new, old = (math.asin(math.sqrt(share)) for share in shares)
        return 2 * (new - old)

    def of(self, what: str) -> str:
        new, old = percent(self.new, self.of_new), percent(self.old, self.of_old)
        return f"{new} of {what}, against {old} in training."


class Test(NamedTuple):
    """Fisher's exact test at the level `chance`, which ignores differences below `least`."""

    chance: float
    least: float = ANY

    @classmethod
    def over(cls, columns: int) -> "Test":
        return cls(_FALSE_ALARMS / (_TESTS_A_COLUMN * max(columns, 1)))

    @property
    def gross(self) -> "Test":
        return Test(self.chance, GROSS)

    def rose(self, share: Share, size: float = NOTABLE) -> bool:
        if share.size <= max(size, self.least):
            return False
        from scipy.stats import fisher_exact  # slow to load, and ordinary batches seldom need it

        counts = [[share.new, share.rest.new], [share.old, share.rest.old]]
        return bool(fisher_exact(counts, alternative="greater").pvalue < self.chance)

    def moved(self, share: Share) -> bool:
        return self.rose(share) or self.rose(share.rest)


def percent(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    share = 100 * part / max(whole, 1)
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "under 0.1%" if share < 1 else "over 99.9%"
    return f"{share:.{int(0 < share < 1 or 99 < share < 100)}f}%"
