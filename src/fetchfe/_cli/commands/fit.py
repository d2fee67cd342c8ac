"""`fetchfe fit`: from files to a plan, its training rows and its report."""

import re
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import fetchfe
from fetchfe._cli.flags import Command, Flags, UsageError, flag, switch
from fetchfe._cli.groups import (
    ASKING,
    Files,
    Roles,
    Running,
    TrainingFile,
    read_date_format,
    split_names,
)
from fetchfe._cli.messages import describe, say
from fetchfe._errors import FetchError, overheard
from fetchfe._files import write_whole

if TYPE_CHECKING:
    from fetchfe._cli.files.source import Source
    from fetchfe._cli.tables import DataFiles
    from fetchfe._fit.findings import Findings

SECONDS = 60.0
INTERRUPTED = 130
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class Question(Flags, panel=ASKING):
    question: str | None = flag(
        "FORMULA", 'The question, such as "count(orders) == 0".', "--predict"
    )
    per: list[str] = flag("COLUMN,...", "The key of the entity that it asks about.")
    within: str | None = flag("SPAN", "How far it looks ahead, such as 30D.")
    every: str | None = flag("SPAN", "The time between cutoffs; else as --within.")
    where: str | None = flag("FORMULA", "Who gets a row, by their past; else all.")

    def labels(self, horizon: Any, history: Any, related: Any) -> "fetchfe.Labels":
        if history is not None:
            raise FetchError("With --predict the log is each row's past, so remove [history].")
        if horizon is None:
            raise FetchError("Say how far ahead --predict looks, as in --within 30D.")
        given = asdict(replace(self, per=split_names(self.per), within=horizon))
        return fetchfe.Labels(**given, tables=related)


class Columns(Flags, panel="Columns"):
    task: str | None = flag("NAME", "regression or classification; else inferred.")
    categorical: list[str] = flag("COLUMN,...", "Columns whose numbers are categories.")
    exclude: list[str] = flag("COLUMN,...", "Columns that neither the search nor --output gets.")
    protected: list[str] = flag(
        "COLUMN,...", "Columns for no formula and no output. Also TABLE.COLUMN."
    )
    date_format: list[str] = flag("FORMAT", "Such as %d/%m/%Y, or COLUMN=FORMAT for each column.")
    time: list[str] = flag("TABLE.COLUMN", "When a related row became known; else inferred.")
    horizon: str | None = flag("SPAN", "How long until a target is known, such as 30D.")

    def hand_over(self, files: "DataFiles", main: "Source | None") -> None:
        """The related tables take the names of their columns, and the main table's remain."""
        files.take_times(split_names(self.time))
        self.categorical = files.take_columns("categorical", self.categorical, main)
        self.exclude = files.take_columns("exclude", self.exclude, main)
        self.date_format = files.take_date_formats(self.date_format, main)

    def options(self, source: "Source", roles: Roles, has_related: bool) -> dict[str, Any]:
        """For `FetchTransformer`, with names spelt as the file does."""
        categorical = list(map(source.column, self.categorical))
        exclude = list(map(source.column, self.exclude))
        # The library looks for a protected column in the related tables too.
        protected = [
            (source.find(name) or name) if has_related else source.column(name)
            for name in split_names(self.protected, source.find)
        ]
        roles.refuse_target([*categorical, *exclude, *protected])
        hidden = roles.groups, roles.weight
        exclude += [n for n in source.names if n in hidden or _PANDAS_INDEX.fullmatch(n)]
        date_format = read_date_format(self.date_format)
        if isinstance(date_format, dict):
            date_format = {source.column(name): pattern for name, pattern in date_format.items()}
        return {
            "task": self.task,
            "categorical": categorical or None,
            "exclude": list(dict.fromkeys(exclude)) or None,
            "protected": protected or None,
            "date_format": date_format,
            "time_order": roles.order,
        }


class Search(Flags, panel="Search"):
    model: str | None = flag(
        "NAME", "lightgbm, xgboost, catboost, forest or linear; else the preset's."
    )
    metric: str | None = flag("NAME", "A scikit-learn scorer, such as roc_auc.")
    cv: int | None = flag(
        "N",
        "The number of outer folds. It declares that new rows will be like these.",
        "--folds",
        min=2,
    )
    preset: str = flag("NAME", "default, or paper for the published method.", default="default")
    policy: str = flag(
        "NAME",
        "pretrained, heuristic, scratch, random, blind, or a policy file.",
        default="pretrained",
    )
    operators: list[str] = flag("NAME,...", "Use only these operators.")
    formulas: list[str] = flag(
        "TEXT", "A formula of your own to start from. Repeatable.", "--formula"
    )
    holidays: str | None = flag(
        "COUNTRY", "Use this country's public holidays, such as US or GB-SCT."
    )
    time_budget: float | None = flag(
        "SECONDS", "Seconds for the fit: 60, or no limit with --epochs."
    )
    max_epochs: int | None = flag(
        "N", "Stop each search after this many epochs, at least one.", "--epochs", min=0
    )

    def __post_init__(self) -> None:
        if self.time_budget is None and self.max_epochs is None:
            self.time_budget = SECONDS

    def options(self) -> dict[str, Any]:
        operators = split_names(self.operators)
        return asdict(self) | {"operators": operators or None, "formulas": self.formulas or None}


