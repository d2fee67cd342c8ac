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
from fetchfe._cli.recording import noted
from fetchfe._cli.tables import TablesFile
from fetchfe._cli.training import Roles, read_training
from fetchfe._errors import FetchError
from fetchfe._files import write_whole
from fetchfe._plan.contents import Contents
from fetchfe._report import wording
from fetchfe._report.terminal import print_findings

INTERRUPTED = 130
_UNQUOTED = ". With --min-group-size, a plan does not keep what may quote a single row."


def fit_file(
    source: Source,
    roles: Roles,
    settings: dict[str, Any],
    plan_path: Path,
    output: Path | None = None,
    report: Path | None = None,
    links: TablesFile | None = None,
) -> int:
    """Return the exit status."""
    linked = links.settings() if links else {}
    training, columns = read_training(source, roles, linked.get("related", ()))
    search = fetchfe.FetchTransformer(**columns, **linked, **settings)
    if output:
        features = search.fit_transform(**training.data)
    else:
        search.fit(**training.data)
    contents, interrupted = search.plan_._contents, search.stopped_by_ == "interrupt"
    if interrupted and plan_path.exists() and not _has_confirmed(contents):
        say(f"Interrupted before any feature was confirmed, so {plan_path} is left as it was.")
        return INTERRUPTED
    contents = _completed(noted(contents, source, training), training.warnings, links)
    plan = fetchfe.Plan(contents)
    findings = replace(search._findings, contents=contents, warnings=plan.warnings)

    def save_rows(path: Path) -> None:
        write_training_rows(plan, source, training.saved, features, training.decimal, path)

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


def _has_confirmed(contents: Contents) -> bool:
    """Required formulas, and the drops that a cap forces, are there before any search."""
    searched = any(not feature.required for feature in wording.features(contents))
    return searched or (bool(contents.dropped) and not wording.column_limit(contents))


def _completed(contents: Contents, warned: Sequence[str], links: TablesFile | None) -> Contents:
    """With the warnings and the excluded columns that the library never saw."""
    record, about = contents.record, contents.about
    if links and record:
        record = msgspec.structs.replace(record, excluded=(*record.excluded, *links.excluded))
    on_cells = [*(links.warnings if links else ()), *warned]
    if on_cells and contents.smallest_group > 1:
        on_cells = [
            f"The fit gave {wording.counted(len(on_cells), 'warning')} about cells{_UNQUOTED}"
        ]
    warnings = dict.fromkeys([*on_cells, *about.warnings])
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
