"""The report as HTML: a page that works offline, and a fragment for notebooks."""

from typing import Any

import jinja2
from markupsafe import Markup

from fetchfe._fit.findings import Findings
from fetchfe._report import verdicts, views, wording
from fetchfe._report.columns import output_columns
from fetchfe._report.diagram import diagram
from fetchfe._report.protection import protections
from fetchfe._report.record import record_lines


def render_page(findings: Findings) -> str:
    """A whole document, with its styles and plots inside it and no script."""
    shared = _shared(findings)
    gain = findings.contents.about.gain
    return TEMPLATES.get_template("page.html.jinja").render(
        shared,
        task=wording.task(findings.profiles.classes),
        effort=wording.effort(findings),
        scores=views.scores(gain),
        why_dropped=wording.why_dropped(findings.contents),
        # With nothing changed there is no difference to put an interval on.
        ruler=views.ruler(gain) if gain and shared["verdict"].tone != "neutral" else None,
        plots={f.name: views.feature_plot(findings, f.name) for f in shared["features"]},
        diagram=diagram(findings.contents),
        path=views.path_plot(findings),
        progress=views.progress_plots(findings.history),
        choices=views.choices(findings.favoured),
    )


def render_summary(findings: Findings) -> str:
    """The verdict and the formulas, styled so as to leave the notebook around them alone."""
    return TEMPLATES.get_template("summary.html.jinja").render(_shared(findings))


def _shared(findings: Findings) -> dict[str, Any]:
    features = wording.ranked(findings)
    return {
        "findings": findings,
        "contents": findings.contents,
        "verdict": verdicts.outcome(findings),
        "features": features,
        "again": {f.name: wording.found_again(findings, f.name) for f in features},
        "order": wording.order(features),
        "columns": output_columns(findings.contents),
        "scaling": wording.scaling(findings.contents),
        "protections": protections(findings),
        "record": record_lines(findings.contents),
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
