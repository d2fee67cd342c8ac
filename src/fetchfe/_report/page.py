"""The report as HTML: a page that works offline, and a fragment for notebooks."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup

from fetchfe._fit.findings import Findings
from fetchfe._plan.contents import Gain
from fetchfe._report import plots, verdicts, wording
from fetchfe._report.diagram import diagram
from fetchfe._report.report import FitReport

_MOST_COLUMNS = 15
_MOST_ACTIONS = 10


def render_page(findings: Findings) -> str:
    """A whole document, with its styles and plots inside it and no script."""
    report, contents = FitReport(findings), findings.contents
    gain, target = contents.about.gain, contents.about.target
    return TEMPLATES.get_template("page.html.jinja").render(
        report=report,
        task=wording.task(findings.profiles.classes),
        scores=gain and verdicts.scores(gain),
        limit=verdicts.column_limit(contents),
        # With nothing changed there is no difference to put an interval on.
        ruler=_ruler(gain) if gain and report.verdict.tone != "neutral" else None,
        plots={name: plots.feature_plot(findings.profiles, name, target) for name in report.shares},
        diagram=diagram(contents),
        path=plots.path_plot(findings.path, len(report.features)),
        progress=plots.progress_plots(findings),
        choices=_choices(findings.favoured),
    )


def render_summary(findings: Findings) -> str:
    """The verdict and the formulas, styled so as to leave the notebook around them alone."""
    return TEMPLATES.get_template("summary.html.jinja").render(report=FitReport(findings))


def _ruler(gain: Gain) -> dict[str, float]:
    """Where a gain's figures lie on a line, in percent of its length."""
    marks = {"zero": 0.0, "low": gain.low, "estimate": gain.estimate, "high": gain.high}
    start = min(marks.values())
    length = (max(marks.values()) - start) or 1.0
    return {name: 10 + 80 * (mark - start) / length for name, mark in marks.items()}


def _choices(favoured: Mapping[str, Mapping[str, int]]) -> dict[str, Any] | None:
    """How often the policy drew the commonest actions for the commonest columns."""
    by_column = +Counter({column: sum(counts.values()) for column, counts in favoured.items()})
    if not by_column:
        return None
    by_action = sum(map(Counter, favoured.values()), Counter[str]())
    actions = [action for action, _ in by_action.most_common(_MOST_ACTIONS)]
    counts = {
        column: [favoured[column].get(action, 0) for action in actions]
        for column, _ in by_column.most_common(_MOST_COLUMNS)
    }
    return {
        "actions": actions,
        "counts": counts,
        "all_columns": len(by_column),
        "all_actions": len(by_action),
    }


def _width(share: float) -> float:
    """Of a bar, in percent. An unmeasured share has none."""
    return round(100 * share, 1) if share > 0 else 0


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.visible(str(value)) if is_text else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fetchfe._report"),
    autoescape=True,
    finalize=_printable,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    signed=wording.signed,
    effect=wording.effect,
    share=wording.share,
    counted=wording.counted,
    thousands="{:,}".format,
    width=_width,
)
