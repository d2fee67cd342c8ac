"""The page's plots, drawn without pyplot.

They hold numbers only. Names and classes go in the captions and legends of the page, where no
font lacks their letters and nothing reads them as math text.
"""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fetchfe._fit.profiles import Profile

COLOURS = (
    *("#2563c9", "#e07b1a", "#17916b", "#c9407a", "#7a55c7"),
    *("#1fa6c4", "#8c5a35", "#a3a119", "#d23b32", "#556070"),
)
_INK, _RULE, _GRID = "#556070", "#9aa4b2", "#e6e9ee"
_MOST_TICKS = 5
_MOST_SIZES = 15  # labelled along a path
_ALL_DIGITS = 14  # of a round number, short of floating point's noise
_ROOM_FOR_LABELS = 34  # characters along the horizontal axis
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def profile_plot(profile: Profile, shares: bool) -> Figure:
    """Evenly spaced groups, so that outliers squeeze nothing. A larger dot is more rows."""
    axes, known = _axes(), profile.known
    places = np.arange(len(profile.positions), dtype=float)
    places[known:] += known / 6
    areas = 8 + 34 * profile.rows / profile.rows.max()
    scale = 100 if shares else 1
    for means, colour in zip(profile.means.T * scale, COLOURS, strict=False):
        axes.plot(places[:known], means[:known], color=colour, linewidth=1.5)
        axes.scatter(places, means, s=areas, color=colour, linewidths=0, zorder=3)
    if len(profile.overall) == 1:
        axes.axhline(profile.overall[0] * scale, color=_RULE, linewidth=1, linestyle=(0, (4, 3)))

    ticks, labels = _group_ticks(profile.positions[:known].tolist())
    if known < len(places):
        ticks, labels = [*ticks, places[-1]], [*labels, "missing"]
    margin = 0.5 + places[-1] / 30
    axes.set_xlim(-margin, places[-1] + margin)
    return _finished(axes, ticks, labels, "%" if shares else "")


def progress_plot(seconds: Sequence[float], values: Sequence[float]) -> Figure:
    axes = _axes()
    axes.plot(seconds, values, color=COLOURS[0], drawstyle="steps-post", linewidth=1.5)
    axes.scatter(seconds[-1:], values[-1:], s=30, color=COLOURS[0], linewidths=0, zorder=3)
    axes.set_xlim(0, 1.05 * max(seconds) or 1)
    ticks = _round_ticks(*axes.get_xlim())
    return _finished(axes, ticks, [f"{_numeral(tick, _ALL_DIGITS)} s" for tick in ticks], "")


def path_plot(sizes: Sequence[int], gains: Sequence[float], chosen: int) -> Figure:
    """The plan's size is a line and no dot, since a path can skip it."""
    axes, most = _axes(), max(*sizes, chosen, 1)
    axes.plot(sizes, gains, color=COLOURS[0], linewidth=1.5)
    axes.scatter(sizes, gains, s=20, color=COLOURS[0], linewidths=0, zorder=3)
    axes.axvline(chosen, color=COLOURS[1], linewidth=1.5, linestyle=(0, (4, 3)))
    axes.set_xlim(-most / 30, most + most / 30)
    stride = -(-most // _MOST_SIZES)
    ticks = range(chosen % stride, most + 1, stride)
    return _finished(axes, ticks, list(map(str, ticks)), "%")


def data_uri(figure: Figure) -> str:
    """As an image of its own, a plot shares no ids or styles with the page."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", transparent=True, metadata=_NO_METADATA)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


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


def _group_ticks(positions: list[float]) -> tuple[list[float], list[str]]:
    """Every so many groups: as many as leave their labels room."""
    labels = numerals(positions)
    fitting = max(1, _ROOM_FOR_LABELS // (2 + max(map(len, labels), default=0)))
    stride = max(1, -(-len(labels) // fitting))
    return list(range(0, len(labels), stride)), labels[::stride]


def _round_ticks(low: float, high: float) -> list[float]:
    ticks = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]


def _axes() -> Axes:
    figure = Figure(figsize=(4.4, 2.2))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.margins(y=0.1)
    # Matplotlib's tick objects take most of a small plot's time, so `_finished` draws the scales.
    axes.set_axis_off()
    return axes


def _finished(axes: Axes, ticks: Sequence[float], labels: Sequence[str], unit: str) -> Figure:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    levels = _round_ticks(bottom, top)
    level_labels = [f"{_numeral(level, _ALL_DIGITS)}{unit} " for level in levels]
    axes.hlines(levels, left, right, color=_GRID, linewidth=0.8, zorder=0)
    axes.hlines(bottom, left, right, color=_RULE, linewidth=0.8, clip_on=False)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    for level, label in zip(levels, level_labels, strict=True):
        _write(axes, left, level, label, "right", "center")
    for tick, label in zip(ticks, labels, strict=True):
        _write(axes, tick, bottom - (top - bottom) / 25, label, "center", "top")
    gutter = 0.02 + 0.018 * max(map(len, level_labels), default=0)
    axes.set_position((gutter, 0.12, 0.97 - gutter, 0.85))
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _write(axes: Axes, x: float, y: float, text: str, across: str, down: str) -> None:
    axes.text(x, y, text, ha=across, va=down, color=_INK, size=9, usetex=False, parse_math=False)
