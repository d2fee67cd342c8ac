"""Progress and results in a terminal, a log file or a notebook's output."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any, TextIO

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from fetchfe._fit.findings import Findings, Listener
from fetchfe._plan.contents import Contents, Gain
from fetchfe._report import verdicts, wording
from fetchfe._report.report import FitReport, PlanReport
from fetchfe._search.epoch import Epoch
from fetchfe._table.schema import Field
from fetchfe._table.target import Target
from fetchfe._table.values import Kind

_MOST_PROXIES = 5
_LOGGED_STEPS = 4
_COLOURS = {"gain": "green", "unclear": "yellow", "loss": "red", "neutral": "default"}
_KINDS = {
    Kind.NUMBER: "number",
    Kind.BOOLEAN: "true/false",
    Kind.CODE: "numeric code",
    Kind.TEXT: "category or text",
    Kind.DATE: "date",
}


class Screen:
    """A stream on which any string shows as text: never as markup or a terminal's command."""

    def __init__(self, stream: TextIO | None = None) -> None:
        stream = stream or sys.stdout
        # Notebooks claim to be terminals in their environment, but cannot redraw a line.
        self.console = Console(file=stream, force_terminal=stream.isatty(), force_jupyter=False)

    def say(self, line: str, style: str = "") -> None:
        self.console.print(self._text(line, style), soft_wrap=True)

    def table(self, columns: Mapping[str, Sequence[str]]) -> None:
        """Figures, then a last column of text that is folded if need be but never cut."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        *figures, last = columns
        for title in figures:
            table.add_column(title, justify="right")
        table.add_column(last, overflow="fold", style="cyan")
        rows = [[self._text(cell) for cell in row] for row in zip(*columns.values(), strict=True)]
        for row in rows:
            table.add_row(*row)
        if not self.console.is_terminal:
            # A file has no edge, and an unbroken formula can be searched for and copied.
            self.console.width += max(cell_len(row[-1].plain) for row in rows)
        self.console.print(table)

    def _text(self, text: str, style: str = "") -> Text:
        """With an escape for each character that the stream's encoding lacks."""
        encoded = wording.visible(text).encode(self.console.encoding, "backslashreplace")
        return Text(encoded.decode(self.console.encoding), style)


def announcing_compiles(screen: Screen) -> AbstractContextManager[Any]:
    """Within the block, explain the pause when Numba finds a kernel missing from its cache."""
    from numba.core import event

    say_once = cache(screen.say)

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            say_once("Compiling for this machine. Later runs reuse the result.", "dim")

        def on_end(self, _: event.Event) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())


class TerminalListener(Listener):
    """Writes to stderr: a live bar on a terminal, and a few plain lines anywhere else."""

    def __init__(self) -> None:
        self._screen = Screen(sys.stderr)
        self._running = ExitStack()
        self._logged: set[tuple[str, int]] = set()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[tally]}", style="dim", markup=False),
            console=self._screen.console,
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=1, tally="")

    def started(self, fields: Sequence[Field], target: Target, model: str, metric: str) -> None:
        self._running.enter_context(announcing_compiles(self._screen))
        columns = wording.counted(len(fields), "column") if fields else "their related tables"
        size = f"{wording.counted(len(target), 'row')} and {columns}"
        self._screen.say(f"Predicting {target.name} from {size}", "bold")
        task = wording.task(len(target.classes))
        self._screen.say(f"  Task: {task}. Model: {model}. Metric: {metric}.")
        for kind, title in _KINDS.items():
            if names := [field.label for field in fields if field.kind is kind]:
                self._screen.say(f"  {title} ({len(names):,}): {wording.first_few(names)}")

    def linked(self, lines: Sequence[str]) -> None:
        for line in lines:
            self._screen.say(f"  {line}")

    def progressed(self, stage: str, done: float, latest: Epoch | None) -> None:
        tally = "" if latest is None else _tally(latest)
        if self._screen.console.is_interactive:
            self._bar.update(self._task, description=stage, completed=done, tally=tally)
            self._bar.start()
        elif (step := (stage, int(done * _LOGGED_STEPS))) not in self._logged:
            self._logged.add(step)
            self._screen.say(f"{done:4.0%} {stage}{tally and ': '}{tally}")

    def stopped(self) -> None:
        self._running.close()
        self._logged.clear()
        if self._bar.live.is_started:
            self._bar.stop()


