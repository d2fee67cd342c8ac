"""From what several commands are given to what they work with."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fetchfe
from fetchfe._cli.files.options import ReadOptions
from fetchfe._errors import FetchError

if TYPE_CHECKING:
    from fetchfe._cli.files.source import Source
    from fetchfe._plan.plan import Plan


def read_options(given: dict[str, Any]) -> ReadOptions:
    """Pick the options for reading a file out of all that a command was given."""
    options = {name: given[name] for name in ReadOptions.__struct_fields__}
    options["missing"] = tuple(options["missing"] or ())
    return ReadOptions(**options)


def source_for(plan: "Plan", path: Path, given: dict[str, Any]) -> "Source":
    """A file that is read as the plan's training file was, with any further marks of --missing."""
    from fetchfe._cli.files.source import Source

    contents, reading = plan._contents, plan._contents.reading
    marks = dict.fromkeys([*reading.missing, *(given["missing"] or ())])
    options, known = (
        read_options(given | {"missing": marks}),
        [*contents.inputs, contents.about.target],
    )
    return Source(
        path, options, reading.decimal, known, read_date_format(given["date_format"] or ())
    )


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