class Limits(Flags, panel="Limits"):
    required: list[str] = flag(
        "TEXT",
        "A formula or column that is always kept, or NAME=FORMULA, so write == to compare. "
        "A name with spaces goes in backticks. Repeatable.",
        "--require",
        "--required",
    )
    max_features: int | None = flag(
        "N", "The most new features; else 15, 20 with related tables, or 30 for paper.", min=0
    )
    max_columns: int | None = flag("N", "The most columns for the model, inputs included.", min=1)
    max_complexity: int | None = flag(
        "N", "The most operations in a formula that is not required.", min=1
    )
    min_group_size: int | None = flag(
        "N", "The fewest rows behind a stored statistic; else 3.", min=1
    )
    exportable: bool = switch("Use only what SQL can express.")
    dialect: str | None = flag("NAME", "Use only what this dialect of SQL can express.")

    def options(self, source: "Source") -> dict[str, Any]:
        """`required` is a dict if all have names of their own, or else a list."""
        parts = [_read_required(text, source) for text in self.required]
        named = {name: part[name] for part in parts if isinstance(part, dict) for name in part}
        options = asdict(self)
        options["required"] = (named if len(named) == len(parts) else parts) or None
        options["exportable"] = options.pop("dialect") or self.exportable
        return options


def _read_required(text: str, source: "Source") -> str | dict[str, str]:
    """A formula or a column, with or without a name in front."""
    from fetchfe._expr.printing import PLAIN_NAME
    from fetchfe._expr.tokens import unquoted

    match = re.fullmatch(rf"(?s)\s*({PLAIN_NAME}|`(?:[^`]|``)*`)\s*=(?!=)(.*)", text)
    if (column := source.find(text)) or not match:
        return column or text
    # In a formula, = compares too. Either guess could be wrong without any error.
    if source.find(name := unquoted(match[1])):
        raise FetchError(
            f"--require {text!r} would name a feature {name!r}, but a column is called so. Choose "
            "another name, or write == to compare."
        )
    return {name: match[2].strip()}


