"""What may be claimed for a plan. Only rows that the search never saw can show a gain."""

from dataclasses import dataclass, replace
from typing import Literal

from fetchfe._fit.findings import Findings
from fetchfe._history.schema import Table
from fetchfe._plan.contents import Contents, Gain
from fetchfe._report import wording
from fetchfe._report.diagram import readers
from fetchfe._report.wording import counted, signed

Tone = Literal["gain", "unclear", "loss", "neutral"]


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str


_NO_CHANGE = "adds no feature and drops no column"
_PLAIN = "plain recency, frequency and sums"
_UNTESTED = Verdict(
    "neutral",
    "Nothing could be tested",
    f"No formula got as far as a test on unused rows, so the plan {_NO_CHANGE}.",
)
_INTERRUPTED = Verdict(
    "neutral",
    "Nothing was confirmed before the interruption",
    f"The plan {_NO_CHANGE}. A whole search may find some.",
)
_UNCHANGED = Verdict("neutral", "The plan changes nothing", f"It {_NO_CHANGE}.")


def verdict(contents: Contents, searched: tuple[float, float] | None = None) -> Verdict:
    """On a saved plan. One without a gain may have been edited or refitted since its search."""
    change, gain = _change(contents), contents.about.gain
    if gain is None:
        result = _unmeasured(contents, change, searched) if change else _UNCHANGED
    elif change or gain.rows:
        result = _measured(contents, gain, _held_out(gain)) if change else _nothing_helped(contents)
        result = _beside_plain(_with_both_splits(result, gain), gain)
    else:
        result = _UNTESTED
    if set(_are_required(contents)) == {True}:
        result = replace(result, detail=f"{result.detail} The plan has only required formulas.")
    return _naming_timeless(result, contents)


def outcome(findings: Findings) -> Verdict:
    """On a fit. One that was cut short has not shown that nothing helps."""
    contents = findings.contents
    if _change(contents):
        return verdict(contents, findings.searched)
    if findings.stopped_by == "too few rows":
        return _UNTESTED
    if findings.stopped_by == "interrupt":
        return _INTERRUPTED
    return verdict(contents) if contents.about.gain else _nothing_helped(contents)


def assessed(contents: Contents, gain: Gain, model: str, searched: bool) -> Verdict:
    """On a plan that was cross-validated, perhaps on the very rows that were `searched`."""
    if not (change := _change(contents)):
        return _UNCHANGED
    rows = f"With the model {model}, on {counted(gain.rows, 'row')}"
    if not searched:
        result = _measured(contents, gain, rows)
    else:
        result = Verdict(
            "neutral",
            f"{change} gave a searched drop in error of {signed(gain.estimate)}",
            f"{rows}, the searched drop was {_figures(gain)} These rows chose the formulas, so "
            "every figure flatters.",
        )
    return _naming_timeless(result, contents)


def column_limit(contents: Contents) -> str:
    """In words, if the fit had one."""
    most = contents.options.get("max_columns")
    return f"the limit of {counted(most, 'column')}" if isinstance(most, int) else ""


def is_refitted(contents: Contents) -> bool:
    """Whether its statistics come from other rows than those that chose its formulas."""
    record = contents.record
    return record is not None and record.fingerprint != record.searched_fingerprint


def scores(gain: Gain) -> tuple[str, str] | None:
    """The metric without the plan and with it, which older plans lack."""
    if gain.before is None or gain.after is None:
        return None
    return wording.scores(gain.before, gain.after)


def _with_both_splits(result: Verdict, gain: Gain) -> Verdict:
    """Only the user knows which of the two splits is like the rows to come."""
    if (splits := gain.splits) is None:
        return result
    usual, strict = splits.ordinary, splits.strict
    if usual.before == usual.after and usual.after is not None and strict.after is not None:
        here, there = wording.scores(usual.after, strict.after)
        both = f"{gain.metric} is {here} on rows like these, but {there} on {splits.rows}."
    else:
        both = f"On rows like these it was {_figures(usual)} The first interval spans both cases."
    headline = result.headline + f" on {splits.rows}" * (result.tone != "neutral")
    return Verdict(result.tone, headline, f"{result.detail} {both} {splits.advice}")


def _beside_plain(result: Verdict, gain: Gain) -> Verdict:
    """Almost any history beats none, so a reviewer asks what a few plain aggregates would give."""
    if (over := gain.over_plain) is None:
        return result
    detail = f"{result.detail} Over {_PLAIN}, the gain was {_figures(over)}"
    if over.low <= 0 <= over.high:
        detail += " That difference may be chance."
    if gain.auc and over.auc:
        detail += (
            f" AUC is {gain.auc[0]:.4f} without history, {over.auc[0]:.4f} with the plain "
            f"features and {over.auc[1]:.4f} with the plan."
        )
    if over.high < 0:
        return Verdict("loss", f"{result.headline}, but {_PLAIN} do better", detail)
    if result.tone != "gain":
        return replace(result, detail=detail)
    if over.low > 0:
        return Verdict("gain", f"{result.headline}, and by {_size(over)} over {_PLAIN}", detail)
    return Verdict("unclear", f"{result.headline}, which only equals {_PLAIN}", detail)


