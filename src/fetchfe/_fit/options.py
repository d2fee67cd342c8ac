"""The user's options: checked, then used to narrow a preset's config."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from numbers import Integral, Real
from os import PathLike
from typing import Any

import msgspec
import numpy as np

from fetchfe._errors import FetchError, listing, unknown
from fetchfe._expr.actions import CATALOGUE
from fetchfe._expr.nodes import Column, Expr
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.operators.holidays import calendar_of, valid_country
from fetchfe._files import StrPath, check_writable
from fetchfe._fit.given import (
    CanExport,
    any_operator,
    objection,
    read_feature,
    read_given,
    read_required,
    read_texts,
)
from fetchfe._models.problem import Problem
from fetchfe._plan.contents import Question
from fetchfe._plan.layout import OUTPUTS
from fetchfe._rows.sample import formulas_of, inputs_of
from fetchfe._search.config import PRESETS, Config
from fetchfe._search.limits import Limits, mixes_zones

MOST_ROWS_FOR_COSTLY = 250_000
_SEEDS = 2**30


@dataclass(eq=False, repr=False)
class Options:
    """The parameters of `FetchTransformer`, which describes them."""

    model: Any = None
    _: KW_ONLY
    task: str | None = None
    metric: Any = None
    cv: Any = None
    categorical: Iterable[str | int] | None = None
    date_format: str | Mapping[str | int, str] | None = None
    holidays: str | None = None
    exclude: Iterable[str | int] | None = None
    protected: Iterable[str | int] | None = None
    time_order: bool | str | int | None = None
    horizon: str | timedelta | float | None = None
    history: Iterable[Any] | bool | None = None
    related: Mapping[str, Any] | None = None
    question: Mapping[str, Any] | None = None
    preset: str = "default"
    policy: StrPath = "pretrained"
    operators: Iterable[str] | None = None
    formulas: Iterable[str] | None = None
    required: Iterable[str] | Mapping[str, str] | None = None
    max_features: int | None = None
    max_columns: int | None = None
    max_complexity: int | None = None
    min_group_size: int | None = None
    exportable: bool | str = False
    output: str = "model"
    time_budget: float | None = 60
    max_epochs: int | None = None
    n_jobs: int | None = -1
    scheduler: str | None = None
    checkpoint: StrPath | None = None
    random_state: Any = None
    verbose: int = 0


# Dask and others know a dataclass by its fields alone, so two fits would pass for the same one.
del Options.__dataclass_fields__


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse what no table could make valid. Only the options that are present are checked."""
    for name, value in options.items():
        choices = {"preset": list(PRESETS), "output": list(OUTPUTS)}.get(name)
        if choices and value not in choices:
            raise unknown(name, value, choices)
        if value is not None and (wanted := _wanted(name, value)):
            raise FetchError(f"{name} must be {wanted}, not {value!r}.")
    unlimited = all(options.get(name, 0) is None for name in ("time_budget", "max_epochs"))
    if unlimited and PRESETS[options["preset"]].patience is None:
        raise FetchError("This preset never stops by itself: set time_budget or max_epochs.")
    if options.get("holidays") is not None:
        calendar_of(valid_country(options["holidays"]))
    try:
        msgspec.convert(options.get("question"), Question | None)
    except msgspec.ValidationError as error:
        raise FetchError(f"question must be the one in Labels.options: {error}.") from None
    if options.get("checkpoint") is not None:
        check_writable(options["checkpoint"])


def _wanted(name: str, value: Any) -> str | None:
    """What the option should be, if it is not."""
    whole = isinstance(value, Integral)
    match name:
        case "time_budget" if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            return "a positive number or None"
        case "max_epochs" | "max_features" if not (whole and value >= 0):
            return "a whole number, 0 or more"
        case "max_columns" | "max_complexity" | "min_group_size" if not (whole and value >= 1):
            return "a whole number, 1 or more"
        case "n_jobs" if not (whole and value):
            return "a whole number other than 0"
        case "scheduler" if not isinstance(value, str):
            return "the address of a Dask scheduler"
        case "checkpoint" if not isinstance(value, str | PathLike):
            return "a path"
        case "model" if isinstance(value, type):
            return f"an instance, such as {value.__name__}()"
    return None


