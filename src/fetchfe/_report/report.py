"""What is said of a plan and its fit, as data. The terminal and the templates only lay it out."""

import heapq
import math
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from fetchfe._expr.describing import sentence
from fetchfe._expr.nodes import Call, Expr
from fetchfe._expr.operator import rounded
from fetchfe._expr.operators import encodings, rows, shaping
from fetchfe._expr.operators.word_score import scored_texts
from fetchfe._fit.findings import Findings
from fetchfe._plan.contents import Contents, Output
from fetchfe._report import verdicts
from fetchfe._report.wording import counted

_MOST_WORDS = 8
_RECODINGS = {
    encodings.ordinal.name: "Categories as numbered levels",
    shaping.equals.name: "Indicators of a level",
    rows.is_missing.name: "Flags for missing values",
}
# Digests, a value derived from the model, and what has a line of its own.
_UNLISTED = {"groups", "sample_weight", "model_family", "required", "question"}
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


@dataclass(frozen=True)
class Protection:
    """How well the model's columns predict a protected one."""

    column: str
    note: str
    measure: str = ""
    # A column, its score, and that from 0 for chance to 1. The strongest comes first.
    rows: list[tuple[str, str, float]] = field(default_factory=list)


class PlanReport:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.about = contents, contents.about
        required = contents.record.required if contents.record else ()
        # Without the inputs that were only recoded.
        self.features = [
            Feature(
                output.name,
                output.expr.text,
                sentence(output.expr, self.about.target),
                output.expr.text in required,
                _strongest_words(output.expr, contents),
            )
            for output in contents.outputs
            if output.found
        ]

    @property
    def columns(self) -> dict[str, list[str]]:
        """All that are output, by how they are made, in the order of each heading's first."""
        contents, columns = self.contents, dict[str, list[str]]()
        levelled = {category.name for category in contents.categories}
        headings = ["Categories" if n in levelled else "Inputs as they came" for n in contents.kept]
        headings += map(_heading, contents.outputs)
        for heading, name in zip(headings, contents.columns, strict=True):
            columns.setdefault(heading, []).append(str(name))
        return columns

    @property
    def output(self) -> str:
        """Its size, and how its columns differ from the formulas shown."""
        size = f"The output has {counted(len(self.contents.columns), 'column')}."
        if not any(output.scaling for output in self.contents.outputs):
            return size
        return f"{size} Each but indicators and flags is standardised, with 0 for a missing value."

    @property
    def record(self) -> dict[str, str]:
        """How the plan was made, as labelled lines. An older plan has none."""
        if (record := self.contents.record) is None:
            return {}
        refitted, options = verdicts.is_refitted(self.contents), record.options
        lines = {
            "Question": self._question(),
            "Links": " ".join(self.contents.schema.lines()),
            "Refitted by" if refitted else "Made by": record.version
            and f"fetchfe {record.version}",
            "Seed": record.seed is not None and str(record.seed),
            "Options": ", ".join(
                f"{name}={msgspec.json.format(msgspec.json.encode(value), indent=0).decode()}"
                for name, value in options.items()
                if name not in _UNLISTED and value not in (None, {}, []) and value is not False
            ),
            "Required": "; ".join(record.required),
            "Edits": "; ".join(record.edits),
            "Excluded columns": ", ".join(map(str, record.excluded)),
            "Protected columns": ", ".join(map(str, record.protected)),
            "Fingerprint of the data": record.fingerprint,
            "Fingerprint of the searched data": record.searched_fingerprint if refitted else None,
            "Fingerprint of the groups": options.get("groups"),
            "Fingerprint of the weights": options.get("sample_weight"),
            **{f"Fingerprint of the table {n}": d for n, d in record.table_fingerprints.items()},
        }
        return {label: str(text) for label, text in lines.items() if text}

    def _question(self) -> str:
        if (asked := self.contents.question) is None:
            return ""
        who = " and ".join(map(str, asked.per))
        text = f"{asked.question}, per {who}, within {asked.within}, every {asked.every}"
        return f"{text}, where {asked.where}" if asked.where else text


class FitReport(PlanReport):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings.contents)
        self.findings, self.verdict = findings, verdicts.outcome(findings)
        self.shares = findings.contributions
        self.found_again = {
            name: f"{n} of {findings.folds}" for name, n in findings.found_again.items()
        }
        # An old pickle's plan is in another order.
        self.features.sort(key=lambda each: -math.inf if each.required else -self.shares[each.name])

    @property
    def order(self) -> str:
        """Why the contributions do not simply fall, if they may not."""
        if len(self.features) < 2 or not self.features[0].required:
            return ""
        rest = "" if self.features[-1].required else ", then the others by contribution"
        return f"Required formulas come first, in the order given{rest}."

    @property
    def effort(self) -> str:
        """How much was searched, and why the search ended."""
        findings = self.findings
        screened = counted(findings.history[-1].candidates if findings.history else 0, "candidate")
        text = (
            f"The search screened {screened} in {findings.seconds:,.1f} s, "
            f"and stopped because {_STOPS[findings.stopped_by]}."
        )
        if folds := findings.folds:
            text += f" That time includes a search of its own in {counted(folds, 'outer fold')}."
        if skipped := findings.skipped:
            text += f" It skipped {counted(skipped, 'feature set')} that made the model fail."
        return text

    @cached_property
    def protections(self) -> list[Protection]:
        record = self.contents.record
        return [*map(self._protection, record.protected)] if record and self.columns else []

    def _protection(self, column: object) -> Protection:
        proxies = [proxy for proxy in self.findings.proxies if proxy.protected == column]
        if known := [proxy for proxy in proxies if not math.isnan(proxy.score)]:
            measure = known[0].measure
            chance = 0.5 if measure == "AUC" else 0
            note = f"An {measure} of {chance} is chance, and 1 gives the column away."
            scores = [
                (str(each.feature), f"{each.score:.2f}", (each.score - chance) / (1 - chance))
                for each in known
            ]
            return Protection(str(column), f"These predict it best. {note}", measure, scores)
        if proxies:
            why = "too few rows have a value of it, or they are nearly all alike"
        elif column in self.contents.inputs:
            why = "its cells could not be read"
        else:
            why = "its table is aggregated, so a row has no single value of it"
        return Protection(str(column), f"There is no figure: {why}.")


def _strongest_words(formula: Expr, contents: Contents) -> list[str]:
    texts = scored_texts(formula, contents.states)
    weighted = [
        (weight, word + f" in {text.text}" * (len(texts) > 1))
        for text, term in texts
        for word, weight in zip(term.words, term.weights.ravel().tolist(), strict=True)
    ]
    lines = []
    for verb, sign in (("raise", 1), ("lower", -1)):
        strongest = heapq.nlargest(_MOST_WORDS, ((sign * w, word) for w, word in weighted))
        if words := [
            f"{word} ({rounded(sign * size, 3):+,.10g})" for size, word in strongest if size > 0
        ]:
            lines.append(f"Words that {verb} the score most: {', '.join(words)}")
    return lines


def _heading(output: Output) -> str:
    if output.found:
        return "New features"
    expr = output.expr
    # The earliest plans write the scaling into the formula.
    if isinstance(expr, Call) and expr.operator is shaping.standardize:
        (expr,) = expr.args
    if not isinstance(expr, Call):
        return "Inputs as numbers"
    return _RECODINGS.get(expr.operator.name, "Dates as numbers")
