"""`fetchfe evaluate` and `refit`, which read newer rows with their targets."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

import fetchfe
from fetchfe._cli.flags import Command, Flags, flag, switch
from fetchfe._cli.groups import EditedPlan, LaterFiles, Roles, SavedPlan, Threads, TrainingFile
from fetchfe._cli.messages import emit, say
from fetchfe._errors import FetchError, overheard
from fetchfe._report.wording import counted

if TYPE_CHECKING:
    from fetchfe._plan.assessment import Assessment


class Measuring(Flags, panel="Measuring"):
    model: str | None = flag(
        "NAME", "lightgbm, xgboost, catboost, forest or linear; else the plan's."
    )
    metric: str | None = flag("NAME", "A scikit-learn scorer, such as roc_auc; else the plan's.")
    cv: int | None = flag(
        "N", "The number of folds; else 5, or as many as test 20,000 rows.", "--folds", min=2
    )
    frozen: bool = switch("Use the stored statistics, on rows that are new to them.")


class Evaluate(Command):
    """Measure a plan on a file that has the target, or on a newer event log.

    The file must fit in memory. The target, groups, weights and order default to the fit's; for a
    plan from Python, name `--groups` and `--weight` yourself.

    The JSON has the `model`, `rows`, `metric`, `before`, `after`, `scores` and `features` of
    `Plan.evaluate`, and `warnings`. The drop in error is under `gain`, or under `searched` if these
    rows chose the formulas. The other of the two is null.
    """

    roles: Roles
    json: bool = switch("Print the result as JSON.")
    plan: EditedPlan
    measuring: Measuring
    threads: Threads
    files: LaterFiles

    def run(self) -> None:
        from fetchfe._cli.inputs import Inputs
        from fetchfe._report.terminal import print_assessment

        plan = self.plan.load()
        inputs = Inputs(plan, self.files, self.roles)
        with overheard() as warned:
            # A plan with a question picks the cutoffs that it has not seen.
            data = {"tables": inputs.tables} if plan.question else inputs.training().data
            result = plan.evaluate(**data, **asdict(self.measuring), **asdict(self.threads))
        if self.json:
            content = msgspec.json.encode(_plain(result) | {"warnings": warned})
            emit(msgspec.json.format(content) + b"\n")
        else:
            print_assessment(plan._contents, **vars(result))


def _plain(result: "Assessment") -> dict[str, Any]:
    """A program that reads `gain` must never get a searched figure."""
    drop = {name: getattr(result.gain, name) for name in ("estimate", "low", "high")}
    return {
        **{name: getattr(result, name) for name in ("model", "rows", "metric", "before", "after")},
        "gain": None if result.searched else drop,
        "searched": drop if result.searched else None,
        "scores": result.scores.to_dict("records"),
        "features": result.features.to_dict("records"),
    }


class Refit(Command):
    """Renew a plan's statistics from a file, and keep its formulas and names.

    It reads the file as `evaluate` does. Train your model again, on the file of `--output`.
    """

    old: SavedPlan
    plan: Path = flag("FILE", "Where to save the new plan.", default=Path("refitted.json"))
    rows: TrainingFile
    roles: Roles
    files: LaterFiles

    def run(self) -> None:
        from fetchfe._cli import outputs
        from fetchfe._cli.inputs import Inputs

        output = self.rows.output
        if output and output.suffix.lower() == ".json":
            raise FetchError("--output takes the training rows. Name the new plan with --plan.")
        old = self.old.load()
        inputs = Inputs(old, self.files, self.roles)
        paths = {"--plan": self.plan, "--output": output}
        inputs.files.check_outputs({"the old plan": self.old.path}, paths)
        rows, protected = inputs.training(), outputs.protected(old._contents)
        asked = outputs.asked_columns(rows.source, self.rows.passthrough, protected)
        if output:
            renewed, features = old.refit_transform(**rows.data)
        else:
            renewed = old.refit(**rows.data)
        plan = fetchfe.Plan(rows.noted_in(renewed._contents, inputs.files))
        plan.save(self.plan)
        sizes = f"{counted(len(plan.formulas), 'feature')} on {counted(len(rows.saved), 'row')}"
        say(f"Refitted {sizes}. Saved the plan to {self.plan}.")
        if output:
            outputs.write_training_rows(plan, rows, features, asked, output)
