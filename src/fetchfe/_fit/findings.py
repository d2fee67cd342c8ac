"""What a search tells its user, while it runs and afterwards.

Pickles of version 0.1.0 name `Findings` and `Epoch` in this module, so they stay here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from fetchfe._fit.profiles import Profiles
from fetchfe._plan.contents import Contents
from fetchfe._search.epoch import Epoch
from fetchfe._table.schema import Field
from fetchfe._table.target import Target

if TYPE_CHECKING:  # showing a plan must not load the search's libraries
    from fetchfe._rows.protected import Proxy


class Listener:
    """Hears of a search's progress. This one stays silent."""

    def started(self, fields: Sequence[Field], target: Target, model: str, metric: str) -> None:
        """The table has been read, and nothing searched yet."""

    def linked(self, lines: Sequence[str]) -> None:
        """How the tables link, which may have been inferred."""

    def progressed(self, stage: str, done: float, latest: Epoch | None) -> None:
        """`done` is the share of the budget that is spent, from 0 to 1."""

    def stopped(self) -> None:
        """The fit has ended, also if by an error."""


class Tried(NamedTuple):
    """A row of `tried_`. The `effect` is the policy's estimate, in percent of the error."""

    formula: str
    effect: float
    reason: str


@dataclass(frozen=True)
class Findings:
    """Everything that the report shows, as plain data that holds no row of the table."""

    contents: Contents
    metric: str
    seconds: float
    stopped_by: str  # such as "time budget" or "interrupt"; the report has words for each
    history: list[Epoch]
    contributions: dict[str, float]  # per new column: its share of their importance; NaN if unknown
    searched: tuple[float, float] | None  # paper preset: the raw table's score, and the plan's
    warnings: list[str]
    skipped: int  # feature sets that made the model fail
    favoured: dict[str, dict[str, int]]  # input column -> operator or action -> times chosen
    profiles: Profiles  # for the plots
    path: tuple[tuple[int, float], ...] = ()  # by number of features, the searched gain in percent
    proxies: tuple["Proxy", ...] = ()  # of the protected columns, the strongest first
    folds: int = 0  # outer folds that were run
    found_again: dict[str, int] = field(default_factory=dict)  # per new column: in so many of them
    tried: tuple[Tried, ...] = ()  # the kept formulas, then the others by effect
