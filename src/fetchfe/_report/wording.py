"""The words that the terminal and the page share."""

import heapq
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from fetchfe._expr.describing import sentence
from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import rounded
from fetchfe._expr.operators.word_score import scored_texts
from fetchfe._fit.findings import Findings
from fetchfe._plan.contents import Contents

_MOST_NAMES = 8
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
class Feature:
    name: str
    formula: str
    sentence: str
    required: bool
    words: list[str]  # a line for those that raise it most, and one for those that lower it


def features(contents: Contents) -> list[Feature]:
    """The new features in the plan's order, without the inputs that were only recoded."""
    target, required = contents.about.target, contents.record.required if contents.record else ()
    return [
        Feature(
            o.name,
            o.expr.text,
            sentence(o.expr, target),
            o.expr.text in required,
            _strongest_words(o.expr, contents),
        )
        for o in contents.outputs
        if o.found
    ]


def _strongest_words(formula: Expr, contents: Contents) -> list[str]:
    texts = scored_texts(formula, contents.states)
    weighted = [
        (weight, word + f" in {text.text}" * (len(texts) > 1))
        for text, term in texts
        for word, weight in zip(term.words, term.weights.ravel().tolist(), strict=True)
    ]
    lines = []
    for verb, sign in (("raise", 1), ("lower", -1)):
        strongest = heapq.nlargest(_MOST_NAMES, ((sign * w, word) for w, word in weighted))
        if words := [
            f"{word} ({rounded(sign * size, 3):+,.10g})" for size, word in strongest if size > 0
        ]:
            lines.append(f"Words that {verb} the score most: {', '.join(words)}")
    return lines


def ranked(findings: Findings) -> list[Feature]:
    """The required first, then by contribution, which is not the order of an old pickle's plan."""
    return sorted(
        features(findings.contents),
        key=lambda each: -math.inf if each.required else -findings.contributions[each.name],
    )


def order(listed: Sequence[Feature]) -> str:
    """Why the contributions do not simply fall, if they may not."""
    if len(listed) < 2 or not listed[0].required:
        return ""
    rest = "" if listed[-1].required else ", then the others by contribution"
    return f"Required formulas come first, in the order given{rest}."


def column_limit(contents: Contents) -> str:
    """In words, if the fit had one."""
    most = contents.options.get("max_columns")
    return f"the limit of {counted(most, 'column')}" if isinstance(most, int) else ""


def why_dropped(contents: Contents) -> str:
    if limit := column_limit(contents):
        return f"These were left out to meet {limit}, or because they did not help."
    return "The search scored better without these as inputs to the model."


def is_refitted(contents: Contents) -> bool:
    """Whether its statistics come from other rows than those that chose its formulas."""
    record = contents.record
    return record is not None and record.fingerprint != record.searched_fingerprint


def scaling(contents: Contents) -> str:
    """How the columns differ from the formulas shown, if they do."""
    if not any(output.scaling for output in contents.outputs):
        return ""
    return "Each column but indicators and flags is standardised, with 0 for a missing value."


def effort(findings: Findings) -> str:
    """How much was searched, and why the search ended."""
    screened = findings.history[-1].candidates if findings.history else 0
    text = (
        f"The search screened {counted(screened, 'candidate')} in {findings.seconds:,.1f} s, "
        f"and stopped because {_STOPS[findings.stopped_by]}."
    )
    if findings.folds:
        text += (
            f" That time includes a search of its own in {counted(findings.folds, 'outer fold')}."
        )
    if findings.skipped:
        text += f" It skipped {counted(findings.skipped, 'feature set')} that made the model fail."
    return text


def found_again(findings: Findings, name: str) -> str:
    """In how many outer folds. Empty where there were none."""
    count = findings.found_again.get(name)
    return "" if count is None else f"{count} of {findings.folds}"


def effect(percent: float) -> str:
    return "unmeasured" if math.isnan(percent) else signed(round(percent, 2))


def task(classes: int) -> str:
    if not classes:
        return "regression"
    return "binary classification" if classes == 2 else f"classification into {classes} classes"


def signed(percent: float) -> str:
    """A percentage that is never rounded to zero, where a verdict turns on its sign."""
    if percent == 0:
        return "0%"
    return f"{percent:+.1g}%" if abs(percent) < 0.1 else f"{percent:+,.1f}%"


def scores(before: float, after: float) -> tuple[str, str]:
    """With four digits, or as many more, within reason, as tell them apart."""
    digits = next((n for n in range(4, 9) if score(before, n) != score(after, n)), 4)
    return score(before, digits), score(after, digits)


def score(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e15 else f"{value:,.{digits}g}"


def share(fraction: float) -> str:
    if math.isnan(fraction):
        return "unmeasured"
    return "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest:,} more" if rest > 0 else "")


def encodable(text: str, encoding: str) -> str:
    """With an escape for each character that a terminal of that encoding would fail on."""
    return text.encode(encoding, "backslashreplace").decode(encoding)


def visible(text: str) -> str:
    """The text with characters that would act, rather than show, spelt as escapes."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
