"""Renewing a plan's statistics from a data file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fetchfe._cli.applying import write_training_rows
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._cli.recording import noted
from fetchfe._cli.training import Roles
from fetchfe._cli.upkeep import read_for_plan
from fetchfe._plan.plan import Plan
from fetchfe._report.wording import counted


def refit_file(
    old: Plan,
    source: Source,
    roles: Roles,
    tables: Mapping[str, Any],
    plan_path: Path,
    output: Path | None,
) -> None:
    training = read_for_plan(old._contents, source, roles)
    given: dict[str, Any] = dict(training.data, tables=tables, time_order=training.roles.time_order)
    renewed, features = old.refit_transform(**given) if output else (old.refit(**given), None)
    plan = Plan(noted(renewed._contents, source, training))
    plan.save(plan_path)
    sizes = counted(len(plan.formulas), "feature"), counted(len(training.saved), "row")
    say("Refitted {} on {}. Saved the plan to {}.".format(*sizes, plan_path))
    if output:
        write_training_rows(plan, source, training.saved, features, training.decimal, output)
