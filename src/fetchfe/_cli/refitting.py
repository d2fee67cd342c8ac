"""Renewing a plan's statistics from a data file."""

from pathlib import Path
from typing import Any

from fetchfe._cli.applying import write_training_rows
from fetchfe._cli.logs import Rows
from fetchfe._cli.messages import say
from fetchfe._cli.opening import Inputs
from fetchfe._cli.passing import asked_columns
from fetchfe._cli.recording import noted
from fetchfe._cli.training import Roles
from fetchfe._cli.upkeep import read_for_plan, with_whole_history
from fetchfe._labels.labels import Labels
from fetchfe._plan.plan import Plan
from fetchfe._report.wording import counted


def refit_file(
    old: Plan,
    inputs: Inputs,
    roles: Roles,
    plan_path: Path,
    output: Path | None,
    passthrough: list[str] | None,
) -> None:
    contents, (source, linked) = old._contents, inputs.labelled_rows()
    if source is None:
        labels = Labels.of(old, linked)
        source = Rows(labels.X, labels.y)
    asked = asked_columns(source, passthrough, contents.record.protected if contents.record else ())
    training = read_for_plan(contents, source, roles)
    tables = with_whole_history(contents, training, linked)
    given: dict[str, Any] = dict(training.data, tables=tables, time_order=training.roles.time_order)
    renewed, features = old.refit_transform(**given) if output else (old.refit(**given), None)
    related = inputs.links.rules
    plan = Plan(noted(renewed._contents, training.roles.recorded, training.rules, related))
    plan.save(plan_path)
    sizes = counted(len(plan.formulas), "feature"), counted(len(training.saved), "row")
    say("Refitted {} on {}. Saved the plan to {}.".format(*sizes, plan_path))
    if output:
        write_training_rows(plan, source, training, features, asked, output)
