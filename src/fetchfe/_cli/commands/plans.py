"""`fetchfe show`, `edit` and `export`, which read a plan and no rows."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import fetchfe
from fetchfe._cli.flags import REQUIRED, Command, Flags, flag, switch
from fetchfe._cli.groups import EditedPlan, SavedPlan, check_outputs
from fetchfe._cli.messages import emit, say
from fetchfe._errors import FetchError
from fetchfe._files import write_whole


class Show(Command):
    """Print a plan's formulas, its measured gain and how it was made."""

    plan: SavedPlan

    def run(self) -> None:
        from fetchfe._report.terminal import print_plan

        print_plan(self.plan.load()._contents)


class Edit(Command):
    """Rename, keep or drop a plan's features, and save that as a new plan.

    `--keep` and `--drop` take the old names. Dropping a feature removes the measured gain.
    """

    plan: Path = flag("FILE", "Where to save the new plan.", default=Path("edited.json"))
    rename: list[str] = flag("OLD=NEW", "Give a new feature another name. Repeatable.")
    old: EditedPlan

    def run(self) -> None:
        if not (self.rename or self.old.keep or self.old.drop):
            raise FetchError("Say what to change, with --rename, --keep or --drop.")
        check_outputs({"the old plan": self.old.path}, {"--plan": self.plan})
        edited = self.old.load()
        edited.rename(_read_renames(self.rename, edited.formulas)).save(self.plan)
        say(f"Saved the plan to {self.plan}.")


def _read_renames(texts: Sequence[str], features: Collection[str]) -> dict[str, str]:
    """Each is OLD=NEW, where either name may have an equals sign of its own."""
    names: dict[str, str] = {}
    for text in texts:
        if "=" not in text:
            raise FetchError(f"Give --rename as OLD=NEW, not {text!r}.")
        fitting = [name for name in features if text.startswith(f"{name}=")]
        old = max(fitting, key=len, default=text.partition("=")[0])
        if old.strip() in names:
            raise FetchError(f"--rename names {old.strip()!r} twice.")
        names[old if fitting else old.strip()] = text[len(old) + 1 :].strip()
    return names


class Sql(Flags, panel="SQL"):
    table: str = flag("NAME", "The table that the SQL reads.", default="t")
    dialect: str = flag(
        "NAME",
        "duckdb, postgres, sqlite, mysql, mariadb, spark, clickhouse, or an untested one.",
        default="duckdb",
    )
    passthrough: list[str] = flag(
        "COLUMN", "A further column for the SQL to return, such as an id. Repeatable."
    )
    table_name: list[str] = flag(
        "TABLE=NAME", "A linked table's name in the database, if another. Repeatable."
    )
    lookup_tables: Path | None = flag(
        "FOLDER", "Write what is stored per key here, as tables for the SQL to join."
    )
    lookup_format: Literal["parquet", "csv"] | None = flag(
        None, "The format of those tables; else parquet."
    )
    labels: bool = switch("Write the SQL for the labels of an event log's training rows instead.")

    def query(self, plan: "fetchfe.Plan") -> str:
        if self.lookup_format and not self.lookup_tables:
            raise FetchError("--lookup-format needs --lookup-tables, the folder for the tables.")
        if not all("=" in text for text in self.table_name):
            raise FetchError("Give --table-name as TABLE=NAME, as in orders=shop.orders.")
        names = dict(text.split("=", 1) for text in self.table_name)
        if self.labels:
            from fetchfe._export.sql_labels import labels_sql
            from fetchfe._labels.question import of_plan

            self.refuse("cannot go with --labels", but=("labels", "dialect", "table_name"))
            return labels_sql(*of_plan(plan._contents), self.dialect, names)
        how: Any = "join" if self.lookup_tables else "inline"
        return plan.to_sql(
            self.table, self.dialect, passthrough=self.passthrough, tables=names, lookups=how
        )


class Export(Command):
    """Write a plan as a SQL query or a Python module."""

    to: Literal["sql", "python"] = flag(None, "The language to write.", default=REQUIRED)
    output: Path | None = flag("FILE", "Else it is printed.")
    plan: EditedPlan
    sql: Sql

    def run(self) -> None:
        from fetchfe._cli.outputs import write_lookups

        if self.to != "sql":
            self.sql.refuse("applies only to --to sql")
        check_outputs({"the plan": self.plan.path}, {"--output": self.output})
        plan = self.plan.load()
        code = self.sql.query(plan) if self.to == "sql" else plan.to_python()
        if folder := self.sql.lookup_tables:  # first, so that no query is left without its tables
            taken = {"the plan": self.plan.path, "--output": self.output}
            write_lookups(plan.lookup_tables(), folder, self.sql.lookup_format or "parquet", taken)
        content = (code.rstrip("\n") + "\n").encode()
        if self.output:
            write_whole(self.output, content)
            say(f"Wrote {self.output}.")
        else:
            emit(content)