class Fit(Command):
    """Search a table or an event log for features, and save them as a plan.

    It first prints the inferred task and column types, so that you can stop and correct them, and
    last the formulas and their gain on held-out rows. The table must fit in memory. Train your
    model on the file of `--output`, in which no feature reads its own row's target.

    Ctrl-C ends the search, confirms the best features so far and saves them. A second one cuts the
    confirming short. A fit that has searched or confirmed nothing never replaces an existing plan.
    """

    asking: Question
    roles: Roles
    plan: Path = flag("FILE", "Where to save the plan.", default=Path("plan.json"))
    rows: TrainingFile
    report: Path | None = flag("FILE", "Write an HTML report.")
    layout: Literal["all", "new", "model", "categorical", "numeric"] = flag(
        "NAME",
        "all: inputs and new features. new: only those. model: what --model takes. categorical: "
        "all as categories and numbers. numeric: all as numbers, with none missing.",
        default="all",
    )
    columns: Columns
    search: Search
    limits: Limits
    running: Running
    files: Files

    def run(self) -> int:
        from fetchfe._cli import outputs, recording, training
        from fetchfe._report import page, terminal

        files = self._checked_files()
        source, linked = self._source(files)
        roles = self.roles.found_in(source)
        columns = self.columns.options(source, roles, bool(linked["related"]))
        asked = outputs.asked_columns(source, self.rows.passthrough, columns["protected"] or ())
        options = linked | columns | self.limits.options(source) | self.search.options()
        rows = training.for_fit(source, roles, options, files)

        search = fetchfe.FetchTransformer(**options, **self.running.options(), output=self.layout)
        features = (search.fit_transform if self.rows.output else search.fit)(**rows.data)
        contents = rows.noted_in(search.plan_._contents, files)
        contents = recording.with_remarks(contents, files.excluded, files.warnings + rows.warnings)
        plan = fetchfe.Plan(contents)
        findings = replace(search._findings, contents=contents, warnings=plan.warnings)
        interrupted = findings.stopped_by == "interrupt"
        if interrupted and self.plan.exists() and not _has_confirmed(findings):
            say(f"Interrupted before any feature was confirmed, so {self.plan} is left as it was.")
            return INTERRUPTED
        _check_searched(findings, self.plan)

        def save_rows(path: Path) -> None:
            outputs.write_training_rows(plan, rows, features, asked, path)

        def save_report(path: Path) -> None:
            write_whole(path, page.render_page(findings).encode())
            say(f"Saved the report to {path}.")

        failures = _attempt(plan.save, self.plan)
        try:
            terminal.print_findings(findings)
            if not failures:
                saved = (
                    "Interrupted. Saved the best plan so far" if interrupted else "Saved the plan"
                )
                say(f"{saved} to {self.plan}.")
        finally:  # also when standard output is closed or full
            failures += _attempt(save_rows, self.rows.output) + _attempt(save_report, self.report)
        if failures:
            raise FetchError(" ".join(failures))
        return INTERRUPTED if interrupted else 0

    def _checked_files(self) -> "DataFiles":
        """Refuse flags that exclude each other, and outputs that cannot be written."""
        from fetchfe._cli.tables import DataFiles

        files = DataFiles(self.files, asks=self.asking.question is not None)
        if files.main:
            if self.roles.target is None:
                raise UsageError(
                    "Missing option '--target'. For an event log, give --per and --predict."
                )
            self.asking.refuse("needs --predict")
            files.set_horizon("--horizon", self.columns.horizon)
        else:
            if not self.asking.per:
                raise UsageError(
                    "Missing option '--per', the key of the entity that --predict asks about."
                )
            self.roles.refuse("cannot go with --predict, which makes the rows")
            if self.columns.horizon:
                raise FetchError("--horizon cannot go with --predict. Give it as --within.")
            files.set_horizon("--within", self.asking.within)
        outputs = {
            "--plan": self.plan,
            "--output": self.rows.output,
            "--report": self.report,
            "--checkpoint": self.running.checkpoint,
        }
        files.check_outputs({"--policy": Path(self.search.policy)}, outputs)
        return files

    def _source(self, files: "DataFiles") -> tuple["Source", dict[str, Any]]:
        """The main table, and the options of `FetchTransformer` that link the others to it."""
        from fetchfe._cli.files.source import Source
        from fetchfe._cli.inputs import in_memory
        from fetchfe._report.terminal import Screen, announcing_compiles

        main = Source(files.main, self.files.reading) if files.main else None
        self.columns.hand_over(files, main)
        linked = files.options()
        if main:
            return main, linked
        screen = Screen(sys.stderr)
        screen.console.quiet = self.running.quiet
        with overheard() as warned, announcing_compiles(screen):
            labels = self.asking.labels(**linked)
            for line in str(labels).splitlines():
                screen.say(line)
        files.warnings += warned
        # The question's rows are fitted as a file of them would be, with these flags.
        linked = labels.options
        self.roles.target, self.roles.time_order = str(labels.y.name), linked.pop("time_order")
        self.columns.exclude += map(str, linked.pop("exclude"))
        self.columns.task = self.columns.task or linked.pop("task", None)
        return in_memory(labels.X, labels.y), linked


def _check_searched(findings: "Findings", path: Path) -> None:
    """A fit that could search nothing saves what it was told to compute, but over no other plan."""
    from fetchfe._plan.file import encode

    contents, gain = findings.contents, findings.contents.about.gain
    tried = findings.searched or (gain and gain.rows) or _has_confirmed(findings)
    if findings.stopped_by == "too few rows":
        cause = "The table has too few rows, groups or periods to search for features"
    elif findings.stopped_by == "time budget" and not tried:
        cause = "The time (--time-budget) ran out before any feature could be tried"
    else:
        return
    if path.is_file() and path.read_bytes() != encode(contents):
        raise FetchError(f"{cause}, so {path} is left as it was.")
    if not contents.outputs and not contents.categories:
        raise FetchError(f"{cause}, so there is no plan to save.")


def _has_confirmed(findings: "Findings") -> bool:
    """Required formulas, and the drops that a cap forces, are there before any search."""
    contents = findings.contents
    required = contents.record.required if contents.record else ()
    searched = any(each.found and each.expr.text not in required for each in contents.outputs)
    return searched or bool(contents.dropped and not contents.options.get("max_columns"))


def _attempt(write: Callable[[Path], None], path: Path | None) -> list[str]:
    """What went wrong, if anything. One failure must not cost the other results of a search."""
    try:
        if path:
            write(path)
    except OSError as error:
        return [f"Cannot write {path}: {error.strerror}."]
    except Exception as error:
        return [describe(error)]
    return []
