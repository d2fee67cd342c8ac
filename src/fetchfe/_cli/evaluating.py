"""Measuring a plan on a data file."""

import sys
from collections.abc import Mapping
from typing import Any

import msgspec

from fetchfe._cli.files.source import Source
from fetchfe._cli.training import Roles
from fetchfe._cli.upkeep import read_for_plan, with_whole_history
from fetchfe._errors import overheard
from fetchfe._plan.plan import Plan
from fetchfe._report.terminal import print_assessment
from fetchfe._upkeep.assessment import Assessment


def evaluate_file(
    plan: Plan, source: Source | None, roles: Roles, settings: Mapping[str, Any], as_json: bool
) -> None:
    """Without a `source`, the plan's question makes the rows."""
    with overheard() as warned:
        given = dict(settings)
        if source:
            training = read_for_plan(plan._contents, source, roles)
            tables = with_whole_history(plan._contents, training, settings["tables"])
            given |= dict(training.data, tables=tables, time_order=training.roles.time_order)
        result = plan.evaluate(**given)
    if as_json:
        content = msgspec.json.encode(_plain(result) | {"warnings": warned})
        sys.stdout.buffer.write(msgspec.json.format(content) + b"\n")
        sys.stdout.flush()
    else:
        figures = result.gain, result.scores, result.features
        print_assessment(plan._contents, *figures, result.model, result.searched)


def _plain(result: Assessment) -> dict[str, Any]:
    """A program that reads `gain` must never get a searched figure."""
    drop = {name: getattr(result.gain, name) for name in ("estimate", "low", "high")}
    return {
        **{name: getattr(result, name) for name in ("model", "rows", "metric", "before", "after")},
        "gain": None if result.searched else drop,
        "searched": drop if result.searched else None,
        "scores": result.scores.to_dict("records"),
        "features": result.features.to_dict("records"),
    }