def read_seed(random_state: Any) -> int:
    """Without a seed, draw one from the system, so that global random state stays untouched."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(_SEEDS))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise FetchError(f"random_state must be a whole number, 0 or more, not {random_state!r}.")
    return int(random_state) % _SEEDS


def search_config(
    problem: Problem, options: Options | None = None, can_export: CanExport = any_operator
) -> Config:
    """The preset's, narrowed by the options and by what this table allows."""
    options = options or Options()
    config = PRESETS[options.preset].linked() if problem.sample.past else PRESETS[options.preset]
    allowed = _operators(problem, config, options, can_export)
    given = read_given(options.required, options.formulas)
    required = read_required(given, problem, can_export)
    suggested = [read_feature(text, problem, can_export) for text in given.suggested]
    limits, fixed = _limits(problem, required, options), formulas_of(required)
    for formula in (*fixed, *suggested):
        if mixes_zones(formula, limits.zones):
            raise FetchError(
                f"The formula {formula.text!r} compares dates in different time zones. Convert "
                "those columns to one zone."
            )
    most = (
        config.max_features + len(fixed) if options.max_features is None else options.max_features
    )
    return replace(
        config,
        actions=config.actions | allowed,
        operators=allowed,
        max_features=max(int(min(most, limits.most_columns)), len(fixed)),
        most_operations=int(min(config.most_operations, options.max_complexity or math.inf)),
        smallest_cell=max(config.smallest_cell, problem.sample.smallest_group),
        starts=tuple(dict.fromkeys([*fixed, *suggested])),
        names={expr: own for expr in fixed if (own := required[expr]) is not None},
        limits=limits,
        country=None if options.holidays is None else valid_country(options.holidays),
    )


def _operators(
    problem: Problem, config: Config, options: Options, can_export: CanExport
) -> frozenset[str]:
    """The preset's that this fit may use, or else the user's, all of which it must be able to."""
    searchable, is_named = PRESETS["default"].operators, options.operators is not None
    allowed = set()
    for name in sorted(
        read_texts("operators", options.operators) if is_named else config.operators
    ):
        if name not in searchable:
            raise unknown("operator", name, sorted(searchable))
        operator = REGISTRY.get(name) or CATALOGUE[name].facts
        reason = objection(operator, problem, can_export)
        if options.holidays is None and "country" in operator.options:
            reason = 'needs a country, as in holidays="US" (--holidays)'
        if reason and is_named:
            raise FetchError(f"operators includes {name}, which {reason}.")
        # word_score bounds the rows that it learns from.
        is_slow = operator.costly and name != "word_score"
        if is_named or not (reason or (is_slow and len(problem.sample) > MOST_ROWS_FOR_COSTLY)):
            allowed.add(name)
    return frozenset(allowed)


def _limits(problem: Problem, required: Iterable[Expr], options: Options) -> Limits:
    max_columns = options.max_columns
    zones: dict[Expr, str] = {
        Column(f.label, f.kind): f.timezone for f in problem.fields if f.timezone
    }
    most = max_columns or math.inf, options.max_complexity or math.inf
    limits = Limits(tuple(required), *most, zones=zones)
    if max_columns is None and not inputs_of(limits.required):
        return limits
    fitter = problem.sample.fitter(0)
    widths = (len(problem.layout.columns(fitter, column)) for column in problem.inputs)
    limits = replace(limits, widths=dict(zip(problem.inputs, widths, strict=True)))
    if empty := [expr.text for expr in limits.required if not limits.width([expr])]:
        raise FetchError(
            f"The input {listing(empty)} is required, but output={problem.output!r} has no column "
            "for it" + (", as no level has enough rows." if problem.output != "new" else ".")
        )
    if (needed := limits.width(limits.required)) > limits.most_columns:
        raise FetchError(f"max_columns is {max_columns}, but required makes {needed} columns.")
    if not limits.plainest(problem.inputs):
        raise FetchError(
            f"max_columns is {max_columns}, but with its indicators even the narrowest input "
            f"makes {min(limits.widths.values())} columns."
        )
    return limits
