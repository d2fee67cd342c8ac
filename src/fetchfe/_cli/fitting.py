"""Running a search on a data file, and saving what it finds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import fetchfe
from fetchfe._cli.applying import Featured, write_features
from fetchfe._cli.files.loading import as_frame
from fetchfe._cli.files.numerals import PLAIN, Numerals
from fetchfe._cli.files.source import Source
from fetchfe._cli.messages import say
from fetchfe._errors import FetchError, unknown
from fetchfe._plan.contents import Reading
from fetchfe._report.terminal import print_findings

INTERRUPTED = 130

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_WRITTEN_ROWS = 20_000


@dataclass(frozen=True)
class Roles:
    """The columns that the options name, as they were typed."""

    target: str
    groups: str | None = None
    weight: str | None = None
    time_order: str | bool | None = None  # True for the order of the rows
    categorical: Sequence[str] = ()
    exclude: Sequence[str] = ()
    date_formats: Sequence[str] = ()  # each FORMAT or COLUMN=FORMAT


@dataclass(frozen=True)
class Training:
    """A file as it was saved, and as the arguments that the library takes."""

    saved: pa.Table
    numerals: Numerals
    data: dict[str, Any]  # for `fit`
    settings: dict[str, Any]  # for `FetchTransformer`


def fit_file(
    source: Source,
    roles: Roles,
    settings: dict[str, Any],
    plan_path: Path,
    output: Path | None = None,
    report: Path | None = None,
) -> int:
    """Return the exit status."""
    training = read_training(source, roles)
    search = fetchfe.FetchTransformer(**training.settings, **settings)
    if output:
        features = search.fit_transform(**training.data)
    else:
        search.fit(**training.data)
    interrupted = search.stopped_by_ == "interrupt"
    if interrupted and plan_path.exists() and not (search.formulas_ or search.plan_.dropped):
        say(f"Interrupted before any feature was confirmed, so {plan_path} is left as it was.")
        return INTERRUPTED
    mark: Any = None if training.numerals.mark == PLAIN else training.numerals.mark
    reading = Reading(tuple(source.options.missing), mark)
    fetchfe.Plan(replace(search.plan_._contents, reading=reading)).save(plan_path)
    print_findings(search._findings)
    if interrupted:
        say(f"Interrupted. Saved the best plan so far to {plan_path}.")
    else:
        say(f"Saved the plan to {plan_path}.")
    if output:
        computed = [column.name for column in search.plan_._contents.outputs]
        featured = _slices(training.saved, features[computed])
        write_features(
            search.plan_, source, lambda: [training.saved], featured, training.numerals, output
        )
    if report:
        search.report(report)
        say(f"Saved the report to {report}.")
    return INTERRUPTED if interrupted else 0


def read_training(source: Source, roles: Roles) -> Training:
    def column(name: str) -> str:
        if source.find(name) not in source.names:
            raise unknown("column", name, source.names)
        return source.find(name)

    def columns(lists: Sequence[str]) -> list[str]:
        """Commas separate names, unless the whole is the name of a column."""
        parts = ([text] if source.find(text) in source.names else text.split(",") for text in lists)
        return [column(name) for names in parts for name in names]

    target = column(roles.target)
    groups, weight = (
        None if name is None else column(name) for name in (roles.groups, roles.weight)
    )
    order = column(roles.time_order) if isinstance(roles.time_order, str) else roles.time_order
    categorical, exclude = columns(roles.categorical), columns(roles.exclude)
    if target in (groups, weight, order, *categorical, *exclude):
        raise FetchError(
            f"{target!r} is the target, so no other option can name it. To say that it holds "
            "classes, pass --task classification."
        )
    exclude += [n for n in source.names if n in (groups, weight) or _PANDAS_INDEX.fullmatch(n)]
    date_format = _date_format(roles.date_formats)
    if isinstance(date_format, dict):
        date_format = {column(name): pattern for name, pattern in date_format.items()}
    dated = date_format if isinstance(date_format, dict) else {}

    saved, numerals = source.load(), source.numerals()
    as_text = {*categorical, *exclude, *dated} - {weight, order} | {*dated}
    if not len(saved):
        raise FetchError(f"{source.path} has a header, but no rows.")
    X = as_frame(source, saved, numerals, as_text)
    data = {
        "y": X.pop(target),
        "X": X,
        "groups": None if groups is None else X[groups],
        "sample_weight": None if weight is None else X[weight],
    }
    settings = {
        "categorical": categorical or None,
        "exclude": list(dict.fromkeys(exclude)) or None,
        "date_format": date_format,
        "time_order": order,
    }
    return Training(saved, numerals, data, settings)


def _date_format(given: Sequence[str]) -> str | dict[str, str] | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    if not all("=" in text for text in given):
        raise FetchError("Give --date-format once as FORMAT, or each time as COLUMN=FORMAT.")
    return dict(text.rsplit("=", 1) for text in given) or None


def _slices(saved: pa.Table, features: pd.DataFrame) -> Iterator[Featured]:
    computed = pa.table({name: pa.array(features[name]) for name in features.columns})
    for start in range(0, len(saved), _WRITTEN_ROWS):
        yield saved.slice(start, _WRITTEN_ROWS), computed.slice(start, _WRITTEN_ROWS)