def print_findings(findings: Findings) -> None:
    """Close a fit on stdout: the output's columns, the formulas, then the verdict.

    Warnings are left out, since the fit has raised them, and so are the options just typed.
    """
    screen, report = Screen(), FitReport(findings)
    _print_columns(screen, report)
    if features := report.features:
        table = {"Contribution": [wording.share(report.shares[f.name]) for f in features]}
        if report.found_again:
            table["Found in folds"] = [report.found_again.get(f.name, "") for f in features]
        table["Formula"] = [f.formula + f"  (required, as {f.name})" * f.required for f in features]
        screen.table(table)
    if report.order:
        screen.say(report.order)
    for each in report.protections:
        screen.say(f"{each.column} is protected. {each.note}")
        if each.rows:
            names, scores, _ = zip(*each.rows[:_MOST_PROXIES], strict=True)
            screen.table({each.measure: scores, "Column": names})
    screen.say(report.effort, "dim")
    if record := findings.contents.record:
        made = f"fetchfe {record.version}, seed {record.seed}, data {record.fingerprint!s:.12}"
        excluded = wording.first_few(list(map(str, record.excluded)))
        screen.say(f"Recorded: {made}{excluded and f', excluded {excluded}'}.", "dim")
    _print_verdict(screen, report.verdict)


def print_plan(contents: Contents) -> None:
    """Show a saved plan on stdout: each feature, then the verdict and the record."""
    screen, report, about = Screen(), PlanReport(contents), contents.about
    origin = [about.task, about.model, wording.counted(about.rows, "row") if about.rows else ""]
    screen.say(", ".join([f"A plan to predict {about.target}", *filter(None, origin)]), "bold")
    screen.say("")
    for number, feature in enumerate(report.features, start=1):
        screen.say(f"{number:>2}. {feature.name}{' (required)' * feature.required}", "bold")
        screen.say(f"    {feature.formula}", "cyan")
        for line in (feature.sentence, *feature.words):
            screen.say(f"    {line}")
        screen.say("")
    _print_columns(screen, report)
    if contents.tables:
        screen.say(f"It needs these tables too: {', '.join(contents.tables)}")
    _print_verdict(screen, verdicts.verdict(contents))
    label = "Warning from the search" if verdicts.is_refitted(contents) else "Warning"
    for warning in about.warnings:
        screen.say(f"{label}: {warning}", "yellow")
    if report.record:
        screen.say("")
    for label, text in report.record.items():
        screen.say(f"{label}: {text}", "dim")


def print_assessment(
    contents: Contents,
    gain: Gain,
    scores: pd.DataFrame,
    features: pd.DataFrame,
    model: str,
    searched: bool,
) -> None:
    """Show the parts of an `Assessment` on stdout: the metrics, each feature, then the verdict."""
    screen, signed = Screen(), wording.signed
    before, after = zip(*map(wording.scores, scores["before"], scores["after"]), strict=True)
    screen.table({"Before": before, "After": after, "Metric": list(scores["metric"])})
    if len(features):
        ends = zip(features["low"], features["high"], strict=True)
        screen.table(
            {
                "Adds (searched)" if searched else "Adds": list(map(signed, features["adds"])),
                "95% interval": [f"{signed(low)} to {signed(high)}" for low, high in ends],
                "Without it": list(map(wording.score, features["without"])),
                "Feature": list(features["feature"]),
            }
        )
        screen.say(f"A feature adds this drop in error beside all the others, by {gain.metric}.")
    _print_verdict(screen, verdicts.assessed(contents, gain, model, searched))


def _print_columns(screen: Screen, report: PlanReport) -> None:
    if report.columns:
        screen.say(report.output)
    for heading, names in report.columns.items():
        screen.say(f"  {heading} ({len(names):,}): {', '.join(names)}")
    if report.contents.dropped:
        screen.say(f"Dropped: {', '.join(map(str, report.contents.dropped))}")


def _print_verdict(screen: Screen, verdict: verdicts.Verdict) -> None:
    screen.say(f"{verdict.headline}.", f"bold {_COLOURS[verdict.tone]}")
    screen.say(verdict.detail)


def _tally(latest: Epoch) -> str:
    screened = wording.counted(latest.candidates, "candidate")
    return f"{wording.counted(latest.epoch + 1, 'epoch')}, {screened}, {latest.features} kept"
