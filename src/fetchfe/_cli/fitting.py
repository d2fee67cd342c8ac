"""Running a search on a data file, and saving what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

import fetchfe
from fetchfe._cli.applying import write_training_rows
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import describe, say
from fetchfe._cli.passing import asked_columns
from fetchfe._cli.recording import noted
from fetchfe._cli.tables import TablesFile
from fetchfe._cli.training import Roles, Training, read_training
from fetchfe._errors import FetchError
from fetchfe._files import write_whole
from fetchfe._fit.findings import Findings
from fetchfe._history.own_past import history_frame
from fetchfe._history.schema import HISTORY, Table
from fetchfe._plan import file
from fetchfe._plan.contents import Contents
from fetchfe._report import wording
from fetchfe._report.terminal import print_findings
from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields

INTERRUPTED = 130


def fit_file(
    source: Source,
    roles: Roles,
    settings: dict[str, Any],
    plan_path: Path,
    output: Path | None = None,
    report: Path | None = None,
    links: TablesFile | None = None,
    passthrough: list[str] | None = None,
) -> int:
    """Return the exit status."""
    links = links or TablesFile(None)
    training, columns = read_training(source, roles, settings.get("related", ()))
    asked = asked_columns(source, passthrough, columns["protected"] or ())
    data = training.data
    if settings.get("history") is not None:
        data = data | {"tables": _history(training, links.earlier(source, data["X"]), columns)}
    search = fetchfe.FetchTransformer(**columns, **settings)
    if output:
        features = search.fit_transform(**data)
    else:
        search.fit(**data)
    contents, interrupted = search.plan_._contents, search.stopped_by_ == "interrupt"
    if interrupted and plan_path.exists() and not _has_confirmed(contents):
        say(f"Interrupted before any feature was confirmed, so {plan_path} is left as it was.")
        return INTERRUPTED
    contents = noted(contents, training.roles.recorded, training.rules, links.rules)
    contents = _completed(contents, training.warnings, links)
    _check_searched(contents, search._findings, plan_path)
    plan = fetchfe.Plan(contents)
    findings = replace(search._findings, contents=contents, warnings=plan.warnings)

    def save_rows(path: Path) -> None:
        write_training_rows(plan, source, training, features, asked, path)

    def save_report(path: Path) -> None:
        from fetchfe._report.page import render_page

        write_whole(path, render_page(findings).encode())
        say(f"Saved the report to {path}.")

    failures = _attempt(plan.save, plan_path)
    try:
        print_findings(findings)
        if not failures:
            what = "Interrupted. Saved the best plan so far" if interrupted else "Saved the plan"
            say(f"{what} to {plan_path}.")
    finally:  # also when standard output is closed or full
        failures += _attempt(save_rows, output) + _attempt(save_report, report)
    if failures:
        raise FetchError(" ".join(failures))
    return INTERRUPTED if interrupted else 0


def _history(training: Training, earlier: Any, columns: dict[str, Any]) -> dict[str, Any] | None:
    """The file of earlier rows, and those of the training file that have no target."""
    if training.whole is not None and earlier is not None:
        whole, target = Frame(training.whole), training.roles.target
        dated = columns["date_format"] if isinstance(columns["date_format"], dict) else ()
        hidden = {*(columns["exclude"] or ())} - {columns["time_order"], *dated}
        texts = {*hidden, *(columns["categorical"] or ())}  # none of these must read as a date
        fields = infer_fields(whole, texts, columns["date_format"])
        known = next(field for field in fields if field.name == target), whole.column(target)
        link = Table(HISTORY, (), (), tuple(fields))
        earlier = history_frame(whole, [link], known, earlier).native
    elif earlier is None:
        earlier = training.whole
    return None if earlier is None else {HISTORY: earlier}


def _check_searched(contents: Contents, findings: Findings, path: Path) -> None:
    """A fit that could search nothing saves what it was told to compute, but over no other plan."""
    measured = findings.searched or (contents.about.gain and contents.about.gain.rows)
    if findings.stopped_by == "too few rows":
        cause = "The table has too few rows, groups or periods to search for features"
    elif findings.stopped_by == "time budget" and not (measured or _has_confirmed(contents)):
        cause = "The time (--time-budget) ran out before any feature could be tried"
    else:
        return
    if path.is_file() and path.read_bytes() != file.encode(contents):
        raise FetchError(f"{cause}, so {path} is left as it was.")
    if not contents.outputs and not contents.categories:
        raise FetchError(f"{cause}, so there is no plan to save.")


def _has_confirmed(contents: Contents) -> bool:
    """Required formulas, and the drops that a cap forces, are there before any search."""
    searched = any(not feature.required for feature in wording.features(contents))
    return searched or (bool(contents.dropped) and not wording.column_limit(contents))


def _completed(contents: Contents, warned: Sequence[str], links: TablesFile) -> Contents:
    """With the warnings and the excluded columns that the library never saw."""
    record, about = contents.record, contents.about
    if record:
        record = msgspec.structs.replace(record, excluded=(*record.excluded, *links.excluded))
    warnings = dict.fromkeys([*links.warnings, *warned, *about.warnings])
    about = msgspec.structs.replace(about, warnings=tuple(warnings))
    return replace(contents, record=record, about=about)


def _attempt(write: Callable[[Path], None], path: Path | None) -> list[str]:
    """What went wrong, if anything. One failure must not cost the other results of a search."""
    try:
        if path:
            write(path)
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else describe(error)
        prefix = f"Cannot write {path}: "
        return [f"{prefix}{str(cause).removeprefix(prefix).removesuffix('.')}."]
    return []
