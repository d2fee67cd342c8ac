"""A preset's settings, narrowed by the user's options."""

from collections.abc import Iterable
from dataclasses import replace

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.nodes import Call, Expr, calls
from fetchfe._expr.operator import REGISTRY, Reads
from fetchfe._expr.parsing import parse
from fetchfe._search.presets import LINEAR_MAX_FEATURES, PRESETS, Settings
from fetchfe._search.problem import Problem
from fetchfe._table.values import Kind

MOST_ROWS_FOR_COSTLY = 250_000


def search_settings(
    problem: Problem,
    preset: str,
    operators: Iterable[str] | None = None,
    formulas: Iterable[str] | None = None,
    max_features: int | None = None,
    exportable: bool = False,
) -> Settings:
    settings = PRESETS[preset]
    searchable = PRESETS["default"].operators
    allowed = set(settings.operators if operators is None else _as_list(operators))
    for name in sorted(allowed - searchable, key=str):
        raise unknown("operator", name, sorted(searchable))
    if exportable:
        allowed = {name for name in allowed if REGISTRY[name].sql is not None}
    if operators is None and len(problem.sample) > MOST_ROWS_FOR_COSTLY:
        allowed = {name for name in allowed if not REGISTRY[name].costly}
    if max_features is None:
        linear = problem.model.family == "linear"
        max_features = LINEAR_MAX_FEATURES if linear else settings.max_features
    starts = [_start(text, problem, exportable) for text in _as_list(formulas or ())]
    return replace(
        settings,
        operators=frozenset(allowed),
        max_features=max_features,
        starts=tuple(dict.fromkeys(starts)),
    )


def _as_list(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _start(text: str, problem: Problem, exportable: bool) -> Expr:
    formula = parse(text, problem.kinds)
    if not isinstance(formula, Call) or formula.kind is Kind.TEXT:
        raise FetchError(f"The formula {text!r} must compute a number from the columns.")
    labels = problem.sample.target.channel_labels
    for call in calls([formula]):
        if exportable and call.operator.sql is None:
            raise FetchError(f"The formula {text!r} has no SQL form, but exportable is set.")
        if call.operator.reads is Reads.TARGET and call.label not in labels:
            wanted = "no class" if labels == (None,) else f'a class, such as class="{labels[0]}"'
            raise FetchError(f"In the formula {text!r}, {call.operator.name} takes {wanted}.")
    return formula
