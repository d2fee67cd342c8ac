"""The flags that several commands share, and the readers of their values.

A field that goes to the library has the name of its option there, as `n_jobs` for --jobs.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import fetchfe
from fetchfe._cli.files.options import READING, ReadOptions
from fetchfe._cli.flags import Flags, argument, flag, switch
from fetchfe._errors import FetchError
from fetchfe._files import check_writable, same_file

if TYPE_CHECKING:
    from fetchfe._cli.files.source import Source

ASKING = "Asking an event log"


class Files(Flags):
    data: list[str] = argument(
        "DATA",
        "CSV, TSV, Parquet or Excel files: rows and their related tables, or an event log's "
        "tables.",
        default=None,
    )
    tables: Path | None = flag("FILE", "A TOML file that names the linked tables and their keys.")
    reading: ReadOptions


class SavedPlan(Flags):
    path: Path = argument("PLAN", "A plan that fit saved.")

    def load(self) -> "fetchfe.Plan":
        return fetchfe.Plan.load(self.path)


class EditedPlan(SavedPlan):
    keep: list[str] = flag("FEATURE", "Use only this new feature. Repeatable.")
    drop: list[str] = flag("FEATURE", "Leave out this new feature. Repeatable.")

    def load(self) -> "fetchfe.Plan":
        plan = super().load()
        kept, dropped = (split_names(lists, plan.formulas.get) for lists in (self.keep, self.drop))
        return (plan.keep(kept) if kept else plan).drop(dropped)


class LaterFiles(Files):
    """Those that a saved plan is applied to."""

    date_format: list[str] = flag(
        "FORMAT",
        "Of this file's dates, if not the fit's; or COLUMN=FORMAT.",
        rich_help_panel=READING,
    )


class NewRows(Flags, panel=ASKING):
    at: str | None = flag("TIME", "When to predict; else just after the log ends.")
    files: LaterFiles


class Roles(Flags, panel="Columns"):
    """The columns that describe the rows. After the fit, each defaults to the fit's."""

    target: str | None = flag(
        "COLUMN", "The column to predict. A plan knows its own.", rich_help_panel="Options"
    )
    groups: str | None = flag(
        "COLUMN", "Rows that share this value stay in one fold. It is no input."
    )
    weight: str | None = flag("COLUMN", "The weight of each row. It is no input.")
    time_order: str | None = flag(
        "COLUMN", "Validate on later rows, by this column. It stays an input."
    )
    in_time_order: bool = switch("The rows are in time order, oldest first.")
    drop_missing_target: bool = switch(
        "Leave out the rows that have no target, except from the history of later rows."
    )

    def __post_init__(self) -> None:
        if self.time_order and self.in_time_order:
            raise FetchError("Give either --time-order or --in-time-order, not both.")

    @property
    def order(self) -> str | bool | None:
        """The library's `time_order`."""
        return self.in_time_order or self.time_order

    def found_in(self, source: "Source") -> Self:
        """Spelt as the file does."""
        given = self.target, self.groups, self.weight, self.time_order
        target, groups, weight, order = (n if n is None else source.column(n) for n in given)
        found = replace(self, target=target, groups=groups, weight=weight, time_order=order)
        found.refuse_target([groups, weight, order])
        return found

    def refuse_target(self, others: Collection[object]) -> None:
        if self.target in others:
            raise FetchError(
                f"{self.target!r} is the target, so no other option can name it. To say that it "
                "holds classes, pass --task classification."
            )


class TrainingFile(Flags):
    output: Path | None = flag("FILE", "Write the training rows with cross-fitted features.")
    passthrough: list[str] = flag(
        "COLUMN,...", "Further columns to write as they came, such as an id."
    )


class Threads(Flags, panel="Running"):
    random_state: int = flag(
        "N", "Without a clock, the seed fixes the result.", "--seed", default=0, min=0
    )
    n_jobs: int = flag("N", "Threads to use; -1 is one for each core.", "--jobs", default=-1)


class Running(Threads, panel="Running"):
    scheduler: str | None = flag("ADDRESS", "A Dask scheduler to spread the work over.")
    checkpoint: Path | None = flag("FILE", "Save progress here, and resume from it.")
    quiet: bool = switch("Show no progress.")

    def options(self) -> dict[str, Any]:
        options = asdict(self)
        options["verbose"] = int(not options.pop("quiet"))
        return options


def split_names(
    lists: Sequence[str], is_name: Callable[[str], object] = lambda text: False
) -> list[str]:
    """Commas separate names, unless the whole is one."""
    parts = ([text] if is_name(text) else map(str.strip, text.split(",")) for text in lists)
    return [name for names in parts for name in names]


def read_date_format(given: Sequence[str]) -> str | dict[str, str] | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    if not all("=" in text for text in given):
        raise FetchError("Give --date-format once as FORMAT, or each time as COLUMN=FORMAT.")
    return dict(text.rsplit("=", 1) for text in given) or None


def check_outputs(inputs: Mapping[str, Path | None], outputs: Mapping[str, Path | None]) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy a file.

    Both map the words that a message should use for a file to its path.
    """
    taken = dict(inputs)
    for option, path in outputs.items():
        if path is None:
            continue
        check_writable(path)
        for role, other in taken.items():
            if other and same_file(path, other):
                raise FetchError(f"{option} {path} is the same file as {role}. Choose another.")
        taken[option] = path
