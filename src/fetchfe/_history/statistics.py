"""What can be asked of the rows in a window, each declared once.

The function computes the statistic for all rows at once, and the Python export copies it. What it
gives for an empty window is ignored.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fetchfe._history.clock import DAY
from fetchfe._table.values import Floats, Indices

if TYPE_CHECKING:  # it loads Numba, which parsing a formula does not need
    from fetchfe._history.timeline import Sweep


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    compute: Callable[["Sweep"], Any]
    sentence: str
    """Plain words, with {x} for the column, {rows} for those in the window and {day} for a unit."""
    sql: str
    """An aggregate in PostgreSQL of :x and :age, which are NULL outside the window."""
    reads: Literal["rows", "number", "key", "condition"] = "number"
    """With "condition", x says whether a row meets the filter, which then leaves out no row."""
    window: Literal["last", "back", "half_life"] = "last"
    """The window is the latest rows; or the one time so far back; or the unit of the ages."""
    spans: tuple[str, ...] = ("time", "rows")
    """The kinds of window that the search tries."""
    empty: float = np.nan
    timed: bool = False
    complexity: float = 0.5
    prior: float = 1.0

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)


STATISTICS: dict[str, Statistic] = {}


def statistic(*facts: Any, **named: Any) -> Callable[[Any], Statistic]:
    def declare(compute: Callable[["Sweep"], Any]) -> Statistic:
        name = compute.__name__.removeprefix("past_")
        STATISTICS[name] = Statistic(name, compute, *facts, **named)
        return STATISTICS[name]

    return declare


def _registered(name: str) -> Statistic:
    return STATISTICS[name]


@statistic("the number of {rows}", "COUNT(:x)", "rows", spans=("time",), empty=0, prior=3)
def past_count(sweep: "Sweep") -> Indices:
    return sweep.counts


@statistic(
    "the number of distinct times of {rows}",
    "COUNT(DISTINCT :age)",
    "rows",
    spans=("time",),
    empty=0,
    timed=True,
    complexity=0.75,
)
def past_count_times(sweep: "Sweep") -> Indices:
    return sweep.times()


@statistic("the total {x} of {rows}", "SUM(:x)", empty=0, prior=2)
def past_sum(sweep: "Sweep") -> Floats:
    return sweep.sums()


@statistic("the mean {x} of {rows}", "AVG(:x)", prior=3)
def past_mean(sweep: "Sweep") -> Floats:
    return sweep.sums() / sweep.counts


@statistic(
    "the standard deviation of {x} among {rows}",
    # Equal values give exactly 0, not a rounding error that a ratio would blow up.
    "CASE WHEN MAX(:x) > MIN(:x) THEN STDDEV_SAMP(:x) WHEN COUNT(:x) > 1 THEN 0e0 END",
    complexity=1,
)
def past_std(sweep: "Sweep") -> Floats:
    return np.sqrt(sweep.comoments("x", "x") / (sweep.counts - 1))


@statistic("the lowest {x} of {rows}", "MIN(:x)", complexity=0.75)
def past_min(sweep: "Sweep") -> Floats:
    return sweep.extremes(-1)


@statistic("the highest {x} of {rows}", "MAX(:x)", complexity=0.75)
def past_max(sweep: "Sweep") -> Floats:
    return sweep.extremes(1)


@statistic(
    "the number of distinct {x} among {rows}", "COUNT(DISTINCT :x)", "key", empty=0, complexity=0.75
)
def past_distinct(sweep: "Sweep") -> Floats:
    return sweep.distinct()


@statistic("the share with {x} among {rows}", "AVG(:x)", "condition", prior=2)
def past_share(sweep: "Sweep") -> Floats:
    return sweep.sums() / sweep.counts


@statistic("the {x} of {rows}", "AVG(:x)", window="back", timed=True, prior=2)
def past_latest(sweep: "Sweep") -> Floats:
    return sweep.sums() / sweep.counts  # of the rows that share that time


@statistic(
    "the {day}s since {rows}", "MIN(:age)", "rows", window="back", spans=("rows",), timed=True
)
def past_days_since(sweep: "Sweep") -> Floats:
    return sweep.ages(sweep.stop - 1)


@statistic(
    "the {day}s since the first of {rows}",
    "MAX(:age)",
    "rows",
    spans=(),
    timed=True,
    complexity=0.75,
)
def past_days_since_first(sweep: "Sweep") -> Floats:
    return sweep.ages(sweep.start)


@statistic(
    "the trend a {day} in {x} among {rows}",
    "CASE WHEN MAX(:age) > MIN(:age) THEN"
    " CASE WHEN MAX(:x) > MIN(:x) THEN REGR_SLOPE(:x, -:age) ELSE 0e0 END END",
    timed=True,
    complexity=1,
)
def past_trend(sweep: "Sweep") -> Floats:
    slope = sweep.comoments("x", "time") / sweep.comoments("time", "time")
    return np.where(sweep.times() > 1, slope * DAY, np.nan)


@statistic(
    "the decaying mean {x} of {rows}",
    # PostgreSQL raises an error where a weight would round to zero.
    "SUM(:x * POWER(0.5e0, CASE WHEN :age > 200 THEN 200 ELSE :age END))"
    " / SUM(POWER(0.5e0, CASE WHEN :age > 200 THEN 200 ELSE :age END))",
    window="half_life",
    timed=True,
    complexity=0.75,
    prior=3,
)
def past_decayed_mean(sweep: "Sweep") -> Floats:
    return sweep.decayed()
