"""The parts of the page as plain data, which the templates only lay out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from fetchfe._plan.contents import Gain
from fetchfe._report import plots, wording
from fetchfe._report.profiles import Profile, profile
from fetchfe._search.findings import Epoch, Findings
from fetchfe._table.target import Target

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


def feature_plot(findings: Findings, name: str) -> Plot:
    target = findings.sample_target
    groups = profile(findings.sample_features[name], target, findings.contents.smallest_group)
    legend = zip(map(str, target.channel_labels), plots.COLOURS, strict=False)
    return Plot(
        plots.data_uri(plots.profile_plot(groups, shares=bool(target.classes))),
        _outcome(target),
        _description(groups, target),
        _caption(groups),
        tuple(legend) if target.task == "multiclass" else (),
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


def _outcome(target: Target) -> str:
    if target.task == "regression":
        return f"Mean {target.name}"
    if target.task == "binary":
        return f"Share of {target.name} = {target.channel_labels[0]}"
    if len(target.followed) < len(target.classes):
        return f"Share of the {len(target.followed)} commonest classes of {target.name}"
    return f"Share of each class of {target.name}"


def _caption(groups: Profile) -> str:
    if groups.known == 0:
        return "Missing in all of the sampled rows."
    if groups.known == 1:
        caption = "The feature has one value in the sampled rows."
    elif groups.exact:
        caption = "By value of the feature."
    else:
        caption = "By the feature's median in groups of rows, low to high."
    if missing := groups.rows[groups.known :].sum():
        caption += f" Missing in {wording.share(missing / groups.rows.sum())} of rows."
    return caption


def _description(groups: Profile, target: Target) -> str:
    if target.task == "multiclass" or groups.known < 2:
        return f"{_outcome(target)}, plotted against the feature."
    first, last = plots.numerals(groups.means[[0, groups.known - 1], 0].tolist())
    return f"{_outcome(target)} is {first} where the feature is lowest and {last} where highest."
