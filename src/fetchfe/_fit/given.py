"""The user's own formulas: those that are required, and those that are suggested."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Column, Expr, calls, variables
from fetchfe._expr.operator import Operator, Reads
from fetchfe._expr.operators.holidays import calendar_of
from fetchfe._expr.parsing import parse
from fetchfe._expr.small_groups import MIN_GROUP_SIZE
from fetchfe._models.problem import Problem
from fetchfe._plan.editing import check_names
from fetchfe._rows.names import as_list
from fetchfe._rows.sample import FeatureSet
from fetchfe._search.limits import Limits
from fetchfe._table.values import Kind

CanExport = Callable[[Operator], bool]
"""Whether the `exportable` option lets a fit use the operator."""


class Given(NamedTuple):
    required: Sequence[tuple[str | None, str]]  # each with the user's name for it, if any
    suggested: Sequence[str]

    @property
    def texts(self) -> list[str]:
        return [*(text for _, text in self.required), *self.suggested]


def any_operator(_: Operator) -> bool:
    return True


def read_given(required: Any, formulas: Any) -> Given:
    """A list may hold dicts, so that some formulas have names and others do not."""
    parts = [required] if isinstance(required, Mapping) else as_list(required)
    pairs = [pair for p in parts for pair in (p.items() if isinstance(p, Mapping) else [(None, p)])]
    pairs = [(name, str(text) if type(text) is int else text) for name, text in pairs]  # a column
    read_texts("required", [text for _, text in pairs])
    return Given(pairs, read_texts("formulas", formulas))


def read_texts(option: str, given: Any) -> list[str]:
    texts = as_list(given)
    if not all(isinstance(text, str) for text in texts):
        raise FetchError(f"{option} must be a list of strings, not {given!r}.")
    return texts


def read_required(given: Given, problem: Problem, can_export: CanExport) -> dict[Expr, str | None]:
    """A column's name alone requires that input."""
    inputs = {text: c for c in problem.inputs if isinstance(c, Column) for text in (c.name, c.text)}
    required: dict[Expr, str | None] = {}
    for name, text in given.required:
        expr = inputs.get(text) or read_feature(text, problem, can_export)
        if isinstance(expr, Column) and name not in (None, expr.name):
            raise FetchError(f"{expr.name!r} is required as {name!r}, but an input keeps its name.")
        if required.setdefault(expr, name) != name:
            raise FetchError(f"required has {expr.text} twice, as {required[expr]!r} and {name!r}.")
    names = [n for e, n in required.items() if n is not None and not isinstance(e, Column)]
    check_names(names, [*problem.frame.names, problem.sample.target.name])
    return required


def objection(operator: Operator, problem: Problem, can_export: CanExport) -> str | None:
    """Why this fit may not use the operator, whether the search or the user proposes it."""
    sample = problem.sample
    if not can_export(operator):
        return "has no SQL form, but exportable is set"
    if operator.stores_rows and sample.smallest_group > MIN_GROUP_SIZE:
        return f"stores values of single rows, but min_group_size is above {MIN_GROUP_SIZE}"
    if (
        operator.reads is Reads.TARGET
        and problem.schema.time
        and sample.splitter.known_from is None
    ):
        return (
            "reads earlier targets, but no horizon says when each became known. Set horizon, "
            'to "0D" if a target is known at once'
        )
    return None


def read_feature(text: str, problem: Problem, can_export: CanExport = any_operator) -> Expr:
    """A formula that this fit may compute on its table and give to a model."""
    names, protected = list(map(str, problem.frame.names)), map(str, problem.protected)
    barred = dict.fromkeys(names, "excluded") | dict.fromkeys(protected, "protected")
    formula = parse(text, problem.kinds, problem.schema, names, barred)
    if not formula.size or formula.kind in (Kind.TEXT, Kind.DATE) or not variables([formula]):
        raise FetchError(f"The formula {text!r} must compute a number from the columns.")
    labels = problem.sample.target.channel_labels
    for call in calls([formula]):
        if reason := objection(call.operator, problem, can_export):
            raise FetchError(f"In the formula {text!r}, {call.operator.name} {reason}.")
        if call.operator.reads is Reads.TARGET and call.label not in labels:
            wanted = "no class" if labels == (None,) else f'a class, such as class="{labels[0]}"'
            raise FetchError(f"In the formula {text!r}, {call.operator.name} takes {wanted}.")
        if "country" in call.options:
            calendar_of(call.options["country"])  # an unknown one is refused before the search
    return formula


def left_out(starts: FeatureSet, chosen: FeatureSet, limits: Limits) -> list[str]:
    """What the fit says of the suggestions that are not in its result."""
    parts = {part for expr in chosen for part in expr.walk()}

    def reason(formula: Expr) -> str:
        if not limits.is_short(formula):
            return "is longer than max_complexity"
        return "serves only within another" if formula in parts else "did not earn a place"

    reasons = [f"{formula.text} {reason(formula)}" for formula in starts if formula not in chosen]
    advice = (
        "The report and tried_ say why. To keep a formula in any case, pass it in required "
        "(--require)."
    )
    return [f"Left out of your formulas: {'; '.join(reasons)}. {advice}"] if reasons else []
