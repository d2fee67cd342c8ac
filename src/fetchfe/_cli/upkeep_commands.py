"""The commands that measure or change a saved plan. Each imports its work when it runs."""

from pathlib import Path

from typer import Context

from fetchfe._cli import flags
from fetchfe._cli.arguments import load_plan, read_order, read_renames
from fetchfe._cli.messages import say
from fetchfe._cli.paths import check_outputs
from fetchfe._errors import FetchError


def evaluate(
    context: Context,
    plan: flags.SavedPlan,
    data: flags.Data = None,
    target: flags.PlansTarget = None,
    tables: flags.Tables = None,
    keep: flags.Keep = None,
    drop: flags.Drop = None,
    as_json: flags.Json = False,
    groups: flags.Groups = None,
    weight: flags.Weight = None,
    time_order: flags.TimeOrder = None,
    in_time_order: flags.InTimeOrder = False,
    drop_missing_target: flags.DropMissingTarget = False,
    model: flags.PlansModel = None,
    metric: flags.PlansMetric = None,
    folds: flags.PlansFolds = None,
    frozen: flags.Frozen = False,
    seed: flags.FoldSeed = 0,
    jobs: flags.Jobs = -1,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = "utf-8",
    skip_rows: flags.SkipRows = None,
    header_rows: flags.HeaderRows = 1,
    skip_footer: flags.SkipFooter = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
    date_format: flags.LaterDateFormat = None,
) -> None:
    """Measure a plan on a file that has the target, or on a newer event log.

    The file must fit in memory. The target, groups, weights and order default to the fit's; for a
    plan from Python, name `--groups` and `--weight` yourself.

    The JSON has the `model`, `rows`, `metric`, `before`, `after`, `scores` and `features` of
    `Plan.evaluate`, and `warnings`. The drop in error is under `gain`, or under `searched` if these
    rows chose the formulas. The other of the two is null.
    """
    from fetchfe._cli.evaluating import evaluate_file
    from fetchfe._cli.opening import Inputs
    from fetchfe._cli.training import Roles

    order = read_order(time_order, in_time_order)
    roles = Roles(target or "", groups, weight, order, drop_missing_target)
    edited = load_plan(plan, keep, drop)
    source, linked = Inputs(edited, context).labelled_rows()
    settings = {
        "tables": linked,
        "model": model,
        "metric": metric,
        "cv": folds,
        "frozen": frozen,
        "n_jobs": jobs,
        "random_state": seed,
    }
    evaluate_file(edited, source, roles, settings, as_json)


def refit(
    context: Context,
    plan: flags.SavedPlan,
    data: flags.Data = None,
    new_plan: flags.ChangedPlan = Path("refitted.json"),
    output: flags.TrainingOutput = None,
    passthrough: flags.FurtherColumns = None,
    target: flags.PlansTarget = None,
    tables: flags.Tables = None,
    groups: flags.Groups = None,
    weight: flags.Weight = None,
    time_order: flags.TimeOrder = None,
    in_time_order: flags.InTimeOrder = False,
    drop_missing_target: flags.DropMissingTarget = False,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = "utf-8",
    skip_rows: flags.SkipRows = None,
    header_rows: flags.HeaderRows = 1,
    skip_footer: flags.SkipFooter = None,
    sheet: flags.Sheet = None,
    missing: flags.Missing = None,
    date_format: flags.LaterDateFormat = None,
) -> None:
    """Renew a plan's statistics from a file, and keep its formulas and names.

    It reads the file as `evaluate` does. Train your model again, on the file of `--output`.
    """
    from fetchfe._cli.opening import Inputs
    from fetchfe._cli.refitting import refit_file
    from fetchfe._cli.training import Roles

    order = read_order(time_order, in_time_order)
    roles = Roles(target or "", groups, weight, order, drop_missing_target)
    if output and output.suffix.lower() == ".json":
        raise FetchError("--output takes the training rows. Name the new plan with --plan.")
    old = load_plan(plan, None, None)
    inputs = Inputs(old, context)
    inputs.check_outputs("the old plan", {"--plan": new_plan, "--output": output})
    refit_file(old, inputs, roles, new_plan, output, passthrough)


def edit(
    plan: flags.SavedPlan,
    new_plan: flags.ChangedPlan = Path("edited.json"),
    rename: flags.Rename = None,
    keep: flags.Keep = None,
    drop: flags.Drop = None,
) -> None:
    """Rename, keep or drop a plan's features, and save that as a new plan.

    `--keep` and `--drop` take the old names. Dropping a feature removes the measured gain.
    """
    if not (rename or keep or drop):
        raise FetchError("Say what to change, with --rename, --keep or --drop.")
    check_outputs({"the old plan": plan}, {"--plan": new_plan})
    edited = load_plan(plan, keep, drop)
    edited.rename(read_renames(rename or (), edited.formulas)).save(new_plan)
    say(f"Saved the plan to {new_plan}.")
