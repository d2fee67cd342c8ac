"""All that a search carries from one epoch to the next, besides the policy."""

from dataclasses import dataclass, field

import numpy as np

from fetchfe._rows.sample import FeatureSet
from fetchfe._search.epoch import Epoch, Verdict


@dataclass(frozen=True, eq=False)
class State:
    """Replaced whole after each epoch, so that an interrupt never leaves it half changed."""

    features: FeatureSet  # the best so far
    candidates: FeatureSet = ()  # promising formulas outside it, to try again and to build on
    idle: int = 0  # the latest epochs that found no better set
    tried: dict[str, Verdict] = field(default_factory=dict)  # by formula
    runners_up: dict[FeatureSet, float] = field(default_factory=dict)  # with their proxy scores
    screened: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # sorted hashes
    favoured: dict[str, dict[str, int]] = field(default_factory=dict)  # draws by input and action
    history: tuple[Epoch, ...] = ()

    @property
    def epoch(self) -> int:
        """The next one to run."""
        return len(self.history)
