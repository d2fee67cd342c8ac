"""The records that an epoch leaves. The epoch itself is in `loop.py`."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Epoch:
    """A row of `history_`. Scores come from the folds that were searched, so they flatter."""

    epoch: int
    seconds: float
    candidates: int  # distinct ones screened so far
    features: int  # in the best feature set so far
    searched_score: float  # the proxy's, for that set; higher is better
    mean_reward: float
    mean_credit: float
    entropy: float
    kl: float
    clip_fraction: float


class Verdict(NamedTuple):
    """On a formula that was tried. Its `effect` is estimated, in percent of the error."""

    effect: float
    reason: str
