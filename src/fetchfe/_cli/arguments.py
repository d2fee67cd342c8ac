"""From what several commands are given to what they work with."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

import fetchfe
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError

if TYPE_CHECKING:
    from fetchfe._plan.plan import Plan

# The options that describe a file's rows.
ROLES = ("target", "groups", "weight", "time_order", "in_time_order", "drop_missing_target")


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    """Pick the options for reading a file out of all that a command was given."""
    options = {name: given[name] for name in ReadOptions.__struct_fields__}
    options["missing"] = tuple(options["missing"] or ())
    return ReadOptions(**options)


def check_data(context: Context, plan: "Plan | None" = None) -> None:
    """A question makes the rows from tables, which the tables file alone may name."""
    given = context.params
    if not (given["data"] or (given["tables"] and (plan.question if plan else given["predict"]))):
        context.fail("Missing argument 'DATA'.")


def read_question(context: Context) -> dict[str, Any] | None:
    """The arguments of `Labels`, besides `within` and the tables."""
    given = context.params
    if given["predict"] is None:
        if given["target"] is None:
            context.fail("Missing option '--target'. For an event log, give --per and --predict.")
        refuse_options(given, ["per", "within", "every", "where"], "needs --predict")
        return None
    if not given["per"]:
        context.fail("Missing option '--per', the key of the entity that --predict asks about.")
    refuse_options(given, [*ROLES, "horizon"], "cannot go with --predict, which makes the rows")
    per = split_names(given["per"])
    return {
        "question": given["predict"],
        "per": per,
        "every": given["every"],
        "where": given["where"],
    }


def refuse_options(given: Mapping[str, Any], names: Sequence[str], why: str) -> None:
    if used := [name for name in names if given[name]]:
        raise FetchError(f"--{used[0].replace('_', '-')} {why}.")


def read_date_format(given: Sequence[str]) -> str | dict[str, str] | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    if not all("=" in text for text in given):
        raise FetchError("Give --date-format once as FORMAT, or each time as COLUMN=FORMAT.")
    return dict(text.rsplit("=", 1) for text in given) or None


def load_plan(path: Path, keep: list[str] | None, drop: list[str] | None) -> "Plan":
    plan = fetchfe.Plan.load(path)
    kept, dropped = (split_names(lists, plan.formulas) for lists in (keep, drop))
    return (plan.keep(kept) if kept else plan).drop(dropped)


def split_names(lists: list[str] | None, known: Collection[str] = ()) -> list[str]:
    """Commas separate names, unless the whole is a known one."""
    parts = ([text] if text in known else map(str.strip, text.split(",")) for text in lists or ())
    return [name for names in parts for name in names]


def read_order(time_order: str | None, in_time_order: bool) -> str | bool | None:
    if time_order and in_time_order:
        raise FetchError("Give either --time-order or --in-time-order, not both.")
    return in_time_order or time_order


def read_renames(texts: Sequence[str], features: Collection[str]) -> dict[str, str]:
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
