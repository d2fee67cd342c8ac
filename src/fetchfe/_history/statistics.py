"""What can be asked of the rows in a window, each declared once.

The function is the definition. It gets the known values of one row's window, which is not empty,
and their ages in days. Tests hold the compiled form and the exports to it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fetchfe._table.values import Floats

if TYPE_CHECKING:
    from fetchfe._history.sweeps import Sweep


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    define: Callable[[Floats, Floats], float]
    compute: Callable[["Sweep"], Any]
    """For all rows at once. What it gives for an empty window is ignored."""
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
    def declare(define: Callable[[Floats, Floats], float]) -> Statistic:
        name = define.__name__.removeprefix("past_")
        STATISTICS[name] = Statistic(name, define, *facts, **named)
        return STATISTICS[name]

    return declare


def _registered(name: str) -> Statistic:
    return STATISTICS[name]


@statistic(
    lambda s: s.counts,
    "the number of {rows}",
    "COUNT(:x)",
    "rows",
    spans=("time",),
    empty=0,
    prior=3,
)
def past_count(x: Floats, age: Floats) -> float:
    return len(x)


@statistic(
    lambda s: s.times(),
    "the number of distinct times of {rows}",
    "COUNT(DISTINCT :age)",
    "rows",
    spans=("time",),
    empty=0,
    timed=True,
    complexity=0.75,
)
def past_count_times(x: Floats, age: Floats) -> float:
    return len(np.unique(age))


@statistic(lambda s: s.sums(), "the total {x} of {rows}", "SUM(:x)", empty=0, prior=2)
def past_sum(x: Floats, age: Floats) -> float:
    return x.sum()


@statistic(lambda s: s.means(), "the mean {x} of {rows}", "AVG(:x)", prior=3)
def past_mean(x: Floats, age: Floats) -> float:
    return x.mean()


@statistic(
    lambda s: s.deviations(),
    "the standard deviation of {x} among {rows}",
    # Equal values give exactly 0, not a rounding error that a ratio would blow up.
    "CASE WHEN MAX(:x) > MIN(:x) THEN STDDEV_SAMP(:x) WHEN COUNT(:x) > 1 THEN 0e0 END",
    complexity=1,
)
def past_std(x: Floats, age: Floats) -> float:
    return (x - x[0]).std(ddof=1) if len(x) > 1 else np.nan


@statistic(lambda s: s.extremes(-1), "the lowest {x} of {rows}", "MIN(:x)", complexity=0.75)
def past_min(x: Floats, age: Floats) -> float:
    return x.min()


@statistic(lambda s: s.extremes(1), "the highest {x} of {rows}", "MAX(:x)", complexity=0.75)
def past_max(x: Floats, age: Floats) -> float:
    return x.max()


@statistic(
    lambda s: s.distinct(),
    "the number of distinct {x} among {rows}",
    "COUNT(DISTINCT :x)",
    "key",
    empty=0,
    complexity=0.75,
)
def past_distinct(x: Floats, age: Floats) -> float:
    return len(np.unique(x))


@statistic(lambda s: s.means(), "the share with {x} among {rows}", "AVG(:x)", "condition", prior=2)
def past_share(x: Floats, age: Floats) -> float:
    return x.mean()


@statistic(lambda s: s.means(), "the {x} of {rows}", "AVG(:x)", window="back", timed=True, prior=2)
def past_latest(x: Floats, age: Floats) -> float:
    return x.mean()  # of the rows that share that time


@statistic(
    lambda s: s.ages(s.stop - 1),
    "the {day}s since {rows}",
    "MIN(:age)",
    "rows",
    window="back",
    spans=("rows",),
    timed=True,
)
def past_days_since(x: Floats, age: Floats) -> float:
    return age.min()


@statistic(
    lambda s: s.ages(s.start),
    "the {day}s since the first of {rows}",
    "MAX(:age)",
    "rows",
    spans=(),
    timed=True,
    complexity=0.75,
)
def past_days_since_first(x: Floats, age: Floats) -> float:
    return age.max()


@statistic(
    lambda s: s.slopes(),
    "the trend a {day} in {x} among {rows}",
    "CASE WHEN MAX(:age) > MIN(:age) THEN"
    " CASE WHEN MAX(:x) > MIN(:x) THEN REGR_SLOPE(:x, -:age) ELSE 0e0 END END",
    timed=True,
    complexity=1,
)
def past_trend(x: Floats, age: Floats) -> float:
    day = age.mean() - age
    return day @ (x - x[0]) / (day @ day) if np.ptp(age) else np.nan


@statistic(
    lambda s: s.decayed(),
    "the decaying mean {x} of {rows}",
    # PostgreSQL raises an error where a weight would round to zero.
    "SUM(:x * POWER(0.5e0, CASE WHEN :age > 200 THEN 200 ELSE :age END))"
    " / SUM(POWER(0.5e0, CASE WHEN :age > 200 THEN 200 ELSE :age END))",
    window="half_life",
    timed=True,
    complexity=0.75,
    prior=3,
)
def past_decayed_mean(x: Floats, age: Floats) -> float:
    """Here an age counts half-lives from the latest row."""
    return x @ 0.5**age / (0.5**age).sum()
