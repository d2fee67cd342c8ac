"""The parts of the page as plain data, which the templates only lay out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from fetchfe._fit.findings import Findings
from fetchfe._fit.profiles import Profile, Profiles
from fetchfe._plan.contents import Gain
from fetchfe._report import plots, wording
from fetchfe._search.epoch import Epoch

_MOST_COLUMNS = 15
_MOST_ACTIONS = 10


@dataclass(frozen=True)
class Plot:
    source: str
    title: str
    description: str  # for those who cannot see it
    caption: str = ""
    legend: tuple[tuple[str, str], ...] = ()  # a class and its colour


@dataclass(frozen=True)
class Ruler:
    """Where a gain's figures lie on a line, in percent of its length."""

    zero: float
    low: float
    estimate: float
    high: float


@dataclass(frozen=True)
class Choices:
    """How often the policy drew the commonest actions for the commonest columns."""

    actions: list[str]
    counts: dict[str, list[int]]  # per column, in the order of `actions`
    most: int
    all_columns: int
    all_actions: int


def ruler(gain: Gain) -> Ruler:
    marks = (0.0, gain.low, gain.estimate, gain.high)
    length = (max(marks) - min(marks)) or 1.0
    return Ruler(*(10 + 80 * (mark - min(marks)) / length for mark in marks))


def scores(gain: Gain | None) -> tuple[str, str] | None:
    """The metric without the plan and with it, which older plans lack."""
    if gain is None or gain.before is None or gain.after is None:
        return None
    return wording.scores(gain.before, gain.after)


def feature_plot(findings: Findings, name: str) -> Plot | None:
    profiles = findings.profiles
    if (groups := profiles.features.get(name)) is None:
        return None
    title = _outcome(findings.contents.about.target, profiles)
    return Plot(
        plots.data_uri(plots.profile_plot(groups, shares=bool(profiles.classes))),
        title,
        _description(groups, title),
        _caption(groups, profiles.rows),
        tuple(zip(profiles.labels, plots.COLOURS, strict=False)) if profiles.classes > 2 else (),
    )


def path_plot(findings: Findings) -> Plot | None:
    if len(findings.path) < 2:
        return None
    sizes, gains = zip(*findings.path, strict=True)
    chosen = len(wording.features(findings.contents))
    points = (f"{wording.signed(gain)} with {size}" for size, gain in findings.path[1:])
    return Plot(
        plots.data_uri(plots.path_plot(sizes, gains, chosen)),
        "Searched gain by number of features",
        f"The searched gain is {', '.join(points)}.",
        f"The dashed line marks this plan, which adds {wording.counted(chosen, 'feature')}.",
    )


def progress_plots(history: list[Epoch]) -> list[Plot]:
    if len(history) < 2:
        return []
    seconds = [epoch.seconds for epoch in history]
    series: dict[str, list[float]] = {
        "Best searched score (higher is better)": [epoch.searched_score for epoch in history],
        "Distinct candidates screened": [epoch.candidates for epoch in history],
    }
    return [
        Plot(
            plots.data_uri(plots.progress_plot(seconds, values)),
            title,
            "From {} to {}.".format(*plots.numerals([values[0], values[-1]])),
        )
        for title, values in series.items()
    ]


def choices(favoured: Mapping[str, Mapping[str, int]]) -> Choices | None:
    by_column = +Counter({column: sum(counts.values()) for column, counts in favoured.items()})
    if not by_column:
        return None
    by_action = sum(map(Counter, favoured.values()), Counter[str]())
    actions = [action for action, _ in by_action.most_common(_MOST_ACTIONS)]
    counts = {
        column: [favoured[column].get(action, 0) for action in actions]
        for column, _ in by_column.most_common(_MOST_COLUMNS)
    }
    most = max(map(max, counts.values()))
    return Choices(actions, counts, most, len(by_column), len(by_action))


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
        parts.append(f"Missing in {wording.share(missing / rows)} of rows.")
    if hidden:
        parts.append(f"Groups too small to show hold {wording.counted(hidden, 'row')}.")
    return " ".join(parts)


def _description(groups: Profile, title: str) -> str:
    if len(groups.overall) > 1 or groups.known < 2:
        return f"{title}, plotted against the feature."
    first, last = plots.numerals(groups.means[[0, groups.known - 1], 0].tolist())
    return f"{title} is {first} where the feature is lowest and {last} where highest."