def _naming_timeless(result: Verdict, contents: Contents) -> Verdict:
    """No test can see that a table without time holds what was learned after a row's time."""
    timeless = (table for table in contents.links if _is_taken_as_unchanging(table, contents))
    sentences = dict.fromkeys(
        f"The table {table.name} has no time, and is read by {', '.join(readers(contents, table))}."
        for table in timeless
    )
    if not sentences:
        return result
    caution = "A gain holds only if what is read there was known when each row was predicted."
    return replace(result, detail=" ".join([result.detail, *sentences, caution]))


def _is_taken_as_unchanging(table: Table, contents: Contents) -> bool:
    """A lookup has only today's values, also under dated events. That needs no mention where
    nothing has a time and the user declared nothing."""
    if not table.lookup:
        return table.timeless
    declared = contents.options.get("related") or {}
    return bool(
        contents.schema.time
        or contents.options.get("time_order", False) is not False
        or declared.get(table.name, {}).get("unchanging")
    )


def _change(contents: Contents) -> str:
    added, dropped = sum(output.found for output in contents.outputs), len(contents.dropped)
    steps = [f"adding {counted(added, 'feature')}"] if added else []
    steps += [f"dropping {counted(dropped, 'column')}"] if dropped else []
    return " and ".join(steps).capitalize()


def _are_required(contents: Contents) -> list[bool]:
    required = contents.record.required if contents.record else ()
    return [output.expr.text in required for output in contents.outputs if output.found]


def _nothing_helped(contents: Contents) -> Verdict:
    within = f" within {limit}" if (limit := column_limit(contents)) else ""
    return Verdict(
        "neutral",
        f"Nothing helped{within}",
        f"No formula that was tried made the model reliably better{within}, so the plan "
        f"{_NO_CHANGE}.",
    )


def _unmeasured(contents: Contents, change: str, searched: tuple[float, float] | None) -> Verdict:
    if searched:
        return Verdict(
            "neutral",
            f"{change} took the searched score from {searched[0]:.4g} to {searched[1]:.4g}",
            "A searched score comes from the folds that chose the plan, so it flatters. "
            "The effect on unused rows was not measured.",
        )
    why = "This plan, as it stands, has not been tested on unused rows."
    if is_refitted(contents):
        why = "This plan was refitted after its search, and not tested since."
    advice = "Measure it on new rows, with evaluate, before relying on it."
    return Verdict("neutral", f"{change}: the effect was not measured", f"{why} {advice}")


def _held_out(gain: Gain) -> str:
    """The opening of a sentence, which says what rows a fit was tested on."""
    rows = counted(gain.rows, "held-out row")
    if gain.splits:
        rows = f"{gain.splits.rows} ({counted(gain.rows, 'row')})"
    why = f"The horizon is long, so the model was tested on {gain.tested_on}. "
    return f"{why if gain.tested_on else ''}On {rows}"


def _measured(contents: Contents, gain: Gain, rows: str) -> Verdict:
    change, size = _change(contents), _size(gain)
    evidence = f"{rows}, the gain was {_figures(gain)}"
    limit = column_limit(contents) if contents.dropped else ""
    if limit:
        evidence += f" The plan keeps to {limit}, but is compared with all of the original ones."
    if gain.low > 0:
        return Verdict("gain", f"{change} cut the error by {size}", evidence)
    if gain.high >= 0:
        doubt = "The interval includes zero, so the difference may be chance."
        return Verdict("unclear", f"{change} made no clear difference", f"{evidence} {doubt}")
    if limit:
        advice = "A higher limit may do better."
    elif any(_are_required(contents)):
        advice = "A required formula is kept even if the model does better without it."
    else:
        advice = "The model did better on the original columns, so prefer those."
    return Verdict("loss", f"{change} raised the error by {size}", f"{evidence} {advice}")


def _size(gain: Gain) -> str:
    return signed(abs(gain.estimate)).removeprefix("+")


def _figures(gain: Gain) -> str:
    size = f"{signed(gain.estimate)} (95% interval {signed(gain.low)} to {signed(gain.high)})"
    if (both := scores(gain)) is None:
        return f"{size}, judged by {gain.metric}."
    return f"{size}: {gain.metric} went from {both[0]} to {both[1]}."
