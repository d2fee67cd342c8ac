"""`fetchfe demo`: the other commands at work on made-up tables, whose answer is known."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from fetchfe._cli.commands.fit import Fit
from fetchfe._cli.commands.new_rows import Transform
from fetchfe._cli.flags import Command, application, flag, switch
from fetchfe._cli.messages import say
from fetchfe._files import write_whole

PATIENTS = 3_000
# Neither search has a clock, so that every machine finds the same plan.
BRIEF = ["--folds", 2, "--epochs", 1]  # each outer fold is a whole search
QUESTION = [
    *("--per", "customer"),
    *("--predict", "count(orders) == 0"),
    *("--within", "30D"),
    *("--where", "days_since(orders) <= 90"),
    *("--epochs", 2),
]


class Demo(Command):
    """Search a synthetic table of patients. Needs no files and no network.

    It leaves heart.csv, new.csv, plan.json and report.html in the folder, or in a numbered one if
    that has files, and prints commands to try on them.
    """

    folder: Path = flag(
        "PATH", "Where to leave the table and the plan.", default=Path("fetchfe-demo")
    )
    related: bool = switch("Start from a synthetic shop's log instead.")

    def run(self) -> int:
        return (_shop if self.related else _patients)(_new_folder(self.folder))


def _patients(folder: Path) -> int:
    from fetchfe._cli.demo_patients import heart_table, new_patients

    table, new, plan = folder / "heart.csv", folder / "new.csv", folder / "plan.json"
    write_whole(table, heart_table(PATIENTS, seed=0).to_csv(index=False).encode())
    write_whole(new, new_patients().to_csv(index=False).encode())
    say(f"Made {table}: {PATIENTS:,} synthetic patients, not real people or medical evidence.")
    say("Their risk depends on the body mass index, weight / height², which is not a column.")
    say("The search is not told so.")
    fit = ["fit", table, "--target", "disease"]
    status = _perform([*fit, *BRIEF, "--plan", plan, "--report", folder / "report.html"])
    _suggest(
        ["show", plan],
        ["transform", plan, new, "--output", folder / "features.csv"],
        ["export", plan, "--to", "sql"],
        [*fit, "--plan", folder / "longer.json", "--output", folder / "train.csv"],
    )
    return status


def _shop(folder: Path) -> int:
    from fetchfe._cli.demo_shop import LINKS, monthly_rows, risks, shop_log

    tables = shop_log(seed=0)
    for name, table in (tables | monthly_rows(tables["orders"])).items():
        write_whole(folder / f"{name}.csv", table.to_csv(index=False).encode())
    write_whole(folder / "tables.toml", LINKS.encode())
    say(f"Made a synthetic shop's orders.csv and products.csv in {folder}.")
    say("A customer leaves more often after buying a product that has a low rating.")
    say("The search is not told so.")
    log = [folder / f"{name}.csv" for name in tables]
    plan, train, today = (folder / name for name in ("plan.json", "train.csv", "today.csv"))
    if status := _perform(["fit", *log, *QUESTION, "--plan", plan, "--output", train]):
        return status
    _perform(["transform", plan, *log, "--output", today])
    scores, path = risks(train, today), folder / "scores.csv"
    write_whole(path, scores.to_csv(index=False).encode())
    print(f"\nLightGBM learned from {train.name}, and scored {today.name} into {path}.")
    print("These customers are the least likely to order in the next 30 days:")
    print(scores.head().to_string(index=False))
    _suggest(
        ["show", plan],
        ["transform", plan, *log, "--at", "2025-06-01", "--output", folder / "june.csv"],
        ["export", plan, "--to", "sql", "--labels"],
    )
    return 0


def _perform(command: Sequence[object]) -> int:
    words = list(map(str, command))
    print(f"\n$ fetchfe {shlex.join(words)}", flush=True)
    return application(Fit, Transform)(words, standalone_mode=False) or 0


def _suggest(*commands: Sequence[object]) -> None:
    print("\nNext, try:")
    for command in commands:
        print(f"  fetchfe {shlex.join(map(str, command))}")


def _new_folder(folder: Path) -> Path:
    """The folder if it is new or empty, or else the first such among folder-2, folder-3, ..."""
    numbers = count(2)
    choice = folder
    while choice.exists() and (not choice.is_dir() or any(choice.iterdir())):
        choice = folder.resolve().with_name(f"{folder.resolve().name}-{next(numbers)}")
    choice.mkdir(parents=True, exist_ok=True)
    return choice
