"""`fetchfe transform` and `check`, which read new rows from a file of any size."""

from dataclasses import replace
from pathlib import Path

from fetchfe._cli.flags import Command, flag, switch
from fetchfe._cli.groups import EditedPlan, NewRows, SavedPlan
from fetchfe._cli.messages import say
from fetchfe._errors import FetchError, listing
from fetchfe._report.wording import counted, visible

FOUND = 3  # the exit status of a check; 1 is for bad input and 2 for a mistyped command


class Transform(Command):
    """Add a plan's features to a file of any size, or make today's from an event log.

    This is for new rows. The output has every column of `fit --output` under the same name, so
    select those for the model. To join rows back, it also has the file's other columns, except
    protected ones and those that `--layout` replaces. Replaced dates, keys and ids stay, under a
    name such as `order_id_original` if theirs is taken.
    """

    output: Path | None = flag("FILE", "Its suffix sets the format; else CSV is printed.")
    passthrough: list[str] = flag(
        "COLUMN,...", "Further columns to write as they came, such as an id."
    )
    frozen: bool = switch("Apply the stored statistics even to the training rows.")
    plan: EditedPlan
    rows: NewRows

    def run(self) -> None:
        from fetchfe._cli import batches, outputs
        from fetchfe._cli.inputs import Inputs

        plan = self.plan.load()
        contents, inputs = plan._contents, Inputs(plan, self.rows.files)
        inputs.files.check_outputs({"the plan": self.plan.path}, {"--output": self.output})
        source = inputs.new_rows(self.rows.at)
        asked = outputs.asked_columns(source, self.passthrough, outputs.protected(contents))
        featured, decimal = batches.featured(plan, source, inputs.tables, self.frozen)
        passed = outputs.for_new_rows(contents, source, asked)
        outputs.write(plan, source, passed, source.batches(), featured, decimal, self.output)
        unused = {f.label for f in contents.fields} - outputs.unchanged(contents) - set(asked)
        if self.output and (extra := [passed[name] for name in passed if name in unused]):
            say(f"It also has {listing(extra)}, which the model does not take.")


class Check(Command):
    """Compare a file with a plan's training rows. The exit status is 3 if they differ.

    The file may have any size: a sample of up to 50,000 rows is compared.
    """

    output: Path | None = flag("FILE", "Also write the findings as a table.")
    report: Path | None = flag("FILE", "Write an HTML page with plots.")
    plan: SavedPlan
    rows: NewRows

    def run(self) -> int:
        from fetchfe._cli import batches, outputs
        from fetchfe._cli.inputs import Inputs
        from fetchfe._plan import drift
        from fetchfe._report.drift import write_page
        from fetchfe._report.terminal import Screen

        plan, paths = self.plan.load(), {"--output": self.output, "--report": self.report}
        contents, inputs = plan._contents, Inputs(plan, self.rows.files)
        inputs.files.check_outputs({"the plan": self.plan.path}, paths)
        drift.profile_in(contents)  # an older plan is refused before the files are read
        source = inputs.new_rows(self.rows.at)
        sample, rows, unread = batches.sampled(contents, source, drift.COMPARED_ROWS)
        if not rows:
            raise FetchError(f"{source.path} has a header, but no rows.")
        comparison = replace(drift.compare(contents, sample, inputs.tables, unread), rows=rows)
        findings, screen = comparison.findings().astype(str).map(visible), Screen()
        for column, finding in zip(findings["column"], findings["finding"], strict=True):
            screen.say(f"{column}: {finding}")
        if self.output:
            outputs.write_texts(findings, self.output, source.delimiter)
        if self.report:
            write_page(self.report, contents, comparison)
        count = counted(len(findings), "finding") if len(findings) else "No findings"
        written = " and ".join(str(path) for path in paths.values() if path)
        say(f"{count} in {counted(rows, 'row')}.{written and f' Wrote {written}.'}")
        return FOUND if len(findings) else 0
