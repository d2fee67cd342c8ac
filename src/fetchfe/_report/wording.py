"""The words that the terminal and the page share, above all the verdict."""

import re
from dataclasses import dataclass
from typing import Literal

from fetchfe._expr.describing import sentence
from fetchfe._plan.contents import Contents, Gain
from fetchfe._search.findings import Findings
from fetchfe._table.target import Target

Tone = Literal["gain", "unclear", "loss", "neutral"]

# Control characters, marks that reorder text, and halves of a character that UTF-8 refuses.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STOPS = {
    "time budget": "its time budget was spent",
    "epoch limit": "it reached its epoch limit",
    "no more progress": "nothing more helped",
    "too few rows": "the table has too few rows",
    "interrupt": "it was interrupted",
}


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str


@dataclass(frozen=True)
class Feature:
    name: str
    formula: str
    sentence: str


_UNTESTED = Verdict(
    "neutral",
    "Nothing could be tested",
    "There was too little time or data to confirm any formula, so the plan adds no feature and "
    "drops no column.",
)


def features(contents: Contents) -> list[Feature]:
    """What the search found, most useful first, without the inputs that were only recoded."""
    return [
        Feature(output.name, output.expr.text, sentence(output.expr, contents.about.target))
        for output in contents.outputs
        if output.found
    ]


def scaling(contents: Contents) -> str:
    """How the columns differ from the formulas shown, if they do."""
    if not any(output.scaling for output in contents.outputs):
        return ""
    return "Every output column but an indicator is standardised, with 0 for a missing value."


def verdict(contents: Contents, searched: tuple[float, float] | None = None) -> Verdict:
    """What may be claimed for a plan. Only rows that the search never saw can show a gain."""
    change, gain = _change(contents), contents.about.gain
    if not change and gain is not None and not gain.rows:
        return _UNTESTED
    if not change:
        return Verdict(
            "neutral",
            "Nothing helped",
            "No formula that was tried made the model reliably better, so the plan adds no "
            "feature and drops no column.",
        )
    if gain is not None:
        return _measured(change, gain)
    if searched is not None:
        return Verdict(
            "neutral",
            f"{change} took the searched score from {searched[0]:.4g} to {searched[1]:.4g}",
            "A searched score comes from the folds that chose the plan, so it flatters. "
            "The effect on unused rows was not measured.",
        )
    return Verdict(
        "neutral",
        f"{change}: the effect was not measured",
        "This plan, as it stands, has not been tested on unused rows. Try it on new rows before "
        "relying on it.",
    )


def outcome(findings: Findings) -> Verdict:
    """The verdict on a fit. One that was cut short has not shown that nothing helps."""
    if findings.stopped_by == "too few rows":
        return _UNTESTED
    if findings.stopped_by == "interrupt" and not _change(findings.contents):
        return Verdict(
            "neutral",
            "Nothing was confirmed before the interruption",
            "The plan adds no feature and drops no column. A whole search may find some.",
        )
    return verdict(findings.contents, findings.searched)


def _change(contents: Contents) -> str:
    added, dropped = sum(output.found for output in contents.outputs), len(contents.dropped)
    steps = [f"adding {counted(added, 'feature')}"] if added else []
    steps += [f"dropping {counted(dropped, 'column')}"] if dropped else []
    return " and ".join(steps).capitalize()


def _measured(change: str, gain: Gain) -> Verdict:
    evidence = (
        f"On {counted(gain.rows, 'row')} that took no part in the search, the gain was "
        f"{signed(gain.estimate)} (95% interval {signed(gain.low)} to {signed(gain.high)}), "
        f"judged by {gain.metric}."
    )
    size = signed(abs(gain.estimate)).removeprefix("+")
    if gain.low > 0:
        return Verdict("gain", f"{change} cut the error by {size}", evidence)
    if gain.high < 0:
        advice = "The model did better on the original columns, so prefer those."
        return Verdict("loss", f"{change} raised the error by {size}", f"{evidence} {advice}")
    doubt = "The interval includes zero, so the difference may be chance."
    return Verdict("unclear", f"{change} made no clear difference", f"{evidence} {doubt}")


def effort(findings: Findings) -> str:
    """How much was searched, and why the search ended."""
    screened = findings.history[-1].candidates if findings.history else 0
    text = (
        f"The search screened {counted(screened, 'candidate')} in {findings.seconds:,.1f} s, "
        f"and stopped because {_STOPS[findings.stopped_by]}."
    )
    if findings.skipped:
        text += f" It skipped {counted(findings.skipped, 'feature set')} that made the model fail."
    return text


def task(target: Target) -> str:
    if not target.classes:
        return "regression"
    if target.task == "binary":
        return "binary classification"
    return f"classification into {len(target.classes)} classes"


def signed(percent: float) -> str:
    """A percentage that is never rounded to zero, where a verdict turns on its sign."""
    if percent == 0:
        return "0%"
    return f"{percent:+.1g}%" if abs(percent) < 0.1 else f"{percent:+,.1f}%"


def share(fraction: float) -> str:
    return "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def visible(text: str) -> str:
    """The text with characters that would act, rather than show, spelt as escapes."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
