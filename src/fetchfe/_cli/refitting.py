"""Renewing a plan's statistics from a data file."""

from pathlib import Path
from typing import Any

from fetchfe._cli.applying import write_training_rows
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._cli.passing import asked_columns
from fetchfe._cli.recording import noted
from fetchfe._cli.tables import TablesFile
from fetchfe._cli.training import Roles
from fetchfe._cli.upkeep import read_for_plan, with_whole_history
from fetchfe._plan.plan import Plan
from fetchfe._report.wording import counted


def refit_file(
    old: Plan,
    source: Source,
    roles: Roles,
    links: TablesFile | None,
    plan_path: Path,
    output: Path | None,
    passthrough: list[str] | None,
) -> None:
    contents = old._contents
    asked = asked_columns(source, passthrough, contents.record.protected if contents.record else ())
    linked = links.tables(contents, own_history=True) if links else {}
    training = read_for_plan(contents, source, roles)
    tables = with_whole_history(contents, training, linked)
    given: dict[str, Any] = dict(training.data, tables=tables, time_order=training.roles.time_order)
    renewed, features = old.refit_transform(**given) if output else (old.refit(**given), None)
    related = links.rules if links else {}
    plan = Plan(noted(renewed._contents, training.roles.recorded, training.rules, related))
    plan.save(plan_path)
    sizes = counted(len(plan.formulas), "feature"), counted(len(training.saved), "row")
    say("Refitted {} on {}. Saved the plan to {}.".format(*sizes, plan_path))
    if output:
        write_training_rows(plan, source, training, features, asked, output)
