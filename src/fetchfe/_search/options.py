"""The user's options: checked, then used to narrow a preset's config."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from fetchfe._data.problem import Problem
from fetchfe._errors import FetchError, unknown
from fetchfe._expr.actions import CATALOGUE
from fetchfe._expr.algebra import head
from fetchfe._expr.nodes import Expr, calls, variables
from fetchfe._expr.operator import REGISTRY, Operator, Reads
from fetchfe._expr.operators.shaping import standardize
from fetchfe._expr.parsing import parse
from fetchfe._files import check_writable
from fetchfe._plan.building import LAYOUTS
from fetchfe._search.config import PRESETS, Config
from fetchfe._table.values import Kind

MOST_ROWS_FOR_COSTLY = 250_000
_SEEDS = 2**30


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse what no table could make valid. Only the options that are present are checked."""
    for name, value in options.items():
        choices = {"preset": list(PRESETS), "output": list(LAYOUTS)}.get(name)
        if choices and value not in choices:
            raise unknown(name, value, choices)
        if value is not None and (wanted := _wanted(name, value)):
            raise FetchError(f"{name} must be {wanted}, not {value!r}.")
    unlimited = all(options.get(name, 0) is None for name in ("time_budget", "max_epochs"))
    if unlimited and PRESETS[options["preset"]].patience is None:
        raise FetchError("This preset never stops by itself: set time_budget or max_epochs.")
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
    problem: Problem,
    preset: str,
    operators: Iterable[str] | None = None,
    formulas: Iterable[str] | None = None,
    max_features: int | None = None,
    exportable: bool = False,
) -> Config:
    config = PRESETS[preset].linked() if problem.sample.past else PRESETS[preset]
    searchable = PRESETS["default"].operators
    allowed = set(config.operators if operators is None else read_texts("operators", operators))
    for name in sorted(allowed - searchable):
        raise unknown("operator", name, sorted(searchable))
    if exportable:
        allowed = {name for name in allowed if _facts(name).sql is not None}
    if operators is None and len(problem.sample) > MOST_ROWS_FOR_COSTLY:
        allowed = {name for name in allowed if not _facts(name).costly}
    if operators is None and problem.schema.time and problem.sample.splitter.settled is None:
        # With no horizon, it is unknown when a target could have been read.
        allowed = {name for name in allowed if _facts(name).reads is not Reads.TARGET}
    starts = [_start(text, problem, exportable) for text in read_texts("formulas", formulas)]
    return replace(
        config,
        actions=config.actions | allowed,
        operators=frozenset(allowed),
        max_features=config.max_features if max_features is None else max_features,
        starts=tuple(dict.fromkeys(starts)),
    )


def _facts(name: str) -> Operator:
    return REGISTRY.get(name) or CATALOGUE[name].facts


def searched_rows(problem: Problem, config: Config, seconds: float) -> int:
    """The most that the search can afford."""
    seconds, cells = min(seconds, 120), config.cells_per_second / len(problem.fields)
    affordable = min(config.rows_per_second, cells) * seconds
    return int(np.clip(affordable, config.fewest_rows, config.most_rows))


def read_texts(option: str, given: Any) -> list[str]:
    if given is None:
        return []
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise FetchError(f"{option} must be a list of strings, not {given!r}.")
    return texts


def _start(text: str, problem: Problem, exportable: bool) -> Expr:
    formula = read_feature(text, problem)
    if head(formula) is standardize and (bare := formula.args[0]).size:
        formula = bare  # older plans show the output's scaling as a part of each formula
    if exportable and any(call.operator.sql is None for call in calls([formula])):
        raise FetchError(f"The formula {text!r} has no SQL form, but exportable is set.")
    return formula


def read_feature(text: str, problem: Problem) -> Expr:
    """A formula that can be computed on this table and given to a model."""
    formula = parse(text, problem.kinds, problem.schema)
    if not formula.size or formula.kind in (Kind.TEXT, Kind.DATE) or not variables([formula]):
        raise FetchError(f"The formula {text!r} must compute a number from the columns.")
    labels = problem.sample.target.channel_labels
    for call in calls([formula]):
        if call.operator.reads is Reads.TARGET and call.label not in labels:
            wanted = "no class" if labels == (None,) else f'a class, such as class="{labels[0]}"'
            raise FetchError(f"In the formula {text!r}, {call.operator.name} takes {wanted}.")
    return formula
