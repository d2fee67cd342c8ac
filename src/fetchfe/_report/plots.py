"""The page's plots: what each shows, and where that lies in the SVG of `plot.svg.jinja`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fetchfe._fit.findings import Findings
from fetchfe._fit.profiles import Profile, Profiles
from fetchfe._report.wording import counted, share, signed
from fetchfe._table.values import Floats

_RIGHT, _TOP, _BOTTOM = 425, 8, 196  # of the axes, in a picture of 440 by 220
_LETTER_WIDTH = 7.5
_ROOM_FOR_LABELS = 34  # characters along the horizontal axis
_MOST_TICKS = 6
_MOST_SIZES = 15  # labelled along a path


@dataclass(frozen=True)
class Plot:
    """Dots that a line joins. `y` has a column for each series."""

    title: str
    description: str  # for those who cannot see it
    x: Floats
    y: Floats
    ticks: dict[float, str]
    unit: str = ""
    caption: str = ""
    legend: Sequence[str] = ()
    radii: Floats | float = 3.0
    joined: int | None = None  # so many of the first dots, or else all
    average: float | None = None  # a dashed line across
    marked: float | None = None  # a dashed line down

    @cached_property
    def levels(self) -> dict[float, str]:
        return _round_ticks(*self._heights, self.unit)

    @cached_property
    def left(self) -> float:
        return _LETTER_WIDTH * (2 + max(map(len, self.levels.values())))

    def across(self, x: float) -> float:
        ends = _padded([*self.x, *self.ticks, self.marked], 1 / 20)
        return round(float(np.interp(x, ends, (self.left, _RIGHT))), 1)

    def down(self, y: float) -> float:
        return round(float(np.interp(y, self._heights, (_BOTTOM, _TOP))), 1)

    def dots(self, series: int) -> list[tuple[float, float, float]]:
        """Each one's centre and radius, if it has a height."""
        dots = np.broadcast(self.x, self.y[:, series], self.radii)
        return [(self.across(x), self.down(y), round(r, 1)) for x, y, r in dots if np.isfinite(y)]

    @cached_property
    def _heights(self) -> tuple[float, float]:
        return _padded([*self.y.flat, self.average], 1 / 10)


def feature_plot(profiles: Profiles, name: str, target: str) -> Plot | None:
    """Evenly spaced groups, so that outliers squeeze nothing. A larger dot is more rows."""
    if (groups := profiles.features.get(name)) is None:
        return None
    title, known = _outcome(target, profiles), groups.known
    places = np.arange(len(groups.positions), dtype=float)
    places[known:] += known / 6  # the rows where it is missing stand apart
    labels = numerals(groups.positions[:known].tolist())
    fitting = max(1, _ROOM_FOR_LABELS // (2 + max(map(len, labels), default=0)))
    ticks = dict([*zip(places, labels, strict=False)][:: max(1, math.ceil(known / fitting))])
    is_single, scale = len(groups.overall) == 1, 100 if profiles.classes else 1
    description = f"{title}, plotted against the feature."
    if is_single and known > 1:
        first, last = numerals(groups.means[[0, known - 1], 0].tolist())
        description = f"{title} is {first} where the feature is lowest and {last} where highest."
    return Plot(
        title,
        description,
        places,
        groups.means * scale,
        ticks | dict.fromkeys(places[known:], "missing"),
        unit="%" if profiles.classes else "",
        caption=_caption(groups, profiles.rows),
        legend=profiles.labels if profiles.classes > 2 else (),
        radii=np.sqrt(4 + 16 * groups.rows / groups.rows.max()),
        joined=known,
        average=groups.overall[0] * scale if is_single else None,
    )


def path_plot(path: Sequence[tuple[int, float]], chosen: int) -> Plot | None:
    """The plan's size is a line and no dot, since a path can skip it."""
    if len(path) < 2:
        return None
    points, most = np.array(path), max(max(path)[0], chosen)
    stride = math.ceil(most / _MOST_SIZES)
    return Plot(
        "Searched gain by number of features",
        f"The searched gain is {', '.join(f'{signed(gain)} with {n}' for n, gain in path[1:])}.",
        points[:, 0],
        points[:, 1:],
        {size: str(size) for size in range(chosen % stride, most + 1, stride)},
        unit="%",
        caption=f"The dashed line marks this plan, which adds {counted(chosen, 'feature')}.",
        marked=chosen,
    )


def progress_plots(findings: Findings) -> list[Plot]:
    if len(history := findings.history) < 2:
        return []
    seconds = np.array([epoch.seconds for epoch in history])
    series: dict[str, list[float]] = {
        "Best searched score (higher is better)": [epoch.searched_score for epoch in history],
        "Distinct candidates screened": [epoch.candidates for epoch in history],
    }
    return [
        Plot(
            title,
            "From {} to {}.".format(*numerals([values[0], values[-1]])),
            seconds,
            np.transpose([values]),
            _round_ticks(0, seconds.max() or 1, " s"),
        )
        for title, values in series.items()
    ]


def numerals(values: Sequence[float]) -> list[str]:
    """The values with three digits, or as many more as tell them apart."""
    for digits in range(3, 18):
        labels = [_numeral(value, digits) for value in values]
        if len(set(labels)) == len(set(values)):
            break
    return labels


def _numeral(value: float, digits: int) -> str:
    if 1 <= abs(value) < 1e9:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{value + 0.0:{',' if abs(value) >= 1e4 else ''}.{digits}g}".replace("-", "−")


def _round_ticks(low: float, high: float, unit: str) -> dict[float, str]:
    """At the multiples of 1, 2 or 5 times a power of ten."""
    rough = (high - low) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(rough))
    step = min(power * n for n in (1, 2, 5, 10, 20) if power * n >= rough)
    ticks = [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return {tick: _numeral(tick, 14) + unit for tick in ticks}  # further digits are noise


def _padded(values: Sequence[float | None], margin: float) -> tuple[float, float]:
    """The ends of an axis that shows these values, with a share of their range to spare."""
    known = [value for value in values if value is not None and abs(value) < 1e300] or [0.0]
    spare = margin * ((max(known) - min(known)) or abs(known[0]) or 1)
    return min(known) - spare, max(known) + spare


def _outcome(target: str, profiles: Profiles) -> str:
    if not profiles.classes:
        return f"Mean {target}"
    if len(profiles.labels) == 1:
        return f"Share of {target} = {profiles.labels[0]}"
    if len(profiles.labels) < profiles.classes:
        return f"Share of the {len(profiles.labels)} commonest classes of {target}"
    return f"Share of each class of {target}"


def _caption(groups: Profile, rows: int) -> str:
    missing, hidden = groups.rows[groups.known :].sum(), rows - groups.rows.sum()
    if missing == rows:
        return "Missing in all of the sampled rows."
    parts = []
    if groups.known and not groups.exact:
        parts.append("By the feature's middle value in groups of rows, low to high.")
    elif groups.known == 1 and not hidden:
        parts.append("The feature has one value in the sampled rows.")
    elif groups.known:
        parts.append("By value of the feature.")
    if missing:
        parts.append(f"Missing in {share(missing / rows)} of rows.")
    if hidden:
        parts.append(f"Groups too small to show hold {counted(hidden, 'row')}.")
    return " ".join(parts)
